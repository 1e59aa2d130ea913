"""One worker's part of a pass: every request looks at each of its shards, and then picks its best images."""

import math
import operator
from abc import ABC, abstractmethod
from collections import UserList
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, NamedTuple, Self

import numpy as np
from distributed import get_worker

from veduta.storage.bundles import Bundles
from veduta.storage.files.places import concurrently, is_remote
from veduta.storage.manifest import Listed
from veduta.storage.shards import Place
from veduta.tasks.search.cache import CACHE
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.hits import Rows, best_hits, rows_of

SHARDS_AT_ONCE = 64
VISITS_A_THREAD = 4
"""Candidates crowd into a few shards. Those are split, or some threads would wait for the rest."""


_Visit = tuple[CachedShard, list[np.ndarray]]
"""A shard, and the rows that each request looks at."""


class Looked(NamedTuple):
    """What a request has `found` in some `rows` of a shard."""

    cached: CachedShard
    rows: np.ndarray
    found: Any


@dataclass(frozen=True, kw_only=True)
class Request(ABC):
    """Asks for the best `images`, among all or `only` some, and `without` others. Close-ups count too."""

    images: int = 0
    only: Rows | None = None
    without: Rows = field(default_factory=dict)

    def among(self, places: Collection[Place]) -> Self:
        """The request for all of some rows, and for no others."""
        return replace(self, images=len(places), only=rows_of(places))

    @abstractmethod
    def look(self, cached: CachedShard, rows: np.ndarray) -> Any:
        """Do the work on one shard. Several threads do so at once."""

    def reads(self, cached: CachedShard, rows: np.ndarray) -> Iterable[Callable[[], object]]:
        """Calls that bring into the cache what `look` will need. From a bucket, they all run at once."""
        return ()

    def best(self, parts: Sequence[Looked]) -> list:
        """Return the hits of the best images. This suits a request whose `look` gives a list of them."""
        return best_hits((hit for part in parts for hit in part.found), self.images)


class Assignment:
    """One task's shards and requests. Dask looks inside lists and dataclasses, and leaves this alone.

    `cells_to_preload` is the worker's share of the collection, if the user wants that cached whole.
    """

    def __init__(
        self,
        bundles: Bundles,
        shards: Sequence[Listed],
        bitmaps: Sequence[bytes],
        requests: Sequence[Request],
        cells_to_preload: float | None,
    ) -> None:
        self.bundles, self.shards, self.bitmaps, self.requests = bundles, shards, bitmaps, requests
        self.cells_to_preload = cells_to_preload


def scan(work: Assignment) -> Sequence[list]:
    """Answer each request. Scheduling costs more than a shard's work, so one task runs all of the threads."""
    worker, location = get_worker(), work.bundles.location
    CACHE.memory_limit = worker.memory_manager.memory_limit
    room = CACHE.budget() / work.cells_to_preload if work.cells_to_preload else 0
    candidates = sum(len(rows) for request in work.requests for rows in (request.only or {}).values())
    candidates_a_visit = max(candidates / (VISITS_A_THREAD * worker.state.nthreads), 1)

    def opened(n: int) -> _Visit:
        cached = CachedShard(work.bundles, work.shards[n], work.bitmaps[n], room)
        return cached, [cached.live_rows(request.only, request.without) for request in work.requests]

    def split(cached: CachedShard, rows: list[np.ndarray]) -> list[_Visit]:
        """A request of the whole shard stays in one piece."""
        asks = list(zip(work.requests, rows, strict=True))
        pieces = math.ceil(sum(len(asked) for request, asked in asks if request.only) / candidates_a_visit)
        if pieces < 2:
            return [(cached, rows)]
        parts = [np.array_split(asked, pieces) if request.only else [asked] for request, asked in asks]
        return [(cached.another(), list(piece)) for piece in zip_longest(*parts, fillvalue=np.zeros(0, int))]

    def visit(cached: CachedShard, rows: list[np.ndarray]) -> list[Looked | None]:
        looked = [
            Looked(cached, asked, request.look(cached, asked)) if len(asked) else None
            for request, asked in zip(work.requests, rows, strict=True)
        ]
        cached.release()
        return looked

    visited: list[list[Looked | None]] = []
    with ThreadPoolExecutor(worker.state.nthreads) as threads:
        for first in range(0, len(work.shards), SHARDS_AT_ONCE):
            some = concurrently(location, opened, range(len(work.shards))[first : first + SHARDS_AT_ONCE])
            if is_remote(location):
                concurrently(location, operator.call, _reads(work.requests, some))
            visits = [piece for whole in some for piece in split(*whole)]
            visits.sort(key=lambda visit: -sum(map(len, visit[1])))  # so that no long one is left for last
            visited += threads.map(visit, *zip(*visits, strict=True))
    answers = UserList[list]()  # Dask would walk through a list to weigh it, twice
    for n, request in enumerate(work.requests):
        parts = [part for looked in visited if (part := looked[n])]
        answers.append(request.best(parts) if parts else [])
    return answers


def _reads(requests: Sequence[Request], shards: Sequence[_Visit]) -> Iterator[Callable[[], object]]:
    for cached, rows in shards:
        for request, asked in zip(requests, rows, strict=True):
            if len(asked):
                yield from request.reads(cached, asked)


def leaders(
    parts: Sequence[Looked], scores: Iterable[np.ndarray], images: int
) -> Iterator[tuple[Looked, int]]:
    """Given a score for each row that was looked at, yield the best images' parts, and their numbers there.

    All that tie for the last place are among them.
    """
    scores = list(scores)
    least = np.sort(np.concatenate(scores))[-images:][0]
    for part, values in zip(parts, scores, strict=True):
        yield from ((part, n) for n in np.flatnonzero(values >= least).tolist())
