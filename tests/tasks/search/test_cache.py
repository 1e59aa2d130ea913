"""A worker's cache stays within its budget and loads each value once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import dask.config
import pytest

from veduta.tasks.search import cache as module
from veduta.tasks.search.cache import IMAGE, SCANS


@pytest.fixture
def cache():
    with dask.config.set({"veduta.cache": "100 B"}):
        yield module.Cache()


@pytest.fixture
def fetch(cache):
    """Return a function that asks for a key, and tells what the cache did."""

    def fetch(key, size, priority=0, location="store"):
        loads = []
        value = cache.get(location, key, size, priority, lambda: loads.append(key) or (location, key))
        if value is None:
            assert not loads
            return "refused"
        assert value == (location, key)
        return "loaded" if loads else "hit"

    return fetch


@pytest.mark.parametrize(("setting", "size"), [("2 kB", 2000), ("1GiB", 1 << 30), (500, 500), (0, 0)])
def test_budget_comes_from_dask_config(setting, size):
    with dask.config.set({"veduta.cache": setting}):
        assert module.Cache().budget() == size


def test_value_is_loaded_once(fetch):
    assert [fetch("a", 100), fetch("a", 100)] == ["loaded", "hit"]


def test_value_past_the_budget_is_refused_and_evicts_nothing(fetch):
    assert [fetch("a", 50), fetch("b", 101, priority=9), fetch("a", 50)] == ["loaded", "refused", "hit"]


def test_cycle_of_scans_keeps_a_fixed_share(fetch):
    passes = [[fetch(key, 40) for key in "abcd"] for _ in range(3)]
    assert passes[1:] == [["hit", "hit", "refused", "refused"]] * 2


def test_higher_priority_evicts_only_what_it_needs(fetch):
    fetch("low", 50, 0)
    fetch("middle", 50, 1)
    assert fetch("high", 50, 2) == "loaded"
    assert [fetch("middle", 50, 1), fetch("low", 50, 0)] == ["hit", "refused"]


def test_idle_entries_give_way(fetch, monkeypatch):
    fetch("old", 100, priority=IMAGE)
    assert fetch("new", 100) == "refused"
    monkeypatch.setattr(module, "IDLE_SECONDS", -1)
    assert fetch("new", 100) == "loaded"


def test_the_scans_of_a_large_collection_leave_room_for_candidates(fetch):
    assert [fetch(shard, 30, SCANS) for shard in range(3)] == ["loaded", "loaded", "refused"]
    assert [fetch("candidate", 30, IMAGE) for _ in range(2)] == ["loaded", "hit"]


def test_what_is_refused_can_still_be_had(cache):
    assert cache.keep("store", "large", 101, 0, lambda: "value") == "value"
    assert not cache.has("store", "large")


def test_forget_frees_one_store(cache, fetch):
    assert [fetch("a", 50, location=name) for name in ("one", "two")] == ["loaded", "loaded"]
    cache.forget("one")
    assert [fetch("b", 50), fetch("a", 50, location="two")] == ["loaded", "hit"]


def test_failed_load_is_tried_again(cache, fetch):
    with pytest.raises(ZeroDivisionError):
        cache.get("store", "a", 100, 0, lambda: 1 / 0)
    assert fetch("a", 100) == "loaded"


def test_threads_share_one_load_and_other_keys_do_not_wait(cache, fetch):
    began, finish, loads = threading.Event(), threading.Event(), []

    def load():
        loads.append(1)
        began.set()
        assert finish.wait(30)
        return "value"

    with ThreadPoolExecutor(4) as threads:
        futures = [threads.submit(cache.get, "store", "slow", 50, 0, load) for _ in range(4)]
        assert began.wait(30)
        assert fetch("other", 50) == "loaded"
        finish.set()
    assert ([future.result() for future in futures], loads) == (["value"] * 4, [1])


def test_a_flood_of_candidates_leaves_the_coarse_cells_of_thousands_of_shards(fetch):
    with dask.config.set({"veduta.cache": 3000}):
        for query in range(3):
            scanned = {fetch(("coarse", shard), 1, SCANS) for shard in range(2048)}
            assert scanned == {"hit" if query else "loaded"}
            assert {fetch((query, image), 2, IMAGE) for image in range(500)} == {"loaded"}
            assert [fetch((query, image), 2, IMAGE) for image in (499, 0)] == ["hit", "loaded"]
