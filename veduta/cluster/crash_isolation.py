"""Run tasks that decode pictures, and go on without a picture that kills its worker."""

from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from distributed import Client, KilledWorker

from veduta.cluster.pauses import running_threads
from veduta.cluster.progress import bar, collect, say
from veduta.cluster.workers import run_pinned, submit, worker_threads
from veduta.tasks.requirements import Requirements

P = TypeVar("P")

STRIKES = 2
"""A picture is blamed once this many workers have died while each was trying it alone."""


@dataclass(frozen=True)
class IsolatingRun(Generic[P]):
    """A `task` for each part of some pictures, whose `arguments` follow from its number and its pictures.

    `probe` reads one picture, and `shun` returns a stand-in for one, which the task reports as unreadable.
    """

    client: Client
    requirements: Requirements
    task: Callable[..., Any]
    arguments: Callable[[int, list[P]], tuple]
    probe: Callable[[P], None]
    shun: Callable[[P], P]

    def run(self, title: str, parts: Sequence[Sequence[P]], progress: bool) -> list[Any]:
        """Return each part's result. A part that still kills workers without its culprits is an error."""
        waiting = {n: list(part) for n, part in enumerate(parts)}
        with bar(title, sum(map(len, parts)), progress and bool(parts)) as advance:
            results = self._attempt(waiting, advance, KilledWorker)
            if waiting := {n: part for n, part in waiting.items() if n not in results}:
                if progress:
                    say("Some tasks kill their workers. Their images are tried one at a time.")
                self._shun_culprits(waiting)
                results |= self._attempt(waiting, advance)
        return [results[n] for n in range(len(parts))]

    def _attempt(
        self, parts: Mapping[int, list[P]], advance: Callable[[int], None], *excused: type[Exception]
    ) -> dict[int, Any]:
        futures = {
            n: submit(self.client, self.requirements, self.task, *self.arguments(n, p))
            for n, p in parts.items()
        }
        done = collect(self.client, {futures[n]: len(p) for n, p in parts.items()}, advance, *excused)
        return {n: done[future] for n, future in futures.items() if future in done}

    def _shun_culprits(self, parts: Mapping[int, list[P]]) -> None:
        """Dask blames every task that a dead worker had, so each worker gets one picture at a time."""
        untried = deque((n, k) for n in parts for k in range(len(parts[n])))
        strikes = Counter[tuple[int, int]]()
        while untried:
            workers = sorted(set(worker_threads(self.client)))[: len(untried)]
            places = [untried.popleft() for _ in workers]
            calls = [(worker, parts[n][k]) for worker, (n, k) in zip(workers, places, strict=True)]
            survived = run_pinned(self.client, "try_image", partial(self.requirements.run, self.probe), calls)
            paused = self.client.nthreads().keys() - running_threads(self.client)
            for call, (n, k) in enumerate(places):
                if call in survived:
                    continue
                strikes[n, k] += workers[call] not in paused
                if strikes[n, k] < STRIKES:
                    untried.append((n, k))
                else:
                    parts[n][k] = self.shun(parts[n][k])
