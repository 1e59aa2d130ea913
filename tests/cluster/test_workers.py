"""Workers that join, leave, die, differ or are shared."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest
from conftest import local_cluster

import veduta
from veduta.cluster import placement
from veduta.pipeline.search import passes
from veduta.storage import schema
from veduta.storage.arrays import Group
from veduta.tasks.requirements import Requirements


@pytest.fixture
def tasks(monkeypatch):
    """The name, worker, shards and bytes of each task of a search."""
    seen, run_pinned = [], placement.run_pinned

    def spy(client, name, task, calls):
        results = run_pinned(client, name, task, calls)
        for n, (worker, work) in enumerate(calls):
            seen.append(
                (name, worker, {s.id for s in work.shards}, len(pickle.dumps((work, results.get(n)))))
            )
        return results

    monkeypatch.setattr(placement, "run_pinned", spy)
    return seen


@pytest.fixture(scope="module")
def splinters(gallery, client, tmp_path_factory):
    """The gallery in twelve shards."""
    veduta.index(
        gallery.folder, store := tmp_path_factory.mktemp("splinters") / "s.zarr", shard_size=6, client=client
    )
    return store


def test_shares_are_even_and_few_shards_move_to_a_new_worker():
    shards, workers = tuple((f"{n:x}", 1000) for n in range(800)), tuple(f"tcp://w{n}" for n in range(17))
    before, after = (
        {shard: n for n, share in enumerate(placement.share_out(shards, some)) for shard in share}
        for some in (workers[:16], workers)
    )
    assert np.bincount(list(before.values())).tolist() == [50] * 16
    assert 40 <= np.bincount(list(after.values())).min() <= np.bincount(list(after.values())).max() <= 48
    assert sum(before[shard] != after[shard] for shard in before) < 2 * 800 / 17


@pytest.mark.slow
def test_shards_stay_put_spread_to_a_new_worker_and_outlive_it(splinters, collection, case, tasks):
    expected = collection.search(case.query).matches
    with local_cluster(2) as client, veduta.open(splinters, client=client) as own:
        for workers in (2, 3, 1):
            client.cluster.scale(workers)
            while len(client.nthreads()) != workers:
                client.cluster.sync(client.cluster._correct_state)
            tasks.clear()
            assert own.search(case.query).matches == own.search(case.query).matches == expected
            homes = {(shard, worker) for _, worker, shards, _ in tasks for shard in shards}
            assert len(homes) == own.info.shards
            assert {worker for _, worker in homes} == set(client.nthreads())


@pytest.mark.slow
def test_threads_that_send_too_little_are_asked_again(splinters, collection, case, tasks, monkeypatch):
    expected = collection.search(case.query, boxes=2).matches
    for name, value in {"SLACK": 0.5, "FEWEST_IMAGES": 1, "FEWEST_WINDOWS": 1}.items():
        monkeypatch.setattr(passes, name, value)
    with local_cluster(4) as client, veduta.open(splinters, client=client) as own:
        assert own.search(case.query, boxes=2).matches == expected
    assert "cut_windows" in {name for name, *_ in tasks}


@pytest.mark.slow
def test_a_pass_costs_the_same_when_each_worker_holds_twice_the_images(splinters, case, tasks, monkeypatch):
    monkeypatch.setattr(passes, "FEWEST_IMAGES", 1)
    monkeypatch.setattr(passes, "FEWEST_WINDOWS", 1)
    monkeypatch.setattr("veduta.pipeline.search.plan.SPARE_IMAGES", -12)
    monkeypatch.setattr("veduta.pipeline.search.plan.POOL_FACTOR", 1)
    monkeypatch.setattr("veduta.pipeline.search.miners.SHORTLIST_FACTOR", 0)  # which grows by design
    costs = []
    with local_cluster(4) as client, veduta.open(splinters, client=client) as own:
        for include in ("scene-?[02468].png", "*"):
            tasks.clear()
            own.search(case.query, method="whitened", top=8, all_copies=True, include=include)
            costs.append([size for *_, size in tasks][:4])
    assert sum(costs[1]) == pytest.approx(sum(costs[0]), rel=0.02)


def test_two_clients_search_at_once(store, collection, client, gallery, case):
    cases = [case, gallery.case("scene-07.png", (60, 60, 240, 220))]

    def search(own):
        with veduta.open(store, client=client.scheduler.address) as mine:
            return mine.search(own.query).matches

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(search, cases)) == [collection.search(own.query).matches for own in cases]


def test_each_round_is_an_event(collection, client, case):
    result = collection.search_batch([veduta.Query(case.query, name="logged")])[0]
    client.submit(int, pure=False).result()  # the events have then arrived
    events = [event for _, event in client.get_events("veduta") if event["query"] == "logged"]
    assert result.rounds
    assert events == [
        {"query": "logged", "round": n} | r for n, r in enumerate(result.to_dict()["rounds"], 1)
    ]


@pytest.mark.slow
def test_the_performance_report_shows_the_tasks(small, case, run, tmp_path):
    report = tmp_path / "report.html"
    assert run("search", small.store, case.query, "--performance-report", report).status == 0
    assert "look_up_words" in report.read_text()


def test_an_array_can_be_written_again_while_it_is_read(tmp_path):
    values, cells = np.arange(40_000 * 4).reshape(-1, 4) % 100, schema.CELLS.of("hog")
    Group(str(tmp_path), "g").add(cells, values)
    with ThreadPoolExecutor(2) as pool:
        writes = [pool.submit(Group(str(tmp_path), "g").add, cells, values) for _ in range(20)]
        while not all(write.done() for write in writes):
            assert (Group(str(tmp_path), "g").read(cells) == values).all()
    assert [write.result() for write in writes] == [None] * 20


def test_a_task_checks_a_worker_that_joined_late(tmp_path):
    for requirements, cause in [
        (Requirements(version="0.0.1"), "the driver has 0.0.1"),
        (Requirements(str(tmp_path)), "out of reach"),
        (Requirements(files=(tmp_path / "a.jpg",)), "cannot read .*a.jpg"),
    ]:
        with pytest.raises(veduta.VedutaError, match=cause):
            requirements.run(pytest.fail)


@pytest.fixture(scope="module")
def processes():
    """One worker process, in which decoding a file named poison.png is a crash."""
    preload = """
