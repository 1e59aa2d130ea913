"""PFM between sets of 9 x 200 histograms on one core, against scikit-learn with POT and with SciPy.

usage: uv run --with pot python benchmarks/pfm.py
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import numpy as np
import ot
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.pairwise import chi2_kernel
from threadpoolctl import threadpool_limits

import veduta

C = 0.1
BLOCK = 256
"""Sets along the side of one block of a Gram matrix, which is computed on one core."""


def histograms(count: int, seed: int) -> np.ndarray:
    """Each cell has 400 words, drawn from a mix that its image's cells partly share."""
    rng = np.random.default_rng(seed)
    images = rng.dirichlet(np.full(200, 0.7), count)
    return (
        np.array([[rng.multinomial(400, rng.dirichlet(60 * mix + 0.01)) for _ in range(9)] for mix in images])
        / 400
    )


def with_pot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    def pair(k: np.ndarray) -> float:
        return (ot.smooth.smooth_ot_dual(np.ones(9), np.ones(9), -k, 2 * C, reg_type="l2") * k).sum()

    return np.array([[pair(chi2_kernel(a, b)) for b in right] for a in left])


def with_scipy(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    blocks = chi2_kernel(left.reshape(-1, 200), right.reshape(-1, 200)).reshape(len(left), 9, -1, 9)
    return np.array(
        [[k[linear_sum_assignment(k, maximize=True)].sum() for k in row] for row in blocks.swapaxes(1, 2)]
    )


def compare(name: str, c: float, peer, side: int) -> None:
    left, right = histograms(BLOCK, 0), histograms(BLOCK, 1)
    gap = np.abs(veduta.pfm.gram(left, right, c=c)[:side, :side] - peer(left[:side], right[:side])).max()
    ours, theirs = peers.side_by_side(
        lambda: veduta.pfm.gram(left, right, c=c), lambda: peer(left[:side], right[:side]), repeats=3
    )
    ours, theirs = ours / BLOCK**2 * 1e6, theirs / side**2 * 1e6
    print(
        f"C = {c}: {ours:.1f} us a pair, {name} {theirs:.0f} us: ratio {theirs / ours:.1f}; "
        f"largest gap {gap:.1g}"
    )


if __name__ == "__main__":
    print(peers.machine())
    with threadpool_limits(1):
        compare("chi2_kernel + POT", C, with_pot, 12)
        compare("batched chi2_kernel + linear_sum_assignment", 0, with_scipy, 100)
