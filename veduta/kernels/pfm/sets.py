"""Sets of features and the measure between them, checked once and laid out for the compiled loops."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from veduta.errors import InputError, check_choice
from veduta.kernels.pfm.matching import BOTH, CONSTRAINTS
from veduta.kernels.pfm.similarities import (
    FEATURE_KERNELS,
    MAX_SELECTION,
    SUMMATION,
    feature_kernel,
    gram_block,
)

LARGEST_SET = 2000
NAMED = {"summation": SUMMATION, "max-selection": MAX_SELECTION, "optimal-assignment": BOTH}

Block = tuple[np.ndarray, np.ndarray]
"""Some sets: float32 features end to end, and where each set begins and then where the last ends."""


def check_matrix(values: Any, name: str, axes: str) -> np.ndarray:
    """Return finite numbers in two dimensions, neither of them empty."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must have the shape {axes}, but its rows differ in length.") from None
    if array.dtype.kind not in "buif":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.ndim != 2 or not array.size:
        raise InputError(f"{name} must have the shape {axes} with at least one of each, not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds {'NaN' if np.isnan(array).any() else 'an infinite value'}.")
    return array


def check_c(c: Any) -> float:
    if isinstance(c, str) or np.ndim(c) or np.asarray(c).dtype.kind not in "uif" or not c >= 0:
        raise InputError(f"C must be a number from 0 to infinity, not {c!r}: it cannot be negative or NaN.")
    return float(c)


def check_size(features: int, name: str) -> None:
    if features > LARGEST_SET:
        raise InputError(f"{name} has {features:,} features, and a set may have {LARGEST_SET:,} at most.")


@dataclass(frozen=True)
class Measure:
    """How two sets are compared, for one or more values of C."""

    cs: tuple[float, ...]
    constraint: str
    similarity: str
    feature_kernel: str
    gamma: float

    @classmethod
    def of(cls, c: Any, constraint: str, similarity: str, feature_kernel: str, gamma: float) -> Measure:
        check_choice("constraint", constraint, CONSTRAINTS)
        check_choice("similarity", similarity, ("pfm", *NAMED))
        check_choice("feature_kernel", feature_kernel, FEATURE_KERNELS)
        if np.asarray(gamma).dtype.kind not in "uif" or np.ndim(gamma) or not 0 < gamma < np.inf:
            raise InputError(f"`gamma` must be a positive number, not {gamma!r}.")
        if not (cs := tuple(map(check_c, c if np.ndim(c) else [c]))):
            raise InputError("The list of values of C is empty.")
        return cls(cs, constraint, similarity, feature_kernel, float(gamma))

    def pack(self, sets: Iterable[Any], name: str, first: int, width: int) -> Block:
        """Check sets whose features have `width` values, and which messages number from `first`."""
        arrays = []
        for n, values in enumerate(sets, first):
            array = check_matrix(values, f"{name}[{n}]", "(features, values)")
            check_size(len(array), f"{name}[{n}]")
            if array.shape[1] != width:
                raise InputError(
                    f"{name}[{n}] has features of {array.shape[1]} values, and the first set of {width}."
                )
            if self.feature_kernel == "chi2" and array.min() < 0:
                raise InputError(
                    f"{name}[{n}] has a negative value. The chi2 kernel takes histograms; rbf does not."
                )
            if np.abs(array).max() > 1e15:
                raise InputError(f"{name}[{n}] has a value beyond 1e15, whose square would overflow.")
            arrays.append(array)
        features = np.concatenate(arrays, dtype=np.float32, casting="unsafe")
        if self.feature_kernel == "cosine":
            features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-30)
        return np.ascontiguousarray(features), np.cumsum([0, *map(len, arrays)])

    def feature_similarities(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return k for one pair of sets."""
        x, y = (_laid_out(self.pack([values], "sets", 0, first.shape[1]))[0] for values in (first, second))
        k = np.empty((len(x), len(y)))
        feature_kernel(x, y, FEATURE_KERNELS.index(self.feature_kernel), self.gamma, k)
        return k

    def between(self, left: Block, right: Block | None) -> np.ndarray:
        """Return (values of C, left sets, right sets). Without `right`, compare `left` with itself."""
        pfm, other = self.similarity == "pfm", left if right is None else right
        rule = CONSTRAINTS.index(self.constraint) if pfm else NAMED[self.similarity]
        settings = FEATURE_KERNELS.index(self.feature_kernel), self.gamma, rule, np.where(pfm, self.cs, 0.0)
        out = np.empty((len(self.cs), len(left[1]) - 1, len(other[1]) - 1))
        gram_block(_laid_out(left), _laid_out(other), settings, right is None, out)
        if np.isnan(out).any():
            raise ArithmeticError("The PFM solver did not converge on a pair of sets.")
        return out


def _laid_out(block: Block) -> Block:
    """Pad features with zeros to whole turns of the vectorised loops, whose remainder would be scalar.

    The copies are also writable: numba would compile anew for read-only arrays from another process.
    """
    return np.pad(block[0], [(0, 0), (0, -block[0].shape[1] % 32)]), block[1].copy()
