"""Solve many small square problems under both limits at once, one in each lane of the processor's vectors.

This takes the semi-smooth Newton steps of `transport` with no line search, so it needs no branches. A lane
counts as solved only if its rows and columns then sum to 1, which proves it optimal. A solved lane stops
moving, so that its result does not depend on its neighbours.
"""

import numpy as np

from veduta.kernels.jit import kernel
from veduta.kernels.pfm.transport import TOLERANCE

LANES = 32
LARGEST = 32
"""Features a set at most. A larger problem fills the vectors by itself."""

MOST_STEPS = 16
WIDEST = 40.0
"""Beyond this span of k / 2C, whole steps overshoot."""


@kernel
def solve_lanes(k: np.ndarray, c: float, similarities: np.ndarray) -> None:
    """Write the similarity of each lane of k (n, n, LANES), or NaN where it is not solved."""
    n = len(k)
    z, hessian, inside = np.empty((n, n, LANES)), np.empty((n, n, LANES)), np.empty((n, n, LANES))
    rows, columns, shares = np.empty((n, LANES)), np.empty((n, LANES)), np.empty((n, LANES))
    error, moving = np.empty(LANES), np.empty(LANES)
    _start(k, c, z, rows, columns, moving)
    for step in range(MOST_STEPS + 1):
        _measure(z, inside, rows, columns, shares, error)
        left = 0.0
        for lane in range(LANES):
            left += moving[lane] * (error[lane] > TOLERANCE)
        if not left or step == MOST_STEPS:
            break
        _system(inside, rows, columns, shares, error, hessian)
        _solve(hessian, columns)
        for i in range(n):
            for j in range(n):
                for lane in range(LANES):
                    rows[i, lane] -= inside[i, j, lane] * columns[j, lane]
            for j in range(n):
                for lane in range(LANES):
                    move = rows[i, lane] * shares[i, lane] + columns[j, lane]
                    z[i, j, lane] -= move if error[lane] > TOLERANCE else 0.0
    for lane in range(LANES):
        similarities[lane] = 0.0 if moving[lane] and error[lane] <= TOLERANCE else np.nan
    for i in range(n):
        for j in range(n):
            for lane in range(LANES):
                similarities[lane] += max(z[i, j, lane], 0.0) * k[i, j, lane]


@kernel
def _start(
    k: np.ndarray, c: float, z: np.ndarray, rows: np.ndarray, columns: np.ndarray, moving: np.ndarray
) -> None:
    """Project k / 2C on the matrices whose rows and columns sum to 1, whatever their signs."""
    n, total = len(k), np.zeros(LANES)
    rows[:], columns[:], moving[:] = 0, 0, 1
    for i in range(n):
        for j in range(n):
            for lane in range(LANES):
                value = (k[i, j, lane] - k[0, 0, lane]) * (0.5 / c)
                z[i, j, lane] = value
                rows[i, lane] += value
                columns[j, lane] += value
                total[lane] += value
                moving[lane] = moving[lane] if abs(value) <= WIDEST else 0.0
    for i in range(n):
        for j in range(n):
            for lane in range(LANES):
                z[i, j, lane] += (1 + total[lane] / n - rows[i, lane] - columns[j, lane]) / n


@kernel
def _measure(
    z: np.ndarray,
    inside: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    shares: np.ndarray,
    error: np.ndarray,
) -> None:
    """Write the support, each row's and column's excess, 1 over each row's count, and the worst excess."""
    rows[:], columns[:], shares[:], error[:] = -1, -1, 0, 0
    for i in range(len(z)):
        for j in range(len(z)):
            for lane in range(LANES):
                value = max(z[i, j, lane], 0.0)
                rows[i, lane] += value
                columns[j, lane] += value
            for lane in range(LANES):
                inside[i, j, lane] = 1.0 if z[i, j, lane] > 0 else 0.0
                shares[i, lane] += inside[i, j, lane]
    for i in range(len(z)):
        for lane in range(LANES):
            shares[i, lane] = 1 / max(shares[i, lane], 1.0)
        for lane in range(LANES):
            error[lane] = max(error[lane], abs(rows[i, lane]), abs(columns[i, lane]))


@kernel
def _system(
    inside: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    shares: np.ndarray,
    error: np.ndarray,
    hessian: np.ndarray,
) -> None:
    """Eliminate the rows' steps, which leaves a damped system for those of the columns."""
    n, weight = len(inside), np.empty(LANES)
    hessian[:] = 0
    for a in range(n):
        for lane in range(LANES):
            hessian[a, a, lane] = max(min(0.3 * error[lane], 0.3) ** 2, 1e-7)
        for i in range(n):
            for lane in range(LANES):
                weight[lane] = inside[i, a, lane] * shares[i, lane]
                columns[a, lane] -= weight[lane] * rows[i, lane]
            for lane in range(LANES):
                hessian[a, a, lane] += inside[i, a, lane]
            for b in range(a + 1):
                for lane in range(LANES):
                    hessian[a, b, lane] -= weight[lane] * inside[i, b, lane]


@kernel
def _solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Cholesky's method in place, from the lower triangle. The diagonal is kept inverted."""
    n, total = len(vector), np.empty(LANES)
    for i in range(n):
        for j in range(i + 1):
            for lane in range(LANES):
                total[lane] = matrix[i, j, lane]
            for t in range(j):
                for lane in range(LANES):
                    total[lane] -= matrix[i, t, lane] * matrix[j, t, lane]
            if j < i:
                for lane in range(LANES):
                    total[lane] *= matrix[j, j, lane]
            else:
                for lane in range(LANES):
                    total[lane] = 1 / np.sqrt(total[lane])
            for lane in range(LANES):
                matrix[i, j, lane] = total[lane]
    for turn in range(2 * n):
        i = turn if turn < n else 2 * n - 1 - turn
        for lane in range(LANES):
            total[lane] = vector[i, lane]
        for t in range(i) if turn < n else range(i + 1, n):
            for lane in range(LANES):
                total[lane] -= matrix[max(i, t), min(i, t), lane] * vector[t, lane]
        for lane in range(LANES):
            vector[i, lane] = total[lane] * matrix[i, i, lane]
