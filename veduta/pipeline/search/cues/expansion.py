"""Blend a search's best matches into its template, and rank by that."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from veduta.kernels.learn.fusion import same_range
from veduta.kernels.learn.learner import Learner
from veduta.pipeline.search.cues.miners import ExactMiner
from veduta.pipeline.search.passes import Steps
from veduta.tasks.search.grid_scan import Hit, cells_of
from veduta.tasks.search.hits import Rows, Spot

H = TypeVar("H", Hit, Spot)

LEADERS = 3
"""No match weighs more than the last of these, or one lookalike would take the template over."""

CLEAR_GAP = 0.25
"""Leaders that are this many standard deviations ahead of the next image keep their places."""


def rank(
    learner: Learner, miner: ExactMiner, matches: int, top: int, boxes: int, cut: int, known: Rows
) -> Steps[list[Hit]]:
    """Return the best windows of the images that are not `known`, about the first `cut` with their cells.

    A match that is part of the template scores against itself, so the expanded template's scores run high.
    One linear map brings them back to the range that the query's own template gave.
    """
    ranks, best = max(top, matches + 1), partial(miner.rank, learner, without=known)
    before = yield from best(ranks, cut=max(matches, cut))
    if len(before) < 2:
        return (yield from best(top, boxes, cut))
    scores = np.array([hit.score for hit in before])
    clear = np.flatnonzero(-np.diff(scores)[:LEADERS] > CLEAR_GAP * learner.deviation()).max(initial=-1) + 1
    kept = before[:clear]
    if clear and boxes > 1:
        kept = yield from best(int(clear), boxes, cut)
    leads = scores[: matches + 1][:-1] - scores[: matches + 1][-1]
    learner.expand(cells_of(before[: len(leads)], learner.shape), np.minimum(leads, leads[:LEADERS][-1]))
    yield from miner.widen(learner)
    leaders = {hit.image for hit in kept}
    after = [hit for hit in (yield from best(ranks, boxes, cut)) if hit.image not in leaders]
    return kept + rescored(after, scores[clear:])


def rescored(hits: Sequence[H], scores: Sequence[float] | np.ndarray) -> list[H]:
    """Shift and scale the hits' scores, so that the best images span what the first `scores` do."""
    if not hits:
        return []
    best = sorted({hit.image: hit.score for hit in reversed(hits)}.values(), reverse=True)
    slope, offset = same_range(np.array(best), np.array(scores))
    return [hit._replace(score=slope * hit.score + offset) for hit in hits]
