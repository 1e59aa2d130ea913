"""Similarities between all features of two sets, and between all sets of two blocks."""

import numpy as np

from veduta.kernels.jit import kernel
from veduta.kernels.pfm.lanes import LANES, LARGEST, solve_lanes
from veduta.kernels.pfm.matching import BOTH, X, Y, solve

FEATURE_KERNELS = "chi2", "rbf", "cosine"
CHI2, RBF, COSINE = range(3)

SUMMATION, MAX_SELECTION = 4, 5
"""Rules that take the place of a constraint, and need no solver."""


@kernel
def feature_kernel(x: np.ndarray, y: np.ndarray, kind: int, gamma: float, k: np.ndarray) -> None:
    """Write the similarity of each row of x to each row of y. For COSINE, rows have unit length."""
    zero, tiny = np.float32(0), np.float32(1e-30)
    for i in range(len(x)):
        a = x[i]
        for j in range(len(y)):
            b, total = y[j], zero
            if kind == CHI2:
                for t in range(len(a)):
                    total += (a[t] - b[t]) * (a[t] - b[t]) / (a[t] + b[t] + tiny)
            elif kind == RBF:
                for t in range(len(a)):
                    total += (a[t] - b[t]) * (a[t] - b[t])
            else:
                for t in range(len(a)):
                    total += a[t] * b[t]
            k[i, j] = total if kind == COSINE else np.exp(-gamma * total)


@kernel
def _similarity(k: np.ndarray, c: float, rule: int, alpha: np.ndarray) -> float:
    if rule == SUMMATION:
        return k.sum()
    if rule == MAX_SELECTION:
        total = 0.0
        for i in range(k.shape[0]):
            total += k[i].max()
        for j in range(k.shape[1]):
            total += k[:, j].max()
        return total / 2
    if rule in (X, Y):  # neither is symmetric alone
        return (solve(k, c, rule, alpha) + solve(k, c, X + Y - rule, alpha)) / 2
    return solve(k, c, rule, alpha)


@kernel
def gram_block(left: tuple, right: tuple, measure: tuple, diagonal: bool, out: np.ndarray) -> None:
    """Fill out[c, i, j]. On the `diagonal`, left is right, and each pair is solved once.

    A block of sets is (features end to end, where each set begins and then where the last ends).
    `measure` is (feature kernel, gamma, rule, values of C), and all values share the feature kernel.
    """
    (x, x_starts), (y, y_starts), (kind, gamma, rule, cs) = left, right, measure
    buffers = np.empty((2, np.diff(x_starts).max() * np.diff(y_starts).max()))
    solved, waiting = np.empty(LANES), np.empty(LANES, np.int64)
    for i in range(len(x_starts) - 1):
        a, count, last = x[x_starts[i] : x_starts[i + 1]], 0, len(y_starts) - 2
        side = len(a) if rule == BOTH and len(a) <= LARGEST and cs.max() > 0 else 0
        stack = np.zeros((side, side, LANES))
        for j in range(i if diagonal else 0, last + 1):
            b = y[y_starts[j] : y_starts[j + 1]]
            k = buffers[0, : len(a) * len(b)].reshape(len(a), len(b))
            feature_kernel(a, b, kind, gamma, k)
            if len(b) == side:
                for row in range(side):
                    for column in range(side):
                        stack[row, column, count] = k[row, column]
                waiting[count] = j
                count += 1
            else:
                for n in range(len(cs)):
                    out[n, i, j] = _similarity(k, cs[n], rule, buffers[1, : k.size].reshape(k.shape))
            if count == LANES or (count and j == last):
                for n in range(len(cs)):
                    _solve_stack(stack, count, cs[n], rule, solved)
                    for lane in range(count):
                        out[n, i, waiting[lane]] = solved[lane]
                count = 0
        for j in range(i if diagonal else 0):
            out[:, i, j] = out[:, j, i]


@kernel
def _solve_stack(stack: np.ndarray, count: int, c: float, rule: int, solved: np.ndarray) -> None:
    """Solve the first lanes together, and then singly any that this leaves."""
    solved[:] = np.nan
    if c > 0:
        solve_lanes(stack, c, solved)
    for lane in range(count):
        if np.isnan(solved[lane]):
            solved[lane] = solve(stack[:, :, lane].copy(), c, rule, np.empty(stack.shape[:2]))
