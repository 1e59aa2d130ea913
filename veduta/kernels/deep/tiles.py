"""Machine code for one tile of a product of 8-bit matrices, by AVX-512 VNNI or, faster still, by AMX.

Both give the same integers. A tile is some rows of the left matrix times a panel, which is COLUMNS
rows of the right one. Every int32 of either holds four values: signed on the left, and unsigned in a panel.
"""

import ctypes
import sys
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from veduta.kernels.jit import kernel
from veduta.kernels.scan.dot_products import I8, I32, I64, Emitter, has_flag, instruction_set

LANES, VECTORS = 16, 4
COLUMNS = LANES * VECTORS
VNNI_ROWS, AMX_ROWS = 6, 16
"""Of a tile, whose sums stay in registers."""
DEPTH = 16
"""The int32 of a row are padded to a multiple of this."""

_AMX_SHAPES = bytes([1, *[0] * 15, *[64, 0] * 8, *[0] * 16, *[16] * 8, *[0] * 8])  # 8 times 16 rows of 64 bytes


@cache
def tile_rows() -> int:
    """The rows of a tile on this machine, which also say how it is computed; or 0 if neither way works."""
    if instruction_set() != "avx512-vnni":
        return 0
    asking = map(ctypes.c_long, (158, 0x1023, 18))  # a process must ask Linux's arch_prctl for AMX
    allowed = has_flag("amx-int8") and sys.platform == "linux" and ctypes.CDLL(None).syscall(*asking) == 0
    return AMX_ROWS if allowed else VNNI_ROWS


@kernel
def aligned(rows: int, depth: int) -> np.ndarray:
    """Return int32 zeros whose rows are padded, and each start a line of the cache."""
    depth = -(-depth // DEPTH) * DEPTH
    memory = np.zeros(rows * depth + LANES, np.int32)
    first = -np.int64(memory.ctypes.data) // 4 % LANES
    return memory[first : first + rows * depth].reshape(rows, depth)


@kernel
def to_panels(right: np.ndarray) -> np.ndarray:
    """Lay int8 rows side by side, COLUMNS at a time. They must be unsigned, so 128 is added."""
    fours, depth = right.view(np.int32), -(-right.shape[1] // (4 * DEPTH)) * DEPTH
    count = -(-len(right) // COLUMNS)
    panels = aligned(count * depth, COLUMNS).reshape(count, depth, COLUMNS)
    for j in range(len(right)):
        panel = panels[j // COLUMNS]
        for k in range(fours.shape[1]):
            panel[k, j % COLUMNS] = fours[j, k] ^ 0x80808080
    return panels


@kernel
def fill_tile(left: np.ndarray, panel: np.ndarray, tile: np.ndarray) -> None:
    """The height of `tile` is `tile_rows()`. Its first COLUMNS columns are filled."""
    if len(tile) == AMX_ROWS:
        _by_amx(left, panel, tile)
    else:
        _by_vnni(left, panel, tile)


def _unpack(context: Any, b: Any, signature: Any, args: Any) -> tuple[Any, ...]:
    """Return the three arrays' data, the depth, and the bytes between the tile's rows."""
    left, panel, tile = (context.make_array(signature.args[n])(context, b, args[n]) for n in range(3))
    depth, stride = cgutils.unpack_tuple(b, panel.shape)[0], cgutils.unpack_tuple(b, tile.strides)[0]
    return left.data, panel.data, b.bitcast(tile.data, I8.as_pointer()), depth, stride


@intrinsic
def _by_vnni(_: Any, left: Any, panel: Any, tile: Any) -> Any:
    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        left, panel, tile, depth, stride = _unpack(context, b, signature, args)
        lanes = (emitter := Emitter(b, vnni=True)).sum_type
        sums = [cgutils.alloca_once_value(b, ir.Constant(lanes, None)) for _ in range(VNNI_ROWS * VECTORS)]
        with cgutils.for_range(b, depth) as step:
            first = b.mul(step.index, I64(COLUMNS))
            columns = [emitter.load(panel, b.add(first, I64(v * LANES))) for v in range(VECTORS)]
            for i in range(VNNI_ROWS):
                four = b.load(b.gep(left, [b.add(b.mul(depth, I64(i)), step.index)]))
                one = b.insert_element(ir.Constant(lanes, None), four, I32(0))
                row = b.bitcast(emitter.pick(one, one, [0] * LANES), ir.VectorType(I8, 4 * LANES))
                for total, column in zip(sums[i * VECTORS :], columns, strict=False):
                    b.store(emitter.dot(b.load(total), column, row), total)
        for n, total in enumerate(sums):
            place = b.gep(tile, [b.add(b.mul(stride, I64(n // VECTORS)), I64(n % VECTORS * 4 * LANES))])
            b.store(b.load(total), b.bitcast(place, lanes.as_pointer()), align=4)

    return types.void(left, panel, tile), emit


@intrinsic
def _by_amx(_: Any, left: Any, panel: Any, tile: Any) -> Any:
    """Registers 0 to 3 hold the sums, 4 the left rows, and 5 to 7 the parts of the panel in turn."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        if not has_flag("amx-int8"):
            return
        left, panel, tile, depth, stride = _unpack(context, b, signature, args)

        def call(name: str, *operands: Any) -> None:
            Emitter(b, vnni=True).call(f"llvm.x86.{name}", ir.VoidType(), *operands)

        def load(register: int, data: Any, offset: Any, stride: Any) -> None:
            call("tileloadd64", I8(register), b.bitcast(b.gep(data, [offset]), I8.as_pointer()), stride)

        call("ldtilecfg", b.bitcast(context.insert_const_bytes(b.module, _AMX_SHAPES), I8.as_pointer()))
        for v in range(VECTORS):
            call("tilezero", I8(v))
        with cgutils.for_range_slice(b, I64(0), depth, I64(DEPTH)) as (step, _):
            load(4, left, step, b.mul(depth, I64(4)))
            for v in range(VECTORS):
                load(5 + v % 3, panel, b.add(b.mul(step, I64(COLUMNS)), I64(v * LANES)), I64(4 * COLUMNS))
                call("tdpbsud", I8(v), I8(4), I8(5 + v % 3))
        for v in range(VECTORS):
            call("tilestored64", I8(v), b.gep(tile, [I64(v * 4 * LANES)]), stride)

    return types.void(left, panel, tile), emit
