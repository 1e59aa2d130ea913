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

_has_vnni = cache(lambda: instruction_set() == "avx512-vnni")


def products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left @ right.T` as float32."""
    if _has_vnni() and left.shape[1] % 4 == 0:
        return _by_tiles(*(np.require(side, np.int8, ("C", "W")).view(np.int32) for side in (left, right)))
    result = np.empty((len(left), len(right)), np.float32)
    for first in range(0, len(right), _BAND):
        band = right[first : first + _BAND].astype(np.float32)
        np.matmul(left.astype(np.float32), band.T, out=result[:, first : first + _BAND])
    return result


@kernel
def _by_tiles(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each int32 holds four values. The instruction wants one side unsigned, so 128 is added to `right`."""
    (rows, depth), columns = left.shape, len(right)
    padded = np.zeros((rows + ROWS, depth), np.int32)
    padded[:rows] = left
    excess = 128 * padded.view(np.int8).sum(1).astype(np.int32)
    result, tile = np.empty((rows, columns), np.float32), np.empty((ROWS, COLUMNS), np.int32)
    panel = np.zeros((depth, COLUMNS), np.int32)
    for x in range(0, columns, COLUMNS):
        width = min(columns - x, COLUMNS)
        for j in range(width):
            for k in range(depth):
                panel[k, j] = right[x + j, k] ^ 0x80808080
        for y in range(0, rows, ROWS):
            _tile(padded[y:], panel, tile)
            for i in range(min(rows - y, ROWS)):
                line, own = result[y + i, x:], excess[y + i]
                for j in range(width):
                    line[j] = np.int32(tile[i, j] - own)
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
