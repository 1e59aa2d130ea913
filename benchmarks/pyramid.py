"""PFM's default classifier against a spatial pyramid kernel on the same words, as a Markdown table.

usage: python benchmarks/pyramid.py FOLDER... [--sides 0 250] [--splits 10]

A FOLDER has a folder for each class, or is a retrieval set, whose groups of queries name its images' classes.
A side of 0 is the full size. Each figure is the accuracy over all classes, and then that of each class
against the rest at the equal error rate, on a random third of each class.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import stopwatch
from numba import njit
from PIL import Image
from sets import RetrievalSet, group_of

from veduta.kernels.pfm import grids, machines
from veduta.kernels.pfm.protocols import Protocol
from veduta.kernels.pfm.recipes import RECIPES
from veduta.pfm.classification import CS
from veduta.pipeline.classify.describing import describe, fit_codebook
from veduta.pipeline.classify.summing import Comparison


def classes_of(folder: Path) -> dict[Path, str]:
    if not (folder / "truth.csv").exists():
        return {path: path.parent.name for path in sorted(folder.glob("*/*"))}
    truth = RetrievalSet(folder).truth
    return dict(
        sorted({folder / "collection" / image: group_of(q) for q in truth for image in truth[q]}.items())
    )


@njit(fastmath=True)
def intersections(rows: np.ndarray) -> np.ndarray:
    gram = np.empty((len(rows), len(rows)))
    for i in range(len(rows)):
        for j in range(i + 1):
            total = np.float32(0)
            for n in range(rows.shape[1]):
                total += min(rows[i, n], rows[j, n])
            gram[i, j] = gram[j, i] = total
    return gram


def spatial_pyramid(shares: np.ndarray, power: float) -> np.ndarray:
    """The kernel of Lazebnik, Schmid and Ponce (CVPR 2006), with three levels. Their power is 1."""
    gram = 0
    for cells, weight in (1, 0.25), (2, 0.25), (4, 0.5):
        level = shares.reshape(len(shares), cells, 4 // cells, cells, 4 // cells, -1).sum((2, 4))
        rows = level.reshape(len(shares), -1) ** power
        gram += weight * intersections(rows / rows.sum(1, keepdims=True))
    return gram


def accuracies(gram: np.ndarray, labels: np.ndarray, train: np.ndarray, test: np.ndarray) -> list[float]:
    machines.make_definite(block := gram[np.ix_(train, train)])
    scores = machines.Machine.fit(block, labels[train]).scores(gram[np.ix_(test, train)])
    rates = [machines.roc(of_class, labels[test] == n, np.zeros(1))[0] for n, of_class in enumerate(scores.T)]
    return [100 * (scores.argmax(1) == labels[test]).mean(), 100 * np.mean(rates)]


def chosen(moving: np.ndarray, fixed: list, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
    """The matrix whose weights and C the training images choose, as in `veduta.pfm.train`."""
    known = np.ix_(train, train)
    weights = grids.best_layout(moving[0][known], [gram[known] for gram in fixed], labels[train])
    each = (grids.summed(candidate, fixed, weights) for candidate in moving)
    return max(each, key=lambda gram: machines.cross_validate(gram[known], labels[train])[0])


def measure(files: list[Path], labels: np.ndarray, splits: int) -> np.ndarray:
    recipe, named = grids.counting(RECIPES["sift"]), [(str(path), path) for path in files]
    with stopwatch.limited_cluster("4GB") as client:
        codebook = fit_codebook(client, named, recipe, 0, False)[0]
        shares = np.stack(describe(client, named, recipe, codebook).sets)
        moving = (compare := Comparison(recipe, True, client, False)).moving(shares, c=CS)
        fixed = compare.fixed(shares)
    pyramids = [spatial_pyramid(shares, power) for power in (1, 0.5)]
    protocol, found = Protocol("thirds", list(map(str, np.unique(labels))), np.bincount(labels)), []
    for train, test in (protocol.split(labels, 0, [n]) for n in range(splits)):
        grams = *pyramids, chosen(moving, [], labels, train), chosen(moving, fixed, labels, train)
        found.append([accuracies(gram, labels, train, test) for gram in grams])
    return np.mean(found, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--sides", type=int, nargs="+", default=[0, 250])
    parser.add_argument("--splits", type=int, default=10)
    given = parser.parse_args()
    print(peers.machine())
    print(f"| Images | Pyramid | Pyramid of roots | The moving grid alone | PFM's default |\n{'|---' * 5}|")
    for folder in given.folders:
        classes = classes_of(folder)
        labels = np.unique(list(classes.values()), return_inverse=True)[1]
        for side in given.sides:
            with TemporaryDirectory() as reduced:
                files = [Path(reduced, f"{n}.png") if side else path for n, path in enumerate(classes)]
                for path, file in zip(classes, files, strict=True) if side else ():
                    (picture := Image.open(path).convert("L")).thumbnail(
                        (side, side), Image.Resampling.LANCZOS
                    )
                    picture.save(file, compress_level=1)
                cells = " | ".join(
                    f"{one:.1f} / {other:.1f}" for one, other in measure(files, labels, given.splits)
                )
            print(f"| {folder.name}, {f'{side} px' if side else 'full size'} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
