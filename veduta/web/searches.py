"""Run the searches of many clients on one collection, and keep their latest results for export."""

import asyncio
import secrets
import threading
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException

import veduta
from veduta.results.exports.attention import hog_strokes
from veduta.web import requests
from veduta.web.gallery import Gallery, decode, image_id

RUNNING = 4
"""Searches that share the cluster. Others wait their turn."""
KEPT = 64
_KEPT_SIDE = 720
_LOOK_SECONDS = 0.1

Ranking = dict[str, Any]


class Searches:
    """Everything but `_search` runs on the event loop, so nothing needs a lock."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._pool = gallery, ThreadPoolExecutor(RUNNING, "search")
        self._sessions: dict[str, threading.Event] = {}
        self._results: OrderedDict[str, veduta.Result] = OrderedDict()

    async def rankings(
        self, asked: requests.Search, left: Callable[[], Awaitable[bool]]
    ) -> AsyncIterator[Ranking]:
        """Yield any drafts, and then the final ranking. The search stops if its client has `left`."""
        loop = asyncio.get_running_loop()
        drafts = asyncio.Queue[Ranking | None]()
        cancel = threading.Event()
        if earlier := self._sessions.get(session := asked.session or secrets.token_hex()):
            earlier.set()
        self._sessions[session] = cancel

        def show(draft: Ranking) -> None:
            loop.call_soon_threadsafe(drafts.put_nowait, draft)

        search = loop.run_in_executor(self._pool, self._search, asked, show if asked.drafts else None, cancel)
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
            yield ranking | {"id": self._keep(result), "final": True}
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
        self._results[id := secrets.token_urlsafe(16)] = result
        if len(self._results) > KEPT:
            self._results.popitem(last=False)
        return id

    def _search(
        self, asked: requests.Search, show: Callable[[Ranking], None] | None, cancel: threading.Event
    ) -> tuple[veduta.Result, Ranking]:
        gallery = self._gallery
        query, zooms = gallery.query(asked.query)
        result = gallery.collection.search(
            query.image,
            query.box,
            examples=[gallery.query(example)[0] for example in asked.examples],
            mask=None if asked.mask is None else decode(asked.mask),
            right=list(map(gallery.mark, asked.right)),
            wrong=list(map(gallery.mark, asked.wrong)),
            on_ranking=show and (lambda draft: show(_ranking(draft, asked.name, zooms))),
            cancel=cancel,
            **asked.options.model_dump(),
        )
        result.picture.thumbnail((_KEPT_SIDE, _KEPT_SIDE))
        return replace(result, query=asked.name), _ranking(result, asked.name, zooms)


def _ranking(result: veduta.Result, name: str, zooms: np.ndarray) -> Ranking:
    """A draft has no id, and cannot be exported."""
    ranking: Ranking = replace(result, query=name).to_dict() | {"id": None, "final": False}
    del ranking["box"]  # it is in pixels of the reduced picture
    for match, shown in zip(result.matches, ranking["matches"], strict=True):
        shown["id"] = image_id(match.image, match.page)
        shown["transform"] = (np.array(match.transform) * [*zooms, 1]).tolist()
    if (hog := result.template.get("hog")) is not None:
        ranking["edges"] = {"rows": len(hog), "columns": hog.shape[1], "paths": hog_strokes(hog)}
    return ranking
