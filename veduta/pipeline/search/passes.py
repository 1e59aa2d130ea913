"""Run searches in step, so that they share each pass over the shards.

A search is a generator that yields what it wants scanned and is sent the hits. A pass is one stateless
task a worker. Each worker sends back about its share of the answer, so the bytes of a pass do not
grow with its shards; the rare worker that has more to give is asked again.
"""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, TypeVar

from dask.system import CPU_COUNT
from distributed import Client

from veduta.cluster.placement import run_on_shards
from veduta.errors import Cancelled
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.manifest import Listed
from veduta.tasks.search.grid_scan import CutRequest, GridRequest
from veduta.tasks.search.hits import best_hits, rows_of
from veduta.tasks.search.scanning import Assignment, Request, scan

T = TypeVar("T")
_Part = tuple[list[Listed], list[list]]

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
        found = _Pass(client, store, asks[min(group)].purpose, list(group.values())).answer()
        for (n, request), hits in zip(group.items(), found, strict=True):
            answers[n] = best_hits(answers[n] + hits, request.images) if answers[n] else hits
    return answers


@dataclass
class _Pass:
    """Some requests of one store. `asked` has how many images each worker was asked for, by request."""

    client: Client
    store: Snapshot
    name: str
    requests: Sequence[Request]
    asked: dict[str, list[int]] = field(default_factory=dict)

    def answer(self) -> list[list]:
        """The answers are those of a single worker that held every shard."""
        live = self.store.bitmaps.keys()
        wanted = {id for request in self.requests for id in (live if request.only is None else request.only)}
        parts = self._run(live & wanted)
        best = self._merge(parts)
        if again := {shard.id for part in parts if self._has_more(*part, best) for shard in part[0]}:
            best = self._merge([p for p in parts if p[0][0].id not in again] + self._run(again, deep=True))
        return self._with_cells(best)

    def _run(self, wanted: Iterable[str], deep: bool = False) -> list[_Part]:
        cells = sum(shard.cells for shard in self.store.manifest.shards)

        def work(shards: list[Listed], share: float) -> Assignment:
            requests = [_narrowed(request, shards, share, deep) for request in self.requests]
            self.asked[shards[0].id] = [request.images for request in requests]
            bitmaps = [self.store.bitmaps[shard.id] for shard in shards]
            preloaded = share * cells if self.store.preload else None
            return Assignment(self.store.bundles, shards, bitmaps, requests, preloaded)

        return run_on_shards(self.client, self.name, scan, self.store.manifest.shards, wanted, work)

    def _merge(self, parts: Sequence[_Part]) -> list[list]:
        return [
            best_hits((hit for _, found in parts for hit in found[n]), request.images)
            for n, request in enumerate(self.requests)
        ]

    def _has_more(self, shards: Sequence[Listed], found: Sequence[list], best: Sequence[list]) -> bool:
        """Whether a worker used up its share of images, and even its last one is among the best."""
        counts = self.asked[shards[0].id]
        for request, asked, hits, merged in zip(self.requests, counts, found, best, strict=True):
            images = {hit.image for hit in hits}
            if asked < request.images and asked <= len(images) and images <= {hit.image for hit in merged}:
                return True
        return False

    def _with_cells(self, best: list[list]) -> list[list]:
        """Only the best windows of all keep their cells. Any that came without are fetched."""
        grids = {n: r for n, r in enumerate(self.requests) if isinstance(r, GridRequest) and r.cut}
        lacking = {n: [hit for hit in best[n][: grid.cut] if not hit.cells] for n, grid in grids.items()}
        cuts = [
            CutRequest(grids[n], hits, images=len(hits), only=rows_of(hits)) for n, hits in lacking.items()
        ]
        found = list(lacking.values())
        if any(found):
            found = _Pass(self.client, self.store, "cut_windows", cuts).answer()
        for (n, grid), hits in zip(grids.items(), found, strict=True):
            fetched, rest = {hit.key: hit for hit in hits}, best[n][grid.cut :]
            best[n] = [fetched.get(hit.key, hit) for hit in best[n][: grid.cut]]
            best[n] += [hit._replace(cells=b"") if hit.cells else hit for hit in rest]
        return best


def _narrowed(request: Request, shards: Sequence[Listed], share: float, deep: bool) -> Request:
    """Cut a request down to what concerns one worker, which holds a `share` of the collection."""

    def part(count: int, fewest: int) -> int:
        return min(max(math.ceil(SLACK * count * share), fewest), count)

    if isinstance(request, GridRequest):
        request = replace(request, cut=part(request.cut, FEWEST_WINDOWS))
    if isinstance(request, CutRequest):
        ids = {shard.id for shard in shards}
        request = replace(request, windows=[window for window in request.windows if window.shard in ids])
    if request.only is not None:
        return replace(request, only={s.id: request.only[s.id] for s in shards if s.id in request.only})
    return request if deep else replace(request, images=part(request.images, FEWEST_IMAGES))
