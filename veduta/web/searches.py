"""Run the searches of many clients on one collection, and keep their latest results for export."""

import asyncio
import json
import secrets
import threading
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from fastapi import Request
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

import veduta
from veduta.results.exports.attention import hog_strokes
from veduta.web import requests
from veduta.web.gallery import Gallery, decode
from veduta.web.listing import Json, image_id

RUNNING = 4
"""Searches that share the cluster. Others wait their turn."""
KEPT = 64
KEPT_SIDE = 720
_LOOK_SECONDS = 0.1

Show = Callable[[Json], None] | None
Job = Callable[[Show, threading.Event], tuple[veduta.Result | None, Json]]
"""Searches until the event is set, shows its drafts, and returns any result to keep, and the ranking."""


class Searches:
    """Everything but the jobs runs on the event loop, so nothing needs a lock."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(RUNNING, "search")
        self._sessions: dict[str, threading.Event] = {}
        self._results: OrderedDict[str, veduta.Result] = OrderedDict()

    async def answer(
        self, job: Job, session: str | None, drafts: bool, request: Request
    ) -> StreamingResponse:
        rankings = self._rankings(job, session or secrets.token_hex(), drafts, request.is_disconnected)
        first = await anext(rankings)  # so that a refusal has its status
        return StreamingResponse(_lines(first, rankings), media_type=f"application/{'x-nd' * drafts}json")

    async def _rankings(
        self, job: Job, session: str, early: bool, left: Callable[[], Awaitable[bool]]
    ) -> AsyncIterator[Json]:
        """Yield any drafts, and then the final ranking. The search stops if its client has `left`."""
        loop = asyncio.get_running_loop()
        drafts = asyncio.Queue[Json | None]()
        cancel = threading.Event()
        if earlier := self._sessions.get(session):
            earlier.set()
        self._sessions[session] = cancel

        def show(draft: Json) -> None:
            loop.call_soon_threadsafe(drafts.put_nowait, draft)

        search = loop.run_in_executor(self._pool, job, show if early else None, cancel)
        search.add_done_callback(lambda _: drafts.put_nowait(None))
        try:
            while True:
                try:
                    if (draft := await asyncio.wait_for(drafts.get(), _LOOK_SECONDS)) is None:
                        break
                    yield draft
                except TimeoutError:
                    if cancel.is_set() or await left():
                        raise veduta.Cancelled("The search was cancelled.") from None
            result, ranking = await search
            yield ranking | {"id": None if result is None else self._keep(result), "final": True}
        finally:
            cancel.set()
            search.cancel()
            if self._sessions.get(session) is cancel:
                del self._sessions[session]

    def result(self, id: str) -> veduta.Result:
        if id not in self._results:
            raise HTTPException(404, f"This result is not among the last {KEPT}. Search again.")
        self._results.move_to_end(id)
        return self._results[id]

    def _keep(self, result: veduta.Result) -> str:
        result.picture.thumbnail((KEPT_SIDE, KEPT_SIDE))
        self._results[id := secrets.token_urlsafe(16)] = result
        if len(self._results) > KEPT:
            self._results.popitem(last=False)
        return id


async def _lines(first: Json, rest: AsyncIterator[Json]) -> AsyncIterator[str]:
    yield json.dumps(first) + "\n"
    try:
        async for ranking in rest:
            yield json.dumps(ranking) + "\n"
    except veduta.VedutaError as error:
        yield json.dumps({"error": str(error)}) + "\n"


def search(
    gallery: Gallery, asked: requests.Search, show: Show, cancel: threading.Event
) -> tuple[veduta.Result, Json]:
    """The job of a request to the JSON API."""
    query, zooms = gallery.query(asked.query)
    result = gallery.collection.search(
        query.image,
        query.box,
        examples=[gallery.query(example)[0] for example in asked.examples],
        mask=None if asked.mask is None else decode(asked.mask),
        right=list(map(gallery.mark, asked.right)),
        wrong=list(map(gallery.mark, asked.wrong)),
        on_ranking=show and (lambda draft: show(ranking_of(draft, asked.name, zooms))),
        cancel=cancel,
        **asked.options.model_dump(),
    )
    return replace(result, query=asked.name), ranking_of(result, asked.name, zooms)


def ranking_of(result: veduta.Result, name: str, zooms: np.ndarray) -> Json:
    """A draft has no id, and cannot be exported."""
    ranking: Json = replace(result, query=name).to_dict() | {"id": None, "final": False}
    del ranking["box"]  # it is in pixels of the reduced picture
    for match, shown in zip(result.matches, ranking["matches"], strict=True):
        shown["id"] = image_id(match.image, match.page)
        shown["transform"] = (np.array(match.transform) * [*zooms, 1]).tolist()
    if (hog := result.template.get("hog")) is not None:
        ranking["edges"] = {"rows": len(hog), "columns": hog.shape[1], "paths": hog_strokes(hog)}
    return ranking
