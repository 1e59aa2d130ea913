"""Fit each part of the ranking's model to some cases."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from evidence import Case
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

from veduta.kernels.learn.combination import (
    GOOD_SCORE,
    MARGIN_KNEE,
    USUAL_SCORE,
    blend,
    of_query,
    standing,
    vouched,
)

LISTED = 20
RIVALS = 50
"""The wrong images that each right one is compared with."""
UNANSWERABLE_WEIGHT = 0.5
MIXED_WEIGHT, UNANSWERED_IN_PROBABILITY = 4, 0.26
"""In the probability, the set that is most like an archive counts more, and a query with no answer less."""
KIND_BIAS = 1.0
"""Is added to the logit of a kind, since one that is missed costs more than one that is wrongly guessed."""
THINNINGS = 1, 3
"""A collection that is this many times smaller is imitated by dropping images at random, right ones too."""
LEAST_SHARE = 0.05
"""A sample with less of an intent does not teach its points."""
PLAIN_POINTS = 0.5
FIRST_PENALTY, EXPANDED_PENALTY = 0.05, 0.02
"""The weights are drawn toward equal ones, so a cue that the cases say nothing about still counts."""
RISING = "score", "over_next", "under_best", "over_background", "quiet_background"
RISING += "good_examples", "clear_examples"
LEAST_COEFFICIENTS = dict.fromkeys(RISING, 0.0) | {"few_images": 0.1}
"""A probability rises with each of these terms. The sets are too small to show all that size does."""

Term = tuple[str, str]
"""The intent that a term of a logistic model belongs to, and its name."""


class Arrays:
    """A case's evidence by role, with a row for each candidate."""

    def __init__(self, case: Case) -> None:
        self.case, self.rows = case, case.table.rows()
        values, scales = case.table.values(self.rows), case.table.scales()
        self.evidence = {column.role: scales[column].evidence_in(v) for column, v in values.items()}
        self.is_right = np.array([row.image[0] in case.right for row in self.rows], bool)
        self._images = np.unique([row.image[0] for row in self.rows], return_inverse=True)[1]

    def matrix(self, roles: Sequence[str]) -> np.ndarray:
        return np.stack([self.evidence.get(role, np.zeros(len(self.rows))) for role in roles], 1)

    def scores(self, points: Mapping[str, float]) -> np.ndarray:
        return USUAL_SCORE + self.matrix(list(points)) @ list(points.values())

    def leaders(self, points: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
        """Each image's best row and its score, best first."""
        scores = self.scores(points)
        order = np.argsort(-scores, kind="stable")
        best = order[np.sort(np.unique(self._images[order], return_index=True)[1])]
        return best, scores[best]


Points = Mapping[str, Mapping[str, float]]
"""Each intent's weight of each role."""


class Sample(NamedTuple):
    """A case's evidence, under the `intents` that were guessed for it, or the one that its user would ask."""

    arrays: Arrays
    intents: dict[str, float]
    unexpanded: np.ndarray | None = None

    @property
    def case(self) -> Case:
        return self.arrays.case

    @property
    def weight(self) -> float:
        return weight_of(self.case)

    def blended(self, points: Points) -> dict[str, float]:
        return blend([points[intent] for intent in self.intents], list(self.intents.values()))


def weight_of(case: Case) -> float:
    return case.source.share * (1 if case.right else UNANSWERABLE_WEIGHT)


def fit_points(samples: Sequence[Sample], intent: str) -> dict[str, float]:
    """Return each role's weight for an intent, on the scale where a good score is as likely right as wrong.

    A sample counts by its share of that intent. Expansion is meant for queries with many right
    images, so in its weights each of those counts alike. Otherwise each query does.
    """
    samples = [each for each in samples if each.intents.get(intent, 0) > LEAST_SHARE]
    points = dict.fromkeys(sorted({role for each in samples for role in each.arrays.evidence}), PLAIN_POINTS)
    if not (answerable := [each for each in samples if each.arrays.is_right.any()]):
        return points
    for _ in range(2):  # an image's best row and a right one's rivals follow the weights
        points = _fit_points(answerable, intent, points)
    alone = [Sample(each.arrays, {intent: each.intents[intent]}) for each in samples]
    terms, is_right, weights = _listed(alone, {intent: points}, (1,), lambda each: each.weight)
    line = {(intent, name): terms[intent, name] for name in ("bias", "score")}
    bias, slope = logistic(line, is_right, weights).values()
    even_score = MARGIN_KNEE * np.expm1(-bias / slope / MARGIN_KNEE)
    scale = float(np.clip((GOOD_SCORE - USUAL_SCORE) / even_score, 0.2, 5))
    return {role: scale * weight for role, weight in points.items()}


def fit_probability(samples: Sequence[Sample], points: Points) -> dict[str, dict[str, float]]:
    """Return each intent's coefficients, and as `signs` those that all share."""
    terms, is_right, weights = _listed(samples, points, THINNINGS, _in_probability)
    fitted = defaultdict(dict)
    for (intent, name), coefficient in logistic(terms, is_right, weights, least=LEAST_COEFFICIENTS).items():
        fitted[intent][name] = coefficient
    return fitted


def _in_probability(sample: Sample) -> float:
    weight = (
        sample.weight * vouched(sample.intents) * (MIXED_WEIGHT if sample.case.source.name == "mixed" else 1)
    )
    return weight if sample.case.right else weight * UNANSWERED_IN_PROBABILITY


def _fit_points(samples: Sequence[Sample], intent: str, start: dict[str, float]) -> dict[str, float]:
    """Maximise the likelihood that a softmax of the scores picks each right image from among its rivals."""
    is_expanded = intent.endswith("_expanded")
    differences, weights, penalty = [], [], EXPANDED_PENALTY if is_expanded else FIRST_PENALTY
    for each in samples:
        arrays, share = each.arrays, each.weight * each.intents[intent]
        leaders, matrix = arrays.leaders(start)[0], arrays.matrix(list(start))
        right = leaders[arrays.is_right[leaders]][:LISTED]
        wrong = leaders[~arrays.is_right[leaders]][:RIVALS]
        rivals = np.pad(matrix[wrong], [(0, RIVALS - len(wrong)), (0, 0)], constant_values=-100)
        differences += [np.vstack([matrix[row], rivals]) - matrix[row] for row in right]
        weights += [share if is_expanded else share / min(LISTED, len(each.case.right))] * len(right)
    gaps, weight = np.array(differences), np.divide(weights, sum(weights))

    def loss(points: np.ndarray) -> tuple[float, np.ndarray]:
        logits, unusual = gaps @ points, points - PLAIN_POINTS
        gradient = np.tensordot(weight[:, None] * softmax(logits, 1), gaps, 2) + 2 * penalty * unusual
        return weight @ logsumexp(logits, 1) + penalty * unusual @ unusual, gradient

    found = minimize(loss, list(start.values()), jac=True, bounds=[(0.01, None)] * len(start))
    return dict(zip(start, found.x.tolist(), strict=True))


def _listed(
    samples: Sequence[Sample], points: Points, thinnings: Sequence[int], weigh: Callable[[Sample], float]
) -> tuple[dict[Term, np.ndarray], np.ndarray, np.ndarray]:
    """The terms of the probability of each listed image, whether it is right, and its weight."""
    terms, is_right, weights, random = [], [], [], np.random.default_rng(0)
    for each in samples:
        arrays, total = each.arrays, sum(each.intents.values())
        each = each._replace(intents={intent: share / total for intent, share in each.intents.items()})
        leaders, scores = arrays.leaders(each.blended(points))
        for thinning in thinnings:
            kept = random.random(len(leaders)) < 1 / thinning
            kept[:1] |= arrays.is_right[leaders[:1]]
            terms.append(_terms(each, scores[kept], thinning))
            is_right.append(arrays.is_right[leaders[kept][:LISTED]])
            weights += [weigh(each) * total / thinning] * len(is_right[-1])
    joined = {
        name: np.concatenate(
            [case_terms.get(name, 0 * right) for case_terms, right in zip(terms, is_right, strict=True)]
        )
        for name in sorted({name for case_terms in terms for name in case_terms})
    }
    return joined, np.concatenate(is_right), np.array(weights)


def _terms(sample: Sample, scores: np.ndarray, thinning: int) -> dict[Term, np.ndarray]:
    unexpanded = None if sample.unexpanded is None else sample.unexpanded[::thinning]
    margins = standing(scores[:LISTED], scores, sample.case.images // thinning, unexpanded)
    terms = {("signs", name): sign * margins["bias"] for name, sign in of_query(sample.case.signs).items()}
    for intent, share in sample.intents.items():
        terms |= {(intent, name): share * term for name, term in margins.items()}
    return terms


def logistic(
    terms: Mapping[Term, np.ndarray],
    truth: np.ndarray,
    weights: np.ndarray,
    penalty: float = 1e-4,
    least: Mapping[str, float] = {},
) -> dict[Term, float]:
    """Some coefficients have a `least` value, and a bias has no penalty."""
    matrix, weights = np.stack(list(terms.values()), 1), weights / weights.sum()
    sizes = np.sqrt(weights @ matrix**2) + 1e-3  # terms of one size converge sooner
    matrix, penalties = matrix / sizes, penalty * np.array([name != "bias" for _, name in terms]) / sizes**2

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        logits = matrix @ scaled
        value = weights @ (np.logaddexp(0, logits) - truth * logits) + penalties @ scaled**2
        return value, (weights * (expit(logits) - truth)) @ matrix + 2 * penalties * scaled

    bounds = [(least.get(name, -np.inf) * size, None) for (_, name), size in zip(terms, sizes, strict=True)]
    found = minimize(loss, np.zeros(len(terms)), jac=True, bounds=bounds, options={"maxiter": 400})
    return dict(zip(terms, (found.x / sizes).tolist(), strict=True))


def fit_kind(cases: Sequence[Case], is_kind: Sequence[bool]) -> dict[str, float]:
    names = sorted({name for case in cases for name in case.signs} - {"enough_images"})
    terms = {("kind", name): np.array([case.signs.get(name, 0) for case in cases]) for name in names}
    terms["kind", "bias"] = np.ones(len(cases))
    fitted = logistic(terms, np.array(is_kind), np.array([weight_of(case) for case in cases]), 1e-3)
    return {name: value + KIND_BIAS * (name == "bias") for (_, name), value in fitted.items()}
