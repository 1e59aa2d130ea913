"""Let the whole cluster treat a host as one client would: with few connections, and at one pace."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial

from distributed import Semaphore, Worker, get_worker
from distributed.utils import sync

from veduta.sources.iiif.hosts import Pace, cluster_gate, host_named
from veduta.sources.listing import Turn

CONNECTIONS = 3


def host_turns() -> Turn:
    """Call this in a task. What it returns serves in any thread."""
    try:
        worker = get_worker()
    except ValueError:
        return nullcontext
    return partial(_turn, worker, cache(partial(Semaphore, scheduler_rpc=worker.scheduler, loop=worker.loop)))


@contextmanager
def _turn(worker: Worker, semaphore: Callable[[int, str], Semaphore], name: str) -> Iterator[None]:
    """The scheduler keeps the pace, so that each worker need not run into a block to learn it."""
    host, keys = host_named(name), ["veduta-pace", name]
    with semaphore(CONNECTIONS, f"veduta-{name}"):
        host.adopt(Pace(*sync(worker.loop, worker.scheduler.get_metadata, keys=keys, default=())))
        pace = host.pace
        token = cluster_gate.set(semaphore(1, f"veduta-gate-{name}"))
        try:
            yield
        finally:
            cluster_gate.reset(token)
            if host.pace != pace:
                sync(worker.loop, worker.scheduler.set_metadata, keys=keys, value=tuple(host.pace))
