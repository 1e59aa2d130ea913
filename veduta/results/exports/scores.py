"""The report on how well a set's queries were answered."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from veduta.results.exports.rendering import write_page
from veduta.results.files import Target
from veduta.results.scoring import Scores

_RECALLS = np.linspace(0, 1, 21)[1:]
_CHANGES = 10


class Failure(NamedTuple):
    """A query that did badly, and small JPEGs: of itself, a right answer and its first matches."""

    query: str
    cards: list[tuple[bytes, str, str]]


def write_report(scores: Scores, other: Scores | None, worst: Sequence[Failure], path: Target) -> None:
    rows = [
        (domain, own, scores.interval(domain), other and scores.compare(other, domain))
        for domain, own in scores.items()
    ]
    curves = {domain: [_curve(each, domain) for each in filter(None, (scores, other))] for domain in scores}
    gains = {name: own.map - other.queries[name].map for name, own in scores.queries.items()} if other else {}
    changed = sorted(filter(gains.get, gains), key=lambda name: -abs(gains[name]))[:_CHANGES]
    write_page(
        "scores.html.jinja",
        path,
        scores=scores,
        other=other,
        rows=rows,
        curves=curves,
        changed=changed,
        worst=worst,
    )


def _curve(scores: Scores, domain: str) -> str:
    """The mean over queries of the best precision at each recall or beyond, as points in a square of 100."""
    each = [
        [
            max((n / rank for n, rank in enumerate(own.ranks, 1) if n >= least - 1e-9), default=0)
            for least in _RECALLS * min(own.right, scores.depth)
        ]
        for own in scores.of(domain).values()
    ]
    means = np.mean(each, 0)
    return " ".join(
        f"{100 * x:.0f},{100 - 100 * y:.1f}" for x, y in zip([0, *_RECALLS], [means[0], *means], strict=True)
    )
