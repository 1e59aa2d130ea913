"""Dense SIFT (Lowe, IJCV 2004): histograms of eight gradient directions in square bins."""

import numpy as np

from veduta.kernels.features.cells import CELL, extend, normalise
from veduta.kernels.features.hog import BINS, direction
from veduta.kernels.jit import kernel

DIRECTIONS = 8
SIDE = 4
"""Bins along the side of a descriptor."""
LENGTH = SIDE * SIDE * DIRECTIONS
CLIP = 0.2
CHANNELS = LENGTH // 4
"""A cell of the grid feature has 2 x 2 bins, so a block of 2 x 2 cells is one descriptor."""
FLOOR = 20.0**2

f32 = np.float32


@kernel
def histograms(image: np.ndarray, size: float) -> np.ndarray:
    """Return (rows, columns, DIRECTIONS): the mean gradient length in each bin of `size` pixels.

    Each pixel votes in the nearest two directions and four bins.
    """
    height, width = image.shape
    rows, columns, wide = int(height / size), int(width / size), extend(image, 1)
    votes = np.zeros((rows + 3, columns + 3, DIRECTIONS), f32)
    line = np.empty((columns + 3, DIRECTIONS), f32)
    lengths, angles = np.empty(width, f32), np.empty(width, f32)
    places = (np.arange(max(height, width)) + 0.5) / size + 0.5
    bins, shares = places.astype(np.uint32), (places % 1).astype(f32)
    for y in range(height):
        above, here, below = wide[y], wide[y + 1], wide[y + 2]
        for x in range(width):
            dx, dy = here[x + 2] - here[x], below[x + 1] - above[x + 1]
            lengths[x] = np.sqrt(dx * dx + dy * dy) * f32(0.5 / size**2)
            angles[x] = direction(dx, dy) * f32(DIRECTIONS / BINS)
        line[:] = 0
        for x in range(width):
            whole, at, right = np.uint32(angles[x]), bins[x], shares[x]
            upper = lengths[x] * (angles[x] - f32(whole))
            lower, first, second = lengths[x] - upper, whole & 7, (whole + 1) & 7
            line[at, first] += lower - right * lower
            line[at, second] += upper - right * upper
            line[at + 1, first] += right * lower
            line[at + 1, second] += right * upper
        top, bottom, flat = votes[bins[y]].ravel(), votes[bins[y] + 1].ravel(), line.ravel()
        for i in range(len(flat)):
            top[i] += (f32(1) - shares[y]) * flat[i]
            bottom[i] += shares[y] * flat[i]
    return votes[1 : rows + 1, 1 : columns + 1].copy()


def cells(image: np.ndarray) -> np.ndarray:
    """Return the grid feature: each cell's bins, normalised as part of the four descriptors around it."""
    rows, columns = len(image) // CELL, image.shape[1] // CELL
    bins = histograms(image, CELL / 2).reshape(rows, 2, columns, 2, DIRECTIONS)
    return normalise(bins.transpose(1, 3, 4, 0, 2).reshape(CHANNELS, rows, columns).copy(), FLOOR, CLIP)


@kernel
def descriptors(bins: np.ndarray, stride: int, floor: float, root: bool) -> np.ndarray:
    """Return (rows, columns, LENGTH): every `stride`th square of bins, at unit length, clipped and rescaled.

    A descriptor that is shorter than `floor` stays short in proportion, so flat patches gather near zero.
    `root` takes the square root of each share of the sum (RootSIFT) in place of the last rescaling.
    """
    rows, columns = max((len(bins) - SIDE) // stride + 1, 0), max((bins.shape[1] - SIDE) // stride + 1, 0)
    out, run = np.empty((rows, columns, LENGTH), f32), SIDE * DIRECTIONS
    for y in range(rows):
        for x in range(columns):
            values, energy, total = out[y, x], f32(0), f32(0)
            for row in range(SIDE):
                line, part = bins[y * stride + row].ravel()[x * stride * DIRECTIONS :], values[row * run :]
                for i in range(run):
                    part[i] = line[i]
                    energy += line[i] * line[i]
            length = np.sqrt(energy)
            top = f32(CLIP) * length
            for i in range(LENGTH):
                values[i] = min(values[i], top)
            if root:
                for i in range(LENGTH):
                    values[i] = np.sqrt(values[i])
            for i in range(LENGTH):
                total += values[i] * values[i]
            scale = f32(min(length / (floor + 1e-20), 1) / (np.sqrt(total) + 1e-20))
            for i in range(LENGTH):
                values[i] *= scale
    return out
