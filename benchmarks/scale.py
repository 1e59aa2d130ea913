"""Index and search 10,000 images, and print each figure beside its peer from the same run.

usage: python benchmarks/scale.py PHOTOS... --queries QUERIES.csv --work DIR

The collection is made of crops of the photos. DIR needs about 8 GB, and the machine about 12 GB of memory.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import photos
import psutil
import stopwatch
from threadpoolctl import threadpool_limits

import veduta
from veduta.cluster.connection import connect
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.shards import Shard

CORES = 2
SIDE, OVERHANG = 12, 2
SAMPLE = 100
"""Images that the NumPy scan holds in memory."""
TIMED = {
    "default": {},
    "whitened": {"method": "whitened"},
    "exact scan": {"method": "whitened", "miner": "exact"},
}


def build(folder: Path, store: Path) -> float:
    """Index from nothing, the cluster's start and stop included."""
    shutil.rmtree(store, ignore_errors=True)
    began = time.perf_counter()
    with connect(None, CORES, processes=True) as client:
        stopwatch.install(client)
        images = veduta.index(folder, store, client=client).images
        spent = stopwatch.read(client)
    seconds = time.perf_counter() - began
    sizes = [path.stat().st_size for path in store.rglob("*") if path.is_file()]
    shares = {stage: value / CORES / seconds for stage, value in spent.items()}
    elapsed = shares.pop("elapsed")
    print(
        f"Index of {images:,}: {seconds:.1f} s, {sum(sizes) / images / 1e6:.2f} MB an image, "
        f"{len(sizes)} files"
    )
    print(
        f"  in decoding and kernels {elapsed:.1%} of the time; by processor time {sum(shares.values()):.1%}: "
        + ", ".join(f"{k} {v:.1%}" for k, v in shares.items())
    )
    return seconds


class NumpyScan:
    """Times a float scan of a store's windows on all cores, scaled up from a sample in memory."""

    def __init__(self, store: Path) -> None:
        snapshot = Snapshot(store)
        shard, frame = (
            Shard(snapshot.location, snapshot.manifest.shards[0].id),
            [(OVERHANG,) * 2] * 2 + [(0, 0)],
        )
        count = min(SAMPLE, len(shard.spans))
        self.levels = [
            np.pad(np.concatenate(parts, 2, dtype=np.float32), frame)
            for row in range(count)
            for parts in zip(*(shard.pyramid(name, row) for name in snapshot.features), strict=True)
        ]
        self.template = np.random.default_rng(0).normal(size=(SIDE, SIDE, 67)).astype(np.float32)
        self.factor = snapshot.manifest.images / count
        self.windows = self.factor * sum(
            np.maximum(np.array(a.shape[:2]) - SIDE + 1, 0).prod() for a in self.levels
        )

    def seconds(self) -> float:
        with threadpool_limits(1), ThreadPoolExecutor(CORES) as pool:  # every core scans the whole sample
            spent = peers.seconds(
                lambda: list(
                    pool.map(peers.numpy_scan, *zip(*[(self.levels, self.template)] * CORES, strict=True))
                )
            )
        return spent * self.factor / CORES


def time_queries(store: Path, queries: list[veduta.Query], compare: bool = False) -> float:
    """Each query runs once a method, on a warm cluster that has not seen it, between two NumPy scans."""
    peer, times = NumpyScan(store), {name: [] for name in ("numpy", *TIMED)}
    with veduta.open(store, workers=CORES) as collection:
        first, *others = queries
        cold = peers.seconds(lambda: collection.search(first.image, first.box))
        collection.search(first.image, first.box, **TIMED["exact scan"])
        for query in others:
            times["numpy"].append(peer.seconds())
            for name, options in TIMED.items():
                times[name].append(collection.search(query.image, query.box, **options).seconds)
        if compare:
            agreement(collection, queries)
    median = {name: statistics.median(values) for name, values in times.items()}
    print(f"Queries on {peer.windows / 1e6:.1f} million windows, median of {len(others)}; cold {cold:.1f} s")
    print(f"  NumPy scan {median['numpy']:.2f} s; the paper's loop is ten of them")
    for name, scans in zip(TIMED, (10, 10, 1), strict=True):
        ratio = scans * median["numpy"] / median[name]
        print(
            f"  {name}: {median[name]:.3f} s (slowest {max(times[name]):.3f}), "
            f"{ratio:.1f} times as fast as {scans} NumPy scans"
        )
    return median["default"]


def agreement(collection: veduta.Collection, queries: list[veduta.Query]) -> None:
    for method in ("mkl", "whitened"):
        ours, exact = (collection.search_batch(queries, method=method, miner=m) for m in ("codes", "exact"))
        shared = [
            len({m.image for m in a.matches} & {m.image for m in b.matches}) / len(b.matches)
            for a, b in zip(ours, exact, strict=True)
        ]
        print(
            f"Codes return {statistics.mean(shared):.1%} of exact's top 20 under {method} "
            f"(least {min(shared):.0%})"
        )


def command(*arguments: object) -> tuple[float, str, int]:
    """Run the command line. Return its seconds, its output, and its peak memory, sampled every 20 ms."""
    began, peak = time.perf_counter(), 0
    line = [sys.executable, "-m", "veduta", *map(str, arguments)]
    with psutil.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        assert process.returncode == 0, f"{line} failed"
        return time.perf_counter() - began, process.stdout.read(), peak


def search_line(store: Path, query: veduta.Query) -> list[object]:
    return ["search", store, query.image, *(["--box", ",".join(map(str, query.box))] if query.box else [])]


def bounded(store: Path, query: veduta.Query) -> None:
    seconds, expected, _ = command(*search_line(store, query))
    print(f"A one-off search of the large store: {seconds:.1f} s")
    with stopwatch.limited_cluster("1GB", CORES) as client:
        before = client.run(os.getpid)
        seconds, found, peak = command(*search_line(store, query), "--scheduler", client.scheduler.address)
        assert client.run(os.getpid) == before, "a worker was restarted"
        workers = stopwatch.peak_memory(client)
    print(f"Workers of 1 GB: {seconds:.1f} s, {'the same' if found == expected else 'DIFFERENT'} results")
    print(f"  peak memory: a worker {workers / 1e6:.0f} MB, the client {peak / 1e6:.0f} MB")


def start_up(work: Path) -> None:
    command("demo", work / "demo")
    one_off = "search", work / "demo/photos.zarr", work / "demo/sketch.png", "--keep-out", 3
    for name, line in (("--help", ["--help"]), ("A one-off search of the demo's store", one_off)):
        print(f"{name}: {statistics.median(command(*line)[0] for _ in range(5)):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument(
        "--queries", type=Path, nargs="+", required=True, help="queries.csv files; 24 rows are used"
    )
    parser.add_argument("--work", type=Path, required=True)
    given = parser.parse_args()
    every = [query for path in given.queries for query in veduta.read_queries(path)[0]]
    queries = [every[n] for n in np.unique(np.linspace(0, len(every) - 1, 24).astype(int))]
    folder, small, large = given.work / "photos", given.work / "1000.zarr", given.work / "10000.zarr"
    print(peers.machine())
    photos.make_collection(given.photos, folder, 10_000)
    start_up(given.work)
    index_times = build(folder / "00", small), build(folder, large)
    query_times = time_queries(small, queries), time_queries(large, queries, compare=True)
    print(
        f"From 1,000 to 10,000 images: index x{index_times[1] / index_times[0]:.1f}, "
        f"query x{query_times[1] / query_times[0]:.1f}"
    )
    bounded(large, queries[0])


if __name__ == "__main__":
    main()