import os, pathlib, signal
from veduta.images import reader
def crash(file, page, decode=reader._file_frame):
    if pathlib.Path(file.name).name == "poison.png":
        os.kill(os.getpid(), signal.SIGKILL)
    return decode(file, page)
reader._file_frame = crash
"""
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        local_cluster(1, processes=True, preload=[preload]) as client,
    ):
        yield client


@pytest.mark.slow
def test_an_image_that_kills_its_worker_is_named_and_the_rest_is_indexed(
    processes, small, scene, case, client
):
    scene(9).save(small.folder / "poison.png")
    summary = veduta.index(small.folder, store := small.store.with_name("new.zarr"), client=processes)
    assert summary.images == 4
    assert [(name, "crashes the worker" in why) for name, why in summary.skipped_files] == [
        ("poison.png", True)
    ]
    with veduta.open(store, client=client) as new:
        case.check(new.search(case.query).matches[0])


@pytest.mark.slow
def test_an_image_that_kills_its_worker_is_left_out_of_a_set(processes, small, scene):
    from veduta.kernels.pfm.recipes import Recipe
    from veduta.pipeline.classify.describing import describe, list_folder

    scene(9).save(small.folder / "poison.png")
    found = describe(processes, list_folder(small.folder)[0], Recipe(), np.eye(8, 128, dtype=np.float32))
    assert (len(found.sets), [name for name, _ in found.skipped]) == (4, ["poison.png"])


@pytest.mark.slow
def test_a_worker_that_sees_other_folders_is_refused_at_once(processes, small, tmp_path):
    """/proc/self/cwd is one path that leads somewhere else in each process."""
    (empty := tmp_path / "empty").mkdir()
    processes.run(os.chdir, empty)
    os.utime(small.folder / "scene-00.png", (1, 1))  # a run with nothing to do asks no worker
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(small.folder.parent)
        with pytest.raises(veduta.InputError, match=r"cannot read .*scene-00\.png"):
            veduta.index("/proc/self/cwd/images", small.store, client=processes)
        with pytest.raises(veduta.StoreError, match="out of reach"):
            veduta.index(small.folder, "/proc/self/cwd/new.zarr", client=processes)
        with (
            veduta.open("/proc/self/cwd/images.zarr", client=processes) as hidden,
            pytest.raises(veduta.StoreError, match="out of reach"),
        ):
            hidden.search(small.folder / "scene-00.png")
    assert list(empty.iterdir()) == []


@pytest.mark.slow
def test_a_worker_of_another_version_is_refused_at_once(processes, small, run):
    processes.run(exec, "import veduta; veduta.__version__ = '0.0.1'")
    try:
        run("verify", small.store, "--scheduler", processes.scheduler.address).refused(
            "0.0.1", veduta.__version__
        )
    finally:
        processes.run(exec, f"import veduta; veduta.__version__ = {veduta.__version__!r}")
