"""Local binary patterns (Ojala, Pietikäinen and Mäenpää, PAMI 2002), counted in each cell."""

import numpy as np

from veduta.kernels.features.cells import CELL, extend, quantise
from veduta.kernels.jit import kernel

CHANNELS = 58
"""The uniform patterns: those whose ring of eight bits changes at most twice."""

RADIUS = 2
THRESHOLD = 4.0
"""A neighbour counts as brighter from this much on, so that grain makes no pattern."""

RING = (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)
_UNIFORM = np.array([(n ^ (n >> 1 | (n & 1) << 7)).bit_count() <= 2 for n in range(256)])
_BINS = np.where(_UNIFORM, np.cumsum(_UNIFORM) - 1, CHANNELS)


@kernel
def lbp(image: np.ndarray) -> np.ndarray:
    """Return the square root of each uniform pattern's share of each cell."""
    height, width = image.shape
    wide, patterns = extend(image, RADIUS), np.empty(width, np.int32)
    counts = np.zeros((height // CELL, width // CELL, CHANNELS + 1), np.float32)
    for y in range(height):
        patterns[:] = 0
        for bit, (dy, dx) in enumerate(RING):
            others = wide[y + RADIUS * (1 + dy), RADIUS * (1 + dx) :]
            for x in range(width):
                patterns[x] |= (others[x] > image[y, x] + np.float32(THRESHOLD)) << bit
        for x in range(width):
            counts[y // CELL, x // CELL, _BINS[patterns[x]]] += 1
    cells = np.empty((*counts.shape[:2], CHANNELS), np.uint8)
    for y, x, c in np.ndindex(cells.shape):
        cells[y, x, c] = quantise(np.float32(np.sqrt(counts[y, x, c]) / CELL))
    return cells
