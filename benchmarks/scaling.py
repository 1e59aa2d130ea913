"""Measure what more workers give: the speed of two against one, and a query's traffic on sixteen.

usage: python benchmarks/scaling.py speed PHOTOS --work DIR
       python benchmarks/scaling.py traffic PHOTOS --work DIR --queries QUERIES.csv

PHOTOS is the collection that scale.py makes. Traffic is read from Linux's count of loopback bytes.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import shutil
import statistics
import time
from pathlib import Path

import numpy as np
import psutil
import stopwatch
from distributed import get_task_stream

import veduta
from veduta.pipeline.cluster import connect

IMAGES, SETS, REPEATS = 1280, 2304, 2
WORKERS, HELD = 16, (32, 64, 128, 256)


def speed(files: list[Path], photos: Path, work: Path) -> None:
    """The clusters take turns, and each has run both jobs in small before it is timed."""
    sets, out = np.random.default_rng(0).dirichlet(np.ones(200), (SETS, 9)), work / "speed.zarr"
    jobs = {
        "index": lambda client, share: veduta.index(
            photos, out, files=files[: IMAGES // share], client=client
        ),
        "gram": lambda client, share: veduta.pfm.write_gram(sets[: SETS // share], out, c=0.1, client=client),
    }
    with connect(None, 1, processes=True) as one, connect(None, 2, processes=True) as two:
        for name, job in jobs.items():
            seconds = {one: [], two: []}
            for share in (8, *[1] * REPEATS):
                for client, times in seconds.items():
                    shutil.rmtree(out, ignore_errors=True)
                    began = time.perf_counter()
                    job(client, share)
                    times.append(time.perf_counter() - began)
            alone, paired = (statistics.mean(times[1:]) for times in seconds.values())
            print(
                f"{name}: {alone:.1f} s on one worker, {paired:.1f} s on two: {alone / paired:.2f} times",
                flush=True,
            )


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["speed", "traffic"])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--queries", type=Path)
    given = parser.parse_args()
    print(peers.machine())
    files = sorted(path.relative_to(given.photos) for path in given.photos.rglob("*.jpg"))
    if given.what == "speed":
        speed(files, given.photos, given.work)
    else:
        every = veduta.read_queries(given.queries)[0]
        traffic(files, given.photos, given.work, every[:: len(every) // 5][:5])


if __name__ == "__main__":
    main()
