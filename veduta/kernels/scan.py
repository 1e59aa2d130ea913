"""Score every window of feature pyramids against a template, in integers, and keep each image's best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veduta.kernels.cells import LARGEST
from veduta.kernels.dots import BLOCK, VECTOR, add_block, copy_bytes
from veduta.kernels.jit import kernel

OVERLAP = 0.3
"""A window that overlaps a better one by more than this intersection over union is suppressed."""

NOTHING = np.iinfo(np.int32).min
"""The score of a place that no window fills."""


@dataclass(frozen=True)
class Template:
    """A linear detector in 8-bit weights: a window scores `scale * (weights . cells) + offset`.

    `weights` has one int8 array (rows, columns, channels) a feature. A window may hang over the edge of
    a level by `overhang` (rows, columns) cells, and those cells count as `blank`: one cell a feature.
    """

    weights: tuple[np.ndarray, ...]
    blank: tuple[np.ndarray, ...]
    overhang: tuple[int, int]
    scale: float
    offset: float

    @classmethod
    def round(
        cls,
        weights: Sequence[np.ndarray],
        mean: Sequence[np.ndarray],
        overhang: tuple[int, int],
        bias: float = 0,
    ) -> Template:
        """Round the detector `weights . (cells - mean) + bias`."""
        scale = max(float(np.abs(w).max()) for w in weights) / LARGEST or 1.0
        rounded = tuple(np.rint(w / scale).astype(np.int8) for w in weights)
        centre = sum(float(w.sum((0, 1)) @ m.astype(float)) for w, m in zip(rounded, mean, strict=True))
        blank = tuple(np.rint(m).astype(np.uint8) for m in mean)
        return cls(rounded, blank, overhang, scale, bias - scale * centre)

    @property
    def shape(self) -> tuple[int, int]:
        return self.weights[0].shape[0], self.weights[0].shape[1]


def best_windows(
    cells: Sequence[np.ndarray], levels: np.ndarray, spans: np.ndarray, template: Template, count: int = 1
) -> np.ndarray:
    """Return the `count` best windows of each image that do not suppress each other.

    `cells` has one uint8 array (cells, channels) a feature, `levels` has rows of (first cell, rows, columns),
    and `spans` has an image's (first level, end level). The result is int32 (images, count, 4): the integer
    score, or NOTHING, then the level within the image and the window's top row and left column.
    Ties go to the finer level, then to the upper and the left window.
    """
    found = np.full((len(spans), count, 4), NOTHING, np.int32)
    if len(spans):
        flat = tuple(_read_only(array.reshape(-1)) for array in cells)
        weights = tuple(_pad_rows(w) for w in template.weights)
        blank = tuple(_read_only(cell) for cell in template.blank)
        levels, spans = (np.array(table, np.int64, order="C") for table in (levels[:, :3], spans))
        _scan(flat, levels, spans, weights, blank, (*template.shape, *template.overhang), found)
    return found


def cut_window(level: np.ndarray, y: int, x: int, shape: tuple[int, int], blank: np.ndarray) -> np.ndarray:
    """Copy a window out of a level (rows, columns, channels), with `blank` where it hangs over the edge."""
    window = np.empty((*shape, len(blank)), np.uint8)
    window[:] = blank
    part = level[max(y, 0) : y + shape[0], max(x, 0) : x + shape[1]]
    window[max(-y, 0) :, max(-x, 0) :][: part.shape[0], : part.shape[1]] = part
    return window


def _read_only(array: np.ndarray) -> np.ndarray:
    """Give every array the same numba type, so that the loop is compiled once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _pad_rows(weights: np.ndarray) -> np.ndarray:
    """Lay a template out as whole, aligned vectors, and at least as many rows as a block needs."""
    rows, used = len(weights), weights[0].size
    shape = max(rows, BLOCK - 1), -(-used // VECTOR) * VECTOR
    memory = np.zeros(shape[0] * shape[1] + VECTOR, np.int8)
    padded = memory[-memory.ctypes.data % VECTOR :][: shape[0] * shape[1]].reshape(shape)
    padded[:rows, :used] = weights.reshape(rows, used)
    return padded


@kernel
def _blocks(windows: int) -> int:
    return (windows + BLOCK - 1) // BLOCK * BLOCK


@kernel
def _scan(
    cells: tuple,
    levels: np.ndarray,
    spans: np.ndarray,
    weights: tuple,
    blank: tuple,
    geometry: tuple,
    found: np.ndarray,
) -> None:
    height, width, over_y, over_x = geometry
    # For each level: where its scores begin within its image's, and its windows down and across.
    maps = np.zeros((len(levels), 3), np.int64)
    most_scores = most_cells = widest = 0
    for image in range(len(spans)):
        used = 0
        for n in range(spans[image, 0], spans[image, 1]):
            rows, columns = levels[n, 1] + 2 * over_y, levels[n, 2] + 2 * over_x
            if rows >= height and columns >= width:
                maps[n, 0], maps[n, 1], maps[n, 2] = used, rows - height + 1, columns - width + 1
                used += _blocks(maps[n, 1]) * _blocks(maps[n, 2])
                most_cells, widest = max(most_cells, (rows + 2 * BLOCK) * columns), max(widest, columns)
        most_scores = max(most_scores, used)
    deepest = 0
    for cell in blank:
        deepest = max(deepest, len(cell))
    edges = np.empty((len(blank), widest * deepest), np.uint8)
    for k in range(len(blank)):
        for i in range(widest * len(blank[k])):
            edges[k, i] = blank[k][i % len(blank[k])]
    padded, scores = np.zeros(most_cells * deepest + VECTOR, np.uint8), np.empty(most_scores, np.int32)
    for image in range(len(spans)):
        first, end = spans[image, 0], spans[image, 1]
        for n in range(first, end):
            at, down, across = maps[n, 0], maps[n, 1], maps[n, 2]
            if down:
                stride = _blocks(across)
                out = scores[at : at + _blocks(down) * stride]
                out[:] = 0
                for k in range(len(cells)):
                    channels = len(blank[k])
                    row_bytes = _pad_level(cells[k], levels[n], channels, edges[k], over_y, over_x, padded)
                    for y in range(0, down, BLOCK):
                        for x in range(0, across, BLOCK):
                            start = y * row_bytes + x * channels
                            add_block(
                                padded, start, row_bytes, channels, weights[k], out, y * stride + x, stride
                            )
                for y in range(down):
                    for x in range(across, stride):
                        out[np.uint64(y * stride + x)] = NOTHING
        _pick(scores, maps[first:end], levels[first:end], geometry, found[image])


@kernel
def _pad_level(
    cells: np.ndarray,
    level: np.ndarray,
    channels: int,
    edge: np.ndarray,
    over_y: int,
    over_x: int,
    out: np.ndarray,
) -> int:
    """Copy a level into `out` within a frame of blank cells, and return the bytes in a row."""
    first, rows, inner, side = level[0] * channels, level[1], level[2] * channels, over_x * channels
    row_bytes = inner + 2 * side
    for y in range(over_y):
        copy_bytes(out, y * row_bytes, edge, 0, row_bytes)
        copy_bytes(out, (over_y + rows + y) * row_bytes, edge, 0, row_bytes)
    copy_bytes(out, over_y * row_bytes, edge, 0, side)
    for y in range(rows):
        at = (over_y + y) * row_bytes + side
        copy_bytes(out, at, cells, first + y * inner, inner)
        copy_bytes(out, at + inner, edge, 0, 2 * side)  # also the left side of the next row
    return row_bytes


@kernel
def _pick(
    scores: np.ndarray, maps: np.ndarray, levels: np.ndarray, geometry: tuple, found: np.ndarray
) -> None:
    """Greedy non-maximum suppression over the score maps of one image."""
    height, width, over_y, over_x = geometry
    for rank in range(len(found)):
        best, level = np.int32(NOTHING), -1
        for n in range(len(maps)):
            values, top = scores[maps[n, 0] :], np.int32(NOTHING)
            for i in range(maps[n, 1] * _blocks(maps[n, 2])):
                top = max(top, values[i])
            if top > best:
                best, level = top, n
        if level < 0:
            return
        values, i = scores[maps[level, 0] :], 0
        while values[i] != best:
            i += 1
        y, x = i // _blocks(maps[level, 2]) - over_y, i % _blocks(maps[level, 2]) - over_x
        found[rank, 0], found[rank, 1], found[rank, 2], found[rank, 3] = best, level, y, x
        if rank + 1 == len(found):
            return
        for n in range(len(maps)):  # the chosen window, in the cells of each level
            sy, sx = levels[n, 1] / levels[level, 1], levels[n, 2] / levels[level, 2]
            least = OVERLAP / (1 + OVERLAP) * height * width * (1 + sy * sx) + 1e-9
            for row in range(maps[n, 1]):
                tall = min(row - over_y + height, (y + height) * sy) - max(row - over_y, y * sy)
                if tall * width > least:
                    line = scores[maps[n, 0] + row * _blocks(maps[n, 2]) :]
                    for column in range(maps[n, 2]):
                        wide = min(column - over_x + width, (x + width) * sx) - max(column - over_x, x * sx)
                        if tall * wide > least:
                            line[column] = NOTHING
