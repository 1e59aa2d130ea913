"""Slow twins of the kernels: plain NumPy, written from the formulas. They share only named constants."""

from fractions import Fraction
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from veduta.kernels.features.cells import _GRAIN, CELL, CONTRAST, LARGEST, UNIT
from veduta.kernels.features.filterbank import CLIP as GABOR_CLIP
from veduta.kernels.features.filterbank import FLOOR as GABOR_FLOOR
from veduta.kernels.features.filterbank import REACH, SIGMA, WAVELENGTH
from veduta.kernels.features.hog import CLIP as HOG_CLIP
from veduta.kernels.features.hog import FLOOR as HOG_FLOOR
from veduta.kernels.features.lbp import RADIUS, RING, THRESHOLD
from veduta.kernels.features.sift import CLIP as SIFT_CLIP
from veduta.kernels.features.sift import FLOOR as SIFT_FLOOR
from veduta.kernels.features.ssim import CLIP as SSIM_CLIP
from veduta.kernels.features.ssim import FLOOR as SSIM_FLOOR
from veduta.kernels.features.ssim import NOISE, PATCH, RINGS
from veduta.kernels.learn.background import PRIOR_DECAY, PRIOR_TILES, TILE
from veduta.kernels.scan.score_maps import NOTHING, OVERLAP


def even_contrast(image):
    image = image.astype(float)
    squares = np.diff(image, axis=1)[:-1] ** 2 + np.diff(image, axis=0)[:, :-1] ** 2
    return image * CONTRAST / np.sqrt(squares.mean() + _GRAIN**2)


