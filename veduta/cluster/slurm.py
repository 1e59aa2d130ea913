"""Run a SLURMCluster, and replace its jobs as they end, which dask-jobqueue does not reliably do."""

import os
import re
import shlex
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from dask import config
from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed import Client, Scheduler, SchedulerPlugin, Security

from veduta.cluster.embedded import WORKER_ENVIRONMENT
from veduta.cluster.keys import temporary_keys
from veduta.cluster.web_pages import TokenLink, TokenScheduler
from veduta.errors import VedutaError
from veduta.paths import user_path

CLASSES = [SLURMCluster, SLURMJob]
"""Those whose keywords a file may give."""
LOOK_SECONDS = 0.5
"""Between looks at the scheduler's workers."""
SQUEUE_SECONDS = 5.0
"""Between looks at SLURM's queue, while some job has no worker."""
STRAGGLER_SECONDS = 10.0
"""Jobs that start together get this long to join, so that the first work is shared among them."""
MOST_FAILURES = 2
"""Times in a row that jobs may end before they join, while the cluster has no worker."""


class _Job(SLURMJob):
    """A job that remembers which of a site's clusters took it, since its number means nothing on another."""

    site_cluster: str | None = None
    cancel_command: str

    def __init__(self, *given: Any, security: Any = None, **options: Any) -> None:
        if security:  # dask-jobqueue puts the paths in the job's script unquoted
            security = Security(
                tls_ca_file=shlex.quote(security.tls_ca_file),
                tls_worker_cert=shlex.quote(security.tls_worker_cert),
                tls_worker_key=shlex.quote(security.tls_worker_key),
            )
        super().__init__(*given, security=security, **options)

    def _job_id_from_submit_output(self, out: str) -> str:
        if named := re.search(r"\d(?: on cluster |;)(\S+)", out):
            self.site_cluster = named[1]
            self.cancel_command = f"{self.cancel_command} --clusters={named[1]}"
        return super()._job_id_from_submit_output(out)


class _Cluster(TokenLink, SLURMCluster):
    job_cls = _Job


@contextmanager
def start(
    options: dict[str, Any], tls: bool, resize: Callable[[Any], None], refusing: Any
) -> Iterator[Client]:
    """`refusing()` is a context that explains a failure to start."""
    with ExitStack() as stack:
        with refusing():
            options = _completed(options)
            if tls:
                _check_protocol(options)
                options["security"] = stack.enter_context(temporary_keys(_shared_folder(options))).security()
            cluster = stack.enter_context(_Cluster(**options))
        client = stack.enter_context(Client(cluster, set_as_default=False))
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


def _given(options: dict[str, Any], name: str) -> Any:
    return options.get(name, config.get(f"jobqueue.slurm.{name}", None))


def _completed(options: dict[str, Any]) -> dict[str, Any]:
    """Add what the file leaves open: a process a core, closed web pages, and a fast allocator."""
    for name in ("job_script_prologue", "job_extra_directives", "worker_extra_args"):
        if isinstance(options.get(name), str):
            options = options | {name: [options[name]]}
    variables = WORKER_ENVIRONMENT | {"DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]"}
    exports = [f"export {name}=${{{name}:-{value}}}" for name, value in variables.items()]
    walltime = _given(options, "walltime")
    return {
        "silence_logs": "critical",
        **options,
        "processes": _given(options, "processes") or _given(options, "cores") or 1,
        "walltime": walltime and str(walltime),
        "job_script_prologue": [*exports, *(_given(options, "job_script_prologue") or ())],
        "scheduler_cls": TokenScheduler,
        "scheduler_options": {
            "dashboard_address": "127.0.0.1:0",
            **(_given(options, "scheduler_options") or {}),
        },
    }


def _check_protocol(options: dict[str, Any]) -> None:
    for protocol in (options.get("protocol"), options["scheduler_options"].get("protocol")):
        if protocol and not protocol.startswith("tls"):
            raise ValueError(f"the protocol {protocol} has no TLS. Remove it, or write `security: false`")


def _shared_folder(options: dict[str, Any]) -> Path:
    """A folder that the nodes see. By default SLURM writes the jobs' logs in the working folder."""
    folder = _given(options, "shared_temp_directory") or _given(options, "log_directory") or "."
    return user_path(os.path.expandvars(folder))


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
    return {name for worker in map(str, workers) for name in (worker, worker.rpartition("-")[0])}


def _queued(site_cluster: str | None) -> list[str]:
    """The numbers of this user's jobs that wait or run on one of the site's clusters, or on the local one."""
    command = ["squeue", "--me", "--all", "--noheader", "--format=%A"]
    if site_cluster:
        command.append(f"--clusters={site_cluster}")
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.split()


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
            jobs = dict(self._cluster.workers)
            if names:
                self._failures = 0
            if set(self._cluster.worker_spec) - names and time.monotonic() > asked + SQUEUE_SECONDS:
                asked = time.monotonic()
                with suppress(OSError, RuntimeError, subprocess.SubprocessError):  # a busy SLURM; ask again
                    self._replace({name: job for name, job in jobs.items() if name not in names}, bool(names))
        if self.failure:
            self._client.close()

    def _replace(self, absent: dict[str, _Job], working: bool) -> None:
        queued = {site: _queued(site) for site in {job.site_cluster for job in absent.values()}}
        gone = {
            name: job.job_id for name, job in absent.items() if job.job_id not in queued[job.site_cluster]
        }
        failed = [id for name, id in gone.items() if name not in self._arrivals.jobs]
        if len(failed) < len(gone):
            self._failures = 0
        elif failed and not working:
            self._failures += 1
        self._arrivals.jobs.difference_update(gone)  # a new job may get the same name
        if self._failures >= MOST_FAILURES:
            self.failure = VedutaError(
                f"The SLURM jobs end before their workers join. See the log of job {failed[0]}: "
                "the nodes need this Python with Veduta, a route to the scheduler, "
                "and the folder of the run's keys, which `shared_temp_directory` names."
            )
            return
        self._cluster.sync(self._cluster.scale_down, list(gone))
        if gone:
            self._resize(self._cluster)
