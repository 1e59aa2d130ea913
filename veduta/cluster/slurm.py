"""Run a SLURMCluster, and replace its jobs as they end, which dask-jobqueue does not reliably do."""

import os
import shlex
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dask import config
from distributed import Client, Scheduler, SchedulerPlugin

from veduta.cluster.embedded import WORKER_ENVIRONMENT
from veduta.errors import VedutaError
from veduta.paths import user_path

LOOK_SECONDS, SQUEUE_SECONDS = 0.5, 5.0
"""Between looks at the scheduler's workers and, while some job has none, at SLURM's queue."""
STRAGGLER_SECONDS = 10.0
"""Jobs that start together get this long to join, so that the first work is shared among them."""
MOST_FAILURES = 2
"""Times in a row that jobs may end before they join, while the cluster has no worker."""


@contextmanager
def start(
    create: Callable[[dict[str, Any]], Any], resize: Callable[[Any], None], options: dict[str, Any]
) -> Iterator[Client]:
    with create(_completed(options)) as cluster, Client(cluster, set_as_default=False) as client:
        _try_script(cluster)
        keeper = _Keeper(cluster, client, resize)
        resize(cluster)
        keeper.start()
        try:
            deadline = time.monotonic() + STRAGGLER_SECONDS
            while len(client.nthreads()) < len(cluster.plan) and time.monotonic() < deadline:
                time.sleep(0.1)
            yield client
        except Exception as error:
            if keeper.failure:
                raise keeper.failure from error
            raise
        finally:
            keeper.ended.set()
            keeper.join()


def _completed(options: dict[str, Any]) -> dict[str, Any]:
    """Add what the file leaves open: a process a core, a dashboard on loopback, and a fast allocator."""

    def given(name: str) -> Any:
        return options.get(name, config.get(f"jobqueue.slurm.{name}", None))

    for name in ("job_script_prologue", "job_extra_directives", "worker_extra_args"):
        if isinstance(options.get(name), str):
            options = options | {name: [options[name]]}
    if shared := given("shared_temp_directory"):
        user_path(os.path.expandvars(shared)).mkdir(parents=True, exist_ok=True)
    exports = [f"export {name}=${{{name}:-{value}}}" for name, value in WORKER_ENVIRONMENT.items()]
    return {
        "silence_logs": "critical",
        **options,
        "processes": given("processes") or given("cores") or 1,
        "walltime": given("walltime") and str(given("walltime")),
        "job_script_prologue": [*exports, *(given("job_script_prologue") or ())],
        "scheduler_options": {"dashboard_address": "127.0.0.1:0", **(given("scheduler_options") or {})},
    }


def _try_script(cluster: Any) -> None:
    """dask-jobqueue only logs a job that SLURM refuses, and then waits for its worker."""
    command = [*shlex.split(cluster.job_cls.submit_command), "--test-only"]
    try:
        tried = subprocess.run(command, input=cluster.job_script(), capture_output=True, text=True)
    except FileNotFoundError:
        raise VedutaError("There is no sbatch here. Run this on a node that can submit to SLURM.") from None
    if tried.returncode:
        raise VedutaError(f"SLURM refuses the workers' job: {' '.join(tried.stderr.split())}")


class _Arrivals(SchedulerPlugin):
    """The names of the jobs from which a worker has joined, however briefly."""

    def __init__(self) -> None:
        self.jobs = set[str]()

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self.jobs.update(_job_names([scheduler.workers[worker].name]))


def _job_names(workers: Iterable[object]) -> set[str]:
    """A worker has its job's name, with a number after it if the job has several."""
    return {name for own in map(str, workers) for name in (own, own.rpartition("-")[0])}


class _Keeper(threading.Thread):
    """Forgets each job that has left SLURM's queue, and asks for the cluster's size again."""

    def __init__(self, cluster: Any, client: Client, resize: Callable[[Any], None]) -> None:
        super().__init__(daemon=True)
        self._cluster, self._client, self._resize = cluster, client, resize
        self.ended, self._arrivals, self._failures = threading.Event(), _Arrivals(), 0
        self.failure: VedutaError | None = None
        cluster.scheduler.add_plugin(self._arrivals)

    def run(self) -> None:
        asked = time.monotonic()
        while not self.ended.wait(LOOK_SECONDS) and not self.failure:
            names = _job_names(list(self._cluster.scheduler.aliases))  # `scheduler_info` can go stale
            jobs = {name: job.job_id for name, job in dict(self._cluster.workers).items()}
            self._failures *= not names
            if set(self._cluster.worker_spec) - names and time.monotonic() > asked + SQUEUE_SECONDS:
                asked = time.monotonic()
                with suppress(OSError, RuntimeError, subprocess.SubprocessError):  # a busy SLURM; ask again
                    self._replace({name: id for name, id in jobs.items() if name not in names}, bool(names))
        if self.failure:
            self._client.close()

    def _replace(self, absent: dict[str, str | None], working: bool) -> None:
        command = ["squeue", "--me", "--all", "--noheader", "--format=%A"]
        queued = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=60
        ).stdout.split()
        gone = {name: id for name, id in absent.items() if id not in queued}
        failed = [id for name, id in gone.items() if name not in self._arrivals.jobs]
        if len(failed) < len(gone):
            self._failures = 0
        elif failed and not working:
            self._failures += 1
        self._arrivals.jobs.difference_update(gone)  # a new job may get the same name
        if self._failures >= MOST_FAILURES:
            self.failure = VedutaError(
                f"The SLURM jobs end before their workers join. See the log of job {failed[0]}: "
                "the nodes need this Python with Veduta, and a route to the scheduler."
            )
            return
        self._cluster.sync(self._cluster.scale_down, list(gone))
        if gone:
            self._resize(self._cluster)
