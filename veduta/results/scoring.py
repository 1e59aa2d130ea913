"""Bounded mean average precision against a ground truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.results.records import Match

TOP = 20
MIN_OVERLAP = 0.5


@dataclass(frozen=True)
class Score:
    """How well a group of queries was answered.

    Attributes:
        queries: How many queries the group has.
        map: Their mean average precision, where a hit is a right image.
        located: The same, where a hit also needs a box with IoU >= 0.5 against a true box.
    """

    queries: int
    map: float
    located: float


def score(
    matches: Mapping[str, Sequence[Match]],
    truth: Mapping[str, Mapping[str, Sequence[Box]]],
    domains: Mapping[str, str],
) -> dict[str, Score]:
    """Score every query in `domains`; the keys returned are "all", then each domain as it first appears.

    A query's average precision is the sum of the precision at each hit among its first 20 distinct images,
    divided by min(20, number of right images). An image counts once, with its best-ranked box. A query
    without matches scores 0.

    Args:
        matches: Each query's matches, best first.
        truth: For each query, the true boxes in each right image, named as in `Match.image`.
        domains: Each query's domain, or "" for none.

    Raises:
        InputError: There are no queries, or one has no right image.
    """
    if not domains:
        raise InputError("There are no queries to score.")
    groups: dict[str, list[tuple[float, float]]] = {"all": []}
    for query, domain in domains.items():
        if not truth.get(query):
            raise InputError(f"The ground truth names no image for the query {query!r}.")
        precisions = _score_query(matches.get(query, ()), truth[query])
        for group in {"all", domain or "all"}:
            groups.setdefault(group, []).append(precisions)
    return {
        group: Score(len(pairs), fmean(found for found, _ in pairs), fmean(located for _, located in pairs))
        for group, pairs in groups.items()
    }


def _score_query(matches: Sequence[Match], right: Mapping[str, Sequence[Box]]) -> tuple[float, float]:
    best: dict[str, Box] = {}
    for match in matches:
        best.setdefault(match.image, match.box)
    top = list(best)[:TOP]
    found = [image in right for image in top]
    located = [any(best[image].overlap(box) >= MIN_OVERLAP for box in right.get(image, ())) for image in top]
    return _average_precision(found, len(right)), _average_precision(located, len(right))


def _average_precision(hits: Sequence[bool], relevant: int) -> float:
    ranks = [rank for rank, hit in enumerate(hits, 1) if hit]
    return sum(count / rank for count, rank in enumerate(ranks, 1)) / min(TOP, relevant)
