"""Run searches in step, so that they share each pass over the shards.

A search is a generator that yields what it wants scanned and is sent the hits. A pass is one stateless
task a worker. Each worker sends back about its share of the answer, so the bytes of a pass do not
grow with its shards; the rare worker that has more to give is asked again.
"""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any, TypeVar

from dask.system import CPU_COUNT
from distributed import Client

from veduta.cluster.placement import run_on_shards
from veduta.errors import Cancelled
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.manifest import Listed
from veduta.tasks.search.grid_scan import GridRequest
from veduta.tasks.search.hits import best_hits
from veduta.tasks.search.scanning import Assignment, Request, scan

T = TypeVar("T")

SLACK = 2
"""A worker sends this many times its even share of the images and windows that are wanted."""
FEWEST_IMAGES = 48
FEWEST_WINDOWS = 8


@dataclass(frozen=True)
class Ask:
    """A request of a corpus, or what makes one for each of its stores, as one on codes must be made.

    The `purpose` of a pass's first request names its tasks on the dashboard.
    """

    purpose: str
    corpus: Corpus
    request: Request | Callable[[Snapshot], Request]

    def of(self, store: Snapshot) -> Request:
        return self.request if isinstance(self.request, Request) else self.request(store)


Steps = Generator[Ask | list[Ask], list[Any], T]
"""Yields a request, and is sent its hits; or yields a list of requests, and is sent the hits of each."""


def together(searches: Sequence[Steps[T]], each: Callable[..., Iterable] = map) -> Steps[list[T]]:
    """Step several searches at once, and return what each returns. `each` may step them in threads."""
    done = {}

    def step(n: int, hits: Any) -> Ask | list[Ask] | None:
        try:
            return searches[n].send(hits)
        except StopIteration as end:
            done[n] = end.value
            return None

    answers: dict[int, list | None] = dict.fromkeys(range(len(searches)))
    while True:
        stepped = (each if len(answers) > 1 else map)(step, answers, answers.values())
        asked = {n: asks for n, asks in zip(answers, stepped, strict=True) if asks is not None}
        if not asked:
            return [done[n] for n in range(len(searches))]
        flat = [ask for asks in asked.values() for ask in (asks if isinstance(asks, list) else [asks])]
        found = iter((yield flat))
        answers = {
            n: [next(found) for _ in asks] if isinstance(asks, list) else next(found)
            for n, asks in asked.items()
        }


def in_threads(searches: Sequence[Steps[T]]) -> Steps[list[T]]:
    """As `together`, for searches that train between their scans."""
    with ThreadPoolExecutor(min(CPU_COUNT, len(searches)) or 1) as threads:
        return (yield from together(searches, threads.map))


def run_together(client: Client, searches: Sequence[Steps[T]], cancel: Event | None = None) -> list[T]:
    """Drive the searches to their ends, and return what each returns."""
    steps: Any = in_threads(searches)
    try:
        asks = next(steps)
        while True:
            asks = steps.send(_answer(client, asks, cancel))
    except StopIteration as end:
        return end.value


def _answer(client: Client, asks: Sequence[Ask], cancel: Event | None) -> list[list]:
    """Each store has a pass of its own."""
    answers: list[list] = [[] for _ in asks]
    for store in dict.fromkeys(store for ask in asks for store in ask.corpus.scanned):
        if cancel and cancel.is_set():
            raise Cancelled("The search was cancelled.")
        group = {n: ask.of(store) for n, ask in enumerate(asks) if store in ask.corpus.scanned}
        found = _pass(client, store, asks[min(group)].purpose, list(group.values()))
        for (n, request), hits in zip(group.items(), found, strict=True):
            answers[n] = best_hits(answers[n] + hits, request.images) if answers[n] else hits
    return answers


def _pass(client: Client, store: Snapshot, name: str, requests: Sequence[Request]) -> list[list]:
    """The answers are those of a single worker that held every shard."""
    cells, asked = sum(shard.cells for shard in store.manifest.shards), dict[str, list[Request]]()

    def work(is_deep: bool, shards: list[Listed], share: float) -> Assignment:
        asked[shards[0].id] = narrowed = [
            _narrowed(each, shards, 1 if is_deep else share) for each in requests
        ]
        bitmaps = [store.bitmaps[shard.id] for shard in shards]
        return Assignment(store.bundles, shards, bitmaps, narrowed, share * cells if store.preload else None)

    def merged() -> list[list]:
        return [
            best_hits((hit for _, found in parts for hit in found[n]), r.images)
            for n, r in enumerate(requests)
        ]

    wanted = {
        id for r in requests for id in (store.bitmaps if r.only is None else r.only) if id in store.bitmaps
    }
    parts = run_on_shards(client, name, scan, store.manifest.shards, wanted, partial(work, False))
    best = merged()
    short = [
        shards for shards, found in parts if any(map(_has_more, requests, asked[shards[0].id], found, best))
    ]
    if not (again := {shard.id for shards in short for shard in shards}):
        return best
    parts = [(shards, found) for shards, found in parts if shards not in short]
    parts += run_on_shards(client, name, scan, store.manifest.shards, again, partial(work, True))
    return merged()


def _has_more(wanted: Request, asked: Request, hits: list, best: list) -> bool:
    """Whether a worker used up its share of images, and even its last one is among the best."""
    images = {hit.image for hit in hits}
    return (
        asked.images < wanted.images and asked.images <= len(images) and images <= {hit.image for hit in best}
    )


def _narrowed(request: Request, shards: Sequence[Listed], share: float) -> Request:
    """Cut a request down to what concerns one worker, which holds a `share` of the collection."""

    def part(count: int, fewest: int) -> int:
        return min(max(math.ceil(SLACK * count * share), fewest), count)

    if isinstance(request, GridRequest):
        request = replace(request, cut=part(request.cut, FEWEST_WINDOWS))
    if request.only is not None:
        return replace(request, only={s.id: request.only[s.id] for s in shards if s.id in request.only})
    return replace(request, images=part(request.images, FEWEST_IMAGES))
