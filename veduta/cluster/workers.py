"""Find a cluster's workers, check that they are fit for a job, and run tasks on chosen ones."""

import asyncio
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from typing import Any
from weakref import WeakKeyDictionary

from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError

from veduta.cluster.pauses import STUCK, own_tasks, running_threads
from veduta.errors import VedutaError
from veduta.tasks.requirements import Requirements, other_version
from veduta.version import __version__

WATCH_SECONDS = 0.25

_vetted: WeakKeyDictionary[Client, set[str]] = WeakKeyDictionary()


def worker_threads(client: Client) -> list[str]:
    """Return each worker's address once for each of its threads, after waiting for one that is not paused.

    A worker that is new to this client must have the same version of Veduta.
    """
    while not (threads := running_threads(client)):
        with own_tasks():
            client.submit(int, key=_key("await_worker")).result()  # an adaptive cluster grows only for a task
    if new := threads.keys() - _vetted.get(client, ()):
        _check_versions(client, sorted(new))
    _vetted[client] = set(threads)
    return [address for address in sorted(threads) for _ in range(threads[address])]


def _check_versions(client: Client, addresses: list[str]) -> None:
    def version() -> str | None:  # nested, so that it travels by value to a worker without the package
        try:
            return str(__import__("veduta").__version__)
        except ImportError:
            return None

    for address, theirs in client.run(version, workers=addresses, on_error="ignore").items():
        if theirs != __version__:
            raise other_version(f"The worker {address}", theirs, __version__)


def check_requirements(client: Client, requirements: Requirements) -> None:
    """Ask every worker now. One that joins later is checked by the tasks that `submit` gives it."""
    for answer in client.run(in_thread, requirements.check, on_error="return").values():
        if isinstance(answer, VedutaError):
            raise answer


async def in_thread(check: Callable[..., Any], *arguments: Any) -> Any:
    """For `client.run`, so that a check which reads files does not hold up the worker's event loop."""
    return await asyncio.to_thread(check, *arguments)


def submit(client: Client, requirements: Requirements, task: Callable[..., Any], *arguments: Any) -> Future:
    return client.submit(requirements.run, task, *arguments, key=_key(task.__name__))


def run_pinned(
    client: Client, name: str, task: Callable[[Any], Any], calls: Sequence[tuple[str, Any]]
) -> dict[int, Any]:
    """Run a task on each (worker, argument), and return results by number, less those whose worker left.

    Dask would let an idle worker steal a task that is loosely pinned, and waits for ever for the worker
    of one that is strictly pinned. So the pins are strict, and the workers are watched. One that is stuck
    for lack of memory counts as having left.
    """
    futures = [client.submit(task, argument, key=_key(name), workers=[where]) for where, argument in calls]
    places, lost = {future: where for future, (where, _) in zip(futures, calls, strict=True)}, set[Any]()
    loop: Any = client.loop
    watcher = asyncio.run_coroutine_threadsafe(_watch(client, places, lost), loop.asyncio_loop)
    try:
        while True:
            live = {n: future for n, future in enumerate(futures) if future.key not in lost}
            try:
                return client.gather(live)
            except KilledWorker as error:
                lost.add(error.task)
            except CancelledError as error:
                if isinstance(error, FutureCancelledError) and error.reason == STUCK:
                    lost.add(error.key)
                elif not any(future.key in lost for future in live.values()):
                    raise
    finally:
        watcher.cancel()
        for future in futures:
            future.release()


async def _watch(client: Client, places: Mapping[Future, str], lost: set[Any]) -> None:
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        present = await asyncio.shield(client.scheduler.ncores())
        if gone := [f for f, where in places.items() if where not in present and f.key not in lost]:
            lost.update(future.key for future in gone)
            await client.cancel(gone, asynchronous=True)


def deadly(task: object) -> VedutaError:
    return VedutaError(f"Workers died each time they ran the task {task}. They may need more memory.")


def _key(name: str) -> str:
    return f"{name}-{uuid.uuid4().hex}"
