"""An inverted file of the words and signatures that a `Vocabulary` gives, and the votes of a query's."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from veduta.kernels.geometry.vocabulary import WORDS
from veduta.kernels.jit import kernel
from veduta.kernels.scan.dot_products import I32, I64

FARTHEST = 20
"""Signatures that differ in more bits give no vote."""

_VOTES = np.exp(-0.5 * (np.arange(FARTHEST + 1) / 8) ** 2)
_PRIOR_ENTRIES = 50
"""An image counts as having so many more, or one stray vote would put an almost blank one first."""
_BLOCK = 16  # signatures that are compared at once

u64 = np.uint64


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

    def votes(self, ballot: Ballot, sizes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return (questions, rows), for some `rows` of the images. `sizes` counts each image's entries.

        A voter votes once for an image, by its nearest signature there. The sums are scaled as a cosine
        is, so that neither a busy image nor a large question is favoured.
        """
        longest = int(np.diff(self.starts).max())
        return _scaled(_vote(ballot, self, _VOTES, len(sizes), longest), ballot.sizes, sizes, rows)


@kernel
def _vote(ballot: Ballot, filed: Postings, votes: np.ndarray, images: int, longest: int) -> np.ndarray:
    """The `longest` word has so many entries."""
    scores, room = np.zeros((len(ballot.sizes), images)), longest + _BLOCK
    others, blocks, masks = np.zeros(room, u64), np.empty(room, u64), np.empty(room, u64)
    rows, signatures = filed.rows, filed.signatures
    last_voter, last_vote = np.full(images, -1), np.zeros(images)
    for n, word in enumerate(ballot.words):
        first, size = u64(filed.starts[word]), u64(filed.starts[word + 1] - filed.starts[word])
        if not n or word != ballot.words[n - 1]:
            for entry in range(size):  # into room for a last block that is not full
                others[entry] = signatures[first + entry]
        own, voter, question, count = ballot.signatures[n], ballot.voters[n], u64(ballot.questions[n]), u64(0)
        for block in range(0, size, _BLOCK):  # without a branch, which the few near ones would mislead
            mask = _near_bits(others, block, own)
            blocks[count], masks[count] = block, mask
            count += u64(mask != 0)
        for k in range(count):
            mask = masks[k]
            while mask and blocks[k] + _lowest_bit(mask) < size:
                entry = blocks[k] + _lowest_bit(mask)
                row, vote = rows[first + entry], votes[_ones(others[entry] ^ own)]
                given = last_vote[row] * (last_voter[row] == voter)
                scores[question, row] += max(vote - given, 0)
                last_voter[row], last_vote[row] = voter, max(vote, given)
                mask &= mask - u64(1)
    return scores


@kernel
def _scaled(scores: np.ndarray, asked: np.ndarray, sizes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    scaled, factors = np.empty((len(scores), len(rows))), 1 / np.sqrt(sizes[rows] + _PRIOR_ENTRIES)
    for question in range(len(scores)):
        factor = 1 / np.sqrt(asked[question] + 1)
        for n, row in enumerate(rows):
            scaled[question, n] = scores[question, u64(row)] * factors[n] * factor
    return scaled


@intrinsic
def _near_bits(_: Any, signatures: Any, first: Any, own: Any) -> Any:
    """A bit for each of a block of signatures, which is set if that is near enough to one's `own`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = ir.VectorType(I64, _BLOCK)
        start = builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])
        others = builder.load(builder.bitcast(start, block.as_pointer()), align=8)
        alone = builder.insert_element(block(None), args[2], I32(0))
        repeated = builder.shuffle_vector(alone, alone, ir.VectorType(I32, _BLOCK)(None))
        ones = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(block, [block]), f"llvm.ctpop.v{_BLOCK}i64"
        )
        distances = builder.call(ones, [builder.xor(others, repeated)])
        is_near = builder.icmp_signed("<=", distances, block([FARTHEST] * _BLOCK))
        return builder.zext(builder.bitcast(is_near, ir.IntType(_BLOCK)), I64)

    return types.uint64(signatures, first, own), emit


@intrinsic
def _ones(_: Any, bits: Any) -> Any:
    return types.uint64(bits), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def _lowest_bit(_: Any, bits: Any) -> Any:
    return types.uint64(bits), lambda _, builder, __, args: builder.cttz(args[0], cgutils.false_bit)
