"""Gabor energy at 4 orientations and 3 scales, averaged over each cell.

One small filter a direction runs on the image at full, half and quarter size. Its Gaussian is round,
so it splits into a pass along the rows and a pass down the columns, and the diagonals share both.
"""

import numpy as np

from veduta.kernels.features.cells import CELL, extend, halve, normalise
from veduta.kernels.jit import kernel

CHANNELS = 12
SCALES = 3
REACH = 3
SIGMA = 1.5
WAVELENGTH = 4.0
FLOOR = 50.0
CLIP = 0.25

_t = np.arange(-REACH, REACH + 1)
_gauss = np.exp(-(_t**2) / (2 * SIGMA**2))
_phase = 2 * np.pi * _t / WAVELENGTH
_waves = [1, np.cos(_phase), np.sin(_phase), np.cos(_phase / np.sqrt(2)), np.sin(_phase / np.sqrt(2))]
_TAPS = np.array([wave * _gauss / _gauss.sum() for wave in _waves], np.float32)
_FLAT, _COS, _SIN, _SLANT_COS, _SLANT_SIN = range(5)
# What the even filters answer to a flat image of 1. It is subtracted, so brightness does not count.
_BIAS, _SLANT_BIAS = _TAPS[_COS].sum(), _TAPS[_SLANT_COS].sum() ** 2
_SPAN = 2 * REACH + 1
_PAIRS = (
    (_FLAT, _FLAT), (_COS, _FLAT), (_SIN, _FLAT), (_FLAT, _COS), (_FLAT, _SIN),
    (_SLANT_COS, _SLANT_COS), (_SLANT_SIN, _SLANT_SIN), (_SLANT_SIN, _SLANT_COS), (_SLANT_COS, _SLANT_SIN),
)  # fmt: skip


@kernel
def _energies(image: np.ndarray, cell: int, out: np.ndarray) -> None:
    """Write the mean modulus in each cell for waves along 0, 45, 90 and 135 degrees."""
    height, width = image.shape
    wide = extend(image, REACH)
    down = np.empty((len(_TAPS), wide.shape[1]), np.float32)
    r, sums = np.empty((len(_PAIRS), width), np.float32), np.zeros((4, width), np.float32)
    for y in range(height):
        for k in range(len(_TAPS)):
            taps, line, rows = _TAPS[k], down[k], wide[y : y + _SPAN]
            for x in range(len(line)):
                total = np.float32(0)
                for t in range(_SPAN):
                    total += taps[t] * rows[t, x]
                line[x] = total
        for k, (along_x, along_y) in enumerate(_PAIRS):
            taps, line, source = _TAPS[along_x], r[k], down[along_y]
            for x in range(width):
                total = np.float32(0)
                for t in range(_SPAN):
                    total += taps[t] * source[x + t]
                line[x] = total
        for k in range(2):
            flat, real, imaginary, line = r[0], r[1 + 2 * k], r[2 + 2 * k], sums[2 * k]
            for x in range(width):
                even = real[x] - _BIAS * flat[x]
                line[x] += np.sqrt(even * even + imaginary[x] * imaginary[x])
            cc, ss, sc, cs, line, sign = r[5], r[6], r[7], r[8], sums[2 * k + 1], np.float32(1 - 2 * k)
            for x in range(width):
                even, odd = cc[x] - sign * ss[x] - _SLANT_BIAS * flat[x], sign * sc[x] + cs[x]
                line[x] += np.sqrt(even * even + odd * odd)
        if y % cell == cell - 1:
            for k in range(4):
                for x in range(width // cell):
                    total = np.float32(0)
                    for t in range(cell):
                        total += sums[k, np.uint64(x * cell + t)]
                    out[k, y // cell, x] = total / (cell * cell)
            sums[:] = 0


@kernel
def filterbank(image: np.ndarray) -> np.ndarray:
    """Return four orientations at each of three scales, finest first, for each cell."""
    planes = np.empty((CHANNELS, image.shape[0] // CELL, image.shape[1] // CELL), np.float32)
    for scale in range(SCALES):
        _energies(image, CELL >> scale, planes[4 * scale : 4 * scale + 4])
        image = halve(image)
    return normalise(planes, FLOOR, CLIP)
