"""The application, and the routes of the JSON API."""

import weakref
from functools import partial
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

import veduta
from veduta.results.exports.attention import template_picture
from veduta.results.files import jpeg
from veduta.text import printable
from veduta.web import page_routes, requests
from veduta.web.exports import Export, Exports, as_jpeg
from veduta.web.gallery import Gallery, decode
from veduta.web.guard import Guard, Rules, refusal
from veduta.web.kept_queries import KeptQueries
from veduta.web.motif_routes import motif_routes
from veduta.web.project import Project
from veduta.web.searches import Searches, search
from veduta.web.tiles import Originals


def create_app(
    collection: veduta.Collection,
    rules: Rules,
    folder: str | None = None,
    image_url: str | None = None,
    project: Project | None = None,
) -> Guard:
    """Without a `project`, work is kept only while the application lives."""
    app = FastAPI(
        title="Veduta",
        version=veduta.__version__,
        docs_url=None,  # these two pages load scripts from other hosts
        redoc_url=None,
        openapi_url="/api/openapi.json",
    )
    if project is None:
        project = Project(Path(mkdtemp(prefix="veduta-project-")))
        weakref.finalize(project, rmtree, project.folder, ignore_errors=True)
    gallery, searches = Gallery(collection, folder), Searches()
    exports, originals = Exports(gallery, image_url), Originals(gallery, project)
    _add_api(app, gallery, searches, exports, rules)
    for routes in (
        page_routes.picture_routes(gallery, project, originals),
        motif_routes(gallery, exports),
        page_routes.project_routes(
            gallery, project, KeptQueries(gallery, project, originals), searches, exports
        ),
    ):
        app.include_router(routes, prefix="/page", include_in_schema=False)
    for failure in (veduta.VedutaError, HTTPException, RequestValidationError):
        app.add_exception_handler(failure, lambda request, error: refusal(request, *_explained(error)))
    app.mount("/", StaticFiles(packages=[("veduta.web", "static")], html=True))
    return Guard(app, rules)


def _add_api(app: FastAPI, gallery: Gallery, searches: Searches, exports: Exports, rules: Rules) -> None:
    collection = gallery.collection

    @app.get("/api/collection")
    def describe_collection() -> dict[str, Any]:
        """What the store holds, and how large an upload may be."""
        info = collection.info
        facts = {"images": info.images, "features": info.features, "columns": collection.columns}
        return facts | {"upload_bytes": rules.upload_bytes}

    @app.get("/api/images")
    def list_images(
        name: str = "",
        text: str = "",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=200)] = 60,
    ) -> dict[str, Any]:
        """The images whose paths contain `name`, and whose paths or facts have each word of `text`."""
        return gallery.listing.find(name, text, offset, limit)

    @app.get("/api/images/{id}")
    def get_image(id: str, large: bool = False) -> Response:
        """An indexed image as a JPEG, which may be smaller than its `image_size`."""
        return as_jpeg(jpeg(gallery.picture(id, large)), lasting="." in id)

    @app.post("/api/pictures")
    async def render_picture(request: Request) -> Response:
        """The image file in the body, of any format, as an upright JPEG. Nothing is kept."""
        content = await request.body()
        return as_jpeg(await run_in_threadpool(lambda: jpeg(decode(content), 95)))

    @app.post("/api/search", name="search")
    async def run_search(asked: requests.Search, request: Request) -> Response:
        """The ranking as JSON or, with `drafts`, a line of JSON for each ranking as it is ready."""
        return await searches.answer(partial(search, gallery, asked), asked.session, asked.drafts, request)

    @app.get("/api/results/{id}/template.jpg")
    async def get_template(id: str) -> Response:
        """The query, bright where the template weighs most."""
        return as_jpeg(jpeg(await run_in_threadpool(template_picture, searches.result(id))))

    @app.get("/api/results/{id}/{name}")
    async def export(id: str, name: Export) -> Response:
        """A result as a file."""
        return await run_in_threadpool(exports.file, searches.result(id), name)


def _explained(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field, limit = ".".join(map(str, first["loc"])), first.get("ctx", {}).get("max_length")
        cause = (
            f"There are too many {first['loc'][-1]}: the limit is {limit}"
            if first["type"] == "too_long"
            else first["msg"]
        )
        return 422, printable(f"{field}: {cause}.")
    status = (
        400 if isinstance(error, veduta.InputError) else 409 if isinstance(error, veduta.Cancelled) else 503
    )
    return status, printable(str(error))
