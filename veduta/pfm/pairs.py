"""Match one pair of sets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from veduta.errors import check_choice
from veduta.kernels.pfm import matching, sets


@dataclass(frozen=True, eq=False)
class Matching:
    """`probabilities[i, j]` is how likely feature i matches feature j; `similarity` is their sum with k."""

    probabilities: np.ndarray
    similarity: float


def match(k: ArrayLike, c: float = 5.0, constraint: str = "both") -> Matching:
    """Solve for the matching probabilities alpha between two sets.

        maximise  sum(alpha * k) - c * sum(alpha^2)    with  0 <= alpha <= 1,  sum(alpha) = min(n_x, n_y)

    Args:
        k: The similarities (n_x, n_y) between their features.
        c: From 0, for a hard matching, to infinity, for equal probabilities.
        constraint: "x" also holds `alpha.sum(0) <= 1`, "y" holds `alpha.sum(1) <= 1`, "both" holds
            both, and "none" neither.

    Raises:
        InputError: `k` is not a matrix of finite numbers, or `c` is negative or NaN.
        ArithmeticError: The solver did not converge.
    """
    similarities = np.array(sets.check_matrix(k, "k", "(n_x, n_y)"), float, order="C")
    sets.check_size(max(similarities.shape), "A side of k")
    rule, alpha = check_choice("constraint", constraint, matching.CONSTRAINTS), np.empty_like(similarities)
    similarity = matching.solve(similarities, sets.check_c(c), rule, alpha)
    if np.isnan(similarity):
        raise ArithmeticError("The PFM solver did not converge.")
    return Matching(alpha, float(similarity))
