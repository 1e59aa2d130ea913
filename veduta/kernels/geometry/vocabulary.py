"""Words for local descriptors, with Hamming embedding (Jegou, Douze and Schmid, ECCV 2008).

A descriptor is filed under its nearest word, with 64 bits that say where it lies in that word's cell.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

WORDS, BITS = 1024, 64
SAMPLES_A_WORD = 40


@dataclass(frozen=True)
class Vocabulary:
    """`centres` (words, channels) from k-means, and `planes` (channels, bits) through each of them."""

    centres: np.ndarray
    planes: np.ndarray

    @classmethod
    def fit(cls, samples: np.ndarray) -> Self:
        random = np.random.default_rng(0)
        samples = random.permutation(
            np.vstack([np.zeros_like(samples, shape=(1, samples.shape[1])), samples])
        )
        centres = samples[: min(len(samples) // SAMPLES_A_WORD + 1, WORDS)].copy()
        for _ in range(5):
            halves = _half_squares(centres)
            words = np.concatenate(
                [(part @ centres.T - halves).argmax(1) for part in np.array_split(samples, 8)]
            )
            np.add.at(sums := centres.copy(), words, samples)
            centres = sums / (np.bincount(words, minlength=len(centres))[:, None] + np.float32(1))
        residuals = samples - centres[words]
        axes = np.linalg.eigh(residuals.T @ residuals)[1][:, -BITS:]
        mixing = np.linalg.qr(random.normal(size=(BITS, BITS)))[0][: axes.shape[1]]
        return cls(centres, (axes @ mixing).astype(np.float32))

    def encode(self, descriptors: np.ndarray, choices: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return each descriptor's nearest words and its uint64 signature in each."""
        nearness, each, chosen = descriptors @ self.centres.T, np.arange(len(descriptors)), []
        nearness -= self._halves
        for _ in range(min(choices, len(self.centres))):
            chosen.append(nearness.argmax(1))
            nearness[each, chosen[-1]] = -np.inf
        words = np.stack(chosen, 1)
        bits = (descriptors @ self.planes)[:, None] > self._thresholds[words]
        return words.ravel(), np.packbits(bits, -1).view("<u8").ravel()

    @cached_property
    def _halves(self) -> np.ndarray:
        return _half_squares(self.centres)

    @cached_property
    def _thresholds(self) -> np.ndarray:
        return self.centres @ self.planes


def _half_squares(centres: np.ndarray) -> np.ndarray:
    """The nearest centre is the one whose product with a descriptor exceeds this by most."""
    return (centres**2).sum(1) / 2
