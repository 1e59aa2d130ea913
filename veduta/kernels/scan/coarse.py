"""A coarse pyramid, whose cells each pool 2 x 2 codes. It is far quicker to read and to scan.

A level has a blank row above and below, and a blank column to its left, which is also to the right of the
row before. So a window can hang over an edge, and the scan copies nothing.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from veduta.kernels.features.cells import LARGEST
from veduta.kernels.jit import kernel
from veduta.kernels.packing import to_nibbles
from veduta.kernels.scan.codes import CENTRE, LENGTH
from veduta.kernels.scan.dot_products import BLOCK, add_block
from veduta.kernels.scan.score_maps import NOTHING
from veduta.kernels.scan.windows import Template, read_only

SHRINK = 3
"""The sum of four neighbouring codes spreads about this many times as far as one."""

STEP = 8
"""The values are multiples of this, and take four bits each until their image is scanned."""

CELL_BYTES = LENGTH // 2
_PACKED_BITS = np.uint64(0x7878787878787878)


class Layout(NamedTuple):
    """Each level's first coarse cell, and its rows and columns without the blanks; and the cells in all.

    The last few are `spare`, since the scan reads whole blocks.
    """

    levels: np.ndarray
    cells: int
    spare: int

    @classmethod
    def of(cls, levels: np.ndarray) -> Layout:
        """`levels` are those of the codes."""
        rows, columns = (levels[:, 1:3].T + 1) // 2
        sizes = (rows + 2) * (columns + 1) + 1
        spare = 2 * BLOCK * (columns.max() + 2)
        return cls(np.c_[sizes.cumsum() - sizes, rows, columns], int(sizes.sum() + spare), int(spare))

    def bounds(self, spans: np.ndarray) -> np.ndarray:
        """The first and the end of the cells that each image's scan reads, given its span of levels."""
        return np.r_[self.levels[:, 0], self.cells - self.spare][spans] + [0, self.spare]


def pool_codes(codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the coarse cells, `packed`."""
    layout = Layout.of(levels)
    coarse = np.full((layout.cells, LENGTH), CENTRE, np.uint8)
    _pool(read_only(codes), np.ascontiguousarray(levels[:, :3]), layout.levels, coarse)
    return packed(coarse)


def packed(coarse: np.ndarray) -> np.ndarray:
    """Round (cells, LENGTH) into half as many bytes."""
    return to_nibbles(np.minimum(coarse + STEP // 2, LARGEST) // STEP)


def pool_template(template: Template) -> Template:
    """Turn a template on codes into one on coarse cells, each of whose windows stands for 2 x 2 others."""
    (weights,) = template.weights
    down, across = (
        np.maximum(2 - np.abs(np.arange(side) - np.arange(0, side, 2)[:, None]), 0) for side in template.shape
    )
    pooled = np.einsum("yi,xj,ijc->yxc", down, across, weights, optimize=True) * template.scale * SHRINK / 16
    return Template.round([pooled], template.blank, (1, 1), template.score_of(*template.blank))


def best_scores(
    coarse: np.ndarray, bounds: np.ndarray, layout: Layout, spans: np.ndarray, template: Template
) -> np.ndarray:
    """Return each image's best integer score, or NOTHING.

    Its cells lie within its `bounds`, and `spans` has its first level and its end level.
    """
    scores = np.full(len(spans), NOTHING, np.int32)
    words = read_only(coarse).view(np.uint64).ravel()
    _scan(words, bounds, layout.levels, spans, template.padded[0], *template.shape, scores)
    return scores


@kernel
def _pool(codes: np.ndarray, levels: np.ndarray, pooled: np.ndarray, coarse: np.ndarray) -> None:
    total = np.empty(LENGTH, np.int32)
    for n in range(len(levels)):
        first, rows, columns = levels[n]
        for y in range(pooled[n, 1]):
            for x in range(pooled[n, 2]):
                total[:] = SHRINK * CENTRE + SHRINK // 2
                for row in range(2 * y, min(2 * y + 2, rows)):
                    for column in range(2 * x, min(2 * x + 2, columns)):
                        for c in range(LENGTH):
                            total[c] += np.int32(codes[first + row * columns + column, c]) - CENTRE
                cell = coarse[pooled[n, 0] + (y + 1) * (pooled[n, 2] + 1) + x + 1]
                for c in range(LENGTH):
                    cell[c] = min(max(total[c] // SHRINK, 0), LARGEST)


@kernel
def _unpacked(words: np.ndarray) -> np.ndarray:
    halves = np.empty(2 * len(words), np.uint64)
    for n in range(len(words)):
        halves[2 * n] = words[n] >> np.uint64(1) & _PACKED_BITS
        halves[2 * n + 1] = words[n] << np.uint64(3) & _PACKED_BITS
    return halves.view(np.uint8)


@kernel
def _scan(
    words: np.ndarray,
    bounds: np.ndarray,
    levels: np.ndarray,
    spans: np.ndarray,
    weights: np.ndarray,
    height: int,
    width: int,
    scores: np.ndarray,
) -> None:
    """`words` has a packed cell each."""
    block, best = np.empty(BLOCK**2, np.int32), np.empty(BLOCK**2, np.int32)
    for image in range(len(spans)):
        cells, best[:] = _unpacked(words[bounds[image, 0] : bounds[image, 1]]), NOTHING
        first = levels[spans[image, 0], 0]
        for n in range(spans[image, 0], spans[image, 1]):
            down, across, stride = levels[n, 1] + 3 - height, levels[n, 2] + 3 - width, levels[n, 2] + 1
            for y in range(0, down, BLOCK):
                for x in range(0, across, BLOCK):
                    for k in range(BLOCK**2):
                        block[k] = 0
                    start = (levels[n, 0] - first + y * stride + x) * LENGTH
                    add_block(cells, start, stride * LENGTH, LENGTH, weights, block, 0, BLOCK)
                    for k in range(BLOCK**2):
                        real = (k // BLOCK < down - y) & (k % BLOCK < across - x)
                        best[k] = max(best[k], block[k] if real else np.int32(NOTHING))
        scores[image] = best.max()
