"""Retrieval quality and time of each method and each peer, as a Markdown table.

usage: python benchmarks/quality.py STORE SET [STORE SET ...] --work DIR [--rows NAME...] [OPTIONS]

The stores need the features hog, filterbank, ssim, dino and siglip. DIR keeps each row's figures, so a second
run measures only the rows that are missing. An interval holds 95% of 2,000 bootstrap draws of the groups.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import json
import time
from functools import partial
from pathlib import Path

import rivals
from sets import RetrievalSet

import veduta
from veduta.results.scoring import Precision

CLASSICAL = {"features": "hog,filterbank,ssim"}
DINO = {"features": "hog,filterbank,ssim,dino"}
ROWS = {
    "both": {"features": "hog,filterbank,ssim,dino,siglip"},
    "siglip": {"features": "hog,filterbank,ssim,siglip"},
    "fused": DINO,
    "fused-concat": DINO | {"method": "concat"},
    "fused-whitened": DINO | {"method": "whitened"},
    "fused-no-expansion": DINO | {"expand": 0},
    "dino": {"features": "dino"},
    "classical": CLASSICAL,
    "exact": CLASSICAL | {"miner": "exact"},
    "concat": CLASSICAL | {"method": "concat"},
    "whitened": CLASSICAL | {"method": "whitened"},
    "no-expansion": CLASSICAL | {"expand": 0},
    "rerank": CLASSICAL | {"rerank": "pfm"},
    "whitened-hog": {"method": "whitened", "features": "hog"},
    "peer-vectors-224": rivals.ImageVectors,
    "peer-vectors-448": partial(rivals.ImageVectors, view=1),
    "peer-siglip": partial(rivals.ImageVectors, feature="siglip"),
    "peer-siglip-no-expansion": partial(rivals.ImageVectors, feature="siglip", expand=0),
    "peer-crops": rivals.CropVectors,
    "peer-vectors-224-no-expansion": partial(rivals.ImageVectors, expand=0),
    "peer-vectors-448-no-expansion": partial(rivals.ImageVectors, view=1, expand=0),
    "peer-crops-no-expansion": partial(rivals.CropVectors, expand=0),
    "peer-rootsift": rivals.RootSift,
    "peer-turned": rivals.TurnedVectors,
}
PAPER_ROWS = {
    "paper-hog": {"paper": True, "features": "hog"},
    "paper-concat": {"paper": True, "method": "concat"},
    "paper-mkl": {"paper": True},
    "paper-hash": {"paper": True, "miner": "hash"},
}


def measure(store: Path, folder: Path, queries: list[veduta.Query], row: object, workers: int) -> dict:
    """Return each query's precisions, and the seconds that a query took on warm caches."""
    with veduta.open(store, workers=workers) as collection:
        if callable(row):
            rival = row(store, folder / "collection")
            began = time.perf_counter()
            found = {query.label: rival.search(query) for query in queries}
        else:
            collection.search_batch(queries[:1], **row)
            began = time.perf_counter()
            found = {result.query: result.matches for result in collection.search_each(queries, **row)}
        seconds = (time.perf_counter() - began) / len(queries)
        return {"queries": veduta.evaluate(collection, folder, found=found).queries, "seconds": seconds}


def cells(name: str, data: RetrievalSet, measured: dict) -> dict[str, str]:
    scores = veduta.Scores({query: Precision(*figures) for query, figures in measured["queries"].items()})
    held_out = {query: precision for query, precision in scores.queries.items() if data.is_held_out(query)}
    spans = " / ".join(f"{interval.low:.2f}-{interval.high:.2f}" for interval in scores.interval().values())
    parts = {"held out": veduta.Scores(held_out)["all"]} if held_out else {}  # `--every` may skip them all
    parts |= dict(list(scores.items())[1:] if len(scores) > 2 else ())
    found = {name: f"{scores['all'].map:.3f} / {scores['all'].located:.3f}", f"{name} interval": spans}
    found |= {
        f"{name} {part}": f"{part_scores.map:.2f} / {part_scores.located:.2f}"
        for part, part_scores in parts.items()
    }
    return found | {f"{name} seconds": f"{measured['seconds']:.2f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", type=Path, nargs="+", metavar="STORE SET")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--rows", nargs="+", choices=ROWS | PAPER_ROWS, default=list(ROWS))
    parser.add_argument("--every", type=int, default=1, help="use only every Nth query")
    parser.add_argument("--words", action="store_true", help="search for each group's name, with siglip")
    parser.add_argument("--workers", type=int, default=1)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    print(peers.machine())
    for n, name in enumerate(given.rows):
        line = {"Method": name}
        for store, folder in zip(given.pairs[::2], given.pairs[1::2], strict=True):
            data = RetrievalSet(folder, given.every, given.words)
            kept = given.work / f"{folder.name}-{name}-{'words' if given.words else given.every}.json"
            if not kept.exists():
                row = (ROWS | PAPER_ROWS)[name]
                found = measure(store.absolute(), folder, data.queries, row, given.workers)
                kept.write_text(json.dumps(found))
            line |= cells(folder.name, data, json.loads(kept.read_text()))
        if n == 0:
            print(f"| {' | '.join(line)} |\n{'|---' * len(line)}|")
        print(f"| {' | '.join(line.values())} |", flush=True)


if __name__ == "__main__":
    main()
