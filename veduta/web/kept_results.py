"""Make results again from what a project keeps, with its marks and notes, so that they can be exported."""

import io
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image
from starlette.exceptions import HTTPException

import veduta
from veduta.results.exports.spreadsheet import as_text, write_rows
from veduta.results.files import jpeg
from veduta.results.records import Round
from veduta.web.exports import written
from veduta.web.gallery import Gallery
from veduta.web.listing import Json, Listing
from veduta.web.project import Project, Row

_GONE = Image.new("L", (64, 64), 200)


def part(project: Project, id: str, name: str) -> bytes:
    if (content := project.result(id, name)) is None:
        raise HTTPException(404, "This query has no results yet. Search first.")
    return content


def of_set(gallery: Gallery, row: Row) -> veduta.Result:
    return _result(gallery, row, [gallery.listing.current(place) for place in row.body["places"]])


def named(project: Project | None, kind: str, name: str) -> Row:
    """The one search or set that has a name, or that id."""
    rows = [row for row in project.documents(kind) if name in (row.id, row.body["name"])] if project else []
    if len(rows) != 1:
        what = "search" if kind == "queries" else "set"
        cause = f"more than one {what}" if rows else f"no {what}"
        raise veduta.InputError(f"The project has {cause} called {name!r}. Project, in the page, lists them.")
    return rows[0]


def right_matches(collection: veduta.Collection, folder: Path, search: str) -> list[veduta.Match]:
    listing, row = Listing(collection), named(Project.at(folder), "queries", search)
    marks = listing.marks(row.body["places"])
    return [listing.match(mark) for mark in marks if mark["verdict"] == "right" and not mark.get("gone")]


def of_marks(gallery: Gallery, row: Row) -> bytes:
    """A query's marks and notes as CSV. They have no rank and no score, since they are no list of matches."""
    rows: list[list] = [["image", "page", *veduta.Box._fields, "mark", "note"]]
    for place in gallery.listing.marks(row.body["places"]):
        where = [as_text(place["image"], "./"), place["page"], *(place[name] for name in veduta.Box._fields)]
        rows.append([*where, place["verdict"], as_text(place["note"], "'")])
    return written(write_rows, rows, "marks.csv")


def of_query(gallery: Gallery, project: Project, row: Row, shown: Sequence[int] = ()) -> veduta.Result:
    """`shown` has the ranks of the matches on the screen, in their order. By default none is marked wrong."""
    ranking, current = json.loads(part(project, row.id, "ranking.json")), gallery.listing.current
    marks = {place["key"]: place for place in gallery.listing.marks(row.body["places"])}
    matches = [
        match | {name: marks.get(match["key"], {}).get(name) for name in ("verdict", "note")}
        for match in map(current, ranking["matches"])
    ]
    if not all(1 <= rank <= len(matches) for rank in shown):
        raise HTTPException(409, "The search no longer has these matches. Press Search, and export again.")
    listed = [matches[rank - 1] for rank in shown] or [
        match for match in matches if match["verdict"] != "wrong"
    ]
    result = _result(gallery, row, listed)
    width, height = map(round, ranking["picture_size"])
    return replace(
        result,
        template=dict(np.load(io.BytesIO(part(project, row.id, "template.npz")))),
        picture=Image.open(io.BytesIO(part(project, row.id, "picture.jpg"))),
        picture_size=(width, height),
        box=veduta.Box(*map(round, ranking["box"])),
        rounds=msgspec.convert(ranking["rounds"], list[Round]),
        notes=[*result.notes, *ranking["notes"]],
        intent=ranking.get("intent", "same"),  # release 0.3.0 kept none
        provenance=ranking["provenance"] | {"project": result.provenance["project"]},
        **{name: ranking[name] for name in ("feature_weights", "method", "seconds", "convincing")},
    )


def _result(gallery: Gallery, row: Row, matches: Sequence[Json]) -> veduta.Result:
    name, note = row.body["name"], row.body["note"]
    fields = "image", "page", *veduta.Box._fields, "verdict", "note"
    marks = [
        {field: place[field] for field in fields}
        for place in map(gallery.listing.current, row.body["places"])
    ]
    return veduta.Result(
        query=name,
        matches=[_match(gallery, match) for match in matches],
        feature_weights={},
        template={},
        method="chosen",
        rounds=[],
        notes=[note] if note else [],
        seconds=0,
        picture=_GONE,
        picture_size=_GONE.size,
        box=veduta.Box(0, 0, *_GONE.size),
        thumbnails=partial(_thumbnail, gallery, matches),
        provenance={"version": veduta.__version__, "project": {"name": name, "note": note, "marks": marks}},
    )


def _match(gallery: Gallery, kept: Json) -> veduta.Match:
    """A mark and a note become metadata, under other headings if the catalogue has these."""
    match = msgspec.convert(kept | {"box": [kept[name] for name in veduta.Box._fields]}, veduta.Match)
    said = {"mark": kept["verdict"], "note": kept["note"]}
    taken = {name.casefold() for name in gallery.collection.columns}
    remarks = {f"your {name}" if name in taken else name: text for name, text in said.items() if text}
    n = (listing := gallery.listing).lookup(kept["key"])
    whole = match if n is None else listing.images.whole(n)
    return replace(match, image=whole.image, canvas=whole.canvas, metadata=match.metadata | remarks)


def _thumbnail(gallery: Gallery, matches: Sequence[Json], n: int) -> bytes:
    return jpeg(_GONE if matches[n].get("gone") else gallery.picture(matches[n]["key"]), 92)
