"""Run searches in step, so that they share each pass over the shards.

A search is a generator that yields what it wants scanned and is sent the hits. A pass is one stateless
task a worker thread. The same shards go to the same thread each time, so that its cache serves them; but
any worker may take over, and then reads them from the store.
"""

from __future__ import annotations

import functools
import hashlib
import uuid
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from distributed import Client

from veduta.pipeline.cluster import worker_threads
from veduta.pipeline.source import Source
from veduta.storage.manifest import Listed
from veduta.tasks.looking import Look, look_in_shards
from veduta.tasks.scanning import Assignment, Request, best_hits, scan_shards

T = TypeVar("T")


@dataclass(frozen=True)
class Ask:
    """A request of a store. `purpose` names its tasks on the dashboard."""

    purpose: str
    source: Source
    request: Request | Look

    @property
    def task(self) -> Callable[[Assignment], list]:
        return look_in_shards if isinstance(self.request, Look) else scan_shards


Steps = Generator[Ask, list[Any], T]


def run_together(client: Client, searches: Sequence[Steps[T]]) -> list[T]:
    """Drive the searches to their ends, and return what each returns."""
    threads, done = tuple(worker_threads(client)), {}

    def step(n: int, hits: Any) -> Ask | None:
        try:
            return searches[n].send(hits)
        except StopIteration as end:
            done[n] = end.value
            return None

    answers: dict[int, list | None] = dict.fromkeys(range(len(searches)))
    with ThreadPoolExecutor(min(len(threads), len(searches), 8) or 1) as learners:
        while answers:
            stepped = (learners.map if len(answers) > 1 else map)(step, answers, answers.values())
            asks = {n: ask for n, ask in zip(answers, stepped, strict=True) if ask is not None}
            answers = {}
            for source, task in dict.fromkeys((ask.source, ask.task) for ask in asks.values()):
                group = {n: ask for n, ask in asks.items() if (ask.source, ask.task) == (source, task)}
                answers.update(
                    zip(group, _one_pass(client, threads, source, list(group.values())), strict=True)
                )
    return [done[n] for n in range(len(searches))]


def _one_pass(client: Client, threads: tuple[str, ...], source: Source, asks: Sequence[Ask]) -> list[list]:
    futures = []
    for address, shards in zip(threads, share_out(source.manifest.shards, threads), strict=True):
        if shards:
            work = Assignment(
                source.location, shards, [_narrow(ask.request, shards) for ask in asks], source.preload
            )
            key = f"{asks[0].purpose}-{uuid.uuid4().hex}"
            futures.append(
                client.submit(asks[0].task, work, key=key, workers=[address], allow_other_workers=True)
            )
    parts = client.gather(futures)
    return [_merge((hit for part in parts for hit in part[n]), ask.request) for n, ask in enumerate(asks)]


def _merge(hits: Iterable, request: Request | Look) -> list:
    """Each thread cut out its own best windows. Only the best of all keep their cells."""
    best = best_hits(hits, request.images)
    if isinstance(request, Look) or not request.cut:
        return best
    return best[: request.cut] + [hit._replace(cells=b"") for hit in best[request.cut :]]


def _narrow(request: Request | Look, shards: Sequence[Listed]) -> Request | Look:
    """Leave out of a request what it says of other threads' shards."""
    if request.only is None:
        return request
    return replace(
        request, only={shard.id: request.only[shard.id] for shard in shards if shard.id in request.only}
    )


@functools.lru_cache(16)
def share_out(shards: tuple[Listed, ...], threads: tuple[str, ...]) -> list[list[Listed]]:
    """Give each thread about as many cells, so that few shards move when a worker joins or leaves.

    Each shard ranks the workers by a hash, and goes to the first thread that has room for most of it.
    """
    fair = sum(shard.cells for shard in shards) / len(threads)
    shares: list[list[Listed]] = [[] for _ in threads]
    loads = [0] * len(threads)
    for shard in sorted(shards, key=lambda shard: (-shard.cells, shard.id)):
        ranks = {address: hashlib.sha256(f"{shard.id} {address}".encode()).digest() for address in threads}
        roomy = [n for n, load in enumerate(loads) if load + shard.cells / 2 <= fair] or range(len(threads))
        chosen = min(roomy, key=lambda n: (ranks[threads[n]], loads[n]))
        shares[chosen].append(shard)
        loads[chosen] += shard.cells
    return shares
