"""Run a project's queries, keep their rankings, and tell what is new in them."""

import io
import json
import threading
import time
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

import veduta
from veduta.options import OPTIONS
from veduta.results.files import jpeg
from veduta.web import documents, sheets
from veduta.web.exports import written
from veduta.web.gallery import Gallery
from veduta.web.listing import Json, Listing, image_key
from veduta.web.project import Project, Row
from veduta.web.requests import MOST_MARKS, Mark
from veduta.web.searches import Show, ranking_of
from veduta.web.tiles import Originals

OVERLAY_SIDE = 2000
SPARE_MATCHES = 20
"""More matches than are wanted are searched for, so that those marked right are among them."""
_OF_A_MARK = "key", "verdict", *veduta.Box._fields


class KeptQueries:
    def __init__(self, gallery: Gallery, project: Project, originals: Originals) -> None:
        self._gallery, self._project, self._originals = gallery, project, originals
        self._arrivals = lru_cache(1)(self._record)
        self.update(gallery.listing)

    def update(self, listing: Listing) -> int:
        """The number of the latest update that brought images."""
        return self._arrivals(listing)[1]

    def arrived(self, after: int) -> int:
        """How many of the images came with later updates."""
        arrivals, latest = self._arrivals(listing := self._gallery.listing)
        return sum(arrivals[picture] > after for picture in listing.pictures) if after < latest else 0

    def opened(self, row: Row) -> Json:
        """A query's `question` and last ranking, and whether an edit or an update has `outdated` that."""
        query, kept = documents.Query(**row.body), self._project.result(row.id, "ranking.json")
        listing, ranking = self._gallery.listing, None
        if kept and query.is_askable:
            ranking = self._current(json.loads(kept))
            if "state" not in ranking:  # release 0.3.0 recorded only the last update that brought images
                ranking["state"] = listing.state if ranking["update"] == self.update(listing) else ""
        is_current = ranking and (ranking["question"], ranking["state"]) == (query.question, listing.state)
        return {
            "question": query.question,
            "ranking": ranking,
            "outdated": query.is_askable and not is_current,
        }

    def as_query(self, sheet: documents.Sheet, is_example: bool) -> tuple[veduta.Query, np.ndarray]:
        picture = self._originals.picture(sheet.file, sheet.page) if sheet.file else None
        return sheets.as_query(sheet, picture, is_example)

    def search(self, id: str, show: Show, cancel: threading.Event) -> tuple[None, Json]:
        """The job for a kept query. The project keeps its result, so the server need not."""
        query, listing = self._read(id), self._gallery.listing
        pictures = [
            self.as_query(sheet, n > 0) for n, sheet in enumerate([] if query.saved else query.sheets)
        ]
        picture, zooms = pictures[0] if pictures else (None, np.ones(2))
        places = [mark for mark in listing.marks(p.model_dump() for p in query.places) if mark["verdict"]]
        about = {"question": query.question, "state": listing.state, "searched": time.time()}
        about |= {"marks": [{name: place[name] for name in _OF_A_MARK} for place in places]}

        def ranked(result: veduta.Result) -> Json:
            placed = {"box": result.box / np.tile(zooms, 2), "picture_size": result.picture_size / zooms}
            ranking = ranking_of(result, query.name, zooms) | {name: placed[name].tolist() for name in placed}
            for match, shown in zip(result.matches, ranking["matches"], strict=True):
                shown["key"] = image_key(match)
                shown |= {name: getattr(match, name) for name in ("shown_date", "written_date")}
            return self._current(ranking | about)

        collection, options = self._gallery.collection, query.options.model_dump()
        if query.saved:
            free = {name: value for name, value in options.items() if not OPTIONS[name].trains}
            result = collection.search_saved(self._project.file(query.saved), **free)
        else:
            (marks, notes), top = self._marks(places), options["top"] or OPTIONS["top"].default
            right = {place["key"] for place in places if place["verdict"] == "right"}
            options["top"] = top + (len(right) + SPARE_MATCHES if right else 0)
            result = collection.search(
                picture,
                text=query.text or None,
                examples=[example for example, _ in pictures[1:]],
                mask=sheets.mask_of(query.sheets[0]) if picture else None,
                on_ranking=show and (lambda draft: show(ranked(_shortened(draft, top, right)))),
                cancel=cancel,
                **marks | options,
            )
            result = replace(_shortened(result, top, right), notes=[*notes, *result.notes])
        result, ranking = replace(result, query=query.name), ranked(result) | {"final": True}
        parts = _parts(result, picture.image if picture else result.picture)
        if not cancel.is_set() and self._read(id).question == query.question:  # last, as the parts take time
            self._project.keep_result(id, parts | {"ranking.json": json.dumps(ranking).encode()})
        return None, ranking

    def _read(self, id: str) -> documents.Query:
        return documents.Query(**self._project.read("queries", id).body)

    def _record(self, listing: Listing) -> tuple[dict[str, int], int]:
        arrivals = self._project.arrivals(listing.pictures)
        return arrivals, max(arrivals.values(), default=0)

    def _current(self, ranking: Json) -> Json:
        arrivals, _ = self._arrivals(listing := self._gallery.listing)
        matches = [listing.current(match) for match in ranking["matches"]]
        updates = [arrivals.get(match.get("picture", ""), 0) for match in matches]
        return ranking | {"matches": [m | {"update": n} for m, n in zip(matches, updates, strict=True)]}

    def _marks(self, places: list[Json]) -> tuple[dict[str, Any], list[str]]:
        """A mark stays in the project while its image is away, and counts again if that returns."""
        marks, notes = {}, []
        if away := [place["image"] for place in places if place.get("gone")]:
            notes.append(
                f"These marked images have left the collection, and were not used: {', '.join(away)}."
            )
        for verdict in ("right", "wrong"):
            chosen = [place for place in places if place["verdict"] == verdict and not place.get("gone")]
            if len(chosen) > MOST_MARKS:
                notes.append(f"The search learned from the latest {MOST_MARKS} marks of {verdict}.")
            marks[verdict] = [self._gallery.mark(_as_mark(place)) for place in chosen[-MOST_MARKS:]]
        return marks, notes


def _shortened(result: veduta.Result, top: int, right: set[str]) -> veduta.Result:
    """Keep the first images, and any later ones that are marked right."""
    first = set(list(dict.fromkeys(map(image_key, result.matches)))[:top]) | right
    record = result.provenance and result.provenance | {
        "options": result.provenance["options"] | {"top": top}
    }
    kept = [n for n, match in enumerate(result.matches) if image_key(match) in first]
    matches = [result.matches[n] for n in kept]
    return replace(
        result, matches=matches, thumbnails=lambda n: result.thumbnails(kept[n]), provenance=record
    )


def _as_mark(place: Json) -> Mark:
    box = place["x"], place["y"], place["width"], place["height"]
    return Mark(id=place["key"], box=box, mirrored=place["mirrored"], angle=place["angle"])


def _parts(result: veduta.Result, picture: Any) -> dict[str, bytes]:
    """What the page and the exports need of a result, besides its ranking."""
    box = np.tile(np.divide(picture.size, result.picture_size), 2) * result.box
    templates: dict[str, Any] = result.template
    np.savez(template := io.BytesIO(), **templates)
    return {
        "crop.jpg": jpeg(sheets.crop_of(picture, box.tolist(), OVERLAY_SIDE), 92),
        "picture.jpg": jpeg(result.picture, 92),
        "template.npz": template.getvalue(),
        "query.npz": written(veduta.save_query, result, "query.npz"),
    }
