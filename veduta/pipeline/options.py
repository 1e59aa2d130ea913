"""The options of a search, with their defaults and limits."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from veduta.errors import InputError, check_count
from veduta.pipeline.hash_miner import HashMiner
from veduta.pipeline.miners import CodeMiner, ExactMiner
from veduta.pipeline.registry import choose

METHODS = "mkl", "concat", "whitened"
RERANKS = "none", "pfm"
MINERS: dict[str, type[ExactMiner]] = {"codes": CodeMiner, "exact": ExactMiner, "hash": HashMiner}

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
        paper: The paper's settings: raw kernels, every image mined, ten rounds, no expansion.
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
    paper: bool


@dataclass(frozen=True)
class Plan:
    """Options that are complete and checked."""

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
            if given.get(name, choices[0]) not in choices:
                raise InputError(f"`{name}` must be one of {', '.join(choices)}, not {given[name]!r}.")
        if given.get("method") == "whitened":
            if clash := [
                name for name in ("paper", "rounds", "keep_out", "expand", "negatives") if given.get(name)
            ]:
                raise InputError(
                    f"The whitened method is one pass with no training, so `{clash[0]}` does not apply."
                )
            given |= {"rounds": 0, "keep_out": 0, "expand": 0}
        given["features"] = choose(given.get("features", stored), stored)
        return cls(**(_PAPER if given.get("paper") else _USUAL) | given)
