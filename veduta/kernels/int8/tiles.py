"""Machine code for products of 8-bit matrices, tile by tile: by AVX2, by AVX-512 VNNI or by AMX.

All give the same integers. A tile is some rows of the left matrix times a panel, which is COLUMNS rows of
the right one. Both are packed in words of four bytes, which are signed on the left and unsigned in a panel.

AVX2 adds four products in 16 bits: those of the values 0, 1, 4 and 5 of every eight, and those of the rest.
That is exact if no `load` on the left is above LIMIT, or if the panel's bytes are below 64.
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

VNNI = instruction_set() == "avx512-vnni"
LIMIT = 128

LANES, VECTORS = 16, 4
COLUMNS = LANES * VECTORS
ROWS, AMX_ROWS = 6 if VNNI else 4, 16
"""Of a tile, whose sums stay in registers."""
BAND = 48
"""Rows that meet each panel in turn, and whose sums stay in the cache."""
DEPTH = 16
"""The words of a row are padded to a multiple of this."""

_AMX_SHAPES = bytes([1, *[0] * 15, *[64, 0] * 8, *[0] * 16, *[16] * 8, *[0] * 8])  # 8 of 16 rows by 64 bytes


@cache
def tile_rows() -> int:
    """The rows of a tile on this machine, which also say how it is computed; or 0 if no way works."""
    if instruction_set() == "portable":
        return 0
    asking = map(ctypes.c_long, (158, 0x1023, 18))  # a process must ask Linux's arch_prctl for AMX
    amx = VNNI and has_flag("amx-int8") and sys.platform == "linux"
    return AMX_ROWS if amx and ctypes.CDLL(None).syscall(*asking) == 0 else ROWS


@kernel
def load(first: float, second: float, third: float, fourth: float) -> np.float32:
    """The larger of what four values' positive and negative parts add up to."""
    a, b, c, d = np.float32(first), np.float32(second), np.float32(third), np.float32(fourth)
    return np.float32(0.5) * (abs(a) + abs(b) + abs(c) + abs(d) + abs(a + b + c + d))


@intrinsic
def recast(_: Any, value: Any) -> Any:
    """The int32 with a float32's bits, or the other way round."""
    other = types.int32 if value == types.float32 else types.float32
    return other(value), lambda context, b, _, args: b.bitcast(args[0], context.get_value_type(other))


