"""Make one outline of those that several cues have found for a match."""

from collections.abc import Sequence

import numpy as np

from veduta.kernels.geometry.poses import project

TOLERANCE = 0.25
"""Two outlines are near if their corners lie within about this share of their diagonal of each other."""


def agreed(transforms: Sequence[np.ndarray], trust: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The map that takes four corners to the `consensus` of where some other maps take them."""
    if len(transforms) == 1:
        return transforms[0]
    outlines = np.array([project(each, corners) for each in transforms])
    return homography(corners, consensus(outlines, nearness(outlines), trust))


def nearness(outlines: np.ndarray) -> np.ndarray:
    """From 0 to 1, how near each of some outlines (..., cues, 4, 2) is to each other."""
    diagonals = np.linalg.norm(np.ptp(outlines, axis=-2), axis=-1)
    apart = np.linalg.norm(outlines[..., None, :, :] - outlines[..., None, :, :, :], axis=-1).mean(-1)
    reach = TOLERANCE * (diagonals[..., None] + diagonals[..., None, :]) / 2
    return np.exp(-((apart / reach.clip(1e-9)) ** 2))


def consensus(outlines: np.ndarray, near: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Return the weighted mean of the outline that has the most support, and of those `near` it.

    `trust` (..., cues) has the logarithms of their weights.
    """
    weights = np.exp(trust - trust.max(-1, keepdims=True))
    support = weights[..., None, :] * near
    leader = (weights * support.sum(-1)).argmax(-1)
    shares = np.take_along_axis(support, leader[..., None, None], -2)[..., 0, :]
    return np.einsum("...c,...cxy->...xy", shares / shares.sum(-1, keepdims=True), outlines)


def homography(points: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """The 3 x 3 matrix that takes four points onto four others."""
    equations = np.zeros((2, 4, 8))  # of each point's x, and of its y
    for axis, lines in enumerate(equations):
        lines[:, 3 * axis : 3 * axis + 2], lines[:, 3 * axis + 2] = points, 1
        lines[:, 6:] = -points * onto[:, axis, None]
    return np.append(np.linalg.lstsq(equations.reshape(8, 8), onto.T.ravel())[0], 1).reshape(3, 3)