def pool(image, side):
    """The mean of each square of `side` pixels."""
    return image.reshape(len(image) // side, side, -1, side).mean((1, 3), dtype=float)


def by_block(responses, energy, floor, clip):
    """Responses over the norm of each of their four blocks, clipped: (rows, columns, channels, block)."""
    blocks = sliding_window_view(np.pad(energy, 1, mode="edge"), (2, 2)).sum((2, 3))
    norms = np.sqrt(sliding_window_view(blocks, (2, 2)).reshape(*energy.shape, 1, 4) + floor)
    return np.minimum(responses[..., None] / norms, clip)


def stored(values):
    return np.minimum(np.rint(values * UNIT), LARGEST).astype(int)


def normalised(responses, floor, clip):
    return stored(by_block(responses, (responses**2).sum(2), floor, clip).sum(3) / 2)


def hog(image):
    wide = np.pad(image.astype(float), 1, mode="edge")
    gradient = (wide[1:-1, 2:] - wide[1:-1, :-2]) + 1j * (wide[2:, 1:-1] - wide[:-2, 1:-1])
    bins_apart = np.abs((np.angle(gradient, deg=True)[..., None] / 20 - np.arange(18) + 9) % 18 - 9)
    votes = np.abs(gradient)[..., None] * np.maximum(1 - bins_apart, 0)
    down, across = (
        np.maximum(1 - np.abs((np.arange(n) + 0.5) / CELL - (np.arange(n // CELL)[:, None] + 0.5)), 0)
        for n in image.shape
    )
    signed = np.einsum("ry,cx,yxb->rcb", down, across, votes, optimize=True)
    unsigned = signed[..., :9] + signed[..., 9:]
    parts = by_block(np.concatenate([signed, unsigned], 2), (unsigned**2).sum(2), HOG_FLOOR, HOG_CLIP)
    return stored(np.concatenate([parts.sum(3) / 2, parts[:, :, :18].sum(2) / np.sqrt(18)], 2))


def filterbank(image):
    """Each complex Gabor filter, less its answer to a constant, is applied in two dimensions at once."""
    y, x = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]
    envelope = np.exp(-(x**2 + y**2) / (2 * SIGMA**2))
    envelope /= envelope.sum()
    responses = []
    for shrink, angle in product((1, 2, 4), np.radians([0, 45, 90, 135])):
        wave = np.exp(2j * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / WAVELENGTH)
        gabor = envelope * (wave - (envelope * wave).sum())
        patches = sliding_window_view(np.pad(pool(image, shrink), REACH, mode="edge"), gabor.shape)
        responses.append(pool(np.abs(np.einsum("yxij,ij->yx", patches, gabor)), CELL // shrink))
    return normalised(np.stack(responses, 2), GABOR_FLOOR, GABOR_CLIP)


def ssim(image):
    """A cell's patch begins at the cell's top left pixel, in the image at half size."""
    rows, columns = (side // CELL for side in image.shape)
    reach, step = int(RINGS[-1]), CELL // 2
    patches = sliding_window_view(np.pad(pool(image, 2), (reach, reach + PATCH), mode="edge"), (PATCH, PATCH))

    def ssd(dy, dx):
        own, other = (
            patches[reach + y :: step, reach + x :: step][:rows, :columns] for y, x in ((0, 0), (dy, dx))
        )
        return ((own - other) ** 2).sum((2, 3))

    variance = np.max([ssd(0, 1), ssd(1, 0), ssd(0, -1), ssd(-1, 0)], 0).clip(NOISE)
    best = np.zeros((rows, columns, 3, 8))
    for dy, dx, ring in product(range(-reach, reach + 1), range(-reach, reach + 1), range(3)):
        if RINGS[ring] < np.hypot(dy, dx) <= RINGS[ring + 1]:
            sector = best[:, :, ring, round(np.degrees(np.arctan2(dy, dx)) / 45) % 8]
            sector[:] = np.maximum(sector, np.exp(-ssd(dy, dx) / variance))
    return normalised(best.reshape(rows, columns, -1), SSIM_FLOOR, SSIM_CLIP)


def sift_histograms(image, size):
    wide = np.pad(image.astype(float), 1, "edge")
    dx, dy = (wide[1:-1, 2:] - wide[1:-1, :-2]) / 2, (wide[2:, 1:-1] - wide[:-2, 1:-1]) / 2
    apart = (np.arctan2(dy, dx)[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4
    votes = np.hypot(dx, dy)[..., None] * np.maximum(1 - abs(apart), 0)
    down, across = (
        np.maximum(1 - abs((np.arange(side) + 0.5) / size - np.arange(int(side / size))[:, None] - 0.5), 0)
        for side in image.shape
    )
    return np.einsum("ry,cx,yxd->rcd", down, across, votes, optimize=True) / size**2


def sift(image):
    bins = sift_histograms(image, CELL / 2)
    quarters = [bins[y::2, x::2] for y, x in product((0, 1), repeat=2)]
    return normalised(np.concatenate(quarters, 2), SIFT_FLOOR, SIFT_CLIP)


def lbp(image):
    wide, (height, width) = np.pad(image, RADIUS, mode="edge"), image.shape
    ring = [wide[RADIUS * (1 + dy) :, RADIUS * (1 + dx) :][:height, :width] for dy, dx in RING]
    patterns = sum((other > image + THRESHOLD) * 2**bit for bit, other in enumerate(ring))
    uniform = [n for n in range(256) if (f"{n:08b}" + f"{n:08b}"[0]).count("01") <= 1]
    return stored(np.sqrt(np.stack([pool(patterns == n, CELL) for n in uniform], 2)))


def window(level, y, x, shape, blank):
    rows, columns = level.shape[:2]
    return np.array(
        [
            [level[i, j] if 0 <= i < rows and 0 <= j < columns else blank for j in range(x, x + shape[1])]
            for i in range(y, y + shape[0])
        ]
    )


def overlap(a, b):
    """Intersection over union of two boxes (top, left, bottom, right)."""
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def best_windows(levels, weights, blank, overhang, count):
    """One image's rows of (score, level, y, x). All arrays have their features side by side.

    Boxes are exact fractions of the image, so suppression has no rounding.
    """
    height, width = weights.shape[:2]
    windows = []
    for n, level in enumerate(levels):
        for y in range(-overhang[0], level.shape[0] + overhang[0] - height + 1):
            for x in range(-overhang[1], level.shape[1] + overhang[1] - width + 1):
                score = (window(level, y, x, (height, width), blank).astype(int) * weights).sum()
                windows.append((int(score), n, y, x))
    kept, boxes = [], []
    for score, n, y, x in sorted(windows, key=lambda w: (-w[0], *w[1:])):
        box = list(map(Fraction, (y, x, y + height, x + width), levels[n].shape[:2] * 2))
        if len(kept) < count and all(overlap(box, other) <= Fraction(str(OVERLAP)) for other in boxes):
            kept.append([score, n, y, x])
            boxes.append(box)
    return kept + [[NOTHING] * 4] * (count - len(kept))


def covariance(tiles, mean):
    """Sums over all pairs of cells at each offset, divided by the cells, then mixed with the prior."""
    centred = (tiles - mean.astype(float)) / UNIT
    wide = np.pad(centred, [(0, 0), (TILE - 1, TILE - 1), (TILE - 1, TILE - 1), (0, 0)])
    same_cell = np.einsum("nyxa,nyxb->ab", centred, centred)
    share = PRIOR_TILES / (PRIOR_TILES + len(tiles))
    result = np.empty((2 * TILE - 1, 2 * TILE - 1, len(mean), len(mean)))
    for i, j in np.ndindex(result.shape[:2]):
        dy, dx = abs(i - TILE + 1), abs(j - TILE + 1)
        measured = np.einsum("nyxa,nyxb->ab", wide[:, i : i + TILE, j : j + TILE], centred)
        prior = same_cell * PRIOR_DECAY ** (dy + dx) * (TILE - dy) * (TILE - dx) / TILE**2
        result[i, j] = (1 - share) * measured + share * prior
    return result / (len(tiles) * TILE**2)


def dense_covariance(lags, shape, wrap=False):
    """The block Toeplitz matrix of a window, or with `wrap` the block circulant one of a torus."""
    channels = lags.shape[2]
    matrix = np.zeros((*shape, channels, *shape, channels))
    for (y, x), (i, j) in product(np.ndindex(shape), np.ndindex(lags.shape[:2])):
        row, column = y + i - TILE + 1, x + j - TILE + 1
        if wrap or (0 <= row < shape[0] and 0 <= column < shape[1]):
            matrix[row % shape[0], column % shape[1], :, y, x] += lags[i, j]
    return matrix.reshape(np.prod(shape) * channels, -1)
