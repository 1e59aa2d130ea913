"""From the evidence on some images to their scores, and from a query's scores to probabilities."""

from collections.abc import Mapping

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
    """What some values of a column are worth, at a weight of 1."""
    return softened(values + np.maximum(values - rival, 0))


def standing(
    scores: np.ndarray, leaders: np.ndarray, images: int, unexpanded: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """The terms of the probability of some scores. None falls as a score rises.

    `leaders` has each image's best score, best first, and the collection has so many `images`. Expansion also
    raises a cluster of wrong images, so the leaders' `unexpanded` scores say how good its examples were.
    """

    def at(rank: int, ranked: np.ndarray) -> float:
        return ranked[rank - 1] if rank <= len(ranked) else min([USUAL_SCORE, *ranked])

    examples = 0 if unexpanded is None else at(FAMILY_RANK, unexpanded) - USUAL_SCORE
    margins = {
        "score": scores - USUAL_SCORE,
        "over_next": (scores - at(2, leaders)).clip(0),
        "under_best": np.maximum(scores, at(2, leaders)) - at(1, leaders),
        "over_background": scores - at(BACKGROUND_RANK, leaders),
        "good_examples": np.full(len(scores), examples),
    }
    terms = {name: softened(margin, MARGIN_KNEE) for name, margin in margins.items()}
    return terms | {"bias": np.ones(len(scores)), "few_images": np.full(len(scores), -np.log(max(images, 1)))}


def probabilities(terms: Mapping[str, np.ndarray], coefficients: Mapping[str, float]) -> np.ndarray:
    """The logistic function of a weighted sum."""
    return logistic(np.sum([coefficients.get(name, 0) * term for name, term in terms.items()], 0))


def logistic(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2
