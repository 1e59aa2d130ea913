"""Get a Dask client: the caller's own, one for an address, or an embedded cluster on loopback."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakSet

from dask import config
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, Scheduler, SpecCluster, Worker
from distributed.deploy.subprocess import SubprocessWorker
from distributed.system import MEMORY_LIMIT
from threadpoolctl import threadpool_limits

from veduta.errors import InputError, VedutaError, check_count
from veduta.pipeline.progress import say

_HOST = "127.0.0.1"
_LOOPBACK = {"host": _HOST, "dashboard_address": f"{_HOST}:0"}  # Dask's web pages ignore `host`
_LEAST_MEMORY = 1 << 30
_CONNECT_SECONDS = 10
# By default Dask's profiler and heartbeat take the GIL every 10 and 20 ms, and its workers return freed
# memory to the system at once, so that each shard's buffers are paged in anew.
_CALM = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "500ms"}
_WORKER_ENVIRONMENT = {
    **{f"DASK_{key.replace('.', '__').upper()}": str(value) for key, value in _CALM.items()},
    "MALLOC_TRIM_THRESHOLD_": str(512 << 20),
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
}
_announced: WeakSet[Client] = WeakSet()


@contextmanager
def connect(
    client: Client | str | None, workers: int | None, *, processes: bool = False, progress: bool = False
) -> Iterator[Client]:
    """Yield a client, and stop whatever was started for it.

    An embedded cluster has `workers` threads in this process, which start at once, or as many
    `processes`, which have memory limits. Neither imports the caller's script again.
    """
    if workers is not None:
        check_count("workers", workers, 1, 1024)
        if client is not None:
            raise InputError("Give a scheduler or a number of workers, not both.")
    with ExitStack() as stack:
        if client is None:
            spec = _processes(workers) if processes and os.name != "nt" else _threads(workers)
            with config.set(_CALM):
                cluster = stack.enter_context(SpecCluster(**spec, silence_logs=logging.CRITICAL))
            dask = stack.enter_context(Client(cluster, set_as_default=False))
            _await_workers(dask, list(cluster.workers.values()))
        else:
            dask = stack.enter_context(_dial(client)) if isinstance(client, str) else client
        if progress and dask not in _announced:
            _announced.add(dask)
            say(f"Dask dashboard: {dask.dashboard_link}")
        yield dask


@contextmanager
def computing() -> Iterator[None]:
    """Keep BLAS to one thread while Dask runs the cores, and name a task that keeps killing workers."""
    try:
        with threadpool_limits(1, "blas"):
            yield
    except KilledWorker as error:
        raise VedutaError(
            f"Workers died each time they ran the task {error.task}. They may need more memory."
        ) from error


def worker_threads(client: Client) -> list[str]:
    """Return each worker's address once for each of its threads, after waiting for a first worker."""
    while not (threads := client.nthreads()):
        client.wait_for_workers(1)
    return [address for address in sorted(threads) for _ in range(threads[address])]


def _await_workers(client: Client, workers: list[Any]) -> None:
    while len(client.nthreads()) < len(workers):
        if any(isinstance(w, _Process) and w.process and w.process.returncode is not None for w in workers):
            raise VedutaError("A worker process ended as it started. Its own message is above.")
        time.sleep(0.02)


class _Dialled(Client):
    """Left to the garbage collector, a client that failed to connect can deadlock the thread that runs it."""

    def start(self, **options: Any) -> None:
        try:
            super().start(**options)
        except BaseException:
            self.close()
            raise


def _dial(address: str) -> Client:
    try:
        return _Dialled(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error


def _scheduler(protocol: str) -> dict[str, Any]:
    return {"cls": Scheduler, "options": {**_LOOPBACK, "protocol": protocol, "port": 0, "dashboard": True}}


def _threads(workers: int | None) -> dict[str, Any]:
    options = {**_LOOPBACK, "protocol": "tcp", "nthreads": workers or CPU_COUNT, "memory_limit": None}
    return {"scheduler": _scheduler("tcp"), "workers": {0: {"cls": Worker, "options": options}}}


class _Process(SubprocessWorker):
    """A nanny and its worker. `-P` keeps files in the working folder from shadowing the libraries."""

    async def _start(self) -> None:
        spec = json.dumps({"cls": self.worker_class, "opts": self.worker_kwargs})
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "dask", "spec", self.scheduler, "--spec", spec),
            env={**_WORKER_ENVIRONMENT, **os.environ},
            stdin=asyncio.subprocess.DEVNULL,
            process_group=0,  # Ctrl-C goes to the driver alone, which then stops the workers
        )


def _processes(workers: int | None) -> dict[str, Any]:
    count = workers or max(min(CPU_COUNT, MEMORY_LIMIT // _LEAST_MEMORY), 1)
    nanny = {
        **_LOOPBACK,
        "nthreads": 1,
        "memory_limit": max(MEMORY_LIMIT // count, _LEAST_MEMORY),
        "silence_logs": logging.CRITICAL,
        "death_timeout": 60,
    }
    worker = {"cls": _Process, "options": {"worker_kwargs": nanny}}
    return {"scheduler": _scheduler("tcp"), "workers": dict.fromkeys(range(count), worker)}
