"""Mark each query's top ten from the truth, search again, and score both rankings on the unmarked images.

usage: python benchmarks/steering.py STORE SET [--features hog,...] [--half chosen|held-out]
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sets import RetrievalSet, group_of

import veduta
from veduta.results.scoring import DEPTH, Precision, precision

MARKED = 10


def unmarked(matches: list[veduta.Match], marked: list[veduta.Match], truth: dict) -> Precision:
    seen = {name for match in marked for name in (match.image, *match.copies)}
    left = {image: boxes for image, boxes in truth.items() if image not in seen}
    return precision([match for match in matches if match.image not in seen], left)


def steered(
    collection: veduta.Collection, first: veduta.Result, query: veduta.Query, truth: dict, **options: object
) -> list[Precision]:
    """Return the query's precision before and after."""
    marked = first.matches[:MARKED]
    right, wrong = (
        [match for match in marked if (match.image in truth) == verdict] for verdict in (True, False)
    )
    second = collection.search(query.image, query.box, right=right, wrong=wrong, **options)
    return [
        unmarked(result.matches, marked, truth)._replace(group=group_of(query.label))
        for result in (first, second)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store")
    parser.add_argument("set", type=Path)
    parser.add_argument("--features")
    parser.add_argument("--half", choices=["chosen", "held-out"])
    given = parser.parse_args()
    data, options = RetrievalSet(given.set), {"features": given.features, "top": DEPTH + MARKED}
    queries = [
        q for q in data.queries if given.half != ("chosen" if data.is_held_out(q.label) else "held-out")
    ]
    with veduta.open(given.store) as collection, ThreadPoolExecutor(2) as pool:
        firsts = collection.search_batch(queries, **options)
        pairs = pool.map(
            lambda first, q: steered(collection, first, q, data.truth[q.label], **options), firsts, queries
        )
        found = {query.label: pair for query, pair in zip(queries, pairs, strict=True)}
    for name, halves in {"all": (False, True), "chosen on": (False,), "held out": (True,)}.items():
        if in_half := [query for query in found if data.is_held_out(query) in halves]:
            before, after = (veduta.Scores({query: found[query][n] for query in in_half}) for n in (0, 1))
            gain = "{:+.3f} ({:+.3f} to {:+.3f})".format(*after.compare(before)["map"])
            print(
                f"{name}: {len(in_half)} queries, {before['all'].map:.3f} to {after['all'].map:.3f}, {gain}"
            )


if __name__ == "__main__":
    main()
