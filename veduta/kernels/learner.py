"""Learn a query's template from its positives, hard negatives and best matches."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from veduta.kernels import mkl
from veduta.kernels.scan import Template
from veduta.kernels.whitening import RawSpace

POSITIVE_COST = 50
"""A positive's cost, in costs of a negative."""

MATCH_WEIGHT = 2.0
"""The length of the matches' part of an expanded template, in lengths of the query's part."""


class Learner:
    """Holds the template as one vector a feature, in that feature's space.

    Windows are bytes (n, rows, columns, channels) with the features side by side. The template starts as
    the mean positive, which in whitened spaces is the closed-form detector.
    """

    def __init__(self, spaces: Sequence[RawSpace], positives: np.ndarray, cost: float, fuse: bool) -> None:
        """`cost` is C for kernels whose sum has a mean diagonal of 1. `fuse` learns their weights."""
        self._spaces, self._cost, self._fuse = spaces, cost, fuse
        self.shape = spaces[0].shape
        self._examples = [self._embed(positives)]
        self._kernels = np.stack([part @ part.T for part in self._examples[0]]).astype(float)
        self._scale = len(positives) / max(np.trace(self._kernels.sum(0)), 1e-12)
        self._limits = np.full(len(positives), cost * POSITIVE_COST)
        self._solution: mkl.Solution | None = None
        self._vectors = [part.mean(0) for part in self._examples[0]]
        self._theta = np.ones(len(spaces))

    @property
    def feature_weights(self) -> np.ndarray:
        """d = sqrt(theta), scaled to sum to 1."""
        return np.sqrt(self._theta) / np.sqrt(self._theta).sum()

    @property
    def margin(self) -> float:
        """A negative that `template()` scores above this is inside the margin."""
        return -np.inf if self._solution is None else -1 - self._solution.bias

    def weights(self) -> list[np.ndarray]:
        """One array (rows, columns, channels) a feature; a window scores `weights . (cells - mean)`."""
        return [space.template(vector) for space, vector in zip(self._spaces, self._vectors, strict=True)]

    def deviation(self) -> float:
        """The standard deviation of the score over the background, with the features taken as independent."""
        return (
            float(np.sqrt(sum(s.variance(w) for s, w in zip(self._spaces, self.weights(), strict=True))))
            or 1.0
        )

    def template(self) -> Template:
        """The template for a scan. A sixth of it may hang over an image's edge."""
        rows, columns = self.shape
        overhang = min(round(rows / 6), 2), min(round(columns / 6), 2)
        return Template.round(self.weights(), [space.mean for space in self._spaces], overhang)

    def add_negatives(self, windows: np.ndarray) -> None:
        """Retrain with more negatives, from where the last training stopped."""
        new, old = self._embed(windows), len(self._limits)
        self._examples.append(new)
        self._limits = np.append(self._limits, np.full(len(windows), -self._cost))
        self._kernels = np.pad(self._kernels, [(0, 0), (0, len(windows)), (0, len(windows))])
        for k, gram in enumerate(self._kernels):
            gram[old:] = np.concatenate([new[k] @ batch[k].T for batch in self._examples], 1)
            gram[:old, old:] = gram[old:, :old].T
        kernels = self._scale * (self._kernels if self._fuse else self._kernels.sum(0, keepdims=True))
        self._solution = mkl.solve(kernels, self._limits, start=self._solution)
        self._theta = np.broadcast_to(self._solution.theta, len(self._spaces))
        ends = np.cumsum([len(batch[0]) for batch in self._examples])
        duals = np.split((self._scale * self._solution.duals).astype(np.float32), ends[:-1])
        self._vectors = [
            np.float32(theta)
            * np.sum([a @ batch[k] for a, batch in zip(duals, self._examples, strict=True)], 0)
            for k, theta in enumerate(self._theta)
        ]

    def expand(self, windows: np.ndarray, leads: np.ndarray) -> None:
        """Add matches to the template, each by the square of its lead over the rest."""
        parts = self._embed(windows)
        lengths = np.sqrt(sum((part**2).sum(1) for part in parts))
        shares = (leads**2 / np.maximum(lengths, 1e-6)).astype(np.float32)
        matches = [shares @ part for part in parts]
        if length := _length(matches):
            gain = MATCH_WEIGHT * _length(self._vectors) / length
            self._vectors = [own + gain * more for own, more in zip(self._vectors, matches, strict=True)]

    def likeness(self, windows: np.ndarray) -> np.ndarray:
        """Return (windows, positives): each window's product with each positive at unit length."""
        positives = self._examples[0]
        lengths = np.sqrt(sum((part**2).sum(1) for part in positives))
        products = [part @ own.T for part, own in zip(self._embed(windows), positives, strict=True)]
        return np.sum(products, 0) / np.maximum(lengths, 1e-6)

    def _embed(self, windows: np.ndarray) -> list[np.ndarray]:
        parts = np.split(windows, np.cumsum([len(space.mean) for space in self._spaces])[:-1], 3)
        return [space.embed(part) for space, part in zip(self._spaces, parts, strict=True)]


def _length(vectors: Sequence[np.ndarray]) -> float:
    return float(np.sqrt(sum(float(vector @ vector) for vector in vectors)))
