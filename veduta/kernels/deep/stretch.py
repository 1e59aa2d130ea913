"""Find the boxes in which a template fits a grid best, when it may stretch across and down separately.

A cell of the template scores the mean of its response over the part of the box that it covers. Integral
images make that two look-ups along each axis, so a box costs about as much as one column of the template.
"""

from functools import lru_cache

import numpy as np

from veduta.kernels.jit import kernel
from veduta.kernels.scan.score_maps import OVERLAP

STEP = 2 ** (1 / 5)
"""The ratio between the sides that are tried, before the best box is refined."""

FEWEST = 5.0
"""The side, in cells of the grid, of the smallest square that is tried."""

LARGEST_STRETCH = 2.0

f32 = np.float32


def best_boxes(responses: np.ndarray, aspect: float, stiffness: float, count: int = 1) -> np.ndarray:
    """Return up to `count` rows of score, left, top, width and height, that do not suppress each other.

    `responses` is float32 (template rows, template columns, rows, columns). A box whose width over height
    is `aspect` times s loses `stiffness * log(s)^2`.
    """
    heights, widths, costs = _sizes(*responses.shape[2:], aspect, stiffness)
    found, integrals = np.empty((0, 5)), _integrals(responses)
    while len(found) < count and (box := _search(integrals, heights, widths, costs, found))[0] > -np.inf:
        found = np.vstack([found, box])
    return np.array([_climb(responses, box, aspect, stiffness) for box in found]).reshape(-1, 5)


@lru_cache(256)
def _sizes(rows: int, columns: int, aspect: float, stiffness: float) -> tuple[np.ndarray, ...]:
    """The heights and the widths that are tried, and what each pair of them costs."""
    heights, widths = (side / STEP ** np.arange(np.log(side) // np.log(STEP) + 1) for side in (rows, columns))
    stretches = np.abs(np.log(widths / heights[:, None] / aspect))
    areas = widths * heights[:, None]
    allowed = (areas >= min(FEWEST**2, areas.max())) & (stretches <= np.log(LARGEST_STRETCH))
    return heights, widths, np.where(allowed, stiffness * stretches**2, np.inf).astype(f32)


@kernel
def box_score(responses: np.ndarray, left: float, top: float, width: float, height: float) -> float:
    """Return the score of one box. What lies outside the grid counts as 0."""
    down, across, rows, columns = responses.shape
    tall, wide, total = height / down, width / across, 0.0
    for i in range(down):
        upper, lower = top + i * tall, top + (i + 1) * tall
        for y in range(max(int(upper), 0), min(int(lower) + 1, rows)):
            share = max(min(lower, y + 1) - max(upper, y), 0)
            for j in range(across):
                first, last = left + j * wide, left + (j + 1) * wide
                for x in range(max(int(first), 0), min(int(last) + 1, columns)):
                    total += responses[i, j, y, x] * share * max(min(last, x + 1) - max(first, x), 0)
    return total / (tall * wide)


@kernel
def _integrals(responses: np.ndarray) -> np.ndarray:
    """Return the integral image of each cell's responses, by the template's column and then its row.

    Each has a spare row and column, and a spare one comes last, so that `_pool` may read past a grid's end.
    """
    down, across, rows, columns = responses.shape
    integrals = np.zeros((across, down + 1, rows + 2, columns + 2), f32)
    for y in range(rows):
        for i in range(down):
            for j in range(across):
                total, above, line = f32(0), integrals[j, i, y, 1:], integrals[j, i, y + 1, 1:]
                for x in range(columns):
                    total += responses[i, j, y, x]
                    line[x] = above[x] + total
    return integrals


@kernel
def _search(
    integrals: np.ndarray, heights: np.ndarray, widths: np.ndarray, costs: np.ndarray, taken: np.ndarray
) -> np.ndarray:
    """Try each size at each whole cell. All the places of one size are the lanes of one loop."""
    across, down, rows, columns = integrals.shape
    down, rows, columns, stride = down - 1, rows - 2, columns - 2, columns
    strips, scores = np.empty((down, (rows + 2) * stride), f32), np.empty(rows * stride, f32)
    best = np.full(5, -np.inf)
    for w, width in enumerate(widths):
        if costs[:, w].min() == np.inf:
            continue
        _pool(integrals.reshape(across, -1), width / across, 1, strips.reshape(-1))
        for h, height in enumerate(heights):
            if costs[h, w] == np.inf:
                continue
            tops, lefts = int(rows - height + 1e-6) + 1, int(columns - width + 1e-6) + 1
            _pool(strips, height / down, stride, scores[: tops * stride])
            for top in range(tops):
                for left in range(lefts):
                    score = scores[np.uint64(top * stride + left)] - costs[h, w]
                    if score > best[0] and _is_free(left, top, width, height, taken):
                        best[0], best[1], best[2], best[3], best[4] = score, left, top, width, height
    return best


@kernel
def _pool(sums: np.ndarray, step: float, stride: int, out: np.ndarray) -> None:
    """From each place on, add up the means of consecutive spans of a length `step`.

    Each span has its own row of running `sums`, in which neighbours along the span lie a `stride` apart.
    """
    out[:] = 0
    for k in range(len(sums)):
        first, last = k * step, (k + 1) * step
        a, b = sums[k, int(first) * stride :], sums[k, (int(first) + 1) * stride :]
        c, d = sums[k, int(last) * stride :], sums[k, (int(last) + 1) * stride :]
        lower, upper, scale = f32(first % 1), f32(last % 1), f32(1 / step)
        for n in range(len(out)):
            out[n] += (c[n] + upper * (d[n] - c[n]) - a[n] - lower * (b[n] - a[n])) * scale


@kernel
def _is_free(left: float, top: float, width: float, height: float, taken: np.ndarray) -> bool:
    for _, x, y, w, h in taken:
        shared = max(min(left + width, x + w) - max(left, x), 0) * max(
            min(top + height, y + h) - max(top, y), 0
        )
        if shared > OVERLAP * (width * height + w * h - shared):
            return False
    return True


@kernel
def _climb(responses: np.ndarray, box: np.ndarray, aspect: float, stiffness: float) -> np.ndarray:
    """Move each edge in turn, by ever smaller steps, for as long as the score rises."""
    best, edges = box[0], np.array([box[1], box[2], box[1] + box[3], box[2] + box[4]])
    for step in (1.0, 0.5, 0.5, 0.25):
        for edge in range(4):
            for move in (-step, step):
                new = edges.copy()
                new[edge] = min(max(new[edge] + move, 0), responses.shape[3 - edge % 2])
                width, height = new[2] - new[0], new[3] - new[1]
                if min(width, height) >= 1:
                    score = box_score(responses, new[0], new[1], width, height)
                    score -= stiffness * np.log(width / height / aspect) ** 2
                    if score > best:
                        best, edges = score, new
    return np.array([best, edges[0], edges[1], edges[2] - edges[0], edges[3] - edges[1]])
