"""Workers that Dask has paused for lack of memory: a job ends elsewhere, or says how much is needed."""

from unittest.mock import Mock

import dask
import pytest
from conftest import local_cluster
from distributed import Worker
from services import wait_until

import veduta
from veduta.cluster import crash_isolation, pauses, placement
from veduta.cluster.connection import computing, connect
from veduta.cluster.progress import follow
from veduta.tasks.requirements import Requirements
from veduta.tasks.search import cache

pytestmark = pytest.mark.slow

GIB = 2**30


@pytest.fixture
def own(monkeypatch):
    """A client of two workers with limits of 1 GiB, which hold nothing until they are filled."""
    monkeypatch.setattr(pauses, "LOOK_SECONDS", 0.1)
    monkeypatch.setattr(pauses, "LOOKS", 2)
    with dask.config.set({"distributed.scheduler.work-stealing": False}), local_cluster(0) as client:
        options = {"nthreads": 1, "memory_limit": 1000 * GIB, "host": "127.0.0.1"}
        for n in range(2):
            client.cluster.worker_spec[n] = {
                "cls": Worker,
                "options": options | {"dashboard_address": "127.0.0.1:0"},
            }
        client.cluster.sync(client.cluster._correct_state)
        for worker in client.cluster.workers.values():
            worker.monitor.get_process_memory, worker.memory_manager.memory_limit = int, GIB
        yield client


def fill(client, *numbers, held=lambda: int(0.9 * GIB)):
    for worker in (client.cluster.workers[n] for n in numbers):
        worker.monitor.get_process_memory = held
        wait_until(lambda worker=worker: worker.status.name == "paused")
    wait_until(lambda: len(client.cluster.scheduler.running) == 2 - len(numbers))


def test_a_search_goes_round_a_paused_worker(own, store, collection, case):
    fill(own, 0)
    with veduta.open(store, client=own) as mine:
        assert mine.search(case.query).matches == collection.search(case.query).matches


@pytest.mark.parametrize("workers", [(0,), (0, 1)])
def test_workers_pause_after_a_pass_was_pinned_to_them(own, store, collection, case, monkeypatch, workers):
    expected, run_pinned = collection.search(case.query).matches, placement.run_pinned
    monkeypatch.setattr(placement, "run_pinned", lambda *given: fill(own, *workers) or run_pinned(*given))
    with veduta.open(store, client=own) as mine:
        if len(workers) == 1:
            assert mine.search(case.query).matches == expected
        else:
            with pytest.raises(veduta.VedutaError, match=r"holds 921\.60 MiB .* 1\.00 GiB.* at least 2 GiB"):
                mine.search(case.query)


WAITS = {
    "result": lambda client, futures: [future.result() for future in futures],
    "gather": lambda client, futures: client.gather(futures),
    "follow": lambda client, futures: follow(client, "", dict.fromkeys(futures, 1), False),
    "graph": lambda client, futures: client.compute(dask.delayed(list)(futures)).result(),
}


@pytest.mark.parametrize("wait", WAITS)
def test_tasks_that_a_worker_holds_as_it_pauses_run_elsewhere(own, wait):
    worker = own.cluster.workers[0]
    worker.state.running = False  # it keeps its tasks, and the scheduler does not know yet
    with connect(own, None), computing():
        futures = [own.submit(abs, -n) for n in range(4)]
        wait_until(lambda: worker.state.ready)
        fill(own, 0)
        assert WAITS[wait](own, futures) == [0, 1, 2, 3]


@pytest.mark.parametrize("wait", WAITS)
def test_every_wait_ends_when_all_are_paused_and_the_callers_tasks_stay(own, wait):
    with connect(own, None):
        fill(own, 0, 1)
        theirs = own.submit(abs, -7)
        with pytest.raises(veduta.VedutaError, match="at least 2 GiB"), computing():
            WAITS[wait](own, [own.submit(abs, -n) for n in range(4)])
    own.cluster.workers[0].monitor.get_process_memory = int
    assert theirs.result() == 7


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_that_starts_after_its_tasks_were_cancelled_names_the_shortage(own, wait):
    with connect(own, None):
        fill(own, 0, 1)
        with computing():
            futures = [own.submit(abs, -n) for n in range(4)]
        wait_until(lambda: all(future.cancelled() for future in futures))
        with pytest.raises(veduta.VedutaError, match="at least 2 GiB"), computing():
            WAITS[wait](own, futures)


def test_a_job_does_not_start_on_paused_workers(own, small, run):
    fill(own, 0, 1)
    run("verify", small.store, "--scheduler", own.scheduler.address).refused("paused every worker", "2 GiB")


def test_workers_that_their_cache_has_filled_resume(own, small):
    with dask.config.set({"veduta.cache": 10**9}):
        cache.CACHE.get("elsewhere", "ballast", 1, 0, object)
    fill(own, 0, 1, held=lambda: int(0.9 * GIB) * cache.CACHE.has("elsewhere", "ballast"))
    assert veduta.verify(small.store, client=own) == []


def test_a_task_that_pauses_its_own_worker_is_waited_for(own, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "give_back", looks := Mock())
    with connect(own, None), computing():
        future = own.submit(wait_until, (tmp_path / "go").exists, workers=[own.cluster.workers[0].address])
        wait_until(lambda: own.cluster.workers[0].state.executing_count)
        fill(own, 0, 1)
        wait_until(lambda: looks.call_count > 3 * pauses.LOOKS)
        (tmp_path / "go").touch()
        assert future.result()


def test_an_image_is_not_blamed_for_a_paused_worker(own, monkeypatch):
    run_pinned, parts = crash_isolation.run_pinned, {0: ["a", "b"]}
    monkeypatch.setattr(crash_isolation, "run_pinned", lambda *given: fill(own, 0) or run_pinned(*given))
    monkeypatch.setattr(crash_isolation, "STRIKES", 1)
    with connect(own, None), computing():
        crash_isolation.IsolatingRun(own, Requirements(), len, print, len, str.upper)._shun_culprits(parts)
    assert parts == {0: ["a", "b"]}
