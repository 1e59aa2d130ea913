"""Make one outline of those that several cues have found for a match."""

from collections.abc import Sequence

import numpy as np

from veduta.kernels.geometry.poses import project

TOLERANCE = 0.25
"""Two outlines are near if their corners lie within about this share of their diagonal of each other."""


def agreed(
    transforms: Sequence[np.ndarray] | np.ndarray, trust: np.ndarray, corners: np.ndarray
) -> np.ndarray:
    """The map that takes four corners to the `consensus` of where some other maps take them."""
    if len(transforms) == 1:
        return transforms[0]
    outlines = np.array([project(each, corners) for each in transforms])
    return homography(corners, consensus(outlines, trust))


def consensus(outlines: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Return the weighted mean of the outline that has the most support, and of those near it.

    `outlines` is (cues, 4, 2), and `trust` has the logarithms of their weights.
    """
    diagonals = np.linalg.norm(np.ptp(outlines, axis=1), axis=1)
    apart = np.linalg.norm(outlines[:, None] - outlines, axis=3).mean(2)
    reach = TOLERANCE * (diagonals[:, None] + diagonals) / 2
    weights = np.exp(trust - trust.max())
    support = weights * np.exp(-((apart / reach.clip(1e-9)) ** 2))
    leader = np.argmax(weights * support.sum(1))
    return np.average(outlines, 0, support[leader])


def homography(points: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """The 3 x 3 matrix that takes four points onto four others."""
    equations = np.zeros((2, 4, 8))  # of each point's x, and of its y
    for axis, lines in enumerate(equations):
        lines[:, 3 * axis : 3 * axis + 2], lines[:, 3 * axis + 2] = points, 1
        lines[:, 6:] = -points * onto[:, axis, None]
    return np.append(np.linalg.lstsq(equations.reshape(8, 8), onto.T.ravel())[0], 1).reshape(3, 3)
