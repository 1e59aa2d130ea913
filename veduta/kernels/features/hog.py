"""Histograms of oriented gradients in the 31 channels of Felzenszwalb et al. (PAMI 2010)."""

import numpy as np

from veduta.kernels.features.cells import CELL, block_scales, extend, quantise
from veduta.kernels.jit import kernel

BINS = 18
CHANNELS = 31
CLIP = 0.2
FLOOR = 5e5
"""Added to a block's energy, so that the grain of flat sky or paper is not raised to full contrast."""

f32 = np.float32


@kernel
def direction(dx: f32, dy: f32) -> f32:
    """The gradient's angle in bins, from 0 to 18. A polynomial arctangent, because it vectorises."""
    ax, ay = abs(dx), abs(dy)
    t = min(ax, ay) / max(max(ax, ay), f32(1e-12))
    s = t * t
    angle = t * (
        f32(0.999866)
        + s * (f32(-0.3302995) + s * (f32(0.180141) + s * (f32(-0.085133) + s * f32(0.0208351))))
    )
    angle *= f32(BINS / (2 * np.pi))
    angle = f32(BINS / 4) - angle if ay > ax else angle
    angle = f32(BINS / 2) - angle if dx < 0 else angle
    return f32(BINS) - angle if dy < 0 else angle


@kernel
def _histograms(image: np.ndarray) -> np.ndarray:
    """Vote each gradient's length into the nearest two directions and four cells.

    The result has a border of one cell, and a last direction that stands for direction 0.
    """
    height, width = image.shape
    wide, stride = extend(image, 1), BINS + 1
    votes = np.zeros((height // CELL + 2, (width // CELL + 2) * stride), f32)
    line = np.empty(votes.shape[1], f32)
    lower, upper, where = np.empty(width, f32), np.empty(width, f32), np.empty(width, np.uint32)
    share = ((np.arange(max(height, width)) + CELL // 2) % CELL + 0.5).astype(f32) / f32(CELL)
    for y in range(height):
        above, here, below = wide[y], wide[y + 1], wide[y + 2]
        for x in range(width):
            dx, dy = here[x + 2] - here[x], below[x + 1] - above[x + 1]
            length, angle = np.sqrt(dx * dx + dy * dy), direction(dx, dy)
            whole = min(np.int32(angle), np.int32(BINS - 1))
            upper[x] = length * (angle - f32(whole))
            lower[x] = length - upper[x]
            where[x] = ((x + CELL // 2) >> 3) * stride + whole
        line[:] = 0
        for phase in range(CELL):  # neighbours in this order vote in different cells, so none waits
            right = share[phase]
            left = f32(1) - right
            for cell in range(width // CELL):
                pixel = np.uint64(cell * CELL + phase)
                at, a, b = where[pixel], lower[pixel], upper[pixel]
                line[at] += left * a
                line[at + np.uint32(1)] += left * b
                line[at + np.uint32(stride)] += right * a
                line[at + np.uint32(stride + 1)] += right * b
        top, bottom, down = votes[(y + CELL // 2) // CELL], votes[(y + CELL // 2) // CELL + 1], share[y]
        for i in range(len(line)):
            top[i] += (f32(1) - down) * line[i]
        for i in range(len(line)):
            bottom[i] += down * line[i]
    return votes.reshape(len(votes), -1, stride)


@kernel
def hog(image: np.ndarray) -> np.ndarray:
    """Return 18 signed directions, 9 unsigned ones and 4 block energies for each cell."""
    rows, columns, half = image.shape[0] // CELL, image.shape[1] // CELL, BINS // 2
    votes = _histograms(image)
    planes, energy = np.empty((rows, BINS + half, columns), f32), np.zeros((rows, columns), f32)
    for y in range(rows):
        for x in range(columns):
            for c in range(BINS):
                planes[y, c, x] = votes[y + 1, x + 1, c]
            planes[y, 0, x] += votes[y + 1, x + 1, BINS]
        for c in range(half):
            for x in range(columns):
                both = planes[y, c, x] + planes[y, c + half, x]
                planes[y, BINS + c, x] = both
                energy[y, x] += both * both
    scales = block_scales(energy, FLOOR)
    cells, line = np.empty((rows, columns, CHANNELS), np.uint8), np.empty((CHANNELS, columns), f32)
    for y in range(rows):
        line[:] = 0
        for block in range(4):
            scale, texture = scales[y + block // 2, block % 2 :], line[BINS + half + block]
            for c in range(BINS + half):
                plane, total, part = planes[y, c], line[c], f32(BINS**-0.5 if c < BINS else 0)
                for x in range(columns):
                    value = min(plane[x] * scale[x], f32(CLIP))
                    total[x] += f32(0.5) * value
                    texture[x] += part * value
        for x in range(columns):
            for c in range(CHANNELS):
                cells[y, x, c] = quantise(line[c, x])
    return cells
