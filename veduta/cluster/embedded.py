"""A cluster on this machine, which listens on loopback and admits only those who have the run's keys."""

import asyncio
import json
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dask import config
from dask.system import CPU_COUNT
from distributed import Client, SpecCluster, Worker
from distributed.deploy.subprocess import SubprocessWorker
from distributed.system import MEMORY_LIMIT

from veduta.cluster.keys import Keys, temporary_keys
from veduta.cluster.web_pages import PagelessWorker, TokenLink, TokenScheduler
from veduta.errors import VedutaError

_HOST = "127.0.0.1"
_LISTENING = {"host": _HOST, "protocol": "tls"}
_LEAST_WORKER_BYTES = 1 << 30
# By default Dask's profiler and heartbeat take the GIL every 10 and 20 ms, and its workers return freed
# memory to the system at once, so that each shard's buffers are paged in anew.
CALM = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
}
WORKER_ENVIRONMENT = {
    **{f"DASK_{key.replace('.', '__').replace('-', '_').upper()}": str(value) for key, value in CALM.items()},
    "MALLOC_TRIM_THRESHOLD_": str(512 << 20),
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
}


@contextmanager
def start(workers: int | None, processes: bool, dashboard: bool = True) -> Iterator[Client]:
    """Start `workers` threads in this process, or as many `processes`, which have memory limits.

    Neither imports the caller's script again.
    """
    with temporary_keys() as keys:
        spec = _processes(workers, keys) if processes and os.name != "nt" else _threads(workers, keys)
        options = {
            **_LISTENING,
            "port": 0,
            "security": keys.security(),
            "dashboard": dashboard,
            "dashboard_address": f"{_HOST}:0",  # Dask's web pages ignore `host`
        }
        scheduler = {"cls": TokenScheduler, "options": options}
        with config.set(CALM):
            cluster = _Patient(spec, scheduler, security=keys.security(), silence_logs=logging.CRITICAL)
        with cluster, Client(cluster, set_as_default=False, direct_to_workers=not processes) as client:
            _await_workers(client, list(cluster.workers.values()))
            _send_at_once(client, cluster)
            yield client


def _send_at_once(client: Client, cluster: Any) -> None:
    """Dask holds each message back for up to 10 ms, to batch it. Every pass would wait for that."""
    scheduler = cluster.scheduler
    streams = [client.scheduler_comm, *scheduler.client_comms.values(), *scheduler.stream_comms.values()]
    streams += [worker.batched_stream for worker in cluster.workers.values() if isinstance(worker, Worker)]
    for stream in streams:
        stream.interval = 0


class _Patient(TokenLink, SpecCluster):
    """Dask closes for good a worker that is absent 15 s after a death, even if it is just restarting."""

    def _update_worker_status(self, op: str, msg: Any) -> None:
        super(SpecCluster, self)._update_worker_status(op, msg)


def _await_workers(client: Client, workers: list[Any]) -> None:
    while len(client.nthreads()) < len(workers):
        if any(isinstance(w, _Process) and w.process and w.process.returncode is not None for w in workers):
            raise VedutaError("A worker process ended as it started. Its own message is above.")
        time.sleep(0.02)


def _threads(workers: int | None, keys: Keys) -> dict[int, Any]:
    options = {
        **_LISTENING,
        "security": keys.security(),
        "nthreads": workers or CPU_COUNT,
        "memory_limit": None,
    }
    return {0: {"cls": PagelessWorker, "options": options}}


class _Process(SubprocessWorker):
    """A nanny and its worker. `-P` keeps files in the working folder from shadowing the libraries."""

    async def _start(self) -> None:
        spec = json.dumps({"cls": self.worker_class, "opts": self.worker_kwargs})
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "dask", "spec", self.scheduler, "--spec", spec),
            env={**WORKER_ENVIRONMENT, **os.environ},
            stdin=asyncio.subprocess.DEVNULL,
            process_group=0,  # Ctrl-C goes to the driver alone, which then stops the workers
        )


def _processes(workers: int | None, keys: Keys) -> dict[int, Any]:
    count = workers or max(min(CPU_COUNT, MEMORY_LIMIT // _LEAST_WORKER_BYTES), 1)
    nanny = {
        **_LISTENING,
        "security": keys.options(),
        "nthreads": 1,
        "memory_limit": max(MEMORY_LIMIT // count, _LEAST_WORKER_BYTES),
        "silence_logs": logging.CRITICAL,
        "death_timeout": 60,
    }
    options = {"worker_class": "veduta.cluster.web_pages.pageless_nanny", "worker_kwargs": nanny}
    return {n: {"cls": _Process, "options": options} for n in range(count)}
