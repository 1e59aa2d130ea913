"""Make one outline of those that several cues have found for a match."""

import numpy as np

TOLERANCE = 0.25
"""Two outlines are near if their corners lie within about this share of their diagonal of each other."""


def consensus(outlines: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Return the weighted mean of the outline that has the most support, and of those near it.

    `outlines` is (..., cues, 4, 2), and `trust` (..., cues) has the logarithms of their weights.
    """
    weights = np.exp(trust - trust.max(-1, keepdims=True))
    diagonals = np.linalg.norm(np.ptp(outlines, axis=-2), axis=-1)
    apart = np.linalg.norm(outlines[..., None, :, :] - outlines[..., None, :, :, :], axis=-1).mean(-1)
    reach = TOLERANCE * (diagonals[..., None] + diagonals[..., None, :]) / 2
    support = weights[..., None, :] * np.exp(-((apart / reach.clip(1e-9)) ** 2))
    leader = (weights * support.sum(-1)).argmax(-1)
    shares = np.take_along_axis(support, leader[..., None, None], -2)[..., 0, :]
    return np.einsum("...c,...cxy->...xy", shares / shares.sum(-1, keepdims=True), outlines)


def homography(points: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """The 3 x 3 matrix that takes four points onto four others."""
    homogeneous, zeros = np.c_[points, np.ones(4)], np.zeros((4, 3))
    equations = np.block(
        [[homogeneous, zeros, -points * onto[:, :1]], [zeros, homogeneous, -points * onto[:, 1:]]]
    )
    return np.r_[np.linalg.lstsq(equations, onto.T.ravel())[0], 1].reshape(3, 3)
