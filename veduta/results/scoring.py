"""Bounded mean average precision against a ground truth, and how sure it is."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.results.curves import curve
from veduta.results.files import Target
from veduta.results.records import Match
from veduta.results.rendering import write_page

if TYPE_CHECKING:
    import pandas as pd

DEPTH, OVERLAP = 20, 0.5
DRAWS = 2000
MEASURES = "map", "located"
_SHOWN_CHANGES = 10


@dataclass(frozen=True)
class Score:
    """How well a group of queries was answered.

    Attributes:
        queries: How many queries the group has.
        map: Their mean average precision, where a hit is a right image.
        located: The same, where a hit also needs a box that overlaps a true one. NaN if there are none.
    """

    queries: int
    map: float
    located: float


class Precision(NamedTuple):
    """One query's average precisions, the ranks of its hits, and how many images are right for it."""

    map: float
    located: float
    ranks: tuple[int, ...]
    right: int
    domain: str = ""
    group: str = ""


class Estimate(NamedTuple):
    """A mean, and the interval that holds 95% of its bootstrap draws."""

    mean: float
    low: float
    high: float


class Failure(NamedTuple):
    """A query that did badly, and small JPEGs: of itself, a right answer and its first matches."""

    query: str
    cards: list[tuple[bytes, str, str]]


def precision(
    matches: Sequence[Match], right: Mapping[str, Sequence[Box]], depth: int = DEPTH, overlap: float = OVERLAP
) -> Precision:
    """Sum the precision at each hit in the first `depth` images, over min(depth, number of right images).

    An image counts once, with its best-ranked box. `right` has the true boxes in each right image.
    """
    best: dict[str, Box] = {}
    for match in matches:
        best.setdefault(match.image, match.box)
    hits = {rank: image for rank, image in enumerate(list(best)[:depth], 1) if image in right}
    placed = [
        rank
        for rank, image in hits.items()
        if any(best[image].overlap(box) >= overlap for box in right[image])
    ]
    found, located = (
        sum(n / rank for n, rank in enumerate(ranks, 1)) / min(depth, len(right)) for ranks in (hits, placed)
    )
    return Precision(found, located if any(right.values()) else math.nan, tuple(hits), len(right))


class Scores(dict[str, Score]):
    """A `Score` for "all" queries, and then one for each domain.

    Attributes:
        queries: For each query, its `map` and `located`, the `ranks` of its hits, how many images are
            `right`, and its `domain` and `group`.
        depth, overlap: As they were given to `evaluate`.
    """

    def __init__(
        self, queries: Mapping[str, Precision], depth: int = DEPTH, overlap: float = OVERLAP
    ) -> None:
        self.queries, self.depth, self.overlap = dict(queries), depth, overlap
        self._worst: list[Failure] = []
        for domain in dict.fromkeys(["all", *(scored.domain or "all" for scored in queries.values())]):
            precisions = self.of(domain).values()
            self[domain] = Score(
                len(precisions), fmean(p.map for p in precisions), fmean(p.located for p in precisions)
            )

    def __reduce__(self) -> tuple:
        return Scores, (self.queries, self.depth, self.overlap), vars(self)

    def of(self, domain: str) -> dict[str, Precision]:
        """The queries of a domain, or "all"."""
        if not (precisions := {name: p for name, p in self.queries.items() if domain in ("all", p.domain)}):
            raise InputError(f"No query has the domain {domain!r}.")
        return precisions

    def interval(self, domain: str = "all") -> dict[str, Estimate]:
        """Return the `mean`, `low` and `high` of "map" and "located". Whole groups are drawn."""
        precisions = self.of(domain).values()
        return _bootstrap([p[:2] for p in precisions], [p.group for p in precisions])

    def compare(self, other: Scores, domain: str = "all") -> dict[str, Estimate]:
        """As `interval`, for by how much these scores exceed another's, query by query."""
        if (self.queries.keys(), self.depth, self.overlap) != (
            other.queries.keys(),
            other.depth,
            other.overlap,
        ):
            raise InputError("Scores compare only for the same queries, depth and overlap.")
        precisions = self.of(domain)
        gains = [np.subtract(p[:2], other.queries[name][:2]) for name, p in precisions.items()]
        return _bootstrap(gains, [p.group for p in precisions.values()])

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each query."""
        import pandas as pd

        return pd.DataFrame(self.queries.values(), pd.Index(self.queries, name="query"))

    def write_html(self, path: Target, other: Scores | None = None) -> None:
        """Write a report with intervals, precision-recall curves and the worst queries, beside `other`."""
        both = [self, other] if other else [self]
        rows = [(d, score, self.interval(d), other and self.compare(other, d)) for d, score in self.items()]
        curves = {domain: [scores._curve(domain) for scores in both] for domain in self}
        gains = {name: query.map - both[-1].queries[name].map for name, query in self.queries.items()}
        changed = sorted(filter(gains.get, gains), key=lambda name: -abs(gains[name]))[:_SHOWN_CHANGES]
        parts = {"rows": rows, "curves": curves, "changed": changed, "worst": self._worst}
        write_page("scores.html.jinja", path, scores=self, other=other, **parts)

    def _curve(self, domain: str) -> str:
        return curve((query.ranks, min(query.right, self.depth)) for query in self.of(domain).values())


def _bootstrap(values: Sequence[Any], groups: Sequence[str]) -> dict[str, Estimate]:
    """Queries of one group are alike, so they are drawn together. One group alone is drawn query by query."""
    numbers = np.unique(groups, return_inverse=True)[1] if len(set(groups)) > 1 else np.arange(len(groups))
    count = numbers.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.ones(count) / count, DRAWS)[:, numbers]
    low, high = np.percentile(draws @ np.array(values) / draws.sum(1, keepdims=True), [2.5, 97.5], axis=0)
    return dict(
        zip(MEASURES, map(Estimate._make, np.c_[np.mean(values, 0), low, high].tolist()), strict=True)
    )
