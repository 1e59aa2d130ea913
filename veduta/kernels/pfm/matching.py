"""The matching probabilities of Probabilistic Feature Matching.

    maximise  sum(alpha * k) - C sum(alpha^2)    with  0 <= alpha <= 1,  sum(alpha) = min(n_x, n_y)

For C > 0, alpha is the projection of k / 2C on the feasible set.
"""

import numpy as np

from veduta.kernels.jit import kernel
from veduta.kernels.pfm.assignment import assign
from veduta.kernels.pfm.projections import fill_capped, simplex_threshold
from veduta.kernels.pfm.transport import project

CONSTRAINTS = "both", "x", "y", "none"
BOTH, X, Y, NONE = range(4)

NEGLIGIBLE = 1e-9
"""A C below this share of the span of k counts as 0, which moves the similarity by less than C a feature."""


@kernel
def solve(k: np.ndarray, c: float, constraint: int, alpha: np.ndarray) -> float:
    """Write the probabilities to `alpha`. Return the similarity, or NaN if the solver did not converge."""
    rows, columns = k.shape
    if constraint == X or (constraint == BOTH and rows > columns):
        flipped = np.empty((columns, rows))
        similarity = _by_rows(np.ascontiguousarray(k.T), c, Y if constraint == X else BOTH, flipped)
        for i in range(rows):
            for j in range(columns):
                alpha[i, j] = flipped[j, i]
        return similarity
    return _by_rows(k, c, constraint, alpha)


@kernel
def _by_rows(k: np.ndarray, c: float, constraint: int, alpha: np.ndarray) -> float:
    """As `solve`, where any limit applies to the rows, and under BOTH they are the fewer."""
    rows, columns = k.shape
    values, shares, top = k.reshape(-1), alpha.reshape(-1), k.max()
    if c <= NEGLIGIBLE * (top - k.min()):
        _select(k, constraint, alpha)
    else:
        for i in range(len(values)):
            shares[i] = (values[i] - top) / c / 2
        if constraint == BOTH:
            if not project(alpha):
                return np.nan
        else:
            z = alpha.copy()
            for i in range(rows):  # what each entry would get if its row were full
                threshold = simplex_threshold(z[i]) if constraint == Y else -np.inf
                for j in range(columns):
                    alpha[i, j] = min(max(z[i, j] - threshold, 0.0), 1.0)
            if constraint == NONE or rows > columns:
                fill_capped(z.reshape(-1), shares, min(rows, columns))
    similarity = 0.0
    for i in range(len(values)):
        similarity += shares[i] * values[i]
    return similarity


@kernel
def _select(k: np.ndarray, constraint: int, alpha: np.ndarray) -> None:
    """At C = 0, each probability is 0 or 1."""
    rows, columns = k.shape
    alpha[:] = 0
    if constraint == BOTH:
        for j, i in enumerate(assign(k, np.empty(rows), np.empty(columns))):
            if i >= 0:
                alpha[i, j] = 1
        return
    left = k.copy()
    for _ in range(min(rows, columns)):
        i, j = divmod(left.argmax(), columns)
        alpha[i, j], left[i, j] = 1, -np.inf
        if constraint == Y:
            left[i] = -np.inf
