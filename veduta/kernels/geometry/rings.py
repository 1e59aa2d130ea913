"""Take the rings out of a stamp's lines, since most round stamps share those."""

from itertools import product

import numpy as np

_STEPS_PIXELS = 2, 0.5
"""The centre is sought on ever finer grids."""
_REACH_STEPS = 6, 2


def without_rings(lines: np.ndarray) -> np.ndarray:
    """Take away the mean at each radius, around the centre where those are strongest, and the corners."""
    y, x = np.indices(lines.shape)
    centre = np.divide(lines.shape[::-1], 2)

    def rings(centre: np.ndarray) -> np.ndarray:
        radii = np.rint(np.hypot(x - centre[0], y - centre[1])).astype(int)
        return (np.bincount(radii.ravel(), lines.ravel()) / np.bincount(radii.ravel()).clip(1))[radii]

    for step, reach in zip(_STEPS_PIXELS, _REACH_STEPS, strict=True):
        nearby = centre + step * np.array(list(product(range(-reach, reach + 1), repeat=2)))
        centre = max(nearby, key=lambda each: np.square(rings(each)).sum())
    is_inside = np.hypot(2 * x / lines.shape[1] - 1, 2 * y / lines.shape[0] - 1) <= 1
    return (lines - rings(centre)).astype(np.float32) * is_inside
