"""A network's view of a picture: a vector for each patch of a grid, and vectors for larger parts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Shape = tuple[int, int]

PATCH = 12.5
"""Pixels of the finest pyramid level along a patch's side: 32 x 24 patches at the default resolution."""

GLANCE = 192
"""Patches in the small view of a whole picture, which is about the size that the network was trained at."""

TILE = 32
"""A larger picture is seen in tiles of about this side, since attention costs the square of the patches."""

SPREAD = 20
"""The root mean square of a stored vector's values."""


@dataclass(frozen=True)
class Embedding:
    """int8 `patches` (rows, columns, channels), and `vectors`: the small view's, and then each tile's."""

    patches: np.ndarray
    vectors: np.ndarray

    @classmethod
    def join(cls, grid: Shape, tile: int, outputs: Sequence[tuple[np.ndarray, np.ndarray]]) -> Embedding:
        """`outputs` has the vector and patches of the small view and of each tile. One may stand for both."""
        outputs = [outputs[0], *(outputs[1:] or outputs)]
        vectors = np.stack([vector for vector, _ in outputs])
        whole = np.empty((*grid, vectors.shape[1]), np.int8)
        for place, (_, part) in zip(tiles(grid, tile), outputs[1:], strict=True):
            whole[place] = part
        return cls(whole, vectors)

    def within(self, box: Sequence[int], region: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The mean vector, and the patches in a box, given the `region` of an image that they all cover."""
        scale = np.divide(self.patches.shape[1::-1], region[2:])
        corner = np.subtract(box[:2], region[:2])
        left, top = (scale * corner).astype(int).clip(0)
        right, bottom = np.ceil((corner + box[2:]) * scale).astype(int)
        return (self.vectors[0] + self.vectors[1:].mean(0, np.float32)) / 2, self.patches[
            top:bottom, left:right
        ]


def quantise(vectors: np.ndarray, spread: float = SPREAD) -> np.ndarray:
    """Scale vectors along the last axis to one length, and round them to int8."""
    scale = spread / np.maximum(np.sqrt(np.mean(np.square(vectors), -1, keepdims=True)), 1e-20)
    return np.rint(vectors * scale).clip(-127, 127).astype(np.int8)


def fit_grid(size: Sequence[float], count: float) -> Shape:
    """Return (rows, columns) of about `count` square patches, for a (width, height)."""
    rows = min(max(math.sqrt(count * size[1] / size[0]), 1), count)
    return round(rows), round(count / rows)


def level_grid(level: tuple[int, int]) -> Shape:
    return fit_grid(level, math.prod(level) / PATCH**2)


def centres(grid: Sequence[int]) -> np.ndarray:
    """Return the x and y of each patch's centre, in patches, row by row."""
    return np.ascontiguousarray(np.indices(grid)[::-1].reshape(2, -1).T) + 0.5


def tiles(grid: Shape, tile: int) -> list[tuple[slice, slice]]:
    """Cover a grid with tiles of one shape."""
    counts = [math.ceil(side / tile) if math.prod(grid) > tile**2 else 1 for side in grid]
    down, across = (
        [slice(start, start - (-side // n)) for start in (side * k // n for k in range(n))]
        for side, n in zip(grid, counts, strict=True)
    )
    return [(rows, columns) for rows in down for columns in across]


def pool(values: np.ndarray, shape: Shape) -> np.ndarray:
    """Resample (rows, columns, channels) to float32 on another grid, each cell the mean of what it covers."""
    down, across = (_shares(old, new) for old, new in zip(values.shape, shape, strict=False))
    return across @ np.tensordot(down, values, 1)


def sampled(patches: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Interpolate int8 patches (rows, columns, channels) at some points, whose x and y count in patches."""
    last = np.array(patches.shape[1::-1]) - 1
    places = (points - 0.5).clip(0, last)
    (left, top), (across, down) = places.astype(int).T, (places % 1).astype(np.float32).T[..., None]
    right, bottom = np.minimum(left + 1, last[0]), np.minimum(top + 1, last[1])
    upper, lower = (patches[y, left] * (1 - across) + patches[y, right] * across for y in (top, bottom))
    return np.rint(upper * (1 - down) + lower * down).astype(np.int8)


def _shares(old: int, new: int) -> np.ndarray:
    edges = np.linspace(0, old, new + 1)[:, None]
    return (np.diff((edges - np.arange(old)).clip(0, 1), axis=0) * new / old).astype(np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors along the last axis to length 1. Zeros stay."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)
