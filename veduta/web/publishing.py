"""Choose what a static site shows, and keep everything else out of it."""

import json
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import veduta
from veduta.paths import user_path
from veduta.results.exports.attention import query_crop
from veduta.results.exports.maps import tile_host
from veduta.results.files import jpeg
from veduta.results.links import link
from veduta.results.motifs import MOST_COMPARED
from veduta.web import documents, kept_results
from veduta.web.decoding import Decoder
from veduta.web.gallery import Gallery
from veduta.web.listing import Json, image_id
from veduta.web.project import Project, Row
from veduta.web.rules import Rules
from veduta.web.site import CROP_SIDE_PIXELS, HOME, Site, replacing

F = TypeVar("F", veduta.Result, veduta.Motif)


def publish(
    store: str | os.PathLike[str],
    out: str | os.PathLike[str],
    project: str | os.PathLike[str] | None = None,
    *,
    searches: Sequence[str] = (),
    sets: Sequence[str] = (),
    motifs: Sequence[int | str] = (),
    links: Sequence[str] = (),
    maps: bool = False,
    notes: bool = False,
    title: str = "Findings",
    folder: str | os.PathLike[str] | None = None,
    base_url: str | None = None,
    tiles: str | None = None,
) -> dict[str, list[str]]:
    """Write a site that opens from a folder or any web server, and return its pages' titles by section.

    Unless some are named, it has the searches and sets that are ticked in the page's Project, and the named
    motifs. If there are none of those, it has the discovered motifs. Of the metadata it has only the titles,
    dates, folios, credits and links.

    Args:
        searches, sets, motifs: The names of those to show. A motif may be given by its number.
        links: The columns by which to link the site's motifs.
        maps: Give each search a map, which shows the positions of its matches.
        notes: Include your notes.
        folder: The indexed images. By default they are sought where they were indexed.
        base_url: The address at which the site will be served, which its IIIF manifests need.
        tiles: A tile server for the maps.
    """
    tile_host(tiles)
    searches, sets, motifs, links = map(_several, (searches, sets, motifs, links))
    with veduta.open(store, preload=False) as collection, replacing(user_path(out)) as draft:
        kept, is_named = Project.at(collection.project_folder(project)), bool(searches or sets or motifs)
        chosen = {
            kind: _documents(kept, kind, names, is_named)
            for kind, names in (("queries", searches), ("sets", sets))
        }
        by = [collection.column(name) for name in links]
        shown_motifs = []
        if motifs or by or not is_named:
            takes_all = bool(by) or not any(chosen.values())
            shown_motifs = _motifs(collection, project, motifs, takes_all, is_needed=bool(motifs or by))
        gallery = Gallery(
            collection, os.fspath(folder) if folder else collection.folder, Decoder(Rules().picture_bytes)
        )
        site = Site(
            draft, lambda match: gallery.picture(image_id(match.image, match.page), large=True), base_url
        )
        for row in chosen["queries"]:
            assert kept
            _add_search(site, gallery, kept, row, maps, notes, tiles)
        for row in chosen["sets"]:
            _add_set(site, gallery, row, notes)
        for motif in shown_motifs:
            _add_motif(site, _public(motif), folder)
        for column in by:
            site.add_links(link([_public(motif, column) for motif in shown_motifs], column, {}))
        if not site.sections:
            raise veduta.InputError(
                "There is nothing to publish yet. Run `veduta discover`, or make a set in the page."
            )
        site.finish(title)
    return {section: [entry.title for entry in entries] for section, entries in site.sections.items()}


def _several(given: Sequence[int | str] | int | str) -> list[str]:
    return [str(given)] if isinstance(given, str | int) else list(map(str, given))


def _documents(project: Project | None, kind: str, names: Sequence[str], is_named: bool) -> list[Row]:
    if is_named:
        return [kept_results.named(project, kind, name) for name in dict.fromkeys(names)]
    return (
        [row for row in project.documents(kind)[::-1] if documents.is_published(kind, row.body)]
        if project
        else []
    )


