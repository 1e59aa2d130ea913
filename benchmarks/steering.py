"""Mark each query's top ten from the truth, search again, and score both rankings on the unmarked images.

usage: python benchmarks/steering.py STORE SET [--features hog,...] [--half chosen|held-out]
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from sets import RetrievalSet, group_of

import veduta
from veduta.results.scoring import TOP, score

MARKED = 10


def unmarked_map(matches: list[veduta.Match], marked: list[veduta.Match], truth: dict) -> float:
    seen = {name for match in marked for name in (match.image, *match.copies)}
    left = {image: boxes for image, boxes in truth.items() if image not in seen}
    return score({"": [m for m in matches if m.image not in seen]}, {"": left}, {"": ""})["all"].map


def steered(
    collection: veduta.Collection, first: veduta.Result, query: veduta.Query, truth: dict, **options: object
) -> tuple[float, float]:
    """Return the query's map before and after."""
    marked = first.matches[:MARKED]
    right, wrong = (
        [match for match in marked if (match.image in truth) == verdict] for verdict in (True, False)
    )
    second = collection.search(query.image, query.box, right=right, wrong=wrong, **options)
    return unmarked_map(first.matches, marked, truth), unmarked_map(second.matches, marked, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store")
    parser.add_argument("set", type=Path)
    parser.add_argument("--features")
    parser.add_argument("--half", choices=["chosen", "held-out"])
    given = parser.parse_args()
    data, options = RetrievalSet(given.set), {"features": given.features, "top": TOP + MARKED}
    queries = [
        q for q in data.queries if given.half != ("chosen" if data.is_held_out(q.label) else "held-out")
    ]
    with veduta.open(given.store) as collection, ThreadPoolExecutor(2) as pool:
        firsts = collection.search_batch(queries, **options)
        maps = np.array(
            list(
                pool.map(
                    lambda first, q: steered(collection, first, q, data.truth[q.label], **options),
                    firsts,
                    queries,
                )
            )
        )
    held, groups = (
        np.array([data.is_held_out(q.label) for q in queries]),
        np.array([group_of(q.label) for q in queries]),
    )
    for name, rows in {"all": held | ~held, "chosen on": ~held, "held out": held}.items():
        if rows.any():
            gains = [np.diff(maps[groups == group]).mean() for group in np.unique(groups[rows])]
            low, high = np.percentile(
                np.random.default_rng(0).choice(gains, (2000, len(gains))).mean(1), [2.5, 97.5]
            )
            before, after = maps[rows].mean(0)
            gain = f"{after - before:+.3f} ({low:+.3f} to {high:+.3f})"
            print(f"{name}: {rows.sum()} queries, {before:.3f} to {after:.3f}, {gain}")


if __name__ == "__main__":
    main()
