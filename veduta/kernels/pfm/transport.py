"""Project a matrix z on the non-negative matrices whose rows sum to 1 and whose columns sum to at most 1.

The projection is `max(z - u[:, None] - v, 0)`, where u and `v >= 0` minimise the dual

    1/2 sum(max(z - u - v, 0)^2) + sum(u) + sum(v).

Each turn minimises exactly over v and then u, which alone converges slowly, and then takes a damped
semi-smooth Newton step. z holds `z - u - v` throughout, so the entries that matter stay small and precise.
"""

import numpy as np

from veduta.kernels.jit import kernel
from veduta.kernels.pfm.assignment import assign
from veduta.kernels.pfm.projections import simplex_threshold

TOLERANCE = 1e-10
"""How far a row's or a column's sum may be from its optimal value."""

MOST_TURNS = 2000
SHARP = 12.0
"""Where z spans more than this, the projection is close to an assignment, and starts from its duals."""


@kernel
def project(z: np.ndarray) -> bool:
    """Replace z, which has no more rows than columns, by its projection. Return whether it converged."""
    rows, columns = z.shape
    work = np.zeros((6, columns))
    u, v, line = work[0, :rows], work[1], work[2, :rows]
    floor = -np.inf if rows == columns else 0.0  # in a square, every column is full and v is free
    if z.max() - z.min() > SHARP:
        assign(z, u, v)
        _subtract(z, u, v)
    converged = False
    for turn in range(MOST_TURNS):
        for j in range(columns if turn or floor < 0 else 0):
            for i in range(rows):
                line[i] = z[i, j]
            shift = max(simplex_threshold(line), floor - v[j])
            v[j] += shift
            for i in range(rows):
                z[i, j] -= shift
        for i in range(rows):
            shift = simplex_threshold(z[i])
            for j in range(columns):
                z[i, j] -= shift
        excess, error = work[3], 0.0
        excess[:] = -1
        for i in range(rows):
            for j in range(columns):
                excess[j] += max(z[i, j], 0.0)
        for j in range(columns):
            error = max(error, abs(max(excess[j], floor - v[j])))
        converged = error <= TOLERANCE
        if converged:
            break
        _newton(z, v, floor, excess, error, (u, work[4], work[5]))
    for i in range(rows):
        for j in range(columns):
            z[i, j] = min(max(z[i, j], 0.0), 1.0)
    return converged


@kernel
def _subtract(z: np.ndarray, u: np.ndarray, v: np.ndarray) -> None:
    for i in range(len(u)):
        for j in range(len(v)):
            z[i, j] -= u[i] + v[j]


@kernel
def _newton(
    z: np.ndarray, v: np.ndarray, floor: float, excess: np.ndarray, error: float, spare: tuple
) -> None:
    """Step on the columns that are off their floor, with u following so that the rows keep their sums."""
    rows, columns = z.shape
    du, dv, direction = spare
    hessian, support = np.zeros((columns, columns)), np.empty(columns, np.int64)
    for i in range(rows):
        count = free = 0
        for j in range(columns):
            count += z[i, j] > 0
            support[free] = j
            free += z[i, j] > 0 and v[j] > floor
        for a in range(free):
            hessian[support[a], support[a]] += 1
            for b in range(a + 1):
                hessian[support[a], support[b]] -= 1 / count
    for j in range(columns):
        hessian[j, j] += max(0.02 * min(error, 1.0), 1e-7)
        direction[j] = excess[j] if v[j] > floor else 0.0
    _solve(hessian, direction)
    length = 1.0
    for _ in range(30):
        change = 0.0
        for j in range(columns):
            dv[j] = max(length * direction[j], floor - v[j])
            change -= excess[j] * dv[j]
        slope = change
        for i in range(rows):
            total, count = 0.0, 0
            for j in range(columns):
                total += dv[j] * (z[i, j] > 0)
                count += z[i, j] > 0
            du[i] = -total / count
            for j in range(columns):  # what the dual gains beyond its first-order term
                step, old = du[i] + dv[j], max(z[i, j], 0.0)
                new = max(z[i, j] - step, 0.0)
                change += step * step / 2 if old > 0 and new > 0 else new * new / 2 + old * (step - old / 2)
        if change < 1e-4 * slope < 0:
            _subtract(z, du, dv)
            v += dv
            return
        length *= 0.4


@kernel
def _solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Solve in place by Cholesky's method, from the lower triangle of a positive definite matrix."""
    for i in range(len(vector)):
        for j in range(i + 1):
            total = matrix[i, j]
            for t in range(j):
                total -= matrix[i, t] * matrix[j, t]
            matrix[i, j] = (
                total * matrix[j, j] if j < i else 1 / np.sqrt(total)
            )  # the diagonal is kept inverted
        for t in range(i):
            vector[i] -= matrix[i, t] * vector[t]
        vector[i] *= matrix[i, i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] *= matrix[i, i]
        for t in range(i):
            vector[t] -= matrix[i, t] * vector[i]
