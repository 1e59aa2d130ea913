"""Measure what more workers give: the speed of two against one, and a query's traffic on sixteen.

usage: python benchmarks/scaling.py speed PHOTOS --work DIR
       python benchmarks/scaling.py traffic PHOTOS --work DIR --queries QUERIES.csv
       python benchmarks/scaling.py overhead

PHOTOS is a collection that photos.py has made. Traffic is read from Linux's count of loopback bytes.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import os
import shutil
import statistics
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import stopwatch
from distributed import get_task_stream

import veduta
from veduta.cluster.connection import connect
from veduta.cluster.workers import run_pinned, worker_threads

IMAGES, SETS, TURNS = 1280, 2304, (1, 2, 2, 1)
WORKERS, HELD = 16, (128, 256)


def speed(files: list[Path], photos: Path, work: Path) -> None:
    """One cluster runs at a time, since an idle one also takes processor time. Each warms up first."""
    sets, out = np.random.default_rng(0).dirichlet(np.ones(200), (SETS, 9)), work / "speed.zarr"
    jobs = {
        "index": lambda client, share: veduta.index(
            photos, out, files=files[: IMAGES // share], client=client
        ),
        "gram": lambda client, share: veduta.pfm.write_gram(sets[: SETS // share], out, c=0.1, client=client),
    }
    for name, job in jobs.items():
        seconds = {1: [], 2: []}
        for workers in TURNS:
            with connect(None, workers, processes=True) as client:
                for share in (32, 1):
                    shutil.rmtree(out, ignore_errors=True)
                    os.sync()
                    taken = peers.seconds(partial(job, client, share))
            seconds[workers].append(round(taken, 1))
        ratio = sum(seconds[1]) / sum(seconds[2])
        print(f"{name}: {seconds[1]} s on one worker, {seconds[2]} s on two: {ratio:.2f} times", flush=True)


def traffic(files: list[Path], photos: Path, work: Path, queries: list[veduta.Query]) -> None:
    """The stores have a low resolution, since the bytes of a query do not depend on it."""
    stores = {held: work / f"traffic-{held}.zarr" for held in HELD}
    with connect(None, None, processes=True) as client:
        for held, store in stores.items():
            veduta.index(
                photos, store, files=files[: WORKERS * held], resolution=160, shard_size=16, client=client
            )
    with stopwatch.limited_cluster(None, WORKERS, processes=False, protocol="tcp") as client:
        for held, store in stores.items():
            costs = []
            with veduta.open(store, client=client) as collection:
                for query in (queries[0], *queries):
                    with get_task_stream(client) as stream:
                        before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
                        collection.search(query.image, query.box)
                        sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before
                    costs.append((sent / 1e6, len(stream.data)))
            megabytes, tasks = np.median(costs[1:], 0)
            print(f"{held} images a worker: {megabytes:.1f} MB and {tasks:.0f} tasks a query", flush=True)


def overhead() -> None:
    """The time of a pass whose tasks do nothing."""
    with connect(None, 2, processes=True) as client:
        calls = [(address, 0) for address in worker_threads(client)] * 128
        seconds = [peers.seconds(lambda: run_pinned(client, "nothing", int, calls)) for _ in range(7)]
    print(f"A task costs {1000 * statistics.median(seconds) / len(calls):.1f} ms, in passes of {len(calls)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["speed", "traffic", "overhead"])
    parser.add_argument("photos", type=Path, nargs="?")
    parser.add_argument("--work", type=Path, default=Path())
    parser.add_argument("--queries", type=Path)
    given = parser.parse_args()
    print(peers.machine())
    if given.what == "overhead":
        overhead()
        return
    files = sorted(path.relative_to(given.photos) for path in given.photos.rglob("*.jpg"))
    if given.what == "speed":
        speed(files, given.photos, given.work)
    else:
        every = veduta.read_queries(given.queries)[0]
        traffic(files, given.photos, given.work, every[:: len(every) // 5][:5])


if __name__ == "__main__":
    main()
