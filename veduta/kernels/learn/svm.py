"""A support vector machine on a given kernel matrix, which can resume from an earlier solution."""

import numpy as np

from veduta.kernels.jit import kernel

MOST_STEPS = 2_000_000


def train(gram: np.ndarray, limits: np.ndarray, duals: np.ndarray, tolerance: float) -> float:
    """Maximise `y . a - a' K a / 2` with `sum(a) = 0` in place in `duals`, and return the bias.

    `limits` holds each example's cost times its label y; its signed dual `a` lies between that and 0.
    `duals` must start feasible. The margins end within `tolerance` of optimal.
    """
    bias, gap = _smo(
        gram, np.minimum(limits, 0), np.maximum(limits, 0), duals, np.sign(limits) - gram @ duals, tolerance
    )
    if not gap <= tolerance:
        raise ArithmeticError(f"The SVM did not converge: its margins are still off by {gap:.2g}.")
    return bias


@kernel
def _smo(
    gram: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    duals: np.ndarray,
    slope: np.ndarray,
    tolerance: float,
) -> tuple[float, float]:
    """Sequential minimal optimisation with second-order pair selection (Fan, Chen and Lin, JMLR 2005)."""
    count = len(duals)
    diagonal, gain = np.empty(count), np.empty(count)
    for t in range(count):
        diagonal[t] = gram[t, t]
    top = bottom = 0.0
    for _ in range(MOST_STEPS):
        top, bottom, i = -np.inf, np.inf, 0
        for t in range(count):
            rising = slope[t] if duals[t] < high[t] else -np.inf
            bottom = min(bottom, slope[t] if duals[t] > low[t] else np.inf)
            if rising > top:
                top, i = rising, t
        if top - bottom <= tolerance:
            break
        row = gram[i]
        for t in range(count):
            drop = max(top - slope[t], 0.0) if duals[t] > low[t] else 0.0
            gain[t] = drop * drop / max(diagonal[i] + diagonal[t] - 2 * row[t], 1e-12)
        best, j = 0.0, 0
        for t in range(count):
            if gain[t] > best:
                best, j = gain[t], t
        step = min(best / (top - slope[j]), high[i] - duals[i], duals[j] - low[j])
        duals[i] = high[i] if step == high[i] - duals[i] else duals[i] + step
        duals[j] = low[j] if step == duals[j] - low[j] else duals[j] - step
        other = gram[j]
        for t in range(count):
            slope[t] -= step * (row[t] - other[t])
    return (bottom if top == -np.inf else top if bottom == np.inf else (top + bottom) / 2), top - bottom
