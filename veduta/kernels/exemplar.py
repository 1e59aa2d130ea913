"""Cut the query's box to a template, and make the jittered copies that serve as positives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from veduta.kernels.cells import CELL
from veduta.kernels.features import GridFeature, cells_of

MOST_CELLS = 149
"""The three classical features have 67 channels, so a template stays under 10,000 dimensions."""

LONGEST = 36
"""Cells along a template's long side at most: a longer one would not fit the levels of an ordinary image."""

CONTEXT = 2
"""Cells of surroundings that are computed with the template and then dropped."""

_SHIFT, _GROW = 0.4, 1.06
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
    """The box and its surroundings in grey, at twice the template's size. The picture's edge repeats."""
    step, spans, pads, sides = 2 * CELL, [], [], []
    for axis, cells in enumerate(reversed(frame.shape)):
        half = int(((cells / 2 + CONTEXT) * 1.25 + 1) * step)
        centre, pixel = frame.box[axis] + frame.box[axis + 2] / 2, frame.cell / step
        before, after = min(half, int(centre / pixel)), min(half, int((size[axis] - centre) / pixel))
        reduced = image.size[axis] / size[axis]
        spans.append(
            (
                max(centre - before * pixel, 0) * reduced,
                min((centre + after * pixel) * reduced, image.size[axis]),
            )
        )
        pads.append((half - before, half - after))
        sides.append(before + after)
    (left, right), (top, bottom) = spans
    inside = image.convert("L").resize(
        (sides[0], sides[1]), Image.Resampling.BICUBIC, (left, top, right, bottom)
    )
    return Image.fromarray(np.pad(np.asarray(inside), pads[::-1], mode="edge"))
