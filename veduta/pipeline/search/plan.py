"""The options of a search, with their defaults and limits."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, TypedDict

import numpy as np

from veduta.errors import InputError, check_choice, check_count
from veduta.pipeline.feature_registry import choose
from veduta.pipeline.search.cues.hash_miner import HashMiner
from veduta.pipeline.search.cues.miners import CodeMiner, ExactMiner
from veduta.pipeline.snapshot import filters
from veduta.storage.manifest import DINO

METHODS = "mkl", "concat", "whitened"
RERANKS = "none", "pfm"
MINERS: dict[str, type[ExactMiner]] = {"codes": CodeMiner, "exact": ExactMiner, "hash": HashMiner}

MOST_ANGLES = 36
DRAFT_TOP = 50

_USUAL: dict[str, Any] = {"miner": "codes", "rounds": 2, "keep_out": 40, "expand": 20}
_PAPER: dict[str, Any] = {"miner": "exact", "rounds": 10, "keep_out": 0, "expand": 0}
_LIMITS = {
    "top": (1, 100_000),
    "boxes": (1, 100),
    "rounds": (0, 30),
    "keep_out": (0, 100_000),
    "expand": (0, 1000),
}


class Options(TypedDict, total=False):
    """The keywords of `Collection.search`. None asks for the default.

    Attributes:
        top: How many images to return (20).
        boxes: How many boxes an image at most (1).
        method: "mkl" learns the features' weights, "concat" keeps them equal, and "whitened" is the
            closed-form template with no mining and no expansion.
        features: Which of the store's features to use (all).
        miner: How windows are found: "codes" scans short codes and rescores the best images, "exact"
            scores every window in full, and "hash" ranks exactly but mines by the paper's hyperplane
            hashing, for which `build_hashes` comes first.
        rounds: Rounds of mining at most (2).
        keep_out: How many of the first pass's best images may give no negatives (40).
        expand: How many of the best matches are blended into the template (20).
        negatives: Another store, to mine negatives from in place of this one.
        rerank: "pfm" scores the best matches again with parts that may move; "none" does not (default).
        mirror: Also look for the query's mirror image.
        rotations: Also look for the query turned: to this many evenly spaced angles, up to 36, or by each
            of a list of degrees clockwise.
        min_score: Leave out the matches that score less.
        include, exclude: Patterns for the paths of the images to search.
        date: A year, month or day, or a span such as "1900..1914" or `(1900, None)`.
        where: Values that the metadata must have, as {"city": "Venice"} or "city=Venice". Of several
            values for one column, any will do.
        near: Latitude, longitude and kilometres, or text such as "45.43,12.34,30mi".
        exclude_source: Leave out the query's own picture, and its copies.
        all_copies: List copies of one picture as matches of their own.
        paper: The paper's settings: raw kernels, every image mined, ten rounds, no expansion, no dino.
    """

    top: int | None
    boxes: int | None
    method: str | None
    features: str | Sequence[str] | None
    miner: str | None
    rounds: int | None
    keep_out: int | None
    expand: int | None
    negatives: str | os.PathLike[str] | None
    rerank: str | None
    mirror: bool
    rotations: int | str | Sequence[float] | None
    min_score: float | None
    include: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    date: str | int | Sequence[Any] | None
    where: str | Sequence[str] | Mapping[str, Any] | None
    near: str | Sequence[float | str] | None
    exclude_source: bool
    all_copies: bool
    paper: bool


@dataclass(frozen=True)
class Plan:
    """Options that are complete and checked. `features` are those on the grid."""

    features: tuple[str, ...]
    miner: str
    rounds: int
    keep_out: int
    expand: int
    top: int = 20
    boxes: int = 1
    method: str = "mkl"
    negatives: str | os.PathLike[str] | None = None
    rerank: str = "none"
    mirror: bool = False
    paper: bool = False
    dino: bool = False
    angles: tuple[float, ...] = (0.0,)
    min_score: float | None = None
    filters: Mapping[str, Any] = field(default_factory=dict)
    exclude_source: bool = False
    all_copies: bool = False
    room: int = 3

    @property
    def depth(self) -> int:
        """Images to rank, which leaves `room` for that many copies of each of the top ones."""
        return self.top if self.all_copies else self.top + (self.room - 1) * min(max(self.top, 20), 50)

    @property
    def draft(self) -> Plan:
        """The plan of a ranking that is shown while the training goes on."""
        return replace(self, top=min(self.top, DRAFT_TOP), expand=0, rerank="none", room=Plan.room)

    @property
    def views(self) -> int:
        return len(self.angles) * (2 if self.mirror else 1)

    @classmethod
    def of(cls, options: Options, stored: Sequence[str]) -> Plan:
        if unknown := sorted(set(options) - set(Options.__annotations__)):
            raise TypeError(
                f"A search has no option {unknown[0]!r}. It has: {', '.join(Options.__annotations__)}."
            )
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        for name in _LIMITS.keys() & given.keys():
            check_count(name, given[name], *_LIMITS[name])
        for name, choices in (("method", METHODS), ("miner", tuple(MINERS)), ("rerank", RERANKS)):
            check_choice(name, given.get(name, choices[0]), choices)
        if given.get("method") == "whitened":
            if clash := [
                name for name in ("paper", "rounds", "keep_out", "expand", "negatives") if given.get(name)
            ]:
                raise InputError(
                    f"The whitened method is one pass with no training, so `{clash[0]}` does not apply."
                )
            given |= {"rounds": 0, "keep_out": 0, "expand": 0}
        if not isinstance(least := given.get("min_score", 0), Real) or math.isnan(least):
            raise InputError(f"`min_score` must be a number, not {least!r}.")
        usual = [name for name in stored if name != DINO] if given.get("paper") else stored
        features = choose(given.get("features", usual), stored)
        given |= {"features": tuple(name for name in features if name != DINO), "dino": DINO in features}
        limits = {name: given.pop(name) for name in filters.NAMES if name in given}
        given["filters"] = {name: value for name, value in limits.items() if value not in ((), [])}
        given["angles"] = _angles(given.pop("rotations", 1))
        return cls(**(_PAPER if given.get("paper") else _USUAL) | given)


def _angles(rotations: Any) -> tuple[float, ...]:
    """Return degrees from 0 to under 360, with 0 first."""
    listed = rotations.replace("°", "").replace(",", " ").split() if isinstance(rotations, str) else rotations
    try:
        numbers = np.array(listed, float).ravel()
    except (TypeError, ValueError):
        numbers = np.array([])
    if not len(numbers) or not np.isfinite(numbers).all() or isinstance(rotations, bool):
        raise InputError(f"`rotations` is a count, such as 4, or degrees, such as -15,15. Got {rotations!r}.")
    if np.ndim(rotations) == 0 and len(numbers) == 1 and numbers[0] in range(1, MOST_ANGLES + 1):
        numbers = np.linspace(0, 360, int(numbers[0]), endpoint=False)
    angles = np.unique(np.r_[0, (numbers % 360).round(2) % 360])
    if len(angles) > MOST_ANGLES:
        raise InputError(f"`rotations` gives {len(angles)} angles, and the limit is {MOST_ANGLES}.")
    return tuple(angles.tolist())
