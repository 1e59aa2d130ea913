"""From the evidence on some images to their scores, and from a query's scores to probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

USUAL_SCORE = 4.8
"""That of an image with no evidence."""

GOOD_SCORE = 11.0
"""The fitted points are scaled so that this is about as likely right as wrong."""

CONVINCING = 0.7
"""The least probability of a match that is called convincing."""

KNEE = 20.0
"""Evidence beyond about this many standard deviations counts by its logarithm. A near copy has hundreds."""

MARGIN_KNEE = 4.0
"""Likewise for the margins between scores, in the probability."""

MIRRORED_SHARE = 0.8
"""What evidence counts for the mirror image, so that the query itself wins where both fit."""

OTHER_POSE_SHARE = 0.9
"""What evidence counts in another pose than the query's own, since one of many is always somewhat alike."""

RIVAL_RANK = 3
"""What a cue finds beyond its candidate at this rank counts twice: one that suits the query leads clearly."""

FAMILY_RANK = 10
"""If the image at this rank scores well, the query has a whole family of matches."""

BACKGROUND_RANK = 40
"""The image at this rank shows what a query scores on mere lookalikes."""


def softened(values: np.ndarray, knee: float = KNEE) -> np.ndarray:
    return np.sign(values) * knee * np.log1p(np.abs(values) / knee)


def rival_of(values: np.ndarray) -> float:
    """The value that a column's leaders are measured against."""
    return float(np.sort(np.r_[values, np.zeros(RIVAL_RANK)])[-RIVAL_RANK])


def evidence_in(values: np.ndarray, rival: float) -> np.ndarray:
    """What some values of a column are worth, at a weight of 1. A cue that fails says nothing."""
    return softened(np.maximum(values, 0) + np.maximum(values - rival, 0))


def standing(
    scores: np.ndarray, leaders: np.ndarray, images: int, unexpanded: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """The terms of the probability of some scores. None falls as a score rises.

    `leaders` has each image's best score, best first, and the collection has so many `images`. Expansion also
    raises a cluster of wrong images, so the leaders' `unexpanded` scores say how good its examples were.
    """

    def at(rank: int, ranked: np.ndarray) -> float:
        return ranked[rank - 1] if rank <= len(ranked) else min([USUAL_SCORE, *ranked])

    before = np.array([USUAL_SCORE]) if unexpanded is None else unexpanded
    of_query = {
        "quiet_background": USUAL_SCORE - at(BACKGROUND_RANK, leaders),
        "good_examples": at(FAMILY_RANK, before) - USUAL_SCORE,
        "clear_examples": at(FAMILY_RANK, before) - at(BACKGROUND_RANK, before),
    }
    margins = {
        "score": scores - USUAL_SCORE,
        "over_next": (scores - at(2, leaders)).clip(0),
        "under_best": np.maximum(scores, at(2, leaders)) - at(1, leaders),
        "over_background": scores - at(BACKGROUND_RANK, leaders),
    }
    margins |= {name: np.full(len(scores), margin) for name, margin in of_query.items()}
    terms = {name: softened(margin, MARGIN_KNEE) for name, margin in margins.items()}
    return terms | {"bias": np.ones(len(scores)), "few_images": np.full(len(scores), -np.log(max(images, 1)))}


def signs_of_kind(evidence: Mapping[str, np.ndarray], vectors: np.ndarray) -> dict[str, np.ndarray]:
    """A kind's best images look alike as wholes, and none of them fits the query closely.

    The signs are the length of their mean vector, and each role's best and mean evidence among them.
    """
    values = {role: softened(found) for role, found in evidence.items()}
    best = np.argsort(-np.sum(list(values.values()), 0), kind="stable")[:FAMILY_RANK]
    signs = {"bias": 1, "alike": np.linalg.norm(vectors[best].mean(0))}
    for role, found in values.items():
        signs |= {f"best_{role}": found[best].max(), f"mean_{role}": found[best].mean()}
    return {name: np.array(value) for name, value in signs.items()}


def chance_of_kind(
    evidence: Mapping[str, np.ndarray], vectors: np.ndarray, coefficients: Mapping[str, float]
) -> float:
    """Among very few images, no kind can be told."""
    if len(vectors) < 2 * FAMILY_RANK:
        return 0
    return float(probabilities(signs_of_kind(evidence, vectors), coefficients))


def blend(each: Sequence[Any], shares: Sequence[float]) -> Any:
    """The weighted sum of some numbers, or of nested dictionaries of them, where an absent one is 0."""
    if not isinstance(each[0], dict):
        return float(np.dot(each, shares))
    names = dict.fromkeys(name for part in each for name in part)
    return {name: blend([part.get(name, 0) for part in each], shares) for name in names}


def probabilities(terms: Mapping[str, np.ndarray], coefficients: Mapping[str, float]) -> np.ndarray:
    """The logistic function of a weighted sum."""
    return logistic(np.sum([coefficients.get(name, 0) * term for name, term in terms.items()], 0))


def logistic(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2
