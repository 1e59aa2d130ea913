"""Products of int8 matrices: with VNNI instructions where there are any, and otherwise by BLAS.

Both give the same numbers, since float32 holds any sum of a thousand such products exactly.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from veduta.kernels.jit import kernel
from veduta.kernels.scan.dot_products import I8, I32, I64, Emitter, instruction_set

ROWS, LANES, VECTORS = 6, 16, 4
COLUMNS = LANES * VECTORS
"""A tile of the result is ROWS x COLUMNS, and its sums stay in registers."""

_BAND = 4096  # rows that are held as float32 at once
_TILES = 16  # that meet one panel in a row, so that their part of the result stays in the cache

has_vnni = cache(lambda: instruction_set() == "avx512-vnni")


def products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left @ right.T` as float32."""
    if has_vnni() and left.shape[1] % 4 == 0:
        rows, columns = np.ones(len(left), np.float32), np.ones(len(right), np.float32)
        return _by_tiles(_fours(left), _panels(_fours(right)), rows, columns, 0 * columns)
    result = np.empty((len(left), len(right)), np.float32)
    for first in range(0, len(right), _BAND):
        band = right[first : first + _BAND].astype(np.float32)
        np.matmul(left.astype(np.float32), band.T, out=result[:, first : first + _BAND])
    return result


class RoundedLayer:
    """A network's `values @ weights.T + bias`, with each row of both rounded to 8 bits. It needs VNNI."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray) -> None:
        rounded, self._scales = _rounded(weights)
        self._panels, self._bias = _panels(_fours(rounded)), bias

    def __call__(self, values: np.ndarray) -> np.ndarray:
        rounded, scales = _rounded(values.reshape(-1, values.shape[-1]))
        result = _by_tiles(_fours(rounded), self._panels, scales, self._scales, self._bias)
        return result.reshape(*values.shape[:-1], -1)


def _fours(values: np.ndarray) -> np.ndarray:
    """Each int32 holds four values."""
    return np.require(values, np.int8, ("C", "W")).view(np.int32)


@kernel
def _rounded(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return float32 rows as int8, and the scale of each."""
    rounded, scales, peak = (
        np.empty(values.shape, np.int8),
        np.empty(len(values), np.float32),
        np.ones(1, "i4"),
    )
    for n in range(len(values)):
        own, bits, top = values[n], values[n].view(np.int32), np.int32(1 << 23)
        for c in range(len(own)):  # sizes are in the order of their bits, and integers vectorise
            top = max(top, np.int32(bits[c] & 0x7FFFFFFF))
        peak[0] = top
        scales[n] = peak.view(np.float32)[0] / np.float32(127)
        gain, line = np.float32(127) / max(peak.view(np.float32)[0], np.float32(1e-30)), rounded[n]
        for c in range(len(own)):
            line[c] = np.int32(np.rint(own[c] * gain))
    return rounded, scales


@kernel
def _panels(right: np.ndarray) -> np.ndarray:
    """Lay rows side by side, COLUMNS at a time. The instruction wants them unsigned, so 128 is added."""
    panels = np.zeros((-(-len(right) // COLUMNS), right.shape[1], COLUMNS), np.int32)
    for j in range(len(right)):
        panel = panels[j // COLUMNS]
        for k in range(right.shape[1]):
            panel[k, j % COLUMNS] = right[j, k] ^ 0x80808080
    return panels


@kernel
def _by_tiles(
    left: np.ndarray, panels: np.ndarray, down: np.ndarray, across: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """Scale each product by its row's value in `down` and its column's in `across`, and add the `bias`."""
    (rows, depth), columns = left.shape, len(across)
    padded, excess = np.zeros((rows + ROWS, depth), np.int32), np.empty(rows, np.int32)
    for y in range(rows):
        given, copy, total = left[y].view(np.int8), padded[y].view(np.int8), np.int32(0)
        for k in range(len(given)):
            copy[k], total = given[k], np.int32(total + given[k])
        excess[y] = 128 * total
    result, tile = np.empty((rows, columns), np.float32), np.empty((ROWS, COLUMNS), np.int32)
    for band in range(0, rows, _TILES * ROWS):
        for x in range(0, columns, COLUMNS):
            panel, gains, shifts = panels[x // COLUMNS], across[x:], bias[x:]
            for y in range(band, min(band + _TILES * ROWS, rows), ROWS):
                _tile(padded[y:], panel, tile)
                for i in range(min(rows - y, ROWS)):
                    line, own, scale = result[y + i, x:], excess[y + i], down[y + i]
                    for j in range(min(columns - x, COLUMNS)):
                        line[j] = np.float32(np.int32(tile[i, j] - own)) * scale * gains[j] + shifts[j]
    return result


@intrinsic
def _tile(_: Any, left: Any, panel: Any, tile: Any) -> Any:
    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        left, panel, tile = (context.make_array(signature.args[n])(context, b, args[n]) for n in range(3))
        emitter, depth = Emitter(b, vnni=True), cgutils.unpack_tuple(b, panel.shape)[0]
        lanes = emitter.sum_type
        sums = [cgutils.alloca_once_value(b, ir.Constant(lanes, None)) for _ in range(ROWS * VECTORS)]
        with cgutils.for_range(b, depth) as step:
            first = b.mul(step.index, I64(COLUMNS))
            columns = [emitter.load(panel.data, b.add(first, I64(v * LANES))) for v in range(VECTORS)]
            for i in range(ROWS):
                four = b.load(b.gep(left.data, [b.add(b.mul(depth, I64(i)), step.index)]))
                one = b.insert_element(ir.Constant(lanes, None), four, I32(0))
                row = b.bitcast(emitter.pick(one, one, [0] * LANES), ir.VectorType(I8, 4 * LANES))
                for total, column in zip(sums[i * VECTORS :], columns, strict=False):
                    b.store(emitter.dot(b.load(total), column, row), total)
        for n, total in enumerate(sums):
            b.store(b.load(total), b.bitcast(b.gep(tile.data, [I64(n * LANES)]), lanes.as_pointer()), align=4)

    return types.void(left, panel, tile), emit
