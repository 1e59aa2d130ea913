"""Embedded clusters, the caller's own, and scripts that drive them."""

import asyncio
import json
import re
import subprocess
import sys
import threading
import time

import pytest
from distributed import get_task_stream

import veduta
from veduta.cluster import embedded
from veduta.cluster.connection import computing

pytestmark = pytest.mark.slow

# It has no `__main__` guard, watches its own processes, and ends with a collection still open.
DRIVER = """
import contextlib, json, sys, threading
import psutil
import veduta

print("started")
me, done, hosts, children = psutil.Process(), threading.Event(), set(), set()

def look():
    children.update(me.children(recursive=True))
    for process in (me, *children):
        with contextlib.suppress(psutil.Error):
            hosts.update(c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN)

def watch():
    while not done.wait(0.2):
        look()

watcher = threading.Thread(target=watch, daemon=True)
watcher.start()
veduta.index("images", "new.zarr", workers=1)
done.set()
watcher.join()
with veduta.open("new.zarr") as collection:
    best = collection.search(sys.argv[1]).matches[0]
    look()
listening = [c.laddr for c in me.net_connections() if c.status == psutil.CONN_LISTEN]
left = [p.cmdline() for p in psutil.wait_procs(children, 10)[1] if p.status() != psutil.STATUS_ZOMBIE]
report = {"hosts": sorted(hosts), "children": len(children), "left": left, "listening": listening}
unclosed = veduta.open("new.zarr")
unclosed.search(sys.argv[1])
print(json.dumps(report | {"image": best.image, "box": best.box}))
"""


@pytest.fixture(scope="module")
def driven(gallery, case, tmp_path_factory):
    root = tmp_path_factory.mktemp("driver")
    gallery.copy(root / "images", 3)
    (root / "pipeline.py").write_text(DRIVER)
    command = [sys.executable, "pipeline.py", case.query]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done, json.loads(done.stdout.splitlines()[-1])


def test_script_without_a_guard_runs_once_and_quietly(driven, case):
    done, report = driven
    assert (done.stdout.count("started"), done.stderr) == (1, "")
    assert report["image"] == case.image
    assert veduta.Box(*report["box"]).overlap(case.box) > 0.7


def test_embedded_clusters_listen_on_loopback_only(driven):
    assert driven[1]["hosts"] == ["127.0.0.1"]


def test_embedded_clusters_leave_nothing_behind(driven):
    report = driven[1]
    assert report["children"] > 0
    assert (report["left"], report["listening"]) == ([], [])


def test_workers_import_nothing_from_the_working_folder(gallery, tmp_path):
    """A user's script may have the name of a standard module."""
    gallery.copy(tmp_path / "images", 1)
    (tmp_path / "random.py").write_text("open('imported', 'w').close()")
    arguments = "index", "images", "new.zarr", "--workers", "1", "--resolution", "128", "--features", "hog"
    with subprocess.Popen([sys.executable, "-P", "-m", "veduta", *arguments], cwd=tmp_path) as process:
        try:
            for _ in range(3000):
                if process.poll() is not None or (tmp_path / "imported").exists():
                    break
                time.sleep(0.1)
        finally:
            process.kill()
    assert not (tmp_path / "imported").exists()
    assert process.returncode == 0


def test_search_inside_a_running_event_loop(small, case):
    async def cell():
        with veduta.open(small.store, workers=1) as collection:
            return collection.search(case.query)

    case.check(asyncio.run(cell()).matches[0])


def test_closing_leaves_the_callers_client_open(small, client, case):
    with veduta.open(small.store, client=client) as collection:
        collection.search(case.query)
    collection.close()
    with pytest.raises(veduta.VedutaError, match="closed"):
        collection.search(case.query)
    assert client.submit(abs, -3).result() == 3


def test_failure_to_connect_is_plain_every_time_and_leaves_no_thread(small, case):
    before = {thread for thread in threading.enumerate() if thread.name == "IO loop"}
    with veduta.open(small.store, client="nonsense://127.0.0.1:0") as collection:
        for _ in range(2):
            with pytest.raises(veduta.InputError, match="No Dask scheduler"):
                collection.search(case.query)
    assert {thread for thread in threading.enumerate() if thread.name == "IO loop"} <= before


def test_tasks_have_readable_names_and_use_both_workers(small, collection, client, case, tmp_path):
    with get_task_stream(client) as stream:
        veduta.index(small.folder, tmp_path / "new.zarr", client=client)
        collection.search(case.query, rounds=1)
    workers = {}
    for task in stream.data:
        key = task["key"] if isinstance(task["key"], str) else task["key"][0]
        workers.setdefault(key.split("-")[0], set()).add(task["worker"])
    assert all(re.fullmatch(r"[a-z]+(_[a-z]+)*", name) for name in workers), list(workers)
    assert {"build_shard", "mine_negatives"} <= set(workers)
    assert len(workers["build_shard"]) == len(workers["mine_negatives"]) == 2


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_request_gives_the_user_no_warning(client):
    with computing():
        assert client.submit(len, bytes(15_000_000), pure=False).result() == 15_000_000


NESTED_JOBS = """
import gc, json
from veduta.cluster.connection import computing

before = gc.get_threshold()
with computing():
    with computing():
        pass
    during = gc.get_threshold()
print(json.dumps([before, during, gc.get_threshold()]))
"""


def test_the_last_job_to_end_restores_the_collectors_threshold():
    """A command raises the threshold for good, so this takes a process in which no test has run one."""
    before, during, after = json.loads(subprocess.check_output([sys.executable, "-c", NESTED_JOBS]))
    assert during[0] > before[0]
    assert after == before


def test_an_embedded_cluster_holds_no_message_back():
    with embedded.start(1, processes=False, dashboard=False) as client:
        scheduler, (worker,) = client.cluster.scheduler, client.cluster.workers.values()
        assert client.submit(abs, -1).result() == 1
        streams = client.scheduler_comm, scheduler.client_comms[client.id], worker.batched_stream
        assert {stream.interval for stream in (*streams, scheduler.stream_comms[worker.address])} == {0}