def _motifs(
    collection: veduta.Collection,
    project: str | os.PathLike[str] | None,
    wanted: Sequence[int | str],
    takes_all: bool,
    is_needed: bool,
) -> list[veduta.Motif]:
    """By default the named ones. If there are none, it `takes_all` or nothing."""
    try:
        found = collection.motifs(project=project)
    except veduta.InputError:
        if is_needed:
            raise
        return []
    if wanted:
        return list({(motif := found.called(name)).key: motif for name in wanted}.values())
    return [motif for motif in found if motif.label] or (list(found) if takes_all else [])


def _public(found: F, column: str = "", with_positions: bool = False) -> F:
    """Without the record of how it was found, and with no metadata but a caption's and one `column`."""
    matches = [
        replace(
            match,
            metadata=match.citation | {name: text for name, text in match.metadata.items() if name == column},
            position=match.position if with_positions else None,
            copies=(),
        )
        for match in found.matches
    ]
    return replace(found, matches=matches, provenance={})


def _said(row: Row, gallery: Gallery, result: veduta.Result) -> list[str]:
    """The note on each of a search's matches."""
    marks = {
        (place["image"], place["page"]): place["note"] for place in gallery.listing.marks(row.body["places"])
    }
    return [marks.get((match.image, match.page), "") for match in result.matches]


def _add_search(
    site: Site, gallery: Gallery, project: Project, row: Row, maps: bool, notes: bool, tiles: str | None
) -> None:
    """It has the matches that are marked right or, if there are none, the convincing ones."""
    ranking = json.loads(project.result(row.id, "ranking.json") or "null")
    if not ranking or ranking["question"] != documents.Query(**row.body).question:
        warnings.warn(
            f"The search {row.body['name']!r} has no results, and is left out. Open it in the page.",
            stacklevel=3,
        )
        return
    verdicts = {mark["key"]: mark["verdict"] for mark in gallery.listing.marks(row.body["places"])}
    current: Iterable[Json] = map(gallery.listing.current, ranking["matches"])
    judged = [(match, verdicts.get(match["key"])) for match in current if not match.get("gone")]
    ranks = [match["rank"] for match, verdict in judged if verdict == "right"]
    ranks = ranks or [match["rank"] for match, verdict in judged if match["convincing"] and not verdict]
    if not ranks:
        warnings.warn(
            f"The search {row.body['name']!r} has no right or convincing match, and is left out.",
            stacklevel=3,
        )
        return
    result, name, files = kept_results.of_query(gallery, project, row, ranks), f"searches/{row.id}", {}
    is_pictured = documents.Query(**row.body).sheets or row.body.get("saved")
    result = replace(
        _public(result, with_positions=maps), notes=[row.body["note"]] if notes and row.body["note"] else []
    )
    result = replace(result, matches=[replace(match, convincing=True) for match in result.matches])
    if is_pictured:
        sharp = replace(result, thumbnails=lambda n: jpeg(site.picture(result.matches[n]), 92))
        veduta.write_then_and_now(sharp, site.folder(name) / "then-and-now.html", home=HOME)
        files["then-and-now.html"] = "Then and now"
    if any(match.position for match in result.matches):
        veduta.write_map(result, site.folder(name) / "map.html", tiles, home=HOME)
        veduta.write_geojson(result, site.folder(name) / "places.geojson")
        files |= {"map.html": "Map", "places.geojson": "GeoJSON"}
    query = query_crop(result, CROP_SIDE_PIXELS) if is_pictured else None
    site.add_matches("Searches", name, result, files, _said(row, gallery, result) if notes else (), query)


def _add_set(site: Site, gallery: Gallery, row: Row, notes: bool) -> None:
    places = [place for place in row.body["places"] if gallery.listing.lookup(place["key"]) is not None]
    if places:
        result = _public(kept_results.of_set(gallery, row._replace(body=row.body | {"places": places})))
        result = result if notes else replace(result, notes=[])
        site.add_matches(
            "Sets", f"sets/{row.id}", result, {}, [place["note"] for place in places] if notes else ()
        )


def _add_motif(site: Site, motif: veduta.Motif, folder: str | os.PathLike[str] | None) -> None:
    name, files = f"motifs/{motif.key}", {}
    if 1 < len(motif.matches) <= MOST_COMPARED:
        veduta.write_history(motif, site.folder(name) / "history.html", folder, home=HOME)
        files["history.html"] = "Through time"
    site.add_matches("Motifs", name, motif, files)
