"""The routes of the page alone. They change with it, and are no part of the JSON API."""

import asyncio
import json
import threading
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

import veduta
from veduta.results.exports.attention import template_picture
from veduta.results.files import jpeg
from veduta.results.trained import MOST_BYTES, read_saved
from veduta.web import documents, kept_results, sheets
from veduta.web.decoding import uploaded
from veduta.web.exports import Export, Exports, as_jpeg, download, framed
from veduta.web.following import drop_illustrated
from veduta.web.gallery import Gallery
from veduta.web.json_bodies import JsonRoute, as_json
from veduta.web.kept_queries import KeptQueries
from veduta.web.listing import Json
from veduta.web.merging import merged
from veduta.web.project import Project
from veduta.web.requests import MOST_EXAMPLES
from veduta.web.searches import Searches, Show
from veduta.web.tiles import TILE, Originals

Id = Annotated[str, Path(pattern="^[0-9a-z]{1,40}$")]
Source = Annotated[str, Path(pattern=r"^[0-9a-f]+(\.[0-9a-f]+)?$")]
Count = Annotated[int, Path(ge=0, le=10**6)]
Kind = Literal["queries", "sets"]


def picture_routes(gallery: Gallery, project: Project, originals: Originals, kept: KeptQueries) -> APIRouter:
    routes = APIRouter(route_class=JsonRoute)
    decoder = gallery.decoder

    def add_picture(content: bytes) -> Json:
        size = decoder.decode(content).info["original_size"]
        return {"file": project.add_file(content), "size": size}

    def add_saved_query(content: bytes) -> Json:
        with uploaded(content) as path, decoder.budget.borrowed(2 * MOST_BYTES):
            try:
                name = read_saved(path).name
            except veduta.InputError as error:
                raise veduta.InputError(str(error).replace(str(path), "It")) from error
        return {"file": project.add_file(content), "name": name}

    def add_copy(image: str) -> Json:
        picture = originals.picture((listing := gallery.listing).keys[listing.number(image)])
        return {"file": project.add_file(jpeg(picture, 95)), "size": picture.size}

    @routes.post("/files")
    async def add_file(request: Request, image: str | None = None, saved: bool = False) -> Json:
        """Keep a readable upload or a copy of an indexed image, so that a query outlives its source."""
        if image:
            return await decoder.in_thread(add_copy, image)
        return await decoder.in_thread(add_saved_query if saved else add_picture, await request.body())

    @routes.get("/tiles/{source}")
    async def describe_picture(source: Source, page: int | None = None) -> Json:
        picture = await decoder.in_thread(originals.picture, source, page)
        facts = {"size": picture.info.get("original_size"), "pages": picture.info.get("pages", 0)}
        facts |= {"missing": picture.info.get("missing", False)}
        return facts | {"width": picture.width, "height": picture.height, "tileSize": TILE}

    @routes.get("/tiles/{source}/{level}/{column}/{row}")
    async def get_tile(
        source: Source, level: Count, column: Count, row: Count, page: int | None = None
    ) -> Response:
        return as_jpeg(
            await decoder.in_thread(lambda: jpeg(originals.tile(source, page, level, column, row), 90))
        )

    drawing = asyncio.Lock()

    @routes.post("/sheets")
    async def draw_sheet(sheet: documents.Sheet) -> Response:
        def draw() -> bytes:
            query: Any = kept.as_query(sheet, is_example=True)[0]
            return jpeg(sheets.crop_of(query.image, query.box, 200))

        async with drawing:  # each holds several copies of its picture
            return as_jpeg(await decoder.in_thread(draw))

    return routes


def document_routes(project: Project, originals: Originals) -> APIRouter:
    """These do not look at the store, so work is saved also while that cannot be read."""
    routes = APIRouter(route_class=JsonRoute)

    @routes.put("/queries/{id}")
    def write_query(id: Id, revision: int, body: documents.Query) -> int:
        return project.write("queries", id, revision, body.model_dump_json())

    @routes.put("/sets/{id}")
    def write_set(id: Id, revision: int, body: documents.Document) -> int:
        return project.write("sets", id, revision, body.model_dump_json())

    @routes.delete("/{kind}/{id}")
    def delete_document(kind: Kind, id: Id, revision: int) -> None:
        project.delete(kind, id, revision)
        originals.forget()

    return routes


