"""Weigh the cues of one query. An array of scores has a row for each cue, and a column for each image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from veduta.kernels.deep.patches import unit


class Scale(NamedTuple):
    """The mean and standard deviation of a cue's best score in an unrelated image, and its prior weight.

    Another cue's box is preferred to this one's, unless this scores above `trusted` on the common scale.
    """

    usual: float
    spread: float
    prior: float
    trusted: float = -np.inf


CHANCE = 4.8 + 2 * 1.1
"""A cue's best score is evidence by as much as it exceeds this."""
LEAST_EVIDENCE = 0.5

GRID = Scale(4.8, 1.1, prior=0.3, trusted=CHANCE)
"""That of the grid features, which is the common scale."""

GAIN = 0.3
"""The weight in the order of likeness to the best matches, where the query's own cues weigh 1."""

RANGE = 40
"""Expansion keeps the range that the scores of this many images had."""


def on_one_scale(scores: np.ndarray, scales: Sequence[Scale]) -> np.ndarray:
    usual, spread = np.array(scales).T[:2, :, None]
    return GRID.usual + GRID.spread * (scores - usual) / spread


def weigh(scores: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return weights that sum to 1. A cue counts for more, the further its best image stands out."""
    weights = prior * np.maximum(scores.max(1, initial=0) - CHANCE, LEAST_EVIDENCE)
    return weights / weights.sum()


def expanded(scores: np.ndarray, directions: np.ndarray, spread: float, matches: int) -> np.ndarray:
    """Score images, which are given best first, also by how like the best `matches` their vectors are.

    A match counts by the square of its lead, and none more than the third. The first keeps its score.
    """
    leads = scores[: matches + 1][:-1] - scores[: matches + 1][-1]
    if len(leads) < 2:
        return scores
    centre = unit(np.minimum(leads, leads[:3][-1]) ** 2 @ directions[: len(leads)])
    raised = (scores + np.float64(GAIN * GRID.spread / spread) * (directions @ centre))[1:]
    slope, offset = same_range(np.sort(raised)[::-1], scores[1:])
    return np.r_[scores[0], slope * raised + offset]


def same_range(scores: np.ndarray, earlier: np.ndarray) -> tuple[float, float]:
    """Return the slope and offset that make the best scores span what the best earlier ones did."""
    last = min(len(scores), len(earlier), RANGE) - 1
    slope = (earlier[0] - earlier[last]) / span if (span := scores[0] - scores[last]) else 1
    return float(slope), float(earlier[0] - slope * scores[0])
