"""Machine code for the scan's inner loop: 8-bit dot products of a template with a block of windows.

One row of a window is `columns * channels` adjacent bytes. A block is four rows of neighbouring
windows, so each vector of cells that is loaded meets four rows of the template, and each vector of the
template meets every column of the block. That keeps the loop bound by arithmetic and not by loads.

The instructions are chosen when the loop is compiled, on the machine that runs it. All three paths
give the same integers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload

BLOCK = 4
"""Windows along each side of a block. A template needs at least BLOCK - 1 rows."""

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


def has_flag(name: str) -> bool:
    """Whether this process compiles for a processor with some instructions, as LLVM names them."""
    return f"+{name}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def instruction_set() -> str:
    """Name the path that this process compiles: "avx512-vnni", "avx2" or "portable"."""
    return "avx512-vnni" if has_flag("avx512vnni") else "avx2" if has_flag("avx2") else "portable"


VECTOR = 64 if instruction_set() == "avx512-vnni" else 32
"""A template's rows are padded with zeros to a multiple of this many bytes."""


class Emitter:
    """Writes the LLVM instructions of one block."""

    def __init__(self, builder: Any, vnni: bool) -> None:
        self.b, self.vnni = builder, vnni
        self.width = 64 if vnni else 32
        self.columns = BLOCK if vnni else BLOCK // 2  # the sums must stay in registers
        self.sum_type = ir.VectorType(I32, self.width // 4)

    def call(self, name: str, result: Any, *operands: Any) -> Any:
        signature = ir.FunctionType(result, [operand.type for operand in operands])
        return self.b.call(cgutils.get_or_insert_function(self.b.module, signature, name), operands)

    def load(self, pointer: Any, offset: Any) -> Any:
        vector = ir.VectorType(I8, self.width).as_pointer()
        return self.b.load(self.b.bitcast(self.b.gep(pointer, [offset]), vector), align=1)

    def dot(self, total: Any, cells: Any, weights: Any) -> Any:
        if self.vnni:
            return self.call("llvm.x86.avx512.vpdpbusd.512", self.sum_type, total, cells, weights)
        return self.widened(total, self.pairs(cells, weights))

    def pairs(self, cells: Any, weights: Any) -> Any:
        """AVX2's products, of which each two are added in 16 bits."""
        return self.call("llvm.x86.avx2.pmadd.ub.sw", ir.VectorType(I16, 16), cells, weights)

    def widened(self, total: Any, pairs: Any) -> Any:
        ones = ir.Constant(pairs.type, [1] * 16)
        return self.b.add(total, self.call("llvm.x86.avx2.pmadd.wd", self.sum_type, pairs, ones))

    def pick(self, first: Any, second: Any, lanes: list[int]) -> Any:
        return self.b.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))

    def totals(self, sums: list[Any]) -> Any:
        """Return one vector whose lane n is the sum of all lanes of sums[n]."""
        even, odd = (list(range(start, 2 * len(sums), 2)) for start in (0, 1))
        while len(sums) > 1:
            pairs = zip(sums[::2], sums[1::2], strict=True)
            sums = [self.b.add(self.pick(a, b, even), self.pick(a, b, odd)) for a, b in pairs]
        return sums[0]

    def block(self, cells: Any, weights: Any, out: Any, shape: list[Any]) -> None:
        b = self.b
        stride, channels, rows, row_bytes, out_stride = shape
        zero = ir.Constant(self.sum_type, None)
        sums = [[cgutils.alloca_once_value(b, zero) for _ in range(self.columns)] for _ in range(BLOCK)]
        held = [cgutils.alloca_once(b, ir.VectorType(I8, self.width)) for _ in range(BLOCK)]

        def step(row: Any, offset: Any, served: range) -> None:
            """Row `row` of cells is row `row - y` of the windows in row y of the block."""
            for y in reversed(served):
                new = b.load(held[y - 1]) if y else self.load(weights, b.add(b.mul(row, row_bytes), offset))
                b.store(new, held[y])
            for x in range(self.columns):
                data = self.load(cells, b.add(b.add(b.mul(row, stride), offset), b.mul(channels, I64(x))))
                for y in served:
                    b.store(self.dot(b.load(sums[y][x]), data, b.load(held[y])), sums[y][x])

        with cgutils.for_range_slice(b, I64(0), row_bytes, I64(self.width)) as (offset, _):
            for n in range(BLOCK - 1):
                step(I64(n), offset, range(n + 1))
            with cgutils.for_range_slice(b, I64(BLOCK - 1), rows, I64(1)) as (row, _):
                step(row, offset, range(BLOCK))
            for n in range(BLOCK - 1):
                step(b.add(rows, I64(n)), offset, range(n + 1, BLOCK))
        scores = self.totals([b.load(total) for line in sums for total in line])
        for y in range(BLOCK):
            line = self.pick(scores, scores, list(range(y * self.columns, (y + 1) * self.columns)))
            target = b.bitcast(b.gep(out, [b.mul(out_stride, I64(y))]), line.type.as_pointer())
            b.store(b.add(b.load(target, align=4), line), target, align=4)


@intrinsic
def _vector_block(
    _: Any,
    cells: Any,
    start: Any,
    stride: Any,
    channels: Any,
    weights: Any,
    out: Any,
    at: Any,
    out_stride: Any,
) -> Any:
    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        cells, weights, out = (context.make_array(signature.args[n])(context, b, args[n]) for n in (0, 4, 5))
        start, stride, channels, at, out_stride = (args[n] for n in (1, 2, 3, 6, 7))
        shape = [stride, channels, *cgutils.unpack_tuple(b, weights.shape), out_stride]
        emitter = Emitter(b, instruction_set() == "avx512-vnni")
        for x in range(0, BLOCK, emitter.columns):
            first = b.gep(cells.data, [b.add(start, b.mul(channels, I64(x)))])
            emitter.block(first, weights.data, b.gep(out.data, [b.add(at, I64(x))]), shape)

    size = types.int64
    return types.void(cells, size, size, size, weights, out, size, size), emit


def add_block(
    cells: np.ndarray,
    start: int,
    stride: int,
    channels: int,
    weights: np.ndarray,
    out: np.ndarray,
    at: int,
    out_stride: int,
) -> None:
    """Add the scores of BLOCK x BLOCK windows to `out`. This body is the portable path.

    `cells` (uint8) and `out` (int32) are flat, with rows `stride` and `out_stride` apart. The first window
    begins at `start`, and its score is at `at`. `weights` is int8 (rows, padded bytes).
    """
    for y in range(BLOCK):
        for x in range(BLOCK):
            total = np.int32(0)
            for row in range(weights.shape[0]):
                first = start + (y + row) * stride + x * channels
                for i in range(weights.shape[1]):
                    total = np.int32(
                        total + np.int32(cells[np.uint64(first + i)]) * np.int32(weights[row, i])
                    )
            out[at + y * out_stride + x] += total


@overload(add_block, strict=False)
def _choose_block(*_: Any) -> Any:
    if instruction_set() == "portable":
        return add_block
    return lambda cells, start, stride, channels, weights, out, at, out_stride: _vector_block(
        cells, start, stride, channels, weights, out, at, out_stride
    )


@intrinsic
def copy_bytes(_: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    """Copy `count` bytes between flat arrays with the C library's memcpy."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        to, origin = (context.make_array(signature.args[n])(context, b, args[n]).data for n in (0, 2))
        cgutils.raw_memcpy(b, b.gep(to, [args[1]]), b.gep(origin, [args[3]]), args[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), emit