def project_routes(
    gallery: Gallery, project: Project, kept: KeptQueries, searches: Searches, exports: Exports
) -> APIRouter:
    routes = APIRouter(route_class=JsonRoute)

    @routes.post("/refresh")
    def refresh(after: int | None = None) -> Json:
        """Say how the store stands, and how many images have `arrived` since some update."""
        update = kept.update(listing := gallery.listing)
        return {
            "state": listing.state,
            "update": update,
            "arrived": kept.arrived(update if after is None else after),
            "date_columns": sorted(listing.images.date_columns),
            "originals": bool(gallery.folder),
            "guest": project.is_guest,
            "most_examples": MOST_EXAMPLES,
        }

    @routes.get("/{kind}")
    def list_documents(kind: Kind) -> Response:
        """The latest first. A query says whether it is `outdated`, and how many of its matches are `new`."""
        listed = []
        for row in project.documents(kind):
            entry = row._asdict() | {"body": {name: row.body[name] for name in ("name", "note")}}
            entry |= {"places": len(row.body["places"]), "published": documents.is_published(kind, row.body)}
            if kind == "queries":
                ranking = (opened := kept.opened(row))["ranking"] or {}
                new = [match for match in ranking.get("matches", ()) if match["update"] > row.body["seen"]]
                entry |= {
                    "outdated": opened["outdated"],
                    "searched": ranking.get("searched"),
                    "seen": row.body["seen"],
                }
                entry |= {"new": len(new), "convincing": sum(match["convincing"] for match in new)}
            listed.append(entry)
        return as_json(listed)

    @routes.get("/{kind}/{id}")
    def read_document(kind: Kind, id: Id) -> Response:
        row = project.read(kind, id)
        if kind == "queries":
            places, opened = gallery.listing.marks(row.body["places"]), kept.opened(row)
        else:
            places, opened = list(map(gallery.listing.current, row.body["places"])), {}
        return as_json({"revision": row.revision, "body": row.body | {"places": places}} | opened)

    @routes.put("/queries/{id}/merged")
    def merge_query(id: Id, body: documents.QueryChange) -> Response:
        return merge("queries", id, body.base, body.mine)

    @routes.put("/sets/{id}/merged")
    def merge_set(id: Id, body: documents.Change) -> Response:
        return merge("sets", id, body.base, body.mine)

    def merge(kind: Kind, id: str, base: documents.Document, mine: documents.Document) -> Response:
        """Write what a tab has changed since `base` into a document that another tab has changed too."""
        row, model = project.read(kind, id), type(mine)
        before, ours, theirs = (each.model_dump() for each in (base, mine, model(**row.body)))
        body = model(**merged(before, ours, theirs, gallery.listing, is_query=kind == "queries"))
        project.write(kind, id, row.revision, body.model_dump_json())
        return read_document(kind, id)

    @routes.post("/queries/{id}/search")
    async def search(id: Id, request: Request) -> Response:
        def job(show: Show, cancel: threading.Event) -> tuple[None, Json]:
            departures = gallery.departures
            found = kept.search(id, show, cancel)
            if gallery.departures != departures:  # the result came too late to be cleared with the others
                drop_illustrated(project)
            return found

        pictures = await run_in_threadpool(
            lambda: 1 + len(project.read("queries", id).body.get("examples", ()))
        )
        return await searches.answer(job, pictures, None, True, request)

    @routes.get("/queries/{id}/marks.csv")
    def export_marks(id: Id) -> Response:
        return download(kept_results.of_marks(gallery, project.read("queries", id)), "marks.csv")

    @routes.get("/queries/{id}/crop.jpg")
    def get_crop(id: Id) -> Response:
        return as_jpeg(kept_results.part(project, id, "crop.jpg"), lasting=True)

    @routes.get("/queries/{id}/template.jpg")
    def get_template(id: Id) -> Response:
        result = kept_results.of_query(gallery, project, project.read("queries", id))
        return as_jpeg(jpeg(template_picture(result)), lasting=True)

    @routes.get("/queries/{id}/{name}")
    async def export_query(
        id: Id,
        name: Export,
        searched: float | None = None,
        shown: Annotated[str, Query(pattern=r"^(\d{1,5}(,\d{1,5})*)?$")] = "",
        frame: bool = False,
    ) -> Response:
        """`searched` is the time of the ranking on the screen, and `shown` has its listed matches' ranks."""
        ranks = [int(rank) for rank in shown.split(",") if rank]
        file = await gallery.decoder.in_thread(query_file, id, name, searched, ranks)
        return framed(file) if frame and name == "map.html" else file

    def query_file(id: str, name: Export, searched: float | None, shown: list[int]) -> Response:
        row, ranking = project.read("queries", id), json.loads(kept_results.part(project, id, "ranking.json"))
        if (
            searched not in (None, ranking["searched"])
            or ranking["question"] != documents.Query(**row.body).question
        ):
            raise HTTPException(
                409, "Another tab has searched this since. Press Search here, and export again."
            )
        if name == "query.npz":
            return download(kept_results.part(project, id, name), name)
        return exports.file(kept_results.of_query(gallery, project, row, shown), name)

    @routes.get("/sets/{id}/{name}")
    async def export_set(
        id: Id, name: Literal["results.csv", "coco.json", "annotations.json", "crops.zip"]
    ) -> Response:
        return await gallery.decoder.in_thread(
            lambda: exports.file(kept_results.of_set(gallery, project.read("sets", id)), name)
        )

    return routes
