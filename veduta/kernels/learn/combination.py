"""From the evidence on some images to their scores, and from a query's scores to probabilities."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

USUAL_SCORE = 4.8
"""That of an image with no evidence."""

GOOD_SCORE = 11.0
"""The fitted points are scaled so that this is about as likely right as wrong."""

CONVINCING = 0.85
"""The least probability of a match that is called convincing."""

KNEE = 20.0
"""Evidence beyond about this many standard deviations counts by its logarithm. A near copy has hundreds."""

MARGIN_KNEE = 4.0
"""Likewise for the margins between scores in the probability, and for the trust in a cue's box."""

MIRRORED_SHARE = 0.8
"""What evidence counts for the mirror image, so that the query itself wins where both fit."""

OTHER_POSE_SHARE = 0.9
"""What it counts in another pose than the query's own, and in a coarse pass, which has less of it."""

ROUGH_TRUST = 0.35
EXACT_TRUST = 0.8
"""How fast the weight of a cue's outline grows with its evidence. Fitting one for each cue gains nothing."""

RIVAL_RANK = 3
"""A cue's margin over its image at this rank counts three times: one that suits the query leads clearly."""

FAMILY_RANK = 10
"""If the image at this rank scores well, the query has a whole family of matches."""

BACKGROUND_RANK = 40
"""The image at this rank shows what a query scores on mere lookalikes."""

COLUMN_BACKGROUND_RANK = 30
"""Likewise in one column. A costly cue fills few more rows than this."""

COMMON_LOGIT = 10.0
"""A block of text is a kind, unless keypoints prove a match. No test set has one, so this is not fitted."""

TELLING_SIGNS = "alike", "figures", "best_keypoints", "best_lines"
"""Matches deserve less belief if the best all look alike or are figures, and more if one of them is proven.

A book is full of figures in one style, which all score high against each other.
"""


def softened(values: Any, knee: float = KNEE) -> Any:
    return np.sign(values) * knee * np.log1p(np.abs(values) / knee)


def trust_in(value: float, exact: bool) -> float:
    """The logarithm of an outline's weight. That of a cue which is `exact` to a pixel soon decides alone."""
    return (EXACT_TRUST if exact else ROUGH_TRUST) * softened(max(value, 0), MARGIN_KNEE)


class Scale(NamedTuple):
    """What a column's values are measured against. Their margin over the `rival` counts three times."""

    rival: float = 0
    ceiling: float = math.inf

    @classmethod
    def of(cls, values: np.ndarray, images: np.ndarray, of_family: bool) -> Self:
        """`images` has the number of each value's image.

        What was learned from a family tells who belongs to it, and not which member is most like the query.
        """
        best = np.zeros(len(values) + FAMILY_RANK)
        np.maximum.at(best, images, values)
        best.sort()
        return cls(float(best[-RIVAL_RANK]), float(best[-FAMILY_RANK]) if of_family else math.inf)

    def evidence_in(self, values: np.ndarray) -> np.ndarray:
        """What some values are worth, at a weight of 1. A cue that fails says nothing."""
        values = np.clip(values, 0, self.ceiling)
        return softened(values + 2 * np.maximum(values - self.rival, 0))


def standing(
    scores: np.ndarray, leaders: np.ndarray, images: int, unexpanded: np.ndarray | None = None
) -> dict[str, Any]:
    """The terms of the probability of some scores. None falls as a score rises.

    `leaders` has each image's best score, best first, and the collection has so many `images`. Expansion also
    raises a cluster of wrong images, so the leaders' `unexpanded` scores say how good its examples were.
    """

    def at(rank: int, ranked: np.ndarray) -> float:
        return ranked[rank - 1] if rank <= len(ranked) else min([USUAL_SCORE, *ranked])

    before = np.array([USUAL_SCORE]) if unexpanded is None else unexpanded
    shared = {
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
    margins |= {name: np.full(len(scores), margin) for name, margin in shared.items()}
    terms = {name: softened(margin, MARGIN_KNEE) for name, margin in margins.items()}
    return terms | {"bias": np.ones(len(scores)), "few_images": np.full(len(scores), -np.log(max(images, 1)))}


def signs_in(
    evidence: Mapping[str, np.ndarray], vectors: np.ndarray, is_figure: np.ndarray
) -> dict[str, float]:
    """Describe a query by what each role has found in some rows, by their vectors and by their figures.

    A kind's best images look `alike` as wholes, none fits the query closely, and many others fit it a little.
    """
    if not len(vectors):
        return {}
    values = {role: softened(found) for role, found in evidence.items()}
    best = np.argsort(-np.sum(list(values.values()), 0), kind="stable")[:FAMILY_RANK]
    signs = {"alike": float(np.linalg.norm(vectors[best].mean(0))), "figures": is_figure[best].mean()}
    signs["enough_images"] = len(vectors) >= 2 * FAMILY_RANK
    for role, found in values.items():
        signs[f"best_{role}"], signs[f"mean_{role}"] = found[best].max(), found[best].mean()
        padded = np.r_[found, np.zeros(COLUMN_BACKGROUND_RANK)]
        signs[f"background_{role}"] = np.sort(padded)[-COLUMN_BACKGROUND_RANK]
    return {name: float(value) for name, value in signs.items()}


def chance_of_kind(signs: Mapping[str, float], coefficients: Mapping[str, float]) -> float:
    """Among very few images, no kind can be told."""
    chance = probabilities({**signs, "bias": 1}, {"common": COMMON_LOGIT, **coefficients})
    return float(chance) * signs.get("enough_images", 0)


def of_query(signs: Mapping[str, float]) -> dict[str, float]:
    """The terms of the probability that all of a query's matches share."""
    return {name: float(softened(signs.get(name, 0), MARGIN_KNEE)) for name in TELLING_SIGNS}


def vouched(shares: Mapping[str, float]) -> float:
    """The factor on every probability, given the intents' shares. It is small if a kind is only guessed.

    A stamp that the collection lacks also finds a family of round things, and only the user can tell that
    from a search for a kind. A slight suspicion costs next to nothing.
    """
    kind = sum(share for intent, share in shares.items() if intent.startswith("kind"))
    return 1 - kind**4 if len(shares) > 1 else 1


def likeliest(shares: Mapping[str, float]) -> str:
    """The intent that has the largest share, before and after expansion together."""
    intents = [name.removesuffix("_expanded") for name in shares]
    return max(intents, key=lambda intent: shares.get(intent, 0) + shares.get(f"{intent}_expanded", 0))


def blend(each: Sequence[Any], shares: Sequence[float]) -> Any:
    """The weighted sum of some numbers, or of nested dictionaries of them, where an absent one is 0."""
    if not isinstance(each[0], dict):
        return float(np.dot(each, shares))
    names = dict.fromkeys(name for part in each for name in part)
    return {name: blend([part.get(name, 0) for part in each], shares) for name in names}


def probabilities(terms: Mapping[str, Any], coefficients: Mapping[str, float]) -> np.ndarray:
    """The logistic function of a weighted sum."""
    return logistic(np.array(sum(coefficients.get(name, 0) * term for name, term in terms.items())))


def logistic(logits: np.ndarray | float) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2
