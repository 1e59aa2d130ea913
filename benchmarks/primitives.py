"""The scan against NumPy, and the features against scikit-image, on one core.

usage: python benchmarks/primitives.py
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import numpy as np
import skimage.data
import skimage.feature
from PIL import Image
from threadpoolctl import threadpool_limits

from veduta.kernels.features.grid import CLASSICAL, cells_of
from veduta.kernels.features.pyramid import RESOLUTION, grid, level_pixels, level_sizes, pyramid
from veduta.kernels.scan.windows import Template, best_windows

IMAGES = 200
SIDE = 12


def features(photo: Image.Image) -> None:
    levels = list(level_pixels(photo, level_sizes(photo.size, RESOLUTION)))
    ours, theirs = peers.side_by_side(
        lambda: [cells_of(level, CLASSICAL) for level in levels],
        lambda: [skimage.feature.hog(level, cells_per_block=(2, 2)) for level in levels],
    )
    print(f"Features of a pyramid: all three {ours * 1e3:.1f} ms, skimage.feature.hog {theirs * 1e3:.1f} ms")
    print(f"  ratio {theirs / ours:.1f}")


def scan(photo: Image.Image) -> None:
    sizes = level_sizes(photo.size, RESOLUTION)
    cells = [np.tile(part, (IMAGES, 1)) for part in pyramid(photo, sizes, CLASSICAL)]
    grids = np.array([grid(size) for size in sizes] * IMAGES)
    levels = np.c_[grids.prod(1).cumsum() - grids.prod(1), grids]
    spans = (np.arange(IMAGES)[:, None] + [0, 1]) * len(sizes)
    weights = [np.random.default_rng(0).normal(size=(SIDE, SIDE, part.shape[1])) for part in cells]
    template = Template.round(weights, [np.zeros(part.shape[1]) for part in cells], overhang=(0, 0))

    floats = np.concatenate(cells, 1, dtype=np.float32)
    float_levels = [floats[first : first + r * c].reshape(r, c, -1) for first, r, c in levels]
    float_template = np.concatenate(template.weights, 2, dtype=np.float32)
    best = best_windows(cells, levels, spans, template)[:, 0, 0].max()
    assert best == peers.numpy_scan(float_levels, float_template), "the two scans disagree"

    ours, theirs = peers.side_by_side(
        lambda: best_windows(cells, levels, spans, template),
        lambda: peers.numpy_scan(float_levels, float_template),
    )
    millions = np.maximum(grids - SIDE + 1, 0).prod(1).sum() / 1e6
    print(f"Million windows a second: 8-bit scan {millions / ours:.1f}, NumPy {millions / theirs:.1f}")
    print(f"  ratio {theirs / ours:.1f}")


if __name__ == "__main__":
    print(peers.machine())
    with threadpool_limits(1):
        for benchmark in (features, scan):
            benchmark(Image.fromarray(skimage.data.coffee()).resize((400, 300)))
