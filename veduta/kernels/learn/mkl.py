"""Multiple kernel learning with an l2 norm on the kernel weights.

    minimise  1/2 sum_k |v_k|^2 / theta_k  +  sum_i C_i hinge_i  +  L/2 |theta|^2

This is the cross-domain matching paper's equation 5, with theta = d^2, C = 1 / (2 lambda) and
L = mu / lambda. It is solved by turns: an SVM on `sum_k theta_k K_k`, then theta in closed form.
"""

from dataclasses import dataclass

import numpy as np

from veduta.kernels.learn import svm

MOST_TURNS = 500
_REVIVED = 0.01  # of the largest weight: one that starts smaller would grow too slowly to be noticed


@dataclass(frozen=True)
class Solution:
    """An example x scores `sum_k theta[k] * (K_k(x, examples) @ duals) + bias`.

    `penalty` is the L for which this is the optimum.
    """

    duals: np.ndarray
    bias: float
    theta: np.ndarray
    penalty: float


def solve(
    kernels: np.ndarray,
    limits: np.ndarray,
    *,
    penalty: float | None = None,
    start: Solution | None = None,
    tolerance: float = 1e-3,
) -> Solution:
    """Learn from `kernels` (features, n, n) and `limits`, each example's cost C_i times its label.

    Without a `penalty` L, theta keeps the norm of equal weights of 1, which sets L from the data.
    `start` may be the solution for the first few of the examples.
    """
    duals, theta = np.zeros(len(limits)), np.ones(len(kernels))
    if start is not None:
        duals[: len(start.duals)], theta = start.duals, np.maximum(start.theta, _REVIVED * start.theta.max())
    for _ in range(MOST_TURNS):
        bias = svm.train(np.tensordot(theta, kernels, 1), limits, duals, tolerance)
        energy = np.maximum(kernels @ duals @ duals, 1e-30)
        roots = np.cbrt(theta) ** 2 * np.cbrt(energy)
        direction = roots / np.linalg.norm(roots)
        if penalty is None:
            new = direction * np.sqrt(len(kernels))
        else:
            new = direction * np.linalg.norm(roots) / np.cbrt(2 * penalty)
        if np.abs(new - theta).max() <= tolerance * theta.max():
            return Solution(duals, bias, theta, float(np.linalg.norm(energy) / (2 * np.linalg.norm(theta))))
        theta = np.maximum(new, 1e-9 * new.max())
    raise ArithmeticError(f"The feature weights did not settle in {MOST_TURNS} turns.")
