"""Each paper's main result, with our figures beside the published ones, as a Markdown table.

usage: python benchmarks/papers.py pfm GRAZ02 [--descriptors paper sift dino] [--splits 50]
       python benchmarks/papers.py search SET... --work DIR [--every 4]

GRAZ02 has the folders bike, person, cars and none. The manual's page on the papers lists the differences.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
from pathlib import Path

import numpy as np
import quality
from sets import RetrievalSet

import veduta

CLASSES = "bike", "person", "cars"
TABLE_2 = {"PFM1": (88.9, 88.1, 85.2), "PFM2": (88.0, 87.9, 83.6), "PFM3": (87.7, 87.8, 82.6)}
FIGURE_10 = {
    "paper-hog": ("HOG alone", "Clearly lower"),
    "paper-concat": ("Equal weights", "Clearly lower"),
    "paper-mkl": ("Learned weights, exhaustive mining", "Comparable"),
    "paper-hash": ("Learned weights, hashing", "The paper's method"),
    "classical": ("Veduta's default, classical", ""),
}


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def pfm(folder: Path, descriptors: list[str], splits: int) -> None:
    def table(name: str, accuracies: dict) -> None:
        for method, percents in accuracies.items():
            row(name, method, *(f"{value:.1f}" for value in (*percents, np.mean(percents))))

    row("Descriptor", "Variant", *map(str.title, CLASSES), "Mean")
    row(*["---"] * 6)
    table("Published", TABLE_2)
    for descriptor in descriptors:
        found = veduta.pfm.evaluate(folder, protocol="graz02", descriptor=descriptor, splits=splits).trials
        table(
            f"`{descriptor}`",
            {
                method: [100 * by_class[name].accuracies.mean() for name in CLASSES]
                for method, by_class in found.items()
            },
        )


def search(folders: list[Path], work: Path, every: int) -> None:
    work.mkdir(parents=True, exist_ok=True)
    for folder in folders:
        veduta.index(
            folder / "collection",
            store := work / f"{folder.name}.zarr",
            features="hog,filterbank,ssim",
            cells="full",
        )
        veduta.build_hashes(store)
    row(
        "Method",
        "Published map",
        *(f"{folder.name}{more}" for folder in folders for more in ("", ", seconds")),
    )
    row(*["---"] * (2 + 2 * len(folders)))
    for name, cells in FIGURE_10.items():
        for folder in folders:
            queries, options = RetrievalSet(folder, every).queries, (quality.ROWS | quality.PAPER_ROWS)[name]
            found = quality.measure(work / f"{folder.name}.zarr", folder, queries, options, workers=2)
            score = veduta.Scores(found["queries"])["all"]
            cells += f"{score.map:.3f} / {score.located:.3f}", f"{found['seconds']:.2f}"
        row(*cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paper", choices=["pfm", "search"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--descriptors", nargs="+", default=["paper", "sift"])
    parser.add_argument("--splits", type=int, default=50)
    parser.add_argument("--work", type=Path, default=Path("scratch"))
    parser.add_argument("--every", type=int, default=4, help="use only every Nth query")
    given = parser.parse_args()
    print(peers.machine())
    if given.paper == "pfm":
        pfm(given.folders[0], given.descriptors, given.splits)
    else:
        search(given.folders, given.work, given.every)


if __name__ == "__main__":
    main()
