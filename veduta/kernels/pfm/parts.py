"""What a window gains when the parts of a template may move, each to where PFM matches it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from veduta.kernels.pfm.matching import BOTH, solve

PARTS = 3
"""Along each side of the template."""

STIFFNESS = 0.1
"""What a part pays for the square of its shift in cells, in standard deviations of the whole score."""

C = 0.02


def gains(weights: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Return each window's PFM similarity to the template, less that of the parts in their own places.

    `weights` is (rows, columns, channels), and `windows` are centred cells (n, rows, columns, channels).
    One set is the template's parts, and the other is the window's parts at every place.
    """
    shape = np.array(weights.shape[:2])
    size = -(-shape // PARTS)
    down, across = (np.unique(np.linspace(0, slack, PARTS).round().astype(int)) for slack in shape - size)
    homes = np.array([(y, x) for y in down for x in across])
    parts = np.stack([weights[y : y + size[0], x : x + size[1]].transpose(2, 0, 1).ravel() for y, x in homes])
    places = np.indices(shape - size + 3).reshape(2, -1).T - 1  # a part may hang over by one cell
    shifts = ((homes[:, None] - places) ** 2).sum(2)
    found, alpha = [], np.empty(shifts.shape)
    for window in np.pad(windows, [(0, 0), (1, 1), (1, 1), (0, 0)]):
        others = sliding_window_view(window, tuple(size), (0, 1)).reshape(len(places), -1)
        k = parts @ others.T - STIFFNESS * shifts
        found.append(solve(k, C, BOTH, alpha) - k[shifts == 0].sum())
    if np.isnan(found).any():
        raise ArithmeticError("The PFM solver did not converge on the parts of a match.")
    return np.maximum(found, 0)
