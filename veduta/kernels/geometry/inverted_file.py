"""An inverted file over local descriptors, with Hamming embedding (Jegou, Douze and Schmid, ECCV 2008).

A descriptor is filed under its nearest word, with 64 bits that say where it lies in that word's cell.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from veduta.kernels.jit import kernel

WORDS, BITS = 1024, 64
SAMPLES_A_WORD = 40

FARTHEST = 20
"""Signatures that differ in more bits give no vote."""

_VOTES = np.exp(-0.5 * (np.arange(FARTHEST + 1) / 8) ** 2)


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
            words = np.concatenate(
                [_nearness(part, centres).argmax(1) for part in np.array_split(samples, 8)]
            )
            np.add.at(sums := centres.copy(), words, samples)
            centres = sums / (np.bincount(words, minlength=len(centres))[:, None] + np.float32(1))
        residuals = samples - centres[words]
        axes = np.linalg.eigh(residuals.T @ residuals)[1][:, -BITS:]
        mixing = np.linalg.qr(random.normal(size=(BITS, BITS)))[0][: axes.shape[1]]
        return cls(centres, (axes @ mixing).astype(np.float32))

    def encode(self, descriptors: np.ndarray, choices: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return each descriptor's nearest words and its uint64 signature in each, in order of word."""
        nearness, each, chosen = _nearness(descriptors, self.centres), np.arange(len(descriptors)), []
        for _ in range(min(choices, len(self.centres))):
            chosen.append(nearness.argmax(1))
            nearness[each, chosen[-1]] = -np.inf
        words = np.stack(chosen, 1)
        bits = (descriptors @ self.planes)[:, None] > (self.centres @ self.planes)[words]
        order = words.ravel().argsort(kind="stable")  # so that a look-up reads each word's entries once
        return words.ravel()[order], np.packbits(bits, -1).view("<u8").ravel()[order]


class Postings(NamedTuple):
    """Of some images: where each word's entries start, and each entry's image and signature."""

    starts: np.ndarray
    rows: np.ndarray
    signatures: np.ndarray

    @classmethod
    def of(cls, images: list[tuple[np.ndarray, np.ndarray]]) -> Self:
        words, signatures = map(np.concatenate, zip(*images, strict=True))
        rows = np.repeat(np.arange(len(images)), [len(filed) for filed, _ in images])
        order = words.argsort(kind="stable")
        return cls(np.searchsorted(words[order], np.arange(WORDS + 1)), rows[order], signatures[order])

    def votes(self, words: np.ndarray, signatures: np.ndarray, images: int) -> np.ndarray:
        """Score each image. A descriptor of the query votes once for it, by its nearest signature there."""
        return _vote(words, signatures, self.starts, self.rows, self.signatures, _VOTES, np.zeros(images))


def _nearness(descriptors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return descriptors @ centres.T - (centres**2).sum(1) / 2


@kernel
def _vote(
    words: np.ndarray,
    signatures: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    filed: np.ndarray,
    votes: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    for n, word in enumerate(words):
        row, best, signature = -1, 0.0, signatures[n]
        for entry in range(np.uint64(starts[word]), np.uint64(starts[word + 1])):
            distance = _ones(filed[entry] ^ signature)
            if distance <= FARTHEST:
                if rows[entry] != row:
                    row, best = rows[entry], 0.0
                scores[row] += max(votes[distance] - best, 0)
                best = max(votes[distance], best)
    return scores


@intrinsic
def _ones(_: Any, bits: Any) -> Any:
    return types.int64(bits), lambda _, builder, __, args: builder.ctpop(args[0])
