"""Measure links, the agreement of impressions, and places.

usage: python benchmarks/findings.py links MARKS STORE
       python benchmarks/findings.py agreement STORE
       python benchmarks/findings.py places REPHOTOS STORE
       python benchmarks/findings.py large STORE

STORE holds the set with its catalogue, and for the first two a discovery. For `large` it is one that scale.py
has made, and its discovery is replaced by a made-up one.
"""

import argparse
import csv
import tempfile
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import ndimage

import veduta
from veduta.kernels.discover import wear
from veduta.pipeline.snapshot.comparisons import COMPARED_SIDE_PIXELS
from veduta.pipeline.snapshot.crops import from_originals
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.places import distances
from veduta.storage import discoveries, outputs

RECUT_SHARES = 0.005, 0.01, 0.02
"""How far the lines of a simulated copy stray from the original's, on average, as a share of its side."""


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def links(data: Path, store: Path) -> None:
    books = {row["image"]: row["book"] for row in rows_of(data / "catalogue.csv")}
    kinds, having = {row["query"]: row["domain"] for row in rows_of(data / "queries.csv")}, defaultdict(set)
    with veduta.open(store) as collection:
        found, indexed = collection.links("book"), {image.image for image in collection.images()}
    for row in rows_of(data / "truth.csv") + rows_of(data / "queries.csv"):
        if kinds[row["query"]] in ("stamp", "ornament") and (image := Path(row["image"]).name) in indexed:
            having[row["query"]].add(books[image])
    true = {frozenset(pair) for holders in having.values() for pair in combinations(holders, 2)}
    others = [link for link in found if frozenset(link[:2]) not in true]
    print(f"{len(found) - len(others)} of {len(true)} true pairs are linked. The {len(others)} others:")
    for link in others:
        print(f"  {link.source} and {link.target}: {[motif.number for motif, *_ in found.behind(link)]}")


def recut(grey: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    field = ndimage.gaussian_filter(random.normal(size=(2, *grey.shape)), (0, *[max(grey.shape) / 15] * 2))
    field *= share * max(grey.shape) / np.linalg.norm(field, axis=0).mean()
    return ndimage.map_coordinates(grey, np.indices(grey.shape) + field, order=1, mode="nearest")


def agreement(store: Path) -> None:
    """Each motif's first two impressions are compared, and again with the second bent as a copy would be."""
    random, table = np.random.default_rng(0), []
    with veduta.open(store) as collection:
        for motif in collection.motifs():
            one, other = from_originals(motif, [0, 1], None, COMPARED_SIDE_PIXELS)
            first, second = (np.asarray(crop.resize(one.size).convert("L")) for crop in (one, other))
            seconds = [second, *(recut(second, share, random) for share in RECUT_SHARES)]
            table.append([wear.compare([first, second]).agreement[0, 1] for second in seconds])
            print(motif.number, np.round(table[-1], 2))
    same, *copies = np.transpose(table)
    print(f"As found: median {np.median(same):.2f}, and from {same.min():.2f} to {same.max():.2f}")
    for share, recuts in zip(RECUT_SHARES, copies, strict=True):
        below = (same[:, None] > recuts).mean()
        print(
            f"Recut {share:.1%}: median {np.median(recuts):.2f}, at most {recuts.max():.2f}; AUC {below:.2f}"
        )


def places(data: Path, store: Path) -> None:
    truth = {
        row["query"]: (float(row["latitude"]), float(row["longitude"]))
        for row in rows_of(data / "places.csv")
    }
    queries, near, wrong = veduta.read_queries(data / "queries.csv")[0], 0, 0
    with veduta.open(store) as collection:
        for query in queries:
            photos = [row["image"] for row in rows_of(data / "truth.csv") if row["query"] == query.name]
            with_them, without = (
                collection.search(query.image, query.box, exclude=left_out).place
                for left_out in (None, photos)
            )
            near += bool(with_them and distances(truth[query.name], np.array([with_them[:2]])) <= 100)
            wrong += bool(
                without and distances(truth[query.name], np.array([without[:2]])) > without.radius_m
            )
    print(
        f"Of {len(queries)}, {near} are placed within 100 m, and without their photos {wrong} are misplaced."
    )


def large(store: Path) -> None:
    """Every image has one impression. A few motifs are common, and most are rare."""
    ids, random, work = np.unique(Snapshot(store).table.ids), np.random.default_rng(0), f"{store}/discovery"
    numbers = np.sort((10_000 * random.random(len(ids)) ** 2).astype(int) + 1)
    rows = [
        (number, id, 2.0, (100, 100), np.eye(3))
        for number, id in zip(numbers, random.permutation(ids), strict=True)
    ]
    if not outputs.check_free(work, discoveries.KIND):
        outputs.create(work, discoveries.KIND)
    nothing = np.empty((0, 2))
    discoveries.StoredDiscovery(work).publish(
        discoveries.Pairs.of([]), nothing.astype(str), nothing, discoveries.Members.of(rows), {}
    )
    began = time.perf_counter()
    with veduta.open(store) as collection, tempfile.TemporaryDirectory() as folder:
        found = collection.links("printer")
        print(f"{found!r} of {len(ids):,} impressions: {time.perf_counter() - began:.0f} s")
        writers = {"csv": veduta.write_csv, "html": veduta.write_html, "graphml": veduta.write_graphml}
        for kind, write in writers.items():
            write(found, path := Path(store.parent if kind == "html" else folder, f"links.{kind}"))
            print(
                f"With the {kind}, of {path.stat().st_size / 1e6:.0f} MB: {time.perf_counter() - began:.0f} s"
            )


def main() -> None:
    measures = {measure.__name__: measure for measure in (links, agreement, places, large)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=measures)
    parser.add_argument("paths", type=Path, nargs="+")
    given = parser.parse_args()
    measures[given.measure](*given.paths)


if __name__ == "__main__":
    main()
