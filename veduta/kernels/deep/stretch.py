"""Find the boxes in which a template fits a grid best, when it may stretch across and down separately.

A cell of the template scores the mean of its response over the part of the box that it covers. Running
sums make that two look-ups along each axis, so a box costs about as much as one column of the template.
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
    found = np.empty((0, 5))
    while len(found) < count and (box := _search(responses, heights, widths, costs, found))[0] > -np.inf:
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
def _search(
    responses: np.ndarray, heights: np.ndarray, widths: np.ndarray, costs: np.ndarray, taken: np.ndarray
) -> np.ndarray:
    """Try each size at each whole cell. All the lefts of all the widths are the lanes of one loop."""
    down, _, rows, columns = responses.shape
    places = ((columns - widths + 1e-6).astype(np.int64) + 1) * ((costs < np.inf).sum(0) > 0)
    ends = places.cumsum()
    strips, best = _strips(responses, widths, places), np.full(5, -np.inf)
    scores = np.empty(ends[-1], f32)
    for h, height in enumerate(heights):
        allowed = np.flatnonzero(costs[h] < np.inf)
        for top in range(int(rows - height + 1e-6) + 1 if len(allowed) else 0):
            first, end = ends[allowed[0]] - places[allowed[0]], ends[allowed[-1]]
            _pool(strips, top, height / down, first, scores[first:end])
            if not _exceeds(scores[first:end], f32(best[0])):
                continue
            for w in allowed:
                for left, found in enumerate(scores[ends[w] - places[w] : ends[w]]):
                    score = found - costs[h, w]
                    if score > best[0] and _is_free(left, top, widths[w], height, taken):
                        best[0], best[1], best[2], best[3], best[4] = score, left, top, widths[w], height
    return best


@kernel
def _exceeds(scores: np.ndarray, least: np.float32) -> bool:
    """Counting vectorises, where a search for the first would not."""
    count = 0
    for n in range(len(scores)):
        count += scores[n] >= least
    return count > 0


@kernel
def _strips(responses: np.ndarray, widths: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the running sums down the grid of each template row's score, at some `places` of each width."""
    down, across, rows, columns = responses.shape
    sums = np.zeros((across, columns + 2, down * rows), f32)
    for j in range(across):
        for i in range(down):
            for y in range(rows):
                total, lane = f32(0), sums[j, 1:, i * rows + y]
                for x, response in enumerate(responses[i, j, y]):
                    lane[x] = total = total + response
    strips, strip, n = np.zeros((down, rows + 2, places.sum()), f32), np.empty(down * rows, f32), 0
    for w, width in enumerate(widths):
        for left in range(places[w]):
            _pool(sums, left, width / across, 0, strip)
            for i in range(down):
                total, lane = f32(0), strips[i, 1:, n]
                for y, score in enumerate(strip[i * rows : (i + 1) * rows]):
                    lane[y] = total = total + score
            n += 1
    return strips


@kernel
def _pool(sums: np.ndarray, start: int, step: float, lane: int, out: np.ndarray) -> None:
    """Add the means of consecutive spans, each from its own running sums (spans, places + 2, lanes).

    `out` takes the lanes from one `lane` on.
    """
    out[:] = 0
    for k in range(len(sums)):
        first, last = start + k * step, start + (k + 1) * step
        a, b = sums[k, int(first)][lane:], sums[k, int(first) + 1][lane:]
        c, d = sums[k, int(last)][lane:], sums[k, int(last) + 1][lane:]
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
