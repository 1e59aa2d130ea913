"""Retrieval quality and time of each method, as a Markdown table.

usage: python benchmarks/quality.py STORE SET [--rows NAME...] [--every N]

Queries whose names differ only after the last hyphen form a group. Settings were chosen on every second
group in name order, and "held out" is the rest.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import time
from pathlib import Path

import veduta
from veduta.results.scoring import score
from veduta.storage import tables

ROWS = {
    "default": {},
    "exact": {"miner": "exact"},
    "concat": {"method": "concat"},
    "no-expansion": {"expand": 0},
    "rerank": {"rerank": "pfm"},
    "whitened": {"method": "whitened"},
    "whitened-hog": {"method": "whitened", "features": "hog"},
    "paper-hog": {"paper": True, "features": "hog"},
    "paper-concat": {"paper": True, "method": "concat"},
    "paper-mkl": {"paper": True},
    "paper-hash": {"paper": True, "miner": "hash"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store", type=Path)
    parser.add_argument("set", type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--every", type=int, default=1, help="use only every Nth query")
    given = parser.parse_args()
    queries = veduta.read_queries(given.set / "queries.csv")[0]
    held_out = sorted({query.label.rsplit("-", 1)[0] for query in queries})[1::2]
    queries = queries[:: given.every]
    halves = {query.label: "held out" * (query.label.rsplit("-", 1)[0] in held_out) for query in queries}
    truth = {
        query: {image.removeprefix("collection/"): boxes for image, boxes in images.items()}
        for query, images in tables.read_truth(given.set / "truth.csv").items()
    }
    print(f"{peers.machine()}; {len(queries)} queries")
    print("| Method | All: map / located | Held out | Seconds a query |\n|---|---|---|---|")
    with veduta.open(given.store) as collection:
        collection.search(queries[0].image, queries[0].box, method="whitened")
        for name in given.rows:
            began = time.perf_counter()
            results = collection.search_batch(queries, **ROWS[name])
            seconds = (time.perf_counter() - began) / len(queries)
            scores = score({result.query: result.matches for result in results}, truth, halves).values()
            cells = " | ".join(f"{s.map:.3f} / {s.located:.3f}" for s in scores)
            print(f"| {name} | {cells} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
