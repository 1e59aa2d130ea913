"""Jobs on a real SLURM, with the files of deploy/slurm cut down to one machine."""

import asyncio
import csv
import io
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import services
from distributed import Status, WorkerPlugin
from ruamel.yaml import YAML
from services import call, wait_until

import veduta

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module", autouse=True)
def _slurm(tmp_path_factory):
    pytest.importorskip("dask_jobqueue")
    with services.slurm(tmp_path_factory.mktemp("slurm")), pytest.MonkeyPatch.context() as patch:
        patch.setattr("veduta.cluster.slurm.SQUEUE_SECONDS", 0.5)
        yield


@pytest.fixture
def cluster_file(tmp_path, monkeypatch):
    (tmp_path / "my work").mkdir()
    monkeypatch.chdir(tmp_path / "my work")

    def write(size=None, **options):
        content = YAML(typ="safe").load(ROOT / "deploy/slurm/cluster.yaml")
        own = content["slurm"]
        own |= {"cores": 1, "memory": "2GiB", "scheduler_options": {"host": "127.0.0.1"}, **options}
        own["worker_extra_args"] += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        YAML(typ="safe").dump({"slurm": own, **(size or {"scale": {"jobs": 2}})}, tmp_path / "cluster.yaml")
        return tmp_path / "cluster.yaml"

    yield write
    wait_until(lambda: not jobs(), 40)


def jobs():
    return call("squeue", "--noheader", "--format=%A").split()


def retire(client, last_job):
    """End the lifetime of these jobs' workers once they run. A short --lifetime would race their start."""

    class Retire(WorkerPlugin):
        def setup(self, worker):
            if int(os.environ["SLURM_JOB_ID"]) <= last_job:
                worker.loop.add_callback(self.leave, worker)

        async def leave(self, worker):
            while worker.status != Status.running or worker.batched_stream.comm is None:
                await asyncio.sleep(0.01)
            await worker.close_gracefully(reason="worker-lifetime-reached")

    client.register_plugin(Retire())


def test_index_search_and_gram_on_two_jobs_equal_a_local_run(cluster_file, gallery, collection, case, client):
    sets = np.random.default_rng(0).dirichlet(np.ones(20), (300, 9))
    with veduta.Cluster(cluster_file()) as slurm:
        slurm.wait_for_workers(2)
        assert len(jobs()) == 2
        assert slurm.scheduler.address.startswith("tls://")
        veduta.index(gallery.folder, "slurm.zarr", client=slurm)
        with veduta.open("slurm.zarr", client=slurm) as there:
            expected = collection.search(case.query).matches
            assert there.search(case.query).matches == expected
            assert all(slurm.run(lambda dask_worker: dask_worker.state.executed_count).values())

            call("scancel", cancelled := jobs()[0])
            assert there.search(case.query).matches == expected
        wait_until(lambda: len(now := jobs()) == len(slurm.nthreads()) == 2 and cancelled not in now)
        gram = veduta.pfm.write_gram(sets, "gram.zarr", c=0.1, client=slurm)
    assert (gram.values == veduta.pfm.gram(sets, c=0.1, client=client)).all()


def test_an_adaptive_cluster_grows_from_nothing_and_replaces_a_worker_that_retires(cluster_file):
    size = {"adapt": {"minimum_jobs": 0, "maximum_jobs": 1, "wait_count": 1000}}
    with veduta.Cluster(cluster_file(size)) as slurm:
        (first,) = jobs()
        assert slurm.scheduler.address.startswith("tls://")
        (lifetime,) = slurm.run(lambda dask_worker: dask_worker.lifetime).values()
        assert 48 * 60 <= lifetime <= 56 * 60
        retire(slurm, last_job=int(first))
        wait_until(lambda: first not in jobs())
        job = slurm.submit(lambda: os.environ["SLURM_JOB_ID"]).result(timeout=120)
    assert int(job) > int(first)


def test_a_job_of_several_workers_is_replaced_however_briefly_they_stayed(cluster_file, monkeypatch):
    monkeypatch.setattr("veduta.cluster.slurm.MOST_FAILURES", 1)
    with veduta.Cluster(cluster_file({"scale": {"jobs": 1}}, cores=2)) as slurm:
        wait_until(lambda: len(slurm.nthreads()) == 2)
        (first,) = map(int, jobs())
        retire(slurm, last_job=first + 1)
        wait_until(lambda: jobs() == [str(first + 2)] and len(slurm.nthreads()) == 2, 180)
        assert slurm.submit(lambda: os.environ["SLURM_JOB_ID"]).result(timeout=120) == str(first + 2)


def test_the_sbatch_driver_runs_a_command_and_leaves_no_job(cluster_file, small, case, remote):
    driver, file = ROOT / "deploy/slurm/driver.sbatch", cluster_file({"scale": {"jobs": 1}})
    call("sbatch", driver, file, "search", small.store, case.query, "--csv", "slurm.csv")
    wait_until(lambda: not jobs())
    assert remote("search", small.store, case.query, "--csv", "local.csv").status == 0
    assert Path("slurm.csv").read_text() == Path("local.csv").read_text()


def test_the_batch_example(cluster_file, small, case):
    Path("queries.csv").write_text(f"query,image\ndetail,{case.query}\n")
    script, file = ROOT / "examples/batch_on_slurm.py", cluster_file({"scale": {"jobs": 1}})
    call(sys.executable, script, file, small.folder, small.store, "queries.csv", "out.csv")
    assert next(csv.DictReader(io.StringIO(Path("out.csv").read_text())))["image"] == case.image


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_command_cancels_its_jobs(cluster_file, small, stop):
    file = cluster_file(job_extra_directives=["--hold"])
    command = sys.executable, "-m", "veduta", "verify", small.store, "--cluster", file
    with services.running(
        Path("log"), *command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    ) as driver:
        wait_until(lambda: len(jobs()) == 2)
        driver.send_signal(stop)
        assert driver.wait(60) != 0
    assert jobs() == []
    assert "Traceback" not in Path("log").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"queue": "absent"}, "invalid partition"), ({"python": "false"}, "end before their workers join")],
)
def test_jobs_that_cannot_work_are_an_error_and_not_a_wait(cluster_file, small, run, options, cause):
    run("verify", small.store, "--cluster", cluster_file(**options)).refused(cause)
