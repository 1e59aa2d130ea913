"""The optimal assignment of rows to columns, with its dual variables."""

import numpy as np

from veduta.kernels.jit import kernel


@kernel
def assign(gain: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Return the row that each column gets, or -1, so that the total gain is greatest. Rows are the fewer.

    Each row is added along a shortest augmenting path. On return `gain <= u[:, None] + v`, with equality
    on the assignment; `v >= 0`, and 0 for a column without a row.
    """
    rows, columns = gain.shape
    owner, before = np.full(columns, -1, np.int64), np.empty(columns, np.int64)
    distance, reached = np.empty(columns), np.empty(columns, np.bool_)
    u[:], v[:] = 0, 0
    for start in range(rows):
        distance[:], reached[:] = np.inf, False
        row, column, length = start, -1, 0.0
        while row >= 0:
            nearest, shortest, base = -1, np.inf, u[row] + length
            for j in range(columns):
                if not reached[j]:
                    through = base + v[j] - gain[row, j]
                    if through < distance[j]:
                        distance[j], before[j] = through, column
                    if distance[j] < shortest or (distance[j] == shortest and owner[j] < 0):
                        nearest, shortest = j, distance[j]
            row, column, length = owner[nearest], nearest, distance[nearest]
            reached[column] = True
        u[start] -= length
        for j in range(columns):
            if reached[j] and owner[j] >= 0:
                v[j] += length - distance[j]
                u[owner[j]] -= length - distance[j]
        while column >= 0:
            owner[column] = owner[before[column]] if before[column] >= 0 else start
            column = before[column]
    return owner
