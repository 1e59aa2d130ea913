"""Keep a job from waiting for ever on workers that Dask has paused for lack of memory.

A paused worker starts no task, keeps those that it was given, and resumes only if its memory falls.
"""

import asyncio
import math
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dask
from dask.utils import format_bytes
from distributed import Client, Scheduler, Worker
from distributed.client import FutureCancelledError

from veduta.errors import VedutaError
from veduta.tasks.search import cache

LOOK_SECONDS = 1.0
LOOKS = 5
"""A worker is stuck once it has been paused and idle at this many looks in a row, with its cache emptied."""
STUCK, STARVED = "veduta-worker-stuck", "veduta-all-stuck"
"""Why a task was cancelled: it is pinned to a stuck worker, or no other kind is left."""

_shortages: dict[str, str] = {}
"""For each client whose workers are all stuck, what to tell its user."""


@contextmanager
def own_tasks() -> Iterator[None]:
    """Mark the tasks that are submitted here. A watcher leaves all others alone."""
    try:
        with dask.annotate(veduta=True):
            yield
    except FutureCancelledError as error:
        if error.reason == STARVED:
            raise VedutaError(error.msg) from None
        if error.reason == "lost dependencies" and (messages := list(_shortages.values())):
            raise VedutaError(messages[-1]) from None  # its inputs were cancelled before it was submitted
        raise


@contextmanager
def watching(client: Client) -> Iterator[None]:
    loop: Any = client.loop
    watcher = asyncio.run_coroutine_threadsafe(_watch(client), loop.asyncio_loop)
    try:
        yield
    finally:
        watcher.cancel()
        _shortages.pop(client.id, None)


def running_threads(client: Client) -> dict[str, int]:
    """Like `client.nthreads`, without the workers that are paused or closing."""
    return client.sync(client.scheduler.ncores_running)


async def _watch(client: Client) -> None:
    looks: dict[str, int] = {}
    while client.status == "running":
        await asyncio.sleep(LOOK_SECONDS)
        with suppress(OSError):
            looks = await asyncio.shield(_look(client, looks))


async def _look(client: Client, looks: dict[str, int]) -> dict[str, int]:
    """Return how many looks in a row have found each worker paused, idle and full."""
    if running := await client.scheduler.ncores_running():
        _shortages.pop(client.id, None)
    if not (paused := (await client.scheduler.ncores()).keys() - running):
        return {}
    if not client.futures and all(looks.get(address, 0) >= LOOKS for address in paused):
        return looks
    answers = await client.run(_relieve, workers=list(paused), on_error="ignore")
    full = {address: answer for address, answer in answers.items() if answer}
    looks = {address: looks.get(address, 0) + 1 for address in full}
    if stuck := {address for address in full if looks[address] >= LOOKS}:
        message = _shortage(*max(full.values()))
        if not running:
            _shortages[client.id] = message
        await client.run_on_scheduler(_free_tasks, client.id, stuck, message)
    return looks


async def _relieve(dask_worker: Worker) -> tuple[int, int] | None:
    """Free what can be freed. Return the bytes held and the limit, unless the worker may yet resume."""
    if dask_worker.status.name != "paused" or dask_worker.state.executing_count:
        return None
    await asyncio.to_thread(cache.give_back)
    held, manager = dask_worker.monitor.get_process_memory(), dask_worker.memory_manager
    limit = manager.memory_limit or 0
    return (held, limit) if held > limit * manager.memory_pause_fraction else None


def _free_tasks(client: str, stuck: set[str], message: str, dask_scheduler: Scheduler) -> None:
    """Give a client's own tasks to other workers, and cancel those that no other can take."""
    scheduler, cause = dask_scheduler, f"veduta-{uuid.uuid4().hex}"
    if scheduler.workers.keys() <= stuck:
        if waiting := [task.key for task in scheduler.clients[client].wants_what if _waits(task)]:
            scheduler.stimulus_cancel(waiting, client, False, STARVED, message)
        return
    for worker in (worker for address, worker in scheduler.workers.items() if address in stuck):
        loose = [task for task in worker.processing if _waits(task) and not task.worker_restrictions]
        scheduler.transitions({task.key: "released" for task in loose}, cause)
    pinned = [
        task.key
        for task in scheduler.clients[client].wants_what
        if _waits(task) and task.worker_restrictions and task.worker_restrictions <= stuck
    ]
    if pinned:
        scheduler.stimulus_cancel(pinned, client, False, STUCK, message)


def _waits(task: Any) -> bool:
    return "veduta" in (task.annotations or ()) and task.state not in ("memory", "erred")


def _shortage(held: int, limit: int) -> str:
    """Dask pauses a worker at 80% of its limit."""
    needed = math.ceil((held + cache.RESERVE) / 0.8 / 2**29) / 2
    return (
        f"Dask has paused every worker for lack of memory: one holds {format_bytes(held)} while idle, "
        f"and its limit is {format_bytes(limit)}. Give each worker at least {needed:g} GiB. "
        "On one machine, use fewer workers."
    )
