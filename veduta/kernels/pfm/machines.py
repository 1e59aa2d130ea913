"""Support vector machines on a Gram matrix that may be indefinite, and how well they do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.optimize import minimize_scalar
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.svm import SVC

PENALTY = 1e4
FOLDS = 3
DENSE = 1500
"""The lowest eigenvalue of a larger matrix is found by Lanczos's iteration, to 1e-4 of the diagonal."""


def eigenvalue_shift(gram: np.ndarray) -> float:
    """What the diagonal needs to make a symmetric matrix positive semi-definite."""
    if len(gram) <= DENSE:
        return max(-float(scipy.linalg.eigvalsh(gram, subset_by_index=(0, 0))[0]), 0.0)
    # The iteration's tolerance is relative, so an eigenvalue near 0 is moved away from there first.
    offset = float(np.abs(gram.diagonal()).mean()) or 1.0
    moved = LinearOperator(gram.shape, lambda x: gram @ x - offset * x, dtype=float)
    start = np.random.default_rng(0).normal(size=len(gram))
    (value,), vectors = eigsh(moved, 1, which="SA", v0=start, ncv=min(80, len(gram)), tol=1e-4)
    error = np.linalg.norm(moved @ vectors[:, 0] - value * vectors[:, 0])
    return max(float(error - value - offset), 0.0)


def make_definite(gram: np.ndarray) -> float:
    """Add the shift to the diagonal in place, and return it."""
    shift = eigenvalue_shift(gram)
    gram[np.diag_indices_from(gram)] += shift
    return shift


@dataclass(frozen=True)
class Machine:
    """One SVM for each class against the rest or, for two classes, one for the second against the first."""

    coefficients: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def fit(
        cls, gram: np.ndarray, labels: np.ndarray, penalty: float = PENALTY, weights: np.ndarray | None = None
    ) -> Machine:
        """`labels` count from 0, and each occurs. `weights` scale each set's penalty."""
        targets = _targets(labels)
        coefficients, intercepts = np.zeros(targets.shape), np.zeros(targets.shape[1])
        for n, target in enumerate(targets.T):
            svm = SVC(C=penalty, kernel="precomputed").fit(gram, target, weights)
            coefficients[svm.support_, n], intercepts[n] = svm.dual_coef_[0], svm.intercept_[0]
        return cls(coefficients, intercepts)

    def trimmed(self) -> tuple[np.ndarray, Machine]:
        """Return the indices of the support sets, and the machine on those alone."""
        support = np.flatnonzero(self.coefficients.any(1))
        return support, Machine(self.coefficients[support], self.intercepts)

    def scores(self, gram: np.ndarray) -> np.ndarray:
        """Return (sets, classes) from the similarities (sets, training sets)."""
        values = gram @ self.coefficients + self.intercepts
        return np.c_[-values, values] if values.shape[1] == 1 else values


def held_out_scores(
    gram: np.ndarray, labels: np.ndarray, penalty: float = PENALTY, weights: np.ndarray | None = None
) -> np.ndarray:
    """Score each set by the machine of the other folds. Each label must occur twice."""
    order, folds = np.argsort(labels, kind="stable"), np.empty(len(labels), int)
    folds[order] = np.arange(len(labels)) % FOLDS
    scores = np.empty((len(labels), labels.max() + 1))
    for fold in range(FOLDS):
        held, rest = folds == fold, folds != fold
        machine = Machine.fit(
            gram[np.ix_(rest, rest)], labels[rest], penalty, None if weights is None else weights[rest]
        )
        scores[held] = machine.scores(gram[np.ix_(held, rest)])
    return scores


def cross_validate(gram: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the area under the curve and the accuracy on held-out sets. The matrix is made definite."""
    make_definite(gram)
    scores = held_out_scores(gram, labels)
    return area_under_curve(scores, labels), float((scores.argmax(1) == labels).mean())


def sharpness(scores: np.ndarray, labels: np.ndarray) -> float:
    """The factor on the scores whose softmax fits the labels best. As Platt did, it trusts none fully."""
    targets = (len(labels) * np.eye(scores.shape[1])[labels] + 1) / (len(labels) + scores.shape[1])

    def loss(exponent: float) -> float:
        return -float((targets * log_softmax(np.exp(exponent) * scores, 1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 8), method="bounded").x))


def area_under_curve(scores: np.ndarray, labels: np.ndarray) -> float:
    """The mean over classes of the chance that a member outscores another set."""
    members = labels[:, None] == np.arange(scores.shape[1])
    return round(float(roc_auc_score(members, scores)), 12)  # so that equal areas tie


def roc(scores: np.ndarray, positive: np.ndarray, rates: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the accuracy at the equal error rate, and the true positive rate at some false ones."""
    false, true, _ = roc_curve(positive, scores)
    return 1 - float(np.interp(0, false + true - 1, false)), np.interp(rates, false, true)


def _targets(labels: np.ndarray) -> np.ndarray:
    return labels[:, None] == np.arange(labels.max() == 1, labels.max() + 1)