@kernel
def heaviest(line: np.ndarray) -> np.float32:
    """The largest load in a row. Sizes are in the order of their bits, and integers vectorise."""
    top = np.int32(0)
    for k in range(len(line) // 8):
        a, b, c, d = line[8 * k], line[8 * k + 1], line[8 * k + 4], line[8 * k + 5]
        e, f, g, h = line[8 * k + 2], line[8 * k + 3], line[8 * k + 6], line[8 * k + 7]
        top = max(top, recast(load(a, b, c, d)), recast(load(e, f, g, h)))
    return recast(top)


@kernel
def aligned(rows: int, depth: int) -> np.ndarray:
    """Return int32 zeros whose rows are padded, and each start a line of the cache."""
    depth = -(-depth // DEPTH) * DEPTH
    memory = np.zeros(rows * depth + LANES, np.int32)
    first = -np.int64(memory.ctypes.data) // 4 % LANES
    return memory[first : first + rows * depth].reshape(rows, depth)


@kernel
def to_words(rows: np.ndarray, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """Pack int8 rows with a `shift` added. Also return what the 128 in a panel adds to each one's sums."""
    words, excess = aligned(len(rows) + AMX_ROWS, -(-rows.shape[1] // 4)), np.empty(len(rows), np.int32)
    values = words.view(np.int8)
    for y in range(len(rows)):
        total = np.int32(0)
        for k in range(rows.shape[1]):
            values[y, k], total = rows[y, k] + shift, np.int32(total + rows[y, k])
        excess[y] = 128 * total
    return words, excess


@kernel
def to_panels(right: np.ndarray) -> np.ndarray:
    """Lay int8 rows side by side, COLUMNS at a time. They must be unsigned, so 128 is added."""
    words, count = to_words(right, 128)[0], -(-len(right) // COLUMNS)
    panels = aligned(count * words.shape[1], COLUMNS).reshape(count, words.shape[1], COLUMNS)
    for p in range(count):
        for k in range(words.shape[1]):
            for j in range(min(len(right) - p * COLUMNS, COLUMNS)):
                panels[p, k, j] = words[np.uint64(p * COLUMNS + j), k]
    return panels


@kernel
def fill_band(left: np.ndarray, rows: int, panels: np.ndarray, height: int, sums: np.ndarray) -> None:
    """Multiply up to BAND `rows` of words with each panel, in tiles whose `height` is `tile_rows()`."""
    for p in range(len(panels)):
        for y in range(0, rows, height):
            if height == AMX_ROWS:
                _by_amx(left[y:], panels[p], sums[y:, p * COLUMNS :])
            else:
                _by_vectors(left[y:], panels[p], sums[y:, p * COLUMNS :])


def _unpack(context: Any, b: Any, signature: Any, args: Any) -> tuple[Any, ...]:
    """Return the three arrays' data, the depth, and the bytes between the tile's rows."""
    left, panel, tile = (context.make_array(signature.args[n])(context, b, args[n]) for n in range(3))
    depth, stride = cgutils.unpack_tuple(b, panel.shape)[0], cgutils.unpack_tuple(b, tile.strides)[0]
    return left.data, panel.data, b.bitcast(tile.data, I8.as_pointer()), depth, stride


@intrinsic
def _by_vectors(_: Any, left: Any, panel: Any, tile: Any) -> Any:
    """AVX2 has the registers for a quarter of a panel's columns at a time."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        left, panel, tile, depth, stride = _unpack(context, b, signature, args)
        lanes, (vectors, words) = (emitter := Emitter(b, VNNI)).sum_type, (VECTORS, 1) if VNNI else (2, 2)

        def add(total: Any, columns: list[Any], rows: list[Any]) -> Any:
            if VNNI:
                return emitter.dot(total, *columns, *rows)
            pairs = (emitter.pairs(column, row) for column, row in zip(columns, rows, strict=True))
            return emitter.widened(total, b.add(*pairs))

        def spread(place: Any) -> Any:
            one = b.insert_element(lanes(None), b.load(b.gep(left, [place])), I32(0))
            return b.bitcast(emitter.pick(one, one, [0] * lanes.count), ir.VectorType(I8, emitter.width))

        for first in range(0, COLUMNS, vectors * lanes.count):
            starts = [I64(first + v * lanes.count) for v in range(vectors)]
            sums = [[cgutils.alloca_once_value(b, lanes(None)) for _ in starts] for _ in range(ROWS)]
            with cgutils.for_range_slice(b, I64(0), depth, I64(words)) as (step, _):
                steps = [b.add(step, I64(n)) for n in range(words)]
                columns = [
                    [emitter.load(panel, b.add(b.mul(k, I64(COLUMNS)), x)) for k in steps] for x in starts
                ]
                for i, line in enumerate(sums):
                    rows = [spread(b.add(b.mul(depth, I64(i)), k)) for k in steps]
                    for total, right_values in zip(line, columns, strict=True):
                        b.store(add(b.load(total), right_values, rows), total)
            for i, line in enumerate(sums):
                for total, x in zip(line, starts, strict=True):
                    place = b.gep(tile, [b.add(b.mul(stride, I64(i)), b.mul(x, I64(4)))])
                    b.store(b.load(total), b.bitcast(place, lanes.as_pointer()), align=4)

    return types.void(left, panel, tile), emit


@intrinsic
def _by_amx(_: Any, left: Any, panel: Any, tile: Any) -> Any:
    """Registers 0 to 3 hold the sums, 4 the left rows, and 5 to 7 the parts of the panel in turn."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        if not (VNNI and has_flag("amx-int8")):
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
