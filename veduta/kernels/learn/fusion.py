"""Weigh three cues for one query: the grid features' template, the patches' template and the class token.

An array of scores has a row for each cue, in that order, and a column for each candidate image.
"""

import numpy as np

from veduta.kernels.deep.patches import unit

GRID, PATCHES, TOKEN = range(3)

USUAL = np.array([[4.8], [7.0], [0.0]])
SPREADS = np.array([[1.1], [3.0], [0.11]])
"""The mean and standard deviation of each cue's best score in an unrelated image."""

PRIOR = np.array([0.3, 0.5, 0.2])

CHANCE = USUAL[GRID, 0] + 2 * SPREADS[GRID, 0]
"""A cue's best score is evidence by as much as it exceeds this."""
LEAST_EVIDENCE = 0.5

CONVINCING = 11.0
"""A lower best score is more like that of a collection without the right image."""

GAIN = 0.3
"""The weight in the order of likeness to the best matches, where the query's own cues weigh 1."""


def on_one_scale(scores: np.ndarray) -> np.ndarray:
    """Put each cue on the scale of the grid features' scores."""
    return USUAL[GRID] + SPREADS[GRID] * (scores - USUAL) / SPREADS


def weigh(scores: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return weights that sum to 1. A cue counts for more, the further its best image stands out."""
    weights = prior * np.maximum(scores.max(1) - CHANCE, LEAST_EVIDENCE)
    return weights / weights.sum()


def expanded_order(scores: np.ndarray, directions: np.ndarray, matches: int) -> np.ndarray:
    """Reorder images that are ranked by `scores`, by how like the best `matches` their class tokens are.

    A match counts by the square of its lead, and none more than the third. The first keeps its place.
    """
    leads = scores[: matches + 1][:-1] - scores[: matches + 1][-1]
    if len(leads) < 2:
        return np.arange(len(scores))
    centre = unit(np.minimum(leads, leads[:3][-1]) ** 2 @ directions[: len(leads)])
    raised = scores + GAIN * SPREADS[GRID] / SPREADS[TOKEN] * (directions @ centre)
    return np.r_[0, 1 + np.argsort(-raised[1:], kind="stable")]
