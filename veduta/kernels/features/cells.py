"""The grid that all features share: cell size, block normalisation and quantisation."""

import numpy as np

from veduta.kernels.jit import kernel

CELL = 8
"""Pixels along the side of a cell."""

UNIT = 256
"""The stored integer that stands for a feature value of 1. A cell has a norm of about 1 a feature."""

LARGEST = 127
"""The largest stored value: two byte products must fit the 16-bit sums of AVX2."""

CONTRAST = 25.0
"""The root mean square gradient to which pixels are scaled."""

_GRAIN = 2.0  # grey levels of gradient that even a blank picture is taken to have


@kernel
def even_contrast(image: np.ndarray) -> np.ndarray:
    """Scale pixels so that their squared differences across and down have a mean sum of CONTRAST ** 2.

    Each feature mutes what is fainter than a fixed floor. After this, the floor follows the picture's
    own contrast, and a faded print or an infrared image keeps its detail.
    """
    height, width = image.shape
    total = np.float64(0)
    for y in range(height - 1):
        here, below, line = image[y], image[y + 1], np.float32(0)
        for x in range(width - 1):
            dx, dy = here[x + 1] - here[x], below[x] - here[x]
            line += dx * dx + dy * dy
        total += line
    return image * np.float32(CONTRAST / np.sqrt(total / ((height - 1) * (width - 1)) + _GRAIN**2))


@kernel
def block_scales(energy: np.ndarray, floor: float) -> np.ndarray:
    """Return 1 / sqrt(floor + energy) of each 2x2 block, with the edge cells repeated.

    Cell (y, x) lies in the blocks [y : y + 2, x : x + 2] of the result.
    """
    rows, columns = energy.shape
    scales = np.empty((rows + 1, columns + 1), np.float32)
    for y in range(rows + 1):
        above, below = energy[max(y - 1, 0)], energy[min(y, rows - 1)]
        for x in range(columns + 1):
            left, right = max(x - 1, 0), min(x, columns - 1)
            scales[y, x] = 1 / np.sqrt(above[left] + above[right] + below[left] + below[right] + floor)
    return scales


@kernel
def quantise(value: np.floating) -> np.uint8:
    """Return the stored byte of a non-negative feature value."""
    return np.uint8(np.int32(min(value * np.float32(UNIT) + np.float32(0.5), np.float32(LARGEST))))


@kernel
def normalise(planes: np.ndarray, floor: float, clip: float) -> np.ndarray:
    """Turn responses (channels, rows, columns) into cells (rows, columns, channels).

    A response is divided by the norm of each of its four blocks and clipped; the cell is half their sum.
    """
    channels, rows, columns = planes.shape
    energy = np.zeros((rows, columns), np.float32)
    for c in range(channels):
        for y in range(rows):
            for x in range(columns):
                energy[y, x] += planes[c, y, x] * planes[c, y, x]
    s, top = block_scales(energy, floor), np.float32(clip)
    cells, line = np.empty((rows, columns, channels), np.uint8), np.empty(columns, np.uint8)
    for y in range(rows):
        for c in range(channels):
            for x in range(columns):
                v = planes[c, y, x]
                total = min(v * s[y, x], top) + min(v * s[y, x + 1], top)
                total += min(v * s[y + 1, x], top) + min(v * s[y + 1, x + 1], top)
                line[x] = quantise(np.float32(0.5) * total)
            for x in range(columns):
                cells[y, x, c] = line[x]
    return cells


@kernel
def halve(image: np.ndarray) -> np.ndarray:
    """Average each 2x2 square of pixels."""
    half = np.empty((image.shape[0] // 2, image.shape[1] // 2), np.float32)
    for y in range(half.shape[0]):
        a, b = image[2 * y], image[2 * y + 1]
        for x in range(half.shape[1]):
            half[y, x] = np.float32(0.25) * (a[2 * x] + a[2 * x + 1] + b[2 * x] + b[2 * x + 1])
    return half


@kernel
def extend(image: np.ndarray, margin: int) -> np.ndarray:
    """Repeat the edge pixels `margin` times on every side."""
    height, width = image.shape
    wide = np.empty((height + 2 * margin, width + 2 * margin), np.float32)
    for y in range(height + 2 * margin):
        source, middle = image[min(max(y - margin, 0), height - 1)], wide[y, margin:]
        for x in range(width):
            middle[x] = source[x]
        for x in range(margin):
            wide[y, x], middle[width + x] = source[0], source[width - 1]
    return wide
