"""Products of int8 matrices: in tiles where the processor can, and otherwise by BLAS.

Both give the same numbers, since float32 holds any sum of a thousand such products exactly.
"""

import numpy as np

from veduta.kernels.int8.tiles import (
    BAND,
    COLUMNS,
    LIMIT,
    VNNI,
    aligned,
    fill_band,
    heaviest,
    load,
    tile_rows,
    to_panels,
    to_words,
)
from veduta.kernels.jit import kernel


class Matrix:
    """int8 rows, laid out once for many products. Each is scaled by its gain, and has its bias added."""

    def __init__(self, rows: np.ndarray, gains: np.ndarray | float = 1, bias: np.ndarray | float = 0) -> None:
        self._gains, self._bias = (np.full(len(rows), values, np.float32) for values in (gains, bias))
        self._laid = to_panels(_plain(rows)) if tile_rows() else rows.astype(np.float32)

    def __call__(self, left: np.ndarray, scales: np.ndarray | float = 1) -> np.ndarray:
        """Return `(scales * left) @ (gains * rows).T + bias` as float32, for int8 rows on the `left`."""
        scales = np.full(len(left), scales, np.float32)
        if not tile_rows():
            return left.astype(np.float32) @ self._laid.T * scales[:, None] * self._gains + self._bias
        return _multiply(_plain(left), scales, self._laid, self._gains, self._bias, tile_rows())


def _plain(rows: np.ndarray) -> np.ndarray:
    """The one kind of array that the loops are compiled for."""
    return np.require(rows, np.int8, ("C", "W"))


@kernel
def _multiply(
    left: np.ndarray, scales: np.ndarray, panels: np.ndarray, gains: np.ndarray, bias: np.ndarray, height: int
) -> np.ndarray:
    (words, excess), sums = to_words(left, 0), aligned(BAND, len(panels) * COLUMNS)
    result = np.empty((len(left), len(gains)), np.float32)
    for first in range(0, len(left), BAND):
        rows = min(len(left) - first, BAND)
        loud = _set_aside(words[first : first + rows * (not VNNI)].view(np.int8))
        fill_band(words[first:], rows, panels, height, sums)
        for i, k in loud:
            _add_column(left[first + i, k], k, panels, sums[i])
        for i in range(rows):
            line, offset, scale = result[first + i], excess[first + i], scales[first + i]
            for j in range(len(gains)):
                line[j] = np.float32(np.int32(sums[i, j] - offset)) * scale * gains[j] + bias[j]
    return result


@kernel
def _set_aside(values: np.ndarray) -> list[tuple[int, int]]:
    """Clear the values that make a load too large for AVX2, and return their places. They are rare."""
    places = []
    for i in range(len(values)):
        line = values[i]
        for k in range(0, len(line) * (heaviest(line) > LIMIT), 8):
            for place in (k, k + 1, k + 4, k + 2, k + 3, k + 6):
                n = k + (place & 2)
                if load(line[n], line[n + 1], line[n + 4], line[n + 5]) <= LIMIT:
                    continue
                line[place] = 0
                places.append((i, place))
    return places


@kernel
def _add_column(value: int, k: int, panels: np.ndarray, sums: np.ndarray) -> None:
    """Add to a row's sums the products of its `k`th value."""
    for p in range(len(panels)):
        for j in range(panels.shape[2]):
            sums[np.uint64(p * COLUMNS + j)] += value * (panels[p, k // 4, j] >> 8 * (k % 4) & 255)
