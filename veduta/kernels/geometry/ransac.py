"""Fit an affine map to point pairs of which most are wrong (RANSAC with local optimisation).

A pair counts by its weight times `1 - (error / tolerance)^2`, and not at all beyond the tolerance. The
error is measured in the query as well as in the image, so a map gains nothing by shrinking the query.
"""

import numpy as np

from veduta.kernels.jit import kernel

TRIES = 400
LARGEST_STRETCH = 7.0
GUIDED_STEPS = 4
REACH, CLOSE = 3, 1.5
"""In patches: how far from its place a partner is sought, and how far it counts for the score."""


@kernel
def _is_sound(matrix: np.ndarray) -> bool:
    """Whether a map neither mirrors nor collapses."""
    a, b, d, e = matrix[0, 0], matrix[0, 1], matrix[1, 0], matrix[1, 1]
    return 0 < a * a + b * b + d * d + e * e <= (a * e - b * d) * (LARGEST_STRETCH + 1 / LARGEST_STRETCH)


@kernel
def _agreement(
    pairs: np.ndarray, matrix: np.ndarray, tolerance: float, query_tolerance: float, shares: np.ndarray
) -> float:
    """Fill in what each pair counts, and return the sum. Here a pair is a column, so that loops vectorise."""
    a, b, c, d, e, f = matrix[0, 0], matrix[0, 1], matrix[0, 2], matrix[1, 0], matrix[1, 1], matrix[1, 2]
    if not _is_sound(matrix):
        return 0.0
    area, total = a * e - b * d, 0.0
    for n in range(len(shares)):
        x, y, u, v, weight = pairs[0, n], pairs[1, n], pairs[2, n], pairs[3, n], pairs[4, n]
        du, dv = a * x + b * y + c - u, d * x + e * y + f - v
        back = ((e * du - b * dv) ** 2 + (a * dv - d * du) ** 2) / (area * query_tolerance) ** 2
        shares[n] = weight * max(1 - max((du * du + dv * dv) / tolerance**2, back), 0.0)
        total += shares[n]
    return total


@kernel
def _least_squares(pairs: np.ndarray, shares: np.ndarray, matrix: np.ndarray) -> None:
    total = mx = my = mu = mv = 0.0
    for n in range(len(shares)):
        w = shares[n]
        total += w
        mx = mx + w * pairs[0, n]
        my = my + w * pairs[1, n]
        mu = mu + w * pairs[2, n]
        mv = mv + w * pairs[3, n]
    mx, my, mu, mv = mx / total, my / total, mu / total, mv / total
    xx = xy = yy = xu = yu = xv = yv = 0.0
    for n in range(len(shares)):
        w, x, y, u, v = shares[n], pairs[0, n] - mx, pairs[1, n] - my, pairs[2, n] - mu, pairs[3, n] - mv
        xx, xy, yy = xx + w * x * x, xy + w * x * y, yy + w * y * y
        xu, yu, xv, yv = xu + w * x * u, yu + w * y * u, xv + w * x * v, yv + w * y * v
    det = xx * yy - xy * xy
    det = det if det > 1e-3 * (xx + yy) ** 2 else np.inf  # points on a line fix no map
    a = (xu * yy - yu * xy) / det
    b = (yu * xx - xu * xy) / det
    d = (xv * yy - yv * xy) / det
    e = (yv * xx - xv * xy) / det
    matrix[0, 0], matrix[0, 1], matrix[0, 2] = a, b, mu - a * mx - b * my
    matrix[1, 0], matrix[1, 1], matrix[1, 2] = d, e, mv - d * mx - e * my


@kernel
def fit_affine(pairs: np.ndarray, tolerance: float, query_tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the best map (2 x 3), and what each pair counts under it.

    `pairs` has rows of the query's x and y, the image's x and y, and a weight, the likeliest first: early
    tries draw from those. `tolerance` is in the image's units.
    """
    count, pairs = len(pairs), np.ascontiguousarray(pairs.T)
    best, top, kept = np.zeros((2, 3)), 0.0, np.zeros(count)
    matrix, shares, three, ones = np.zeros((2, 3)), np.zeros(count), np.zeros((5, 3)), np.ones(3)
    state, raw = 1, 0.0
    for attempt in range(TRIES if count >= 3 else 0):
        among = min(6 + attempt * count // (TRIES // 2), count)
        for k in range(3):
            state = state * 48271 % 2147483647  # the same draws in every process
            for j in range(5):
                three[j, k] = pairs[j, state % among]
        _least_squares(three, ones, matrix)
        score = _agreement(pairs, matrix, tolerance, query_tolerance, shares)
        if score > 0.8 * raw and score > 0:
            raw = max(raw, score)
            for _ in range(4):
                if score > top:
                    top = score
                    best, kept = matrix.copy(), shares.copy()
                _least_squares(pairs, shares, matrix)
                score = _agreement(pairs, matrix, tolerance, query_tolerance, shares)
                if score <= 0:
                    break
    return best, kept


@kernel
def _partner(cosines: np.ndarray, u: float, v: float) -> tuple[float, float, float]:
    """The x and y of the likest patch near a point, and its likeness."""
    best, x, y = 0.0, 0, 0
    for row in range(max(int(v) - REACH, 0), min(int(v) + REACH + 1, cosines.shape[0])):
        for column in range(max(int(u) - REACH, 0), min(int(u) + REACH + 1, cosines.shape[1])):
            apart = (column + 0.5 - u) ** 2 + (row + 0.5 - v) ** 2
            likeness = cosines[np.uint64(row), np.uint64(column)] * (1 - apart / (3 * REACH**2))
            if likeness > best:
                best, x, y = likeness, column, row
    return x + 0.5, y + 0.5, best


@kernel
def _close_by(cosines: np.ndarray, u: float, v: float) -> float:
    """The best cosine that is close to a point."""
    best = 0.0
    for row in range(max(int(v - CLOSE), 0), min(int(v + CLOSE) + 1, cosines.shape[0])):
        for column in range(max(int(u - CLOSE), 0), min(int(u + CLOSE) + 1, cosines.shape[1])):
            is_close = (column + 0.5 - u) ** 2 + (row + 0.5 - v) ** 2 <= CLOSE**2
            best = max(best, cosines[row, column] * is_close)
    return best


@kernel
def landing(matrix: np.ndarray, point: np.ndarray) -> tuple[float, float]:
    """Where a map (2 x 3) takes a point."""
    x, y = point[0], point[1]
    u = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]
    v = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]
    return u, v


@kernel
def guide(cosines: np.ndarray, points: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Refine a map, by pairing each patch with the likest near where it lands, and fitting again.

    `cosines` is (the query's patches, rows, columns). Also return each patch's best cosine close by.
    """
    pairs, close = np.zeros((5, len(points))), np.zeros(len(points))
    for _ in range(GUIDED_STEPS):
        for n, point in enumerate(points):
            pairs[0, n], pairs[1, n] = point[0], point[1]
            pairs[2, n], pairs[3, n], pairs[4, n] = _partner(cosines[n], *landing(matrix, point))
            pairs[4, n] *= pairs[4, n]
        fitted = np.empty((2, 3))
        _least_squares(pairs, pairs[4], fitted)
        if not _is_sound(fitted):  # as when no patch has a partner
            break
        matrix = fitted
    for n, point in enumerate(points):
        close[n] = _close_by(cosines[n], *landing(matrix, point))
    return matrix, close
