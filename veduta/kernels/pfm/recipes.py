"""Turn a picture into a feature for each cell of a grid: of visual words, or of a network's patches."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.ndimage import gaussian_filter

from veduta.errors import InputError, check_choice, check_count
from veduta.kernels.deep.patches import pool, unit
from veduta.kernels.features import sift

AREA = 640 * 480
"""Pictures are brought to this many pixels, so that a patch covers the same share of each."""

PATCHES = 432
"""A network sees a picture as about this many patches."""

_WIDEST_PATCH = 16  # a larger patch is taken from a reduced picture


@dataclass(frozen=True)
class Recipe:
    """How a picture is described, and how two of its features are compared.

    Attributes:
        words: The size of the codebook; 0 where a network describes the cells.
        grid: Cells along each side of the picture.
        patches: The side in pixels of each size of SIFT patch, and the step between patches in quarters.
        smoothing: The standard deviation in pixels of a blur before the gradients.
        floor: A patch whose gradients are fainter than this counts as partly flat.
        root: Whether descriptors are RootSIFT.
        power: Counts are raised to this before they are scaled to sum to 1, which mutes repeated texture.
        overlap: The picture is cut into `grid + overlap` strips each way, and a cell spans `1 + overlap`.
        model: The network.
    """

    words: int = 200
    grid: int = 3
    patches: tuple[tuple[int, int], ...] = ((10, 2),)
    smoothing: float = 0
    floor: float = 0
    root: bool = False
    power: float = 1
    overlap: int = 0
    feature_kernel: str = "chi2"
    gamma: float = 1
    model: str = ""

    @classmethod
    def named(cls, descriptor: str, words: int | None = None, grid: int | None = None) -> Recipe:
        check_choice("descriptor", descriptor, tuple(RECIPES))
        recipe = RECIPES[descriptor]
        if words is not None and not recipe.words:
            raise InputError(f"The descriptor {descriptor} has no codebook, so `words` does not apply.")
        if words is not None:
            check_count("words", words, 2, 10_000)
        if grid is not None:
            check_count("grid", grid, 1, 16)
        return replace(recipe, words=int(words or recipe.words), grid=int(grid or recipe.grid))

    def descriptors(self, image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
        """Return the crossing of strips in which each patch lies, and its descriptor."""
        cells, values, grey, strips = [], [], image.convert("L"), self.grid + self.overlap
        for patch, stride in self.patches:
            reduction = max(patch / _WIDEST_PATCH, 1)
            scale = math.sqrt(AREA / math.prod(grey.size)) / reduction
            size = max(round(grey.width * scale), 1), max(round(grey.height * scale), 1)
            pixels = np.asarray(grey.resize(size, Image.Resampling.BILINEAR), np.float32)
            side = patch / reduction / sift.SIDE
            bins = sift.histograms(gaussian_filter(pixels, self.smoothing), side)
            found = sift.descriptors(bins, stride, float(self.floor), self.root)
            down, across = (
                ((np.arange(count) * stride + sift.SIDE / 2) * side / whole * strips).astype(int)
                for count, whole in zip(found.shape, pixels.shape, strict=False)
            )
            cells.append((down[:, None] * strips + across).ravel())
            values.append(found.reshape(-1, sift.LENGTH))
        return np.concatenate(cells), np.concatenate(values)

    def histograms(self, image: Image.Image, codebook: np.ndarray) -> np.ndarray:
        """Return float32 (cells, words), with the cells row by row."""
        cells, values = self.descriptors(image)
        nearness = values @ codebook.T
        nearness -= (codebook**2).sum(1) / 2
        shape = self.grid + self.overlap, self.grid + self.overlap, self.words
        counts = np.bincount(cells * self.words + nearness.argmax(1), minlength=math.prod(shape))
        spans = sliding_window_view(counts.reshape(shape), (self.overlap + 1,) * 2, (0, 1))
        weights = spans.sum((3, 4)).reshape(-1, self.words) ** self.power
        return (weights / np.maximum(weights.sum(1, keepdims=True), 1)).astype(np.float32)

    def pooled(self, token: np.ndarray, patches: np.ndarray) -> np.ndarray:
        """Return float32 (cells, channels): each cell's mean patch plus the class token, at unit length."""
        cells = pool(patches, (self.grid, self.grid)).reshape(self.grid**2, -1)
        return unit(unit(cells) + unit(token.astype(np.float32)))


RECIPES = {
    "sift": Recipe(1000, 2, ((16, 2), (32, 1), (64, 1)), floor=2, root=True, power=0.5, overlap=2),
    "paper": Recipe(),
    "dino": Recipe(0, 4, (), feature_kernel="cosine"),
}


def learn_codebook(samples: list[np.ndarray], words: int, seed: int) -> np.ndarray:
    """Return the k-means centres (words, values) of some arrays of descriptors."""
    from sklearn.cluster import MiniBatchKMeans

    values = np.concatenate(samples)
    values = np.resize(values, (max(len(values), words), values.shape[1]))
    means = MiniBatchKMeans(
        words,
        init="random",
        n_init=1,
        max_iter=15,
        batch_size=4096,
        max_no_improvement=None,
        random_state=seed,
    )
    return means.fit(values).cluster_centers_.astype(np.float32)
