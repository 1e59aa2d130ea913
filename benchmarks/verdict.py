"""How far `Match.convincing` can be trusted, as a Markdown table.

usage: python benchmarks/verdict.py STORE SET [STORE SET ...] [--every N]

The stores need the three default features, and may have dino. Each query is run twice: as it is, and with a
filter that leaves out its right images.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
from pathlib import Path

import numpy as np
from sets import RetrievalSet

import veduta

FEATURES = {"Classical": "hog,filterbank,ssim", "With `dino`": "hog,filterbank,ssim,dino"}


def counts(collection: veduta.Collection, query: veduta.Query, right: list[str], features: str) -> list[int]:
    """Right and all convincing matches, the right answers that could be listed, and a clean refusal."""
    (present,), (absent,) = (
        collection.search_batch([query], features=features, exclude=gone) for gone in (None, right)
    )
    called = [match.image in right for match in present.matches if match.convincing]
    return [sum(called), len(called), min(len(right), 20), not absent.convincing]


def shares(rows: np.ndarray) -> str:
    right, called, wanted, refused = rows.sum(0)
    return f"{right / max(called, 1):.0%} | {right / wanted:.0%} | {refused / len(rows):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", type=Path, nargs="+", metavar="STORE SET")
    parser.add_argument("--every", type=int, default=1, help="use only every Nth query")
    given = parser.parse_args()
    print(f"{peers.machine()}\n| Set | Features | Queries | Right | Found | Refused |\n{'|---' * 6}|")
    for store, folder in zip(given.pairs[::2], given.pairs[1::2], strict=True):
        data = RetrievalSet(folder, given.every)
        queries = [query for query in data.queries if query.label in data.truth]
        with veduta.open(store) as collection:
            for name, features in list(FEATURES.items())[: 1 + ("dino" in collection.info.features)]:
                rows = np.array([counts(collection, q, list(data.truth[q.label]), features) for q in queries])
                held_out = rows[[data.is_held_out(query.label) for query in queries]]
                for part, own in (("All", rows), ("Held out", held_out)):
                    print(f"| {folder.name} | {name} | {part} | {shares(own)} |", flush=True)


if __name__ == "__main__":
    main()
