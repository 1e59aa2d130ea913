"""How a query's time and memory grow with the collection and its catalogue, on two workers.

usage: python benchmarks/scale.py STORE --queries QUERIES.csv... --work DIR [--images N...] [--rows N]

DIR gets one store, which `enlarging.py` makes of STORE and grows. Each 100,000 images take 5 GB.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import enlarging
import numpy as np
import stopwatch
from sets import spaced

import veduta
from veduta.pipeline.snapshot import filters
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot

WARMING, TIMED = 2, 6
FILTERS = (
    {"date": "1600..1700"},
    {"where": "printer=Press 1600"},
    {"where": "title~77"},
    {"include": "copy-1*"},
)


def time_queries(store: Path, queries: list[veduta.Query], memory: str) -> None:
    """Each query is new to the cluster."""
    with stopwatch.limited_cluster(memory) as client, veduta.open(store, client=client) as collection:
        before = client.run(os.getpid)
        seconds = [collection.search(query.image, query.box).seconds for query in queries]
        assert client.run(os.getpid) == before, "a worker was restarted"
        worker, driver = stopwatch.peak_memory(client), stopwatch.own_peak_memory()
    print(
        f"  A warm query: {np.median(seconds[WARMING:]):.2f} s, and the first {seconds[0]:.1f} s. "
        f"Peaks: {driver / 1e6:.0f} MB in the driver, and {worker / 1e9:.1f} GB in a worker"
    )


def time_filters(store: Path) -> None:
    """Each is the first thing that is asked of a newly opened store."""
    for chosen in FILTERS:
        seconds = peers.seconds(partial(filters.narrowed, Corpus([Snapshot(store)]), chosen))
        print(f"  The filter {chosen}: {seconds:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store", type=Path)
    parser.add_argument("--queries", type=Path, nargs="+", required=True)
    parser.add_argument("--work", type=Path)
    parser.add_argument("--images", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the catalogue")
    parser.add_argument("--memory", default="8GB", help="each worker's limit")
    given = parser.parse_args()
    if not given.work:
        time_queries(given.store, spaced(given.queries, WARMING + TIMED), given.memory)
        return
    print(peers.machine())
    for images in given.images:
        enlarging.enlarge(given.store, store := given.work / "large.zarr", images)
        for rows in (0, given.rows) if images == given.images[0] else (given.rows,):
            enlarging.set_catalogue(store, rows)
            print(f"{veduta.info(store).images:,} images, and a catalogue of {rows:,} rows", flush=True)
            # In a process of its own, whose peak is then the driver's.
            command = [sys.executable, __file__, store, "--queries", *given.queries, "--memory", given.memory]
            subprocess.run(command, check=True)
        time_filters(store)


if __name__ == "__main__":
    main()
