"""Run the searches of many clients on one collection, and keep their latest results for export."""

import asyncio
import json
import secrets
import threading
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from fastapi import Request
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

import veduta
from veduta.results.exports.attention import hog_strokes
from veduta.results.files import jpeg
from veduta.web import requests
from veduta.web.decoding import PIXEL_BYTES, SIDE, Budget
from veduta.web.gallery import TRIES, Gallery
from veduta.web.listing import Json, image_id, image_key
from veduta.web.refusals import FAILURES, explained

RUNNING = 4
"""Searches that share the cluster. Others wait their turn."""
KEPT = 64
KEPT_SIDE = 720
_LOOK_SECONDS = 0.1
_PICTURE_BYTES = 2 * SIDE**2 * PIXEL_BYTES
"""What a running search holds for each of its pictures."""

Show = Callable[[Json], None] | None
Job = Callable[[Show, threading.Event], tuple[veduta.Result | None, Json]]
"""Searches until the event is set, shows its drafts, and returns any result to keep, and the ranking."""


class _Kept(NamedTuple):
    """A result, and the gallery's `departures` when its search began."""

    result: veduta.Result
    departures: int


class Searches:
    """The jobs run in threads, and the rest on the event loop."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._pool = ThreadPoolExecutor(RUNNING, "search")
        self._pictures = Budget(gallery.decoder.held_bytes)
        self._sessions: dict[str, threading.Event] = {}
        self._results: OrderedDict[str, _Kept] = OrderedDict()

    async def answer(
        self, job: Job, pictures: int, session: str | None, drafts: bool, request: Request
    ) -> StreamingResponse:
        """`pictures` is how many the job holds while it runs."""
        run = partial(self._run, job, pictures)
        lines = self._lines(run, session or secrets.token_hex(), drafts, request.is_disconnected)
        first = await anext(lines)  # so that a refusal has its status
        kind = "application/x-ndjson" if drafts else "application/json"
        return StreamingResponse(_with_any_error(first, lines), media_type=kind)

    def result(self, id: str) -> veduta.Result:
        if id not in self._results:
            raise HTTPException(404, f"This result is not among the last {KEPT}. Search again.")
        if self._results[id].departures != self._gallery.departures:
            del self._results[id]
            raise HTTPException(404, "Images have left the collection since this search. Search again.")
        self._results.move_to_end(id)
        return self._results[id].result

    async def _lines(
        self,
        run: Callable[[Show, threading.Event, str], tuple[_Kept | None, bytes]],
        session: str,
        early: bool,
        left: Callable[[], Awaitable[bool]],
    ) -> AsyncIterator[bytes]:
        """Yield any drafts, and then the final ranking. The search stops if its client has `left`."""
        loop, id = asyncio.get_running_loop(), secrets.token_urlsafe(16)
        drafts = asyncio.Queue[bytes | None]()
        cancel = threading.Event()
        if earlier := self._sessions.get(session):
            earlier.set()
        self._sessions[session] = cancel

        def show(draft: Json) -> None:
            loop.call_soon_threadsafe(drafts.put_nowait, _line(draft))

        search = loop.run_in_executor(self._pool, run, show if early else None, cancel, id)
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
            kept, line = await search
            if kept:
                self._results[id] = kept
                if len(self._results) > KEPT:
                    self._results.popitem(last=False)
            yield line
        finally:
            cancel.set()
            search.cancel()
            if self._sessions.get(session) is cancel:
                del self._sessions[session]

    def _run(
        self, job: Job, pictures: int, show: Show, cancel: threading.Event, id: str
    ) -> tuple[_Kept | None, bytes]:
        """A search during which an image leaves is made again, since it may have found that image."""
        gallery = self._gallery
        with self._pictures.borrowed(pictures * _PICTURE_BYTES):
            for _ in range(TRIES):
                departures = gallery.departures
                result, ranking = gallery.on_latest(partial(job, show, cancel))
                gallery.refresh()
                if gallery.departures == departures:
                    break
            else:
                raise veduta.StoreError("Images kept leaving the collection during this search. Try again.")
        if result is None:
            return None, _line(ranking | {"id": None, "final": True})
        result.picture.thumbnail((KEPT_SIDE, KEPT_SIDE))
        result = replace(result, thumbnails=partial(_thumbnail, gallery, result))
        return _Kept(result, departures), _line(ranking | {"id": id, "final": True})


def _thumbnail(gallery: Gallery, result: veduta.Result, n: int) -> bytes:
    try:
        return result.thumbnails(n)
    except veduta.StoreError:  # a compaction has moved it
        return jpeg(gallery.picture(image_key(result.matches[n])), 92)


def _line(ranking: Json) -> bytes:
    return json.dumps(ranking).encode() + b"\n"


async def _with_any_error(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield first
    try:
        async for line in rest:
            yield line
    except FAILURES as error:
        yield _line({"error": explained(error)[1]})


def search(
    gallery: Gallery, asked: requests.Search, show: Show, cancel: threading.Event
) -> tuple[veduta.Result, Json]:
    """The job of a request to the JSON API."""
    query, zooms = gallery.query(asked.query)
    result = gallery.collection.search(
        query.image,
        query.box,
        examples=[gallery.query(example)[0] for example in asked.examples],
        mask=None if asked.mask is None else gallery.decoder.decode(asked.mask),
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
