"""A detector on a network's patches, whitened in closed form across channels and across places."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veduta.kernels.deep import stretch
from veduta.kernels.deep.patches import Embedding, fit_grid, pool, unit
from veduta.kernels.deep.whitening import Whitening
from veduta.kernels.int8.products import Matrix

CELLS = 64
"""In a template, each the mean of about four of the query's patches."""

RIDGE = 5.0
"""In mean variances. It mutes the few strongest directions, and leaves those that tell objects apart."""

DECAY, NUGGET = 0.9, 0.7
"""Cells that are n steps apart correlate by DECAY ** n, and each has NUGGET more variance of its own."""

STIFFNESS = 4.0
"""What a box pays for the squared logarithm of its stretch, in standard deviations."""

PRIOR_IMAGES = 2
"""The means shrink toward zero as if by this many images, or one image alone would cancel itself."""

RIGHT_GAIN, WRONG_GAIN = 2.0, 0.5
"""The weight of the mean of many marked results, where the query's is 1."""

MATCH_GAIN = 2.0
"""Likewise of the best matches, in expansion."""

Style = tuple[np.ndarray, np.ndarray]
"""A picture's class token and its patches."""


def moments(image: Embedding) -> list[np.ndarray]:
    """An image's terms for `DeepBackground.estimate`. They are whole numbers, so their sums are exact."""
    patches = image.patches.reshape(-1, image.vectors.shape[1])
    some = patches[:: max(len(patches) // 256, 1)].astype(float)
    tiles = parts(image.vectors)
    return [np.array([1, len(some), len(tiles)]), some.sum(0), some.T @ some, tiles.sum(0, float)]


def parts(vectors: np.ndarray) -> np.ndarray:
    """Return a vector for each tile of an image: the sum of its own and that of the small view."""
    return vectors[1:].astype(np.float32) + vectors[0]


@dataclass(frozen=True)
class DeepBackground:
    """The `mean` and `covariance` of a collection's patches, and the `centre` of its class tokens."""

    mean: np.ndarray
    covariance: np.ndarray
    centre: np.ndarray

    @classmethod
    def estimate(cls, sums: Sequence[np.ndarray]) -> DeepBackground:
        (images, patches, tiles), total, squares, vectors = sums
        share = images / (images + PRIOR_IMAGES)
        mean = share * total / patches
        fields = mean, squares / patches - np.outer(mean, mean), share * vectors / (2 * tiles)
        return cls(*(field.astype(np.float32) for field in fields))

    @classmethod
    def pooled(cls, each: Sequence[DeepBackground], shares: Sequence[float]) -> DeepBackground:
        """Those of several collections together. How their means differ adds to the covariance."""
        mean = np.average([background.mean for background in each], 0, shares)
        covariances = [
            background.covariance + np.outer(background.mean - mean, background.mean - mean)
            for background in each
        ]
        fields = (
            mean,
            *(
                np.average(values, 0, shares)
                for values in (covariances, [background.centre for background in each])
            ),
        )
        return cls(*(field.astype(np.float32) for field in fields))

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(
            self.covariance / self.covariance.diagonal().mean() + RIDGE * np.eye(len(self.mean))
        )

    @cached_property
    def whiten(self) -> Whitening:
        return Whitening(self.mean, self.covariance)

    def detector(
        self,
        pictures: Sequence[Sequence[Style]],
        aspect: float,
        right: Sequence[Style] = (),
        wrong: Sequence[Style] = (),
        kept: Callable[[tuple[int, int]], np.ndarray] = np.ones,
    ) -> Detector:
        """`pictures` has each rendering of the query and of each example, the plain one first.

        `right` and `wrong` are marked results. `kept` says which cells of a grid count.
        """
        shape = fit_grid((aspect, 1), CELLS)
        cells = np.mean([pool(patches, shape) for styles in pictures for _, patches in styles], 0) - self.mean
        vector = np.mean([token for styles in pictures for token, _ in (styles[0], *styles)], 0) - self.centre
        for marks, gain in ((right, RIGHT_GAIN), (wrong, -WRONG_GAIN)):
            for token, patches in marks:
                share = np.float32(gain / (len(marks) + 1))
                cells = cells + share * (pool(patches, shape) - self.mean)
                vector = vector + share * (token - self.centre)
        weights, scale = self._rounded(self._weights(cells, kept(shape)))
        return Detector(weights, scale, aspect, unit(vector).astype(np.float32), self.mean, self.centre)

    def expanded(self, detector: Detector, matches: np.ndarray, share: float) -> Detector:
        """Blend in the mean patches of some matches, which count in full at a `share` of 1.

        Cells that have no weight get none.
        """
        cells = pool(matches, detector.weights.shape[:2]) - self.mean
        weights, scale = self._rounded(self._weights(cells, np.abs(detector.weights).max(2) > 0))
        blend = detector.weights * detector.scale + share * MATCH_GAIN * scale * weights
        weights, scale = self._rounded(blend)
        return replace(detector, weights=weights, scale=scale)

    def _weights(self, cells: np.ndarray, kept: np.ndarray) -> np.ndarray:
        places, counted = _places(*kept.shape), kept.reshape(-1, 1).astype(np.float32)
        weights = np.linalg.solve(places + NUGGET * np.eye(kept.size), cells.reshape(kept.size, -1) * counted)
        return (counted * weights @ self._inverse).reshape(cells.shape)

    def _rounded(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """Return int8 weights, and the factor that gives their scores a standard deviation of 1."""
        flat = np.rint(_peaking_at(127, weights)).reshape(-1, len(self.mean))
        deviation = np.sqrt((_places(*weights.shape[:2]) @ flat * (flat @ self.covariance)).sum()) or 1.0
        return flat.reshape(weights.shape).astype(np.int8), float(1 / deviation)


@dataclass(frozen=True)
class Detector:
    """A cell scores `scale * weights . (patch - mean)`, and a class token its cosine with `vector`."""

    weights: np.ndarray
    scale: float
    aspect: float
    vector: np.ndarray
    mean: np.ndarray
    centre: np.ndarray

    def boxes(self, patches: np.ndarray, count: int, tallness: float = 1) -> np.ndarray:
        """Return what `stretch.best_boxes` finds in patches whose height over width is `tallness`."""
        weights = self.weights.reshape(-1, len(self.mean))
        responses = Matrix(patches.reshape(-1, len(self.mean)))(weights, self.scale)
        responses -= np.float32(self.scale) * (weights @ self.mean)[:, None]
        shape = *self.weights.shape[:2], *patches.shape[:2]
        return stretch.best_boxes(responses.reshape(shape), self.aspect * tallness, STIFFNESS, count)


def _places(*shape: int) -> np.ndarray:
    """The correlation of each cell with each other."""
    return np.kron(*(DECAY ** np.abs(np.arange(n)[:, None] - np.arange(n)) for n in shape))


def _peaking_at(peak: float, values: np.ndarray) -> np.ndarray:
    return values * (peak / (np.abs(values).max() or 1))
