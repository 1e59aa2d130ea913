"""Cut the query's box to a template, and make the jittered copies that serve as positives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from veduta.kernels.features.cells import CELL
from veduta.kernels.features.grid import GridFeature, cells_of

MOST_CELLS = 149
"""The three classical features have 67 channels, so a template stays under 10,000 dimensions."""

LONGEST = 36
"""Cells along a template's long side at most: a longer one would not fit the levels of an ordinary image."""

CONTEXT = 2
"""Cells of surroundings that are computed with the template and then dropped."""

_SHIFT, _GROW = 0.4, 1.06
_REACH = 1.5  # of those steps, by which a box is refined at most
JITTERS = (
    (0, 0, 1, 1),
    *((dx * _SHIFT, dy * _SHIFT, 1, 1) for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1))),
    *((0, 0, _GROW**sx, _GROW**sy) for sx in (-1, 0, 1) for sy in (-1, 0, 1) if sx or sy),
)
"""Each positive's shift in cells and its stretch, across and down. The first is the query itself."""


@dataclass(frozen=True)
class Frame:
    """A grid of square cells, `cell` pixels wide, whose centre is that of the query's box."""

    box: tuple[float, float, float, float]
    shape: tuple[int, int]
    cell: float

    @classmethod
    def fit(cls, box: tuple[float, float, float, float], most: int = MOST_CELLS) -> Frame:
        """Return the finest grid of at most `most` cells that covers the box to the nearest cell."""
        width, height = box[2:]
        cell = max(np.sqrt(width * height / most), max(width, height) / LONGEST)
        while True:
            rows, columns = max(round(height / cell), 2), max(round(width / cell), 2)
            if rows * columns <= most:
                return cls(box, (rows, columns), float(cell))
            cell *= 1.01

    @property
    def extent(self) -> tuple[float, float]:
        """The box's width and height in cells, which need not be whole."""
        return self.box[2] / self.cell, self.box[3] / self.cell


def exemplars(
    image: Image.Image,
    size: tuple[int, int],
    frame: Frame,
    features: Sequence[GridFeature],
    jitters: Sequence[tuple[float, float, float, float]] = JITTERS,
) -> np.ndarray:
    """Return uint8 (jitters, rows, columns, channels), with the features side by side.

    `image` may be a reduced copy of the picture, whose original `size` the frame refers to.
    """
    rows, columns = (side + 2 * CONTEXT for side in frame.shape)
    canvas, step = _canvas(image, size, frame), 2 * CELL
    windows = []
    for dx, dy, grow_x, grow_y in jitters:
        x, y = canvas.width / 2 + dx * step, canvas.height / 2 + dy * step
        across, down = columns * step * grow_x / 2, rows * step * grow_y / 2
        view = canvas.resize(
            (columns * CELL, rows * CELL),
            Image.Resampling.BICUBIC,
            (x - across, y - down, x + across, y + down),
        )
        cells = np.concatenate(cells_of(np.asarray(view, np.float32), features), 2)
        windows.append(cells[CONTEXT:-CONTEXT, CONTEXT:-CONTEXT])
    return np.stack(windows)


def _canvas(image: Image.Image, size: tuple[int, int], frame: Frame) -> Image.Image:
    """The box and its surroundings in grey, at twice the template's size."""
    (x, y, width, height), step = frame.box, 2 * CELL
    halves = [int(((cells / 2 + CONTEXT) * 1.25 + 1) * step) for cells in reversed(frame.shape)]
    return surroundings(image.convert("L"), size, (x + width / 2, y + height / 2), frame.cell / step, halves)


def surroundings(
    image: Image.Image, size: tuple[int, int], centre: Sequence[float], pixel: float, halves: Sequence[int]
) -> Image.Image:
    """Return `halves` pixels, each `pixel` wide, to either side of a point. The picture's edge repeats."""
    spans, pads, sides = [], [], []
    for middle, half, whole, reduced in zip(centre, halves, size, image.size, strict=True):
        before, after = min(half, int(middle / pixel)), min(half, int((whole - middle) / pixel))
        first, last = max(middle - before * pixel, 0), middle + after * pixel
        spans.append((first * reduced / whole, min(last * reduced / whole, reduced)))
        pads.append((half - before, half - after))
        sides.append(before + after)
    (left, right), (top, bottom) = spans
    inside = np.asarray(
        image.resize((sides[0], sides[1]), Image.Resampling.BICUBIC, (left, top, right, bottom))
    )
    return Image.fromarray(np.pad(inside, [*pads[::-1], (0, 0)][: inside.ndim], mode="edge"))


def refine(likeness: np.ndarray) -> np.ndarray:
    """Return the jitter, in between and a little beyond JITTERS, that each window resembles most.

    `likeness` is (windows, JITTERS). Each of the four numbers is the top of a parabola through three of them.
    """
    found = np.empty((len(likeness), 4))
    for axis, step in enumerate((_SHIFT, _SHIFT, np.log(_GROW), np.log(_GROW))):
        others = np.delete(np.subtract(JITTERS, JITTERS[0]), axis, 1).any(1)
        low, middle, high = likeness[:, sorted(np.flatnonzero(~others), key=lambda n: JITTERS[n][axis])].T
        bend = np.maximum(2 * middle - low - high, 1e-9)
        found[:, axis] = step * np.clip((high - low) / (2 * bend), -_REACH, _REACH)
    return np.c_[found[:, :2], np.exp(found[:, 2:])]
