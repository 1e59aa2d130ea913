"""How a warm query's time grows with the collection, on two workers that are limited in memory.

usage: python benchmarks/scale.py PHOTOS... --queries QUERIES.csv... --work DIR [--images N...] [OPTIONS]

The collections are made of crops of the photos. DIR keeps them, and a store N.zarr for each size.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import os
from functools import partial
from pathlib import Path

import numpy as np
import photos
import stopwatch
from sets import spaced

import veduta

WARMING, TIMED = 4, 16


def build(folder: Path, store: Path, images: int, resolution: int) -> None:
    files = [f"{n // 1000:02}/{n:05}.jpg" for n in range(images)]
    seconds = peers.seconds(partial(veduta.index, folder, store, files=files, resolution=resolution))
    size = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
    print(f"Index of {images:,}: {seconds:.0f} s, and {size / images / 1e6:.2f} MB an image", flush=True)


def median_query(store: Path, queries: list[veduta.Query], memory: str) -> float:
    """Each query is new to the cluster."""
    with stopwatch.limited_cluster(memory) as client, veduta.open(store, client=client) as collection:
        before = client.run(os.getpid)
        first, *seconds = (collection.search(query.image, query.box).seconds for query in queries)
        assert client.run(os.getpid) == before, "a worker was restarted"
        median, peak = np.median(seconds[WARMING - 1 :]), stopwatch.peak_memory(client)
    print(f"{store.name}: {median:.2f} s; the first {first:.1f} s; a worker's peak {peak / 1e9:.1f} GB")
    return median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--queries", type=Path, nargs="+", required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--images", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--resolution", type=int, default=400)
    parser.add_argument("--memory", default="4GB", help="each worker's limit")
    given = parser.parse_args()
    folder, stores = given.work / "photos", [given.work / f"{images}.zarr" for images in given.images]
    print(peers.machine())
    photos.make_collection(given.photos, folder, max(given.images), given.resolution * 5 // 4)
    for images, store in zip(given.images, stores, strict=True):
        build(folder, store, images, given.resolution)
    times = [median_query(store, spaced(given.queries, WARMING + TIMED), given.memory) for store in stores]
    print(f"From {given.images[0]:,} to {given.images[-1]:,} images: {times[-1] / times[0]:.1f}-fold")


if __name__ == "__main__":
    main()
