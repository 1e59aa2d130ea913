"""Run searches in step, so that they share each pass over the shards.

A search is a generator that yields what it wants scanned and is sent the hits. A pass is one stateless
task a worker thread. Each thread sends back about its share of the answer, so the bytes of a pass do not
grow with its shards; the rare thread that has more to give is asked again.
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
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.manifest import Listed
from veduta.tasks.search.grid_scan import Hit, Request, cut_windows, scan_shards
from veduta.tasks.search.hits import Assignment, best_hits
from veduta.tasks.search.image_scan import ImageRequest, scan_images

T = TypeVar("T")

SLACK = 2
"""A thread sends this many times its even share of the images and windows that are wanted."""
FEWEST_IMAGES, FEWEST_WINDOWS = 48, 8


@dataclass(frozen=True)
class Ask:
    """A request of a store. The `purpose` of a pass's first request names its tasks on the dashboard."""

    purpose: str
    snapshot: Snapshot
    request: Request | ImageRequest

    @property
    def task(self) -> Callable[[Assignment], list]:
        return scan_shards if isinstance(self.request, Request) else scan_images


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
        if not (asked := {n: own for n, own in zip(answers, stepped, strict=True) if own is not None}):
            return [done[n] for n in range(len(searches))]
        found = iter(
            (yield [ask for own in asked.values() for ask in (own if isinstance(own, list) else [own])])
        )
        answers = {
            n: [next(found) for _ in own] if isinstance(own, list) else next(found)
            for n, own in asked.items()
        }


def run_together(client: Client, searches: Sequence[Steps[T]], cancel: Event | None = None) -> list[T]:
    """Drive the searches to their ends, and return what each returns."""
    with ThreadPoolExecutor(min(CPU_COUNT, len(searches), 8) or 1) as learners:
        steps: Any = together(searches, learners.map)
        try:
            asks = next(steps)
            while True:
                asks = steps.send(_answer(client, asks, cancel))
        except StopIteration as end:
            return end.value


def _answer(client: Client, asks: Sequence[Ask], cancel: Event | None) -> list[list]:
    answers: dict[int, list] = {}
    for kind in dict.fromkeys((ask.snapshot, ask.task) for ask in asks):
        if cancel and cancel.is_set():
            raise Cancelled("The search was cancelled.")
        group = {n: ask for n, ask in enumerate(asks) if (ask.snapshot, ask.task) == kind}
        answers.update(zip(group, _Pass(client, kind[0], list(group.values())).answer(), strict=True))
    return [answers[n] for n in range(len(asks))]


@dataclass
class _Pass:
    """Requests of one kind, for one store."""

    client: Client
    snapshot: Snapshot
    asks: Sequence[Ask]

    def __post_init__(self) -> None:
        self._requests: list[Any] = [ask.request for ask in self.asks]
        self._threads = 1

    def answer(self) -> list[list]:
        """The answers are those of a single thread that held every shard."""
        scan = partial(self._run, self.asks[0].purpose, self.asks[0].task)
        live = {shard.id for shard in self.snapshot.manifest.shards if len(shard.removed) < shard.images}
        parts = scan(
            {id for r in self._requests for id in (live if r.only is None else r.only)}, self._shares
        )
        best = self._merge(parts)
        if again := {shard.id for shards, found in parts if self._has_more(found, best) for shard in shards}:
            parts = [part for part in parts if part[0][0].id not in again]
            best = self._merge(parts + scan(again, partial(self._shares, deep=True)))
        return self._with_cells(best)

    def _run(
        self, name: str, task: Callable, wanted: Iterable[str], requests: Callable[[list[Listed]], list]
    ) -> list[tuple[list[Listed], list[list]]]:
        def work(shards: list[Listed], threads: int) -> Assignment:
            self._threads = max(threads, self._threads)
            return Assignment(self.snapshot.location, shards, requests(shards), self.snapshot.preload)

        return run_on_shards(self.client, name, task, self.snapshot.manifest.shards, wanted, work)

    def _shares(self, shards: Sequence[Listed], deep: bool = False) -> list[Request | ImageRequest]:
        """Cut each request down to what concerns one thread."""
        shares = []
        for request in self._requests:
            if isinstance(request, Request):
                request = replace(request, cut=self._share(request.cut, FEWEST_WINDOWS))
            if request.only is not None:
                request = replace(
                    request, only={s.id: request.only[s.id] for s in shards if s.id in request.only}
                )
            elif not deep:
                request = replace(request, images=self._share(request.images, FEWEST_IMAGES))
            shares.append(request)
        return shares

    def _share(self, count: int, fewest: int) -> int:
        return min(max(math.ceil(SLACK * count / self._threads), fewest), count)

    def _merge(self, parts: Sequence[tuple[list[Listed], list[list]]]) -> list[list]:
        return [
            best_hits((hit for _, found in parts for hit in found[n]), request.images)
            for n, request in enumerate(self._requests)
        ]

    def _has_more(self, found: Sequence[list], best: Sequence[list]) -> bool:
        """Whether a thread used up its share of images, and even its last one is among the best."""
        for request, own, merged in zip(self._requests, found, best, strict=True):
            images = {hit.image for hit in own}
            full = self._share(request.images, FEWEST_IMAGES) <= len(images) < request.images
            if full and request.only is None and images <= {hit.image for hit in merged}:
                return True
        return False

    def _with_cells(self, best: list[list]) -> list[list]:
        """Only the best windows of all keep their cells. Any that came without are fetched."""
        cuts = [request.cut if isinstance(request, Request) else 0 for request in self._requests]
        if not any(cuts):
            return best
        lacking = [[hit for hit in hits[:cut] if not hit.cells] for hits, cut in zip(best, cuts, strict=True)]

        def requests(shards: Sequence[Listed]) -> list[tuple[Request | ImageRequest, list[Hit]]]:
            ids = {shard.id for shard in shards}
            return [
                (replace(request, only={}), [hit for hit in hits if hit.shard in ids])
                for request, hits in zip(self._requests, lacking, strict=True)
            ]

        wanted = {hit.shard for hits in lacking for hit in hits}
        parts = self._run("cut_windows", cut_windows, wanted, requests) if wanted else []
        for n, (hits, cut) in enumerate(zip(best, cuts, strict=True)):
            fetched = {hit.window: hit for _, found in parts for hit in found[n]}
            rest = [hit._replace(cells=b"") for hit in hits[cut:]] if cut else hits
            best[n] = [fetched.get(hit.window, hit) for hit in hits[:cut]] + rest
        return best
