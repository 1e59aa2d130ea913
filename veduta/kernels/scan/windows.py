"""Score every window of feature pyramids against a template, in integers, and keep each image's best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veduta.kernels.features.cells import LARGEST
from veduta.kernels.scan.dot_products import BLOCK, VECTOR
from veduta.kernels.scan.score_maps import NOTHING, find_blocks, find_windows, lay_out, mark_best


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

    def score_of(self, cell: np.ndarray) -> float:
        """The score of a window that has one cell all over, with the features side by side."""
        return (
            self.scale * float(np.concatenate(self.weights, 2).sum((0, 1)) @ cell.astype(float)) + self.offset
        )

    def __getstate__(self) -> dict[str, object]:
        """The padding suits one processor, and does not travel."""
        return {name: value for name, value in vars(self).items() if name != "padded"}

    @cached_property
    def padded(self) -> tuple[np.ndarray, ...]:
        return tuple(_pad_rows(weights) for weights in self.weights)


def best_windows(
    cells: Sequence[np.ndarray],
    levels: np.ndarray,
    spans: np.ndarray,
    template: Template,
    count: int = 1,
    blocks: np.ndarray | None = None,
) -> np.ndarray:
    """Return the `count` best windows of each image that do not suppress each other.

    `cells` has one uint8 array (cells, channels) a feature, `levels` has rows of (first cell, rows, columns),
    and `spans` has an image's (first level, end level). The result is int32 (images, count, 4): the integer
    score, or NOTHING, then the level within the image and the window's top row and left column.
    Ties go to the finer level, then to the upper and the left window. Given `blocks` from
    `best_blocks`, only their windows are scored.
    """
    found = np.full((len(spans), count, 4), NOTHING, np.int32)
    shared, scores = _prepare(cells, levels, spans, template)
    find_windows(*shared, np.zeros((len(spans), 0), bool) if blocks is None else blocks, scores, found)
    return found


def best_blocks(
    cells: Sequence[np.ndarray],
    levels: np.ndarray,
    spans: np.ndarray,
    template: Template,
    least: int,
    share: float,
) -> np.ndarray:
    """Mark the most promising blocks of 4x4 windows in each image: `least` of them and a `share` of the rest.

    Blocks that tie with the last are marked too. The marks serve any template of this shape and overhang.
    """
    shared, scores = _prepare(cells, levels, spans, template)
    peaks = np.full((len(spans), len(scores) // BLOCK**2 + 1), NOTHING, np.int32)
    find_blocks(*shared, scores, peaks)
    return mark_best(peaks, np.sort(peaks, 1), least, share)


def cut_window(level: np.ndarray, y: int, x: int, shape: tuple[int, int], blank: np.ndarray) -> np.ndarray:
    """Copy a window out of a level (rows, columns, channels), with `blank` where it hangs over the edge."""
    window = np.empty((*shape, len(blank)), np.uint8)
    window[:] = blank
    part = level[max(y, 0) : y + shape[0], max(x, 0) : x + shape[1]]
    window[max(-y, 0) :, max(-x, 0) :][: part.shape[0], : part.shape[1]] = part
    return window


def _prepare(
    cells: Sequence[np.ndarray], levels: np.ndarray, spans: np.ndarray, template: Template
) -> tuple[tuple[tuple, np.ndarray, np.ndarray, np.ndarray, tuple], np.ndarray]:
    """Return the arguments that the compiled loops share, and a buffer for one image's scores."""
    levels, spans = (np.require(table, np.int64, ["C", "W"]) for table in (levels, spans))
    geometry = tuple(map(int, (*template.shape, *template.overhang)))
    maps, most_scores, most_cells, widest = lay_out(levels, spans, geometry)
    channels = tuple(len(cell) for cell in template.blank)
    data = (
        tuple(read_only(array.reshape(-1)) for array in cells),
        template.padded,
        channels,
        tuple(np.frombuffer(cell.tobytes() * widest, np.uint8) for cell in template.blank),
        np.empty(most_cells * max(channels) + VECTOR, np.uint8),
    )
    return (data, levels, spans, maps, geometry), np.empty(most_scores, np.int32)


def read_only(array: np.ndarray) -> np.ndarray:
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
