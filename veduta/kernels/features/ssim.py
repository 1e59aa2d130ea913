"""Local self-similarity (Shechtman and Irani, CVPR 2007), on the image at half size.

The 5x5 patch in each cell is compared with the patches around it. A channel is
exp(-SSD / max(noise, auto-variance)) for the most similar patch in one of 8 angles x 3 rings, and the
auto-variance is the largest SSD among the four patches one pixel away.
"""

import numpy as np

from veduta.kernels.features.cells import CELL, extend, halve, normalise
from veduta.kernels.jit import kernel

ANGLES = 8
RINGS = (1.5, 3.0, 5.0, 8.0)
"""The rings lie between these distances, in pixels of the half-size image."""
CHANNELS = ANGLES * (len(RINGS) - 1)
PATCH = 5
NOISE = 150.0 * PATCH**2
FLOOR = 1e-2
CLIP = 0.25

_STEP = CELL // 2
_MARGIN = 3 * _STEP


def _offsets() -> np.ndarray:
    """Rows of (dy, dx, channel). The auto-variance has the channel after the last."""
    dy, dx = np.mgrid[-8:9, -8:9].reshape(2, -1)
    distance = np.hypot(dy, dx)
    angle = np.rint(np.arctan2(dy, dx) * ANGLES / (2 * np.pi)).astype(int) % ANGLES
    channel = np.where(distance == 1, CHANNELS, (np.searchsorted(RINGS, distance) - 1) * ANGLES + angle)
    return np.stack([dy, dx, channel], 1)[(distance == 1) | ((distance > RINGS[0]) & (distance <= RINGS[-1]))]


_OFFSETS = _offsets()
_RUN = 512


@kernel
def _patch_row(places: np.ndarray, row: int, along: np.ndarray, x: int) -> tuple:
    """The runs that hold the five pixels in one row of each cell's patch."""
    line = places[row:]
    return (
        line[along[x] :],
        line[along[x + 1] :],
        line[along[x + 2] :],
        line[along[x + 3] :],
        line[along[x + 4] :],
    )


@kernel
def _distances(half: np.ndarray) -> np.ndarray:
    """Return each channel's least SSD and then the auto-variance, on a grid with spare columns.

    Pixels are first sorted by their place within a cell. The same pixel of every cell is then one
    run of memory, and each step of an SSD is a vector operation over many cells.
    """
    wide = extend(half, _MARGIN)
    rows, stride = half.shape[0] // _STEP, wide.shape[1] // _STEP
    size = wide.shape[0] // _STEP * stride
    places = np.zeros(_STEP * _STEP * size + stride, np.float32)
    for y in range(wide.shape[0]):
        for phase in range(_STEP):
            source, line = wide[y, phase:], places[(y % _STEP * _STEP + phase) * size + y // _STEP * stride :]
            for x in range(stride):
                line[x] = source[x * _STEP]
    reach = np.arange(2 * _MARGIN + 1)
    down = reach % _STEP * _STEP * size + reach // _STEP * stride
    along = reach % _STEP * size + reach // _STEP
    best, ssd = np.full((CHANNELS + 1, rows * stride), np.float32(np.inf)), np.empty(_RUN, np.float32)
    best[CHANNELS] = NOISE
    for first in range(0, rows * stride, _RUN):
        count = min(_RUN, rows * stride - first)
        for k in range(len(_OFFSETS)):
            dy, dx, channel = _OFFSETS[k, 0], _OFFSETS[k, 1], _OFFSETS[k, 2]
            ssd[:] = 0
            for y in range(_MARGIN, _MARGIN + PATCH):
                a = _patch_row(places, first + down[y], along, _MARGIN)
                b = _patch_row(places, first + down[y + dy], along, _MARGIN + dx)
                for i in range(count):
                    d0, d1, d2 = a[0][i] - b[0][i], a[1][i] - b[1][i], a[2][i] - b[2][i]
                    d3, d4 = a[3][i] - b[3][i], a[4][i] - b[4][i]
                    ssd[i] += d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3 + d4 * d4
            line = best[channel, first:]
            if channel == CHANNELS:
                for i in range(count):
                    line[i] = max(line[i], ssd[i])
            else:
                for i in range(count):
                    line[i] = min(line[i], ssd[i])
    return best.reshape(CHANNELS + 1, rows, stride)


def ssim(image: np.ndarray) -> np.ndarray:
    """Return eight angles in each of three rings, innermost first, for each cell."""
    distances = _distances(halve(image))[:, :, : image.shape[1] // CELL]
    return normalise(np.exp(distances[:CHANNELS] / -distances[CHANNELS]), FLOOR, CLIP)
