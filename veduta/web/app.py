"""The routes."""

import json
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

import veduta
from veduta.results.exports.attention import template_picture
from veduta.results.files import jpeg
from veduta.text import printable
from veduta.web import requests
from veduta.web.gallery import Gallery, decode
from veduta.web.guard import Guard, Rules, refusal
from veduta.web.searches import Ranking, Searches

Export = Literal["results.csv", "coco.json", "annotations.json", "crops.zip", "results.html", "query.npz"]
_TYPES = {".csv": "text/csv", ".json": "application/json", ".html": "text/html"}


def create_app(
    collection: veduta.Collection, rules: Rules, folder: str | None = None, image_url: str | None = None
) -> Guard:
    """FastAPI's own pages of documentation are off, since they load scripts from other hosts."""
    app = FastAPI(
        title="Veduta",
        version=veduta.__version__,
        docs_url=None,
        redoc_url=None,
        openapi_url="/api/openapi.json",
    )
    gallery = Gallery(collection, folder)
    searches = Searches(gallery)
    writers: dict[Export, Callable[[veduta.Result, Path], None]] = {
        "results.csv": veduta.write_csv,
        "coco.json": veduta.write_coco,
        "annotations.json": partial(veduta.write_annotations, image_url=image_url),
        "crops.zip": partial(veduta.write_crops, folder=folder),
        "results.html": veduta.write_html,
        "query.npz": veduta.save_query,
    }

    @app.get("/api/collection")
    def describe_collection() -> dict[str, Any]:
        """What the store holds, and how large an upload may be."""
        info = collection.info
        facts = {"images": info.images, "features": info.features, "columns": collection.columns}
        return facts | {"upload_bytes": rules.upload_bytes}

    @app.get("/api/images")
    def list_images(
        name: str = "",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=200)] = 60,
    ) -> dict[str, Any]:
        """The indexed images whose paths contain `name`, in order."""
        return gallery.find(name, offset, limit)

    @app.get("/api/images/{id}")
    def get_image(id: str, large: bool = False) -> Response:
        """An indexed image as a JPEG, which may be smaller than its `image_size`."""
        return _picture(jpeg(gallery.picture(id, large)))

    @app.post("/api/pictures")
    async def render_picture(request: Request) -> Response:
        """The image file in the body, of any format, as an upright JPEG. Nothing is kept."""
        content = await request.body()
        return _picture(await run_in_threadpool(lambda: jpeg(decode(content), 95)))

    @app.post("/api/search")
    async def search(asked: requests.Search, request: Request) -> Response:
        """The ranking as JSON or, with `drafts`, a line of JSON for each ranking as it is ready."""
        rankings = searches.rankings(asked, request.is_disconnected)
        first = await anext(rankings)  # so that a refusal has its status
        return StreamingResponse(
            _lines(first, rankings), media_type=f"application/{'x-nd' * asked.drafts}json"
        )

    @app.get("/api/results/{id}/template.jpg")
    async def get_template(id: str) -> Response:
        """The query, bright where the template weighs most."""
        return _picture(jpeg(await run_in_threadpool(template_picture, searches.result(id))))

    @app.get("/api/results/{id}/{name}")
    async def export(id: str, name: Export) -> Response:
        """A result as a file."""
        content = await run_in_threadpool(_written, writers[name], searches.result(id), name)
        kind = _TYPES.get(Path(name).suffix, "application/zip")
        return Response(content, 200, {"Content-Disposition": f'attachment; filename="veduta-{name}"'}, kind)

    for failure in (veduta.VedutaError, HTTPException, RequestValidationError):
        app.add_exception_handler(failure, lambda _, error: refusal(*_explained(error)))
    app.mount("/", StaticFiles(packages=[("veduta.web", "static")], html=True))
    return Guard(app, rules)


async def _lines(first: Ranking, rest: AsyncIterator[Ranking]) -> AsyncIterator[str]:
    yield json.dumps(first) + "\n"
    try:
        async for ranking in rest:
            yield json.dumps(ranking) + "\n"
    except veduta.VedutaError as error:
        yield json.dumps({"error": str(error)}) + "\n"


def _written(write: Callable[[veduta.Result, Path], None], result: veduta.Result, name: str) -> bytes:
    with TemporaryDirectory() as folder:
        write(result, path := Path(folder, name))
        return path.read_bytes()


def _picture(content: bytes) -> Response:
    return Response(content, 200, {"Cache-Control": "private, max-age=600"}, "image/jpeg")


def _explained(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return 422, printable(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")
    status = (
        400 if isinstance(error, veduta.InputError) else 409 if isinstance(error, veduta.Cancelled) else 503
    )
    return status, printable(str(error))
