"""Precision against recall, as the report on a set's queries draws it."""

from collections.abc import Iterable, Sequence

import numpy as np

_RECALLS = np.linspace(0, 1, 21)[1:]


def curve(queries: Iterable[tuple[Sequence[int], int]]) -> str:
    """The mean over queries of the best precision at each recall or beyond, as points in a square of 100.

    Each query comes as the ranks of its hits, and the number of hits that it could have.
    """
    each = [
        [
            max((n / rank for n, rank in enumerate(ranks, 1) if n >= least - 1e-9), default=0)
            for least in _RECALLS * possible
        ]
        for ranks, possible in queries
    ]
    means = np.mean(each, 0)
    points = zip([0, *_RECALLS], [means[0], *means], strict=True)
    return " ".join(f"{100 * x:.0f},{100 - 100 * y:.1f}" for x, y in points)
