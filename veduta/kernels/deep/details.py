"""Find what some matches have in common, and their lookalikes lack, wherever and however small it is."""

import numpy as np

from veduta.kernels.deep.patches import SPREAD, unit
from veduta.kernels.deep.whitening import Whitening

BEST_PATCHES = 4
"""An image is judged by so many, which a small logo still covers."""

BY_CHANCE = 0.1, 0.05
"""The mean and standard deviation of that score in an unrelated image."""


def summary(patches: np.ndarray, whiten: Whitening) -> np.ndarray:
    """The direction of a region's whitened patches."""
    return unit(whiten(patches).mean(0, dtype=np.float32))


def score(whitened: np.ndarray, direction: np.ndarray) -> float:
    """The mean cosine of an image's best patches with a direction."""
    return float(np.sort(whitened @ direction)[-BEST_PATCHES:].mean() / (SPREAD * np.sqrt(len(direction))))
