"""An inverted file over local descriptors, with Hamming embedding (Jegou, Douze and Schmid, ECCV 2008).

A descriptor is filed under its nearest word, with 64 bits that say where it lies in that word's cell.
"""

from collections.abc import Sequence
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


class Ballot(NamedTuple):
    """The descriptors of some questions, in order of word, so that each word's entries are read once.

    Each has the number of its voter and of its question. `sizes` counts those of each question.
    """

    words: np.ndarray
    signatures: np.ndarray
    voters: np.ndarray
    questions: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, encoded: Sequence[tuple[np.ndarray, np.ndarray]], by_word: bool) -> Self:
        """`by_word`, the descriptors of one word have one vote together: a row of windows counts as one."""
        words, signatures = map(np.concatenate, zip(*encoded, strict=True))
        sizes = np.array([len(own) for own, _ in encoded])
        questions, order = np.repeat(np.arange(len(sizes)), sizes), words.argsort(kind="stable")
        voters = questions * WORDS + words if by_word else np.arange(len(words))
        return cls(words[order], signatures[order], voters[order], questions[order], sizes)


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

    def votes(self, ballot: Ballot, images: int) -> np.ndarray:
        """Return (questions, images). A voter votes once for an image, by its nearest signature there."""
        return _vote(ballot, self, _VOTES, images)


@kernel
def _vote(ballot: Ballot, filed: Postings, votes: np.ndarray, images: int) -> np.ndarray:
    scores, near = np.zeros((len(ballot.sizes), images)), np.empty(np.diff(filed.starts).max(), np.uint32)
    last_voter, last_vote = np.full(images, -1), np.zeros(images)
    for n, word in enumerate(ballot.words):
        first, end = filed.starts[word], filed.starts[word + 1]
        own, others, count = ballot.signatures[n], filed.signatures[first:end], np.uint64(0)
        for entry in range(len(others)):  # without a branch, which the few near ones would mislead
            near[count] = entry
            count += np.uint64(_ones(others[entry] ^ own) <= FARTHEST)
        for k in range(count):
            row, vote = filed.rows[first + near[k]], votes[_ones(others[near[k]] ^ own)]
            given = last_vote[row] if last_voter[row] == ballot.voters[n] else 0.0
            scores[ballot.questions[n], row] += max(vote - given, 0)
            last_voter[row], last_vote[row] = ballot.voters[n], max(vote, given)
    return scores


@intrinsic
def _ones(_: Any, bits: Any) -> Any:
    return types.int64(bits), lambda _, builder, __, args: builder.ctpop(args[0])
