"""Find the windows whose hash codes are near some keys, and score those windows exactly.

A window is named by its middle cell, the one at row `rows // 2` and column `columns // 2`.
"""

from collections.abc import Sequence

import numpy as np

from veduta.kernels.jit import kernel
from veduta.kernels.scan.dot_products import copy_bytes
from veduta.kernels.scan.score_maps import NOTHING, OVERLAP
from veduta.kernels.scan.windows import Template

_BATCH = 1 << 16  # codes that stay in the processor's cache


def look_up(codes: np.ndarray, keys: np.ndarray, radius: int) -> np.ndarray:
    """Return, in order, the places of the uint32 codes that differ from any key in at most `radius` bits."""
    near = np.zeros(len(codes), bool)
    for first in range(0, len(codes), _BATCH):
        for key in keys:
            near[first : first + _BATCH] |= np.bitwise_count(codes[first : first + _BATCH] ^ key) <= radius
    return np.flatnonzero(near)


def best_of(
    middles: np.ndarray,
    cells: Sequence[np.ndarray],
    levels: np.ndarray,
    spans: np.ndarray,
    template: Template,
    count: int = 1,
) -> np.ndarray:
    """As `scan.best_windows`, among the windows with the given middle cells, which are in order.

    Those that hang further over an edge than the template allows are passed over.
    """
    levels = np.array(levels[:, :3], np.int64)
    windows = _place(
        np.array(middles, np.int64), levels, np.array(spans, np.int64), *template.shape, *template.overhang
    )
    scores = np.zeros(len(windows), np.int32)
    for part, weights, blank in zip(cells, template.weights, template.blank, strict=True):
        flat = part.reshape(-1).view()
        flat.flags.writeable = False
        _add_scores(flat, levels, windows, weights.copy(), np.tile(blank, weights[..., 0].size), scores)
    found = np.full((len(spans), count, 4), NOTHING, np.int32)
    _pick(levels, windows, scores, *template.shape, found)
    found[:, :, 1] -= np.where(found[:, :, 0] == NOTHING, 0, spans[:, :1]).astype(np.int32)
    return found


@kernel
def _place(
    middles: np.ndarray,
    levels: np.ndarray,
    spans: np.ndarray,
    height: int,
    width: int,
    over_y: int,
    over_x: int,
) -> np.ndarray:
    """Return rows of (image, level, top row, left column)."""
    windows, used = np.empty((len(middles), 4), np.int32), 0
    for image in range(len(spans)):
        at = np.searchsorted(middles, levels[spans[image, 0], 0])
        for level in range(spans[image, 0], spans[image, 1]):
            first, rows, columns = levels[level, 0], levels[level, 1], levels[level, 2]
            while at < len(middles) and middles[at] < first + rows * columns:
                y, x = divmod(middles[at] - first, columns)
                y, x, at = y - height // 2, x - width // 2, at + 1
                if -over_y <= y <= rows + over_y - height and -over_x <= x <= columns + over_x - width:
                    windows[used, 0] = image
                    windows[used, 1] = level
                    windows[used, 2] = y
                    windows[used, 3] = x
                    used += 1
    return windows[:used]


@kernel
def _add_scores(
    cells: np.ndarray,
    levels: np.ndarray,
    windows: np.ndarray,
    weights: np.ndarray,
    blank: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add one feature's share. A window is copied out first, since one long dot product vectorises best."""
    height, width, channels = weights.shape
    flat, window = weights.reshape(-1), np.empty(weights.size, np.uint8)
    for n in range(len(windows)):
        level, y, x = windows[n, 1], windows[n, 2], windows[n, 3]
        first, rows, columns = levels[level, 0], levels[level, 1], levels[level, 2]
        top, bottom, left, right = max(-y, 0), min(rows - y, height), max(-x, 0), min(columns - x, width)
        if (bottom - top) * (right - left) < height * width:
            copy_bytes(window, 0, blank, 0, len(window))
        for row in range(top, bottom):
            start = (first + (y + row) * columns + x + left) * channels
            copy_bytes(window, (row * width + left) * channels, cells, start, (right - left) * channels)
        total = np.int32(0)
        for i in range(len(window)):
            total = np.int32(total + np.int32(window[i]) * np.int32(flat[i]))
        scores[n] += total


@kernel
def _pick(
    levels: np.ndarray, windows: np.ndarray, scores: np.ndarray, height: int, width: int, found: np.ndarray
) -> None:
    """Greedy non-maximum suppression within each image."""
    ends = np.searchsorted(windows[:, 0], np.arange(len(found) + 1))
    for image in range(len(found)):
        of_image, values = windows[ends[image] : ends[image + 1]], scores[ends[image] : ends[image + 1]]
        for rank in range(min(found.shape[1], len(of_image))):
            best = values.argmax()
            if values[best] == NOTHING:
                break
            level, y, x = of_image[best, 1], of_image[best, 2], of_image[best, 3]
            place = found[image, rank]
            place[0], place[1], place[2], place[3] = values[best], level, y, x
            for n in range(len(of_image)):  # the chosen window, in the cells of this one's level
                sy = levels[of_image[n, 1], 1] / levels[level, 1]
                sx = levels[of_image[n, 1], 2] / levels[level, 2]
                tall = min(of_image[n, 2] + height, (y + height) * sy) - max(of_image[n, 2], y * sy)
                wide = min(of_image[n, 3] + width, (x + width) * sx) - max(of_image[n, 3], x * sx)
                if tall > 0 and tall * wide > OVERLAP / (1 + OVERLAP) * height * width * (1 + sy * sx) + 1e-9:
                    values[n] = NOTHING
