"""Learn a query's template from its positives, hard negatives and best matches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from veduta.kernels.learn import mkl
from veduta.kernels.learn.whitening import RawSpace
from veduta.kernels.scan.windows import Template

BY_CHANCE = 4.8, 1.1
"""The mean and standard deviation of an unrelated image's best window, in units of `Learner.deviation`."""

POSITIVE_COST = 50
"""A positive's cost, in costs of a negative."""

MATCH_WEIGHT = 2.0
"""The length of the matches' part of an expanded template, in lengths of the query's part."""

RIGHT_WEIGHT = 1.2
WRONG_WEIGHT = 0.4
"""Likewise for the examples and right marks together, and for the wrong marks."""


class Learner:
    """Holds the template as one vector a feature, in that feature's space.

    Windows are bytes (n, rows, columns, channels) with the features side by side. The template starts as
    the mean positive, which in whitened spaces is the closed-form detector.
    """

    def __init__(
        self,
        spaces: Sequence[RawSpace],
        positives: np.ndarray,
        cost: float,
        fuse: bool,
        kept: np.ndarray | None = None,
    ) -> None:
        """`cost` is C for kernels whose sum has a mean diagonal of 1. `fuse` learns their weights.

        `kept` (rows, columns) says how much each cell counts. At 0, it counts as the mean cell.
        """
        self._spaces, self._cost, self._fuse, self._positives = spaces, cost, fuse, positives
        self.shape, self.mean = spaces[0].shape, np.concatenate([space.mean for space in spaces])
        self._kept = np.ones(self.shape, bool) if kept is None else kept
        self._restored: tuple[list[np.ndarray], float] | None = None
        self._steering: list[np.ndarray] | None = None
        self._examples = [self._embed(positives)]
        self._kernels = np.stack([part @ part.T for part in self._examples[0]]).astype(float)
        self._scale = len(positives) / max(np.trace(self._kernels.sum(0)), 1e-12)
        self._limits = np.full(len(positives), cost * POSITIVE_COST)
        self._solution: mkl.Solution | None = None
        self._vectors = [part.mean(0) for part in self._examples[0]]
        self._theta = np.ones(len(spaces))

    def state(self) -> dict[str, np.ndarray]:
        """What `restore` needs. None of it depends on the spaces."""
        arrays = {"positives": self._positives, "kept": self._kept, "theta": np.array(self._theta)}
        return arrays | {"weights": np.concatenate(self.weights(), 2), "length": np.array(self._length())}

    @classmethod
    def restore(cls, spaces: Sequence[RawSpace], state: Mapping[str, np.ndarray]) -> Learner:
        """Return a learner with a trained template, which can be expanded but not trained further."""
        learner = cls(spaces, state["positives"], 0, False, state["kept"])
        learner._restored = learner._by_feature(state["weights"]), float(state["length"])
        learner._vectors, learner._theta = [np.zeros_like(v) for v in learner._vectors], state["theta"]
        return learner

    def without_examples(self) -> Learner:
        """The same template, without the memory that its negatives take."""
        return self.restore(self._spaces, self.state())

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
        weights = [
            s.template(v) * self._kept[..., None] for s, v in zip(self._spaces, self._vectors, strict=True)
        ]
        return list(map(np.add, weights, self._restored[0])) if self._restored else weights

    def deviation(self) -> float:
        """The standard deviation of the score over the background, with the features taken as independent."""
        variances = [space.variance(part) for space, part in zip(self._spaces, self.weights(), strict=True)]
        return float(np.sqrt(sum(variances))) or 1.0

    def template(self) -> Template:
        """The template for a scan. A sixth of it may hang over an image's edge."""
        rows, columns = self.shape
        overhang = min(round(rows / 6), 2), min(round(columns / 6), 2)
        return Template.round(self.weights(), [space.mean for space in self._spaces], overhang)

    def steer(self, right: Sequence[np.ndarray], wrong: Sequence[np.ndarray]) -> None:
        """Move the template toward some windows and away from others, now and after each training.

        Unrelated windows of unit length sum to about the root of their number, so that divides each sum.
        """
        self._steering = [np.zeros_like(vector) for vector in self._vectors]
        for windows, gain in ((right, RIGHT_WEIGHT), (wrong, -WRONG_WEIGHT)):
            if windows:
                sums = self._blend(np.stack(windows), np.full(len(windows), gain / len(windows) ** 0.5))
                self._steering = list(map(np.add, self._steering, sums))
        self._move(self._steering, self._length())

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
        if self._steering:
            self._move(self._steering, self._length())

    def expand(self, windows: np.ndarray, weights: np.ndarray) -> None:
        """Add matches to the template. Each has a weight of up to 1, so a few count for less."""
        if length := _length(matches := self._blend(windows, weights)):
            gain = MATCH_WEIGHT * weights.sum() / (weights.sum() + 1)
            self._move(matches, gain * self._length() / length)

    def likeness(self, windows: np.ndarray) -> np.ndarray:
        """Return (windows, positives): each window's product with each positive at unit length."""
        positives, centred = self._examples[0], self._kept[..., None] * (windows - self.mean)
        lengths = np.sqrt(sum((part**2).sum(1) for part in positives))
        templates = [space.template(part) for space, part in zip(self._spaces, positives, strict=True)]
        both = centred, np.concatenate(templates, 3)
        flat = (np.ascontiguousarray(cells, np.float32).reshape(len(cells), -1) for cells in both)
        # A matrix product would round a window by how many others there are.
        return np.einsum("wc,pc->wp", *flat) / np.maximum(lengths, 1e-6)

    def _blend(self, windows: np.ndarray, shares: np.ndarray) -> list[np.ndarray]:
        """A weighted sum of windows, each at unit length."""
        parts = self._embed(windows)
        lengths = np.sqrt(sum((part**2).sum(1) for part in parts))
        return [(shares / np.maximum(lengths, 1e-6)).astype(np.float32) @ part for part in parts]

    def _move(self, direction: Sequence[np.ndarray], gain: float) -> None:
        self._vectors = [vector + gain * step for vector, step in zip(self._vectors, direction, strict=True)]

    def _embed(self, windows: np.ndarray) -> list[np.ndarray]:
        if (self._kept < 1).any():
            windows = self.mean + self._kept[..., None] * (windows - self.mean)
        return [
            space.embed(part) for space, part in zip(self._spaces, self._by_feature(windows), strict=True)
        ]

    def _by_feature(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum([len(space.mean) for space in self._spaces])[:-1], -1)

    def _length(self) -> float:
        return self._restored[1] if self._restored else _length(self._vectors)


def _length(vectors: Sequence[np.ndarray]) -> float:
    return float(np.sqrt(sum(float(vector @ vector) for vector in vectors)))
