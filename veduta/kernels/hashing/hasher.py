"""Bilinear hash codes of windows and of hyperplanes (Liu, Wang, Mu, Kumar and Chang, ICML 2012).

Bit j of a vector z is whether `(u_j . z)(v_j . z) > 0`. A window has a constant appended and a hyperplane
its bias. The bits of a window on the hyperplane are the most likely to differ from the hyperplane's own.
"""

from dataclasses import dataclass

import numpy as np

from veduta.kernels.jit import kernel
from veduta.kernels.scan.codes import CENTRE
from veduta.kernels.scan.dot_products import BLOCK, VECTOR, add_block


@dataclass(frozen=True)
class Hasher:
    """Up to 32 hash functions for one window shape. Each array begins with the axes (bit, u or v).

    A window x of cell codes has the factors `filters . x + shifts`, in integers. The hyperplane
    `w . (x - CENTRE) + b = 0` has the factors `probes . w + slopes * b`.
    `filters` (int8) and `probes` end with the axes (rows, columns, channels).
    """

    filters: np.ndarray
    shifts: np.ndarray
    probes: np.ndarray
    slopes: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.filters.shape[2], self.filters.shape[3]

    @property
    def bits(self) -> int:
        return len(self.filters)

    def encode(self, cells: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Return uint32 (cells,): for each cell, the code of the window whose middle it is.

        `cells` is uint8 (cells, channels), and `levels` has rows of (first cell, rows, columns).
        Beyond the edge of a level, cells count as CENTRE.
        """
        (height, width), channels = self.shape, cells.shape[1]
        rows = self.filters.reshape(self.bits, 2, height, -1)
        weights = np.pad(rows, [(0, 0), (0, 0), (0, max(BLOCK - height, 0)), (0, -rows.shape[3] % VECTOR)])
        codes = np.empty(len(cells), np.uint32)
        for first, down, across in levels[:, :3].tolist():
            in_level = slice(first, first + down * across)
            frame = np.full((down + height + 2 * BLOCK, across + width + VECTOR, channels), CENTRE, np.uint8)
            frame[height // 2 :, width // 2 :][:down, :across] = cells[in_level].reshape(
                down, across, channels
            )
            blocks = np.zeros((down + -down % BLOCK, across + -across % BLOCK), np.uint32)
            _set_bits(frame, weights, self.shifts, blocks)
            codes[in_level] = blocks[:down, :across].ravel()
        return codes

    def keys(self, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
        """Return the distinct complements of the codes of parallel hyperplanes, one for each bias.

        `weights` (rows, columns, channels) of another shape are cut or padded around their middle.
        """
        margins = [(side, side) for side in self.shape]
        top, left = (weights.shape[n] // 2 - side // 2 + side for n, side in enumerate(self.shape))
        fitted = np.pad(weights, [*margins, (0, 0)])[top:, left:][: self.shape[0], : self.shape[1]]
        factors = np.tensordot(self.probes, fitted, 3) + np.multiply.outer(biases, self.slopes)
        return np.unique((factors.prod(2) <= 0) @ (1 << np.arange(self.bits))).astype(np.uint32)


@kernel
def _set_bits(frame: np.ndarray, weights: np.ndarray, shifts: np.ndarray, codes: np.ndarray) -> None:
    """Scan a framed level twice for each bit."""
    down, across = codes.shape
    cells, flat, channels = frame.reshape(-1), codes.reshape(-1), frame.shape[2]
    stride, factors = frame.shape[1] * channels, np.empty((2, codes.size), np.int32)
    for bit in range(len(weights)):
        for side in range(2):
            out, rows = factors[side], weights[bit, side]
            out[:] = shifts[bit, side]
            for y in range(0, down, BLOCK):
                for x in range(0, across, BLOCK):
                    add_block(
                        cells, y * stride + x * channels, stride, channels, rows, out, y * across + x, across
                    )
        for i in range(codes.size):
            flat[i] |= np.uint32(np.int64(factors[0, i]) * factors[1, i] > 0) << bit
