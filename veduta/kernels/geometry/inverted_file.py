"""An inverted file over local descriptors, with Hamming embedding (Jegou, Douze and Schmid, ECCV 2008).

A descriptor is filed under its nearest word, with 64 bits that say where it lies in that word's cell.
"""

from dataclasses import dataclass
from functools import cached_property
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
            nearness = cls(centres, np.empty(0))._nearness
            words = np.concatenate([nearness(part).argmax(1) for part in np.array_split(samples, 8)])
            np.add.at(sums := centres.copy(), words, samples)
            centres = sums / (np.bincount(words, minlength=len(centres))[:, None] + np.float32(1))
        residuals = samples - centres[words]
        axes = np.linalg.eigh(residuals.T @ residuals)[1][:, -BITS:]
        mixing = np.linalg.qr(random.normal(size=(BITS, BITS)))[0][: axes.shape[1]]
        return cls(centres, (axes @ mixing).astype(np.float32))

    def encode(self, descriptors: np.ndarray, choices: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return each descriptor's nearest words and its uint64 signature in each, in order of word."""
        nearness, each, chosen = self._nearness(descriptors), np.arange(len(descriptors)), []
        for _ in range(min(choices, len(self.centres))):
            chosen.append(nearness.argmax(1))
            nearness[each, chosen[-1]] = -np.inf
        words = np.stack(chosen, 1)
        bits = (descriptors @ self.planes)[:, None] > self._thresholds[words]
        order = words.ravel().argsort(kind="stable")  # so that a look-up reads each word's entries once
        return words.ravel()[order], np.packbits(bits, -1).view("<u8").ravel()[order]

    def _nearness(self, descriptors: np.ndarray) -> np.ndarray:
        products = descriptors @ self.centres.T
        return np.subtract(products, self._half_squares, out=products)

    @cached_property
    def _half_squares(self) -> np.ndarray:
        return (self.centres**2).sum(1) / 2

    @cached_property
    def _thresholds(self) -> np.ndarray:
        return self.centres @ self.planes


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

    def votes(self, words: np.ndarray, signatures: np.ndarray, images: int, by_word: bool) -> np.ndarray:
        """Score each image. A descriptor of the query votes once for it, by its nearest signature there.

        `by_word`, those of one word have one vote together, so a row of windows counts as one window.
        """
        firsts = np.flatnonzero(np.diff(words, prepend=-1)) if by_word else np.arange(len(words))
        return _vote(words[firsts], np.append(firsts, len(words)), signatures, self, _VOTES, images)


@kernel
def _vote(
    words: np.ndarray,
    voters: np.ndarray,
    signatures: np.ndarray,
    filed: Postings,
    votes: np.ndarray,
    images: int,
) -> np.ndarray:
    """Each voter has one of the `words`. `voters` says where its `signatures` start."""
    scores = np.zeros(images)
    for voter, word in enumerate(words):
        row, best = -1, 0.0
        for entry in range(np.uint64(filed.starts[word]), np.uint64(filed.starts[word + 1])):
            distance = BITS
            for n in range(np.uint64(voters[voter]), np.uint64(voters[voter + 1])):
                distance = min(distance, _ones(filed.signatures[entry] ^ signatures[n]))
            if distance <= FARTHEST:
                if filed.rows[entry] != row:
                    row, best = filed.rows[entry], 0.0
                scores[row] += max(votes[distance] - best, 0)
                best = max(votes[distance], best)
    return scores


@intrinsic
def _ones(_: Any, bits: Any) -> Any:
    return types.int64(bits), lambda _, builder, __, args: builder.ctpop(args[0])
