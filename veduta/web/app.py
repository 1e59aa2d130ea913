"""The application, and the routes of the JSON API."""

import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.staticfiles import StaticFiles

import veduta
from veduta.results.exports.attention import template_picture
from veduta.results.files import jpeg
from veduta.web import page_routes, requests
from veduta.web.decoding import Decoder
from veduta.web.exports import Export, Exports, as_jpeg
from veduta.web.figure_routes import figure_routes
from veduta.web.following import following
from veduta.web.gallery import Gallery
from veduta.web.guard import Guard
from veduta.web.guests import GuestProject
from veduta.web.json_bodies import JsonRoute, as_json
from veduta.web.kept_queries import KeptQueries
from veduta.web.motif_routes import motif_routes
from veduta.web.project import Project
from veduta.web.refusals import FAILURES, refusal
from veduta.web.rules import Rules
from veduta.web.searches import Searches, search
from veduta.web.tiles import Originals


def create_app(
    collection: veduta.Collection,
    rules: Rules,
    folder: str | None = None,
    image_url: str | None = None,
    project: Project | None = None,
    tiles: str | None = None,
) -> Guard:
    """Without a `project`, work is kept only while the application lives."""
    project = project or _temporary(Project)
    guests = _temporary(partial(GuestProject, shown=project))
    gallery = Gallery(collection, folder, Decoder(rules.picture_bytes))
    shared = gallery, Searches(gallery), Exports(gallery, image_url, tiles), rules
    app = _application(project, *shared, lifespan=lambda _: following(gallery, project, guests))
    return Guard(app, _application(guests, *shared), rules)


def _temporary(make: Callable[[Path], Project]) -> Project:
    project = make(Path(mkdtemp(prefix="veduta-project-")))
    weakref.finalize(project, rmtree, project.folder, ignore_errors=True)
    return project


def _application(
    project: Project,
    gallery: Gallery,
    searches: Searches,
    exports: Exports,
    rules: Rules,
    lifespan: Any = None,
) -> FastAPI:
    originals, following_store = Originals(gallery, project), [Depends(gallery.refresh)]
    kept = KeptQueries(gallery, project, originals)
    app = FastAPI(
        title="Veduta",
        version=veduta.__version__,
        docs_url=None,  # these two pages load scripts from other hosts
        redoc_url=None,
        openapi_url="/api/openapi.json",
        lifespan=lifespan,
    )
    app.include_router(
        _api_routes(gallery, searches, exports, rules), prefix="/api", dependencies=following_store
    )
    for routes in (
        page_routes.picture_routes(gallery, project, originals, kept),
        figure_routes(gallery, exports),
        motif_routes(gallery, project, exports),
        page_routes.project_routes(gallery, project, kept, searches, exports),
    ):
        app.include_router(routes, prefix="/page", include_in_schema=False, dependencies=following_store)
    app.include_router(
        page_routes.document_routes(project, originals), prefix="/page", include_in_schema=False
    )
    for failure in FAILURES:
        app.add_exception_handler(failure, refusal)
    app.mount("/", StaticFiles(packages=[("veduta.web", "static")], html=True))
    return app


def _api_routes(gallery: Gallery, searches: Searches, exports: Exports, rules: Rules) -> APIRouter:
    routes, collection, decoder = APIRouter(route_class=JsonRoute), gallery.collection, gallery.decoder

    @routes.get("/collection")
    def describe_collection() -> dict[str, Any]:
        """What the store holds, and how large an upload may be."""
        info = collection.info
        facts = {"images": info.images, "features": info.features, "columns": collection.columns}
        return facts | {"upload_bytes": rules.upload_bytes}

    @routes.get("/images")
    def list_images(
        name: str = "",
        text: str = "",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=200)] = 60,
    ) -> Response:
        """The images whose paths contain `name`, and whose paths or facts have each word of `text`."""
        return as_json(gallery.listing.find(name, text, offset, limit))

    @routes.get("/images/{id}")
    async def get_image(id: str, large: bool = False, small: bool = False) -> Response:
        """An indexed image as a JPEG, perhaps smaller than its `image_size`. `small` has no close-ups."""
        in_thread: Any = decoder.in_thread if large else run_in_threadpool
        return as_jpeg(await in_thread(lambda: jpeg(gallery.picture(id, large, small))), lasting="." in id)

    @routes.post("/pictures")
    async def render_picture(request: Request) -> Response:
        """The image file in the body, of any format, as an upright JPEG. Nothing is kept."""
        content = await request.body()
        return as_jpeg(await decoder.in_thread(lambda: jpeg(decoder.decode(content), 95)))

    @routes.post("/search", name="search")
    async def run_search(asked: requests.Search, request: Request) -> Response:
        """The ranking as JSON or, with `drafts`, a line of JSON for each ranking as it is ready."""
        pictures = 1 + len(asked.examples) + (asked.mask is not None)
        return await searches.answer(
            partial(search, gallery, asked), pictures, asked.session, asked.drafts, request
        )

    @routes.get("/results/{id}/template.jpg")
    async def get_template(id: str) -> Response:
        """The query, bright where the template weighs most."""
        result = searches.result(id)
        return as_jpeg(await run_in_threadpool(lambda: jpeg(template_picture(result))))

    @routes.get("/results/{id}/{name}")
    async def export(id: str, name: Export) -> Response:
        """A result as a file."""
        return await decoder.in_thread(exports.file, searches.result(id), name)

    return routes
