"""The page's routes for motifs: their list, their corrections and their links."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlencode

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import Field, FiniteFloat
from starlette.exceptions import HTTPException

import veduta
from veduta.boxes import inside
from veduta.results.exports.aligning import aligned
from veduta.results.files import jpeg
from veduta.results.links import link
from veduta.results.records import match_dicts
from veduta.web import documents
from veduta.web.exports import Export, Exports, as_jpeg, download, framed, written
from veduta.web.gallery import Gallery
from veduta.web.guests import REFUSAL
from veduta.web.json_bodies import JsonRoute, as_json
from veduta.web.listing import Json, image_key
from veduta.web.project import Project
from veduta.web.requests import Strict, Text

MOTIFS_A_PAGE = 20
SHOWN_IMPRESSIONS = 60

Side = Annotated[int, Query(ge=1, le=10**6)]


class Step(Strict):
    """A correction. `motif` and `other` are keys, and `places` are the impressions that it concerns."""

    action: Literal["name", "reject", "merge", "split", "add", "remove", "rebox", "promote"]
    motif: Text = ""
    other: Text = ""
    name: Text = ""
    places: list[documents.Place] = Field([], max_length=10_000)
    box: tuple[float, float, float, float] | None = None


def motif_routes(gallery: Gallery, project: Project, exports: Exports) -> APIRouter:
    routes, collection = APIRouter(prefix="/motifs", route_class=JsonRoute), gallery.collection
    last = lru_cache(1)(
        lambda state: gallery.on_latest(lambda: collection.motifs(project=project.motif_folder))
    )

    def catalogue(changing: bool = False) -> veduta.MotifCatalogue:
        if changing and project.is_guest:
            raise HTTPException(403, REFUSAL)
        return collection.motif_catalogue(project.motif_folder)

    def current() -> veduta.Motifs:
        return last(catalogue().state)

    def steps() -> Json:
        titles = (now := catalogue()).steps
        return {"steps": len(titles), "last_step": titles[-1] if titles else None, "state": now.state}

    @routes.get("")
    def list_motifs(offset: Annotated[int, Query(ge=0)] = 0) -> Response:
        motifs = current()
        listed = [_shown(gallery, motif) for motif in motifs[offset : offset + MOTIFS_A_PAGE]]
        about = {"total": len(motifs), "size": MOTIFS_A_PAGE, "notes": motifs.notes}
        return as_json(about | {"motifs": listed} | steps())

    @routes.post("/steps")
    def take_step(step: Step) -> None:
        _correct(
            catalogue(changing=True),
            step,
            [gallery.listing.match(place.model_dump()) for place in step.places],
        )

    @routes.delete("/steps")
    def undo_step(steps: int) -> None:
        catalogue(changing=True).undo(steps)

    @routes.get("/one/{key}")
    def read_motif(key: str, offset: Annotated[int, Query(ge=0)] = 0) -> Response:
        motif = (motifs := current()).called(key)
        others = [(other.key, other.title) for other in motifs if other is not motif]
        offered = [_impression(gallery, motif, match) for match in motif.offered[:1]]
        about = {"size": SHOWN_IMPRESSIONS, "others": others, "offered": offered}
        return as_json(_shown(gallery, motif, offset) | about | steps())

    @routes.get("/one/{key}/history.html")
    async def export_history(key: str, frame: bool = False) -> Response:
        def write(motifs: list, path: Path, folder: str | None = None) -> None:
            veduta.write_history(motifs[0], path, folder)

        page = await gallery.decoder.in_thread(
            lambda: exports.cut([current().called(key)], write, "history.html")
        )
        return framed(page) if frame else page

    @routes.get("/links/{name}")
    async def export_links(
        name: Literal["links.csv", "links.graphml", "links.html"], by: str, frame: bool = False
    ) -> Response:
        def file() -> Response:
            motifs = current()
            write = {"links.csv": veduta.write_csv, "links.graphml": veduta.write_graphml}.get(
                name, veduta.write_html
            )
            return download(
                written(write, link(motifs, collection.column(by), motifs.provenance), name), name
            )

        page = await gallery.decoder.in_thread(file)
        return framed(page) if frame and name == "links.html" else page

    @routes.get("/impressions/{key}")
    def get_impression(
        key: str,
        width: Side,
        height: Side,
        transform: Annotated[list[FiniteFloat], Query(min_length=9, max_length=9)],
    ) -> Response:
        """What lies under a motif's frame. The address says it all, since another discovery may renumber."""
        whole = (listing := gallery.listing).images.whole(listing.number(key))
        now = listing.transform(key, whole.image_size) @ np.reshape(transform, (3, 3))
        corners = np.array([(0, 0, 1), (width, 0, 1), (width, height, 1), (0, height, 1)]) @ now.T
        if not (corners[:, 2] * now[2, 2] > 0).all():
            raise veduta.InputError("This is no address of an impression. Open Motifs again.")
        points = corners[:, :2] / corners[:, 2:]
        (left, top), (right, bottom) = points.min(0), points.max(0)
        match = replace(whole, box=inside(left, top, right, bottom, whole.image_size), transform=now)
        return as_jpeg(jpeg(aligned(gallery.picture(key), match, veduta.Box(0, 0, width, height)), 92))

    @routes.get("/{name}")
    async def export_motifs(name: Export) -> Response:
        return await gallery.decoder.in_thread(lambda: exports.file(current(), name))

    return routes


def _correct(catalogue: veduta.MotifCatalogue, step: Step, matches: list[veduta.Match]) -> None:
    if step.action in ("add", "remove", "rebox") and len(matches) != 1:
        raise veduta.InputError("Choose one impression.")
    match step.action:
        case "name":
            catalogue.name(step.motif, step.name)
        case "reject":
            catalogue.reject(step.motif)
        case "merge":
            catalogue.merge(step.motif, step.other)
        case "split":
            catalogue.split(step.motif, matches)
        case "add":
            catalogue.add(step.motif, matches[0], step.box)
        case "remove":
            catalogue.remove(step.motif, matches[0])
        case "rebox":
            catalogue.rebox(step.motif, matches[0], step.box or ())
        case "promote":
            catalogue.promote(matches, step.name)


def _shown(gallery: Gallery, motif: veduta.Motif, offset: int = 0) -> Json:
    matches = [
        _impression(gallery, motif, match) for match in motif.matches[offset : offset + SHOWN_IMPRESSIONS]
    ]
    names = {"motif": motif.number, "key": motif.key, "label": motif.label, "title": motif.title}
    counts = {"impressions": len(motif.matches), "offers": len(motif.offered)}
    return names | counts | {"box": motif.box._asdict(), "matches": matches}


def _impression(gallery: Gallery, motif: veduta.Motif, match: veduta.Match) -> Json:
    frame, key = {"width": motif.box.width, "height": motif.box.height}, image_key(match)
    query = urlencode(frame | {"transform": np.ravel(match.transform or ()).tolist()}, doseq=True)
    return gallery.listing.current(
        match_dicts([match])[0] | {"key": key, "crop": f"page/motifs/impressions/{key}?{query}"}
    )
