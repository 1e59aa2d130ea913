"""How well the score tells that the right image is absent, and how far a query may be turned.

usage: python benchmarks/robustness.py STORE SET

The store needs the features hog, filterbank, ssim and dino, and each query one right image.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
from sets import RetrievalSet, group_of

import veduta
from veduta.kernels.learn.fusion import CONVINCING
from veduta.pipeline.search.queries import read_query

FEATURES = "hog,filterbank,ssim", "hog,filterbank,ssim,dino"
FOLDS = 5
ANGLES = 0, 5, 10, 15, 20, 30, 45, 90


def threshold(store: Path, folder: Path, data: RetrievalSet, workers: int) -> None:
    """The right images of a fifth of the groups are taken out of a copy of the store at a time."""
    refused: dict[str, dict[str, bool]] = {features: {} for features in FEATURES}
    for fold in range(FOLDS):
        queries = [q for q in data.queries if group_of(q.label) in data.groups[fold::FOLDS]]
        with tempfile.TemporaryDirectory() as work:
            images, copy = shutil.copytree(folder / "collection", f"{work}/images"), f"{work}/store"
            for image in {image for query in queries for image in data.truth[query.label]}:
                Path(images, image).unlink()
            veduta.index(images, shutil.copytree(store, copy), workers=workers)
            with veduta.open(copy, workers=workers) as collection:
                for features, own in refused.items():
                    own |= {
                        r.query: not r.convincing for r in collection.search_batch(queries, features=features)
                    }
    with veduta.open(store, workers=workers) as collection:
        for features, own in refused.items():
            results = collection.search_batch(data.queries, features=features, min_score=CONVINCING)
            kept = {r.query: any(m.image in data.truth[r.query] for m in r.matches) for r in results}
            for name, shares in (("refused when absent", own), ("kept when present", kept)):
                held_out = np.mean([share for query, share in shares.items() if data.is_held_out(query)])
                print(
                    f"{features}: {name} {np.mean(list(shares.values())):.1%}, held out {held_out:.1%}",
                    flush=True,
                )


def rotation(store: Path, data: RetrievalSet, workers: int) -> None:
    """Every fourth query is turned by each angle, one way and the other in turn."""
    with veduta.open(store, workers=workers) as collection:
        for features in FEATURES:
            maps = {}
            for angle in ANGLES:
                turned = []
                for n, query in enumerate(data.queries[::4]):
                    view = read_query(query).turn(angle * (-1) ** n)
                    turned.append(veduta.Query(view.crop(), name=query.label))
                results = collection.search_batch(turned, features=features)
                maps[angle] = np.mean([data.precisions(r.query, r.matches)[0] for r in results])
            print(
                f"{features}: map by degrees " + ", ".join(f"{a}: {m:.2f}" for a, m in maps.items()),
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store", type=Path)
    parser.add_argument("set", type=Path)
    parser.add_argument("--workers", type=int, default=1)
    given = parser.parse_args()
    print(peers.machine())
    threshold(given.store, given.set, data := RetrievalSet(given.set), given.workers)
    rotation(given.store, data, given.workers)


if __name__ == "__main__":
    main()
