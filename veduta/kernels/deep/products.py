"""Products of int8 matrices: in tiles where the processor can, and otherwise by BLAS.

Both give the same numbers, since float32 holds any sum of a thousand such products exactly.
"""

import numpy as np

from veduta.kernels.deep.tiles import COLUMNS, aligned, fill_tile, tile_rows, to_panels
from veduta.kernels.jit import kernel

_BAND = 4096  # rows that are held as float32 at once
_ROWS_A_PANEL = 96  # that meet one panel in a row, so that their part of the result stays in the cache


def products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left @ right.T` as float32."""
    result = np.empty((len(left), len(right)), np.float32)
    if tile_rows() and left.shape[1] % 4 == 0:
        left, right = (np.require(side, np.int8, ("C", "W")) for side in (left, right))
        rows, columns = np.ones(len(left), np.float32), np.ones(len(right), np.float32)
        multiply(left, rows, to_panels(right), columns, 0 * columns, tile_rows(), result)
        return result
    for first in range(0, len(right), _BAND):
        band = right[first : first + _BAND].astype(np.float32)
        np.matmul(left.astype(np.float32), band.T, out=result[:, first : first + _BAND])
    return result


@kernel
def padded(left: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Return int8 rows as tiles of some `height` take them, and what the panels' 128 adds to their sums."""
    fours, excess = aligned(len(left) + height, left.shape[1] // 4), np.empty(len(left), np.int32)
    for y in range(len(left)):
        given, copy, total = left[y], fours[y].view(np.int8), np.int32(0)
        for k in range(len(given)):
            copy[k], total = given[k], np.int32(total + given[k])
        excess[y] = 128 * total
    return fours, excess


@kernel
def multiply(
    left: np.ndarray,
    down: np.ndarray,
    panels: np.ndarray,
    across: np.ndarray,
    bias: np.ndarray,
    height: int,
    result: np.ndarray,
) -> None:
    """Scale each product by its row's value in `down` and its column's in `across`, and add the `bias`."""
    (fours, excess), (rows, columns), tile = padded(left, height), result.shape, aligned(height, COLUMNS)
    for band in range(0, rows, _ROWS_A_PANEL):
        for x in range(0, columns, COLUMNS):
            panel, gains, shifts = panels[x // COLUMNS], across[x:], bias[x:]
            for y in range(band, min(band + _ROWS_A_PANEL, rows), height):
                fill_tile(fours[y:], panel, tile)
                for i in range(min(rows - y, height)):
                    line, own, scale = result[y + i, x:], excess[y + i], down[y + i]
                    for j in range(min(columns - x, COLUMNS)):
                        line[j] = np.float32(np.int32(tile[i, j] - own)) * scale * gains[j] + shifts[j]
