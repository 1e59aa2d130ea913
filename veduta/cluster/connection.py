"""Get a Dask client: the caller's own, one for an address or a cluster file, or an embedded cluster's."""

import gc
import os
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

from dask import config
from distributed import Client, KilledWorker, performance_report
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError
from threadpoolctl import threadpool_limits

from veduta.cluster import embedded, pauses
from veduta.cluster.cluster_file import ClusterFile
from veduta.cluster.progress import say
from veduta.cluster.workers import deadly, worker_threads
from veduta.errors import InputError, VedutaError, check_count
from veduta.paths import user_path
from veduta.results.files import check_harmless

_CONNECT_SECONDS = 10
_LARGE_REQUESTS = {"distributed.admin.large-graph-warning-threshold": "100MB"}
"""A pass of sixteen views sends over the 10 MB at which Dask would warn the user."""
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""Python's own threshold has it walk all of the libraries' objects every few searches."""
_announced: WeakSet[Client] = WeakSet()


class Cluster:
    """Where to compute. Nothing is started until it is used.

    Given as `client=`, it runs for that one job. In a `with` block it yields a Dask client for many jobs.
    Either way it is shut down afterwards, also on an error or Ctrl-C.

    Args:
        file: A YAML or TOML file that describes a SLURM or Kubernetes cluster.
        scheduler: The address of a cluster that is running already, and is left running.
        workers: With neither of those, the size of an embedded cluster, by default one a core. It has
            processes in a `with` block and for jobs that decode many images, and otherwise threads.
        report: Where to write Dask's performance report, a web page, when the work has ended.
    """

    def __init__(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        scheduler: str | None = None,
        workers: int | None = None,
        report: str | os.PathLike[str] | None = None,
    ) -> None:
        choices = {"a cluster file": file, "a scheduler": scheduler, "a number of workers": workers}
        if len(given := [name for name, value in choices.items() if value is not None]) > 1:
            raise InputError(f"Give {given[0]} or {given[1]}, not both.")
        if workers is not None:
            check_count("workers", workers, 1, 1024)
        self._file = None if file is None else ClusterFile.read(user_path(file))
        self._scheduler, self._workers = scheduler, workers
        self._report = None if report is None else user_path(report).absolute()
        if self._report and (self._report.is_dir() or not self._report.parent.is_dir()):
            raise InputError(f"Cannot write the report {report}: name a file in a folder that exists.")
        if self._report:
            check_harmless(self._report)
        self._entered: list[AbstractContextManager[Client]] = []

    def __enter__(self) -> Client:
        client = (running := self._run(processes=True, progress=False)).__enter__()
        self._entered.append(running)
        return client

    def __exit__(self, *failure: Any) -> None:
        self._entered.pop().__exit__(*failure)

    @contextmanager
    def _run(self, processes: bool, progress: bool, brief: bool = False) -> Iterator[Client]:
        brief = brief and not self._file and self._scheduler is None
        with (
            self._start(processes, brief) as client,
            _reporting(client, self._report),
            pauses.watching(client),
        ):
            _await_worker(client, progress and not brief)
            yield client

    def _start(self, processes: bool, brief: bool) -> AbstractContextManager[Client]:
        if self._file:
            return self._file.start()
        if self._scheduler is not None:
            return _dial(self._scheduler)
        return embedded.start(self._workers, processes, dashboard=not brief)


Where = Client | Cluster | str | None
"""What `client=` takes."""


@contextmanager
def connect(
    client: Where,
    workers: int | None,
    *,
    processes: bool = False,
    progress: bool = False,
    brief: bool = False,
) -> Iterator[Client]:
    """Yield a client that has a worker, and stop whatever was started for it.

    For a `brief` job an embedded cluster has no dashboard, which would take a tenth of the time to load.
    """
    if client is None or isinstance(client, str):
        client = Cluster(scheduler=client, workers=workers)
    elif workers is not None:
        raise InputError("Give a scheduler or a number of workers, not both.")
    if isinstance(client, Cluster):
        with client._run(processes, progress, brief) as dask:
            yield dask
    else:
        with pauses.watching(client):
            _await_worker(client, progress)
            yield client


class _ProcessSettings:
    """These belong to the whole process, so the last job to end restores them."""

    def __init__(self) -> None:
        self._lock, self._jobs, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._limit.enter_context(threadpool_limits(1, "blas"))
                self._limit.enter_context(config.set(_LARGE_REQUESTS))
                self._limit.callback(gc.set_threshold, *gc.get_threshold())
                gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            self._jobs += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._limit.close()


_PROCESS_SETTINGS = _ProcessSettings()


@contextmanager
def computing() -> Iterator[None]:
    """Keep BLAS to one thread while Dask runs the cores, and say plainly when the cluster fails."""
    try:
        with _PROCESS_SETTINGS, pauses.own_tasks():
            yield
    except KilledWorker as error:
        raise deadly(error.task) from error
    except (CancelledError, ClosedClientError, CommClosedError) as error:
        raise VedutaError("The Dask scheduler went away. Run the same command again to go on.") from error


def _await_worker(client: Client, progress: bool) -> None:
    if progress and client not in _announced:
        _announced.add(client)
        say(f"Dask dashboard: {client.dashboard_link}")
        if not client.nthreads():
            say("Waiting for a first worker.")
    worker_threads(client)


@contextmanager
def _reporting(client: Client, path: Path | None) -> Iterator[None]:
    """Dask's report looks for the current client, which it is only while the report opens and closes."""
    if path is None:
        yield
        return
    with client.as_current():
        (report := performance_report(str(path))).__enter__()
    yield
    with client.as_current():
        report.__exit__(None, None, None)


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
