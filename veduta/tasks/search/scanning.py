"""One worker's part of a pass: every request looks at each of its shards, and then picks its best images."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker

from veduta.storage.manifest import Listed
from veduta.tasks.search.cache import CACHE
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.hits import Rows, best_hits


class Looked(NamedTuple):
    """What a request has `found` in some `rows` of a shard."""

    cached: CachedShard
    rows: np.ndarray
    found: Any


@dataclass(frozen=True, kw_only=True)
class Request(ABC):
    """Asks for the best `images`, among all or `only` some, and `without` others. Close-ups count too."""

    images: int
    only: Rows | None = None
    without: Rows = field(default_factory=dict)

    @abstractmethod
    def look(self, cached: CachedShard, rows: np.ndarray) -> Any:
        """Do the work on one shard. Several threads do so at once."""

    def best(self, parts: Sequence[Looked]) -> list:
        """Return the hits of the best images. This suits a request whose `look` gives a list of them."""
        return best_hits((hit for part in parts for hit in part.found), self.images)


class Assignment:
    """One task's shards and requests. Dask looks inside lists and dataclasses, and leaves this alone."""

    def __init__(
        self, location: str, shards: Sequence[Listed], requests: Sequence[Request], preload: bool
    ) -> None:
        self.location, self.shards, self.requests, self.preload = location, shards, requests, preload


def scan(work: Assignment) -> list[list]:
    """Answer each request. Scheduling costs more than a shard's work, so one task runs all of the threads."""
    worker = get_worker()
    CACHE.memory_limit = worker.memory_manager.memory_limit

    def visit(listed: Listed) -> list[Looked | None]:
        cached = CachedShard(work.location, listed, work.preload)
        looked = []
        for request in work.requests:
            rows = cached.live_rows(request.only, request.without)
            looked.append(Looked(cached, rows, request.look(cached, rows)) if len(rows) else None)
        cached.release()
        return looked

    with ThreadPoolExecutor(worker.state.nthreads) as threads:
        by_shard = list(threads.map(visit, work.shards))
    answers = []
    for n, request in enumerate(work.requests):
        parts = [part for looked in by_shard if (part := looked[n])]
        answers.append(request.best(parts) if parts else [])
    return answers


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
