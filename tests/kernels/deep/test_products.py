"""Products of int8 matrices, and the whitening that rests on them."""

import numpy as np
import pytest

from veduta.kernels.deep import products
from veduta.kernels.deep.patches import quantise, unit
from veduta.kernels.deep.whitening import Whitening, cosines


@pytest.mark.parametrize("vnni", {False, products._has_vnni()})
@pytest.mark.parametrize(
    "shape", [(1, 1, 4), (7, 65, 384), (64, 4100, 16), (13, 5, 1024), (3, 9, 7), (0, 2, 8)]
)
def test_both_paths_give_the_exact_integers(monkeypatch, vnni, shape):
    monkeypatch.setattr(products, "_has_vnni", lambda: vnni)
    rng, (rows, columns, depth) = np.random.default_rng(0), shape
    left, right = (rng.integers(-127, 128, (count, depth), np.int8) for count in (rows, columns))
    left[:1], right[:1] = 127, -127
    assert (products.products(left, right[::-1]) == left.astype(int) @ right[::-1].T.astype(int)).all()


def test_whitened_cosines_are_those_of_the_formula():
    rng = np.random.default_rng(0)
    patches = quantise(
        rng.normal(size=(3000, 300)) @ (rng.normal(size=(300, 300)) * 0.99 ** np.arange(300)) + 5
    )
    mean, covariance = patches.mean(0), np.cov(patches.T)
    variances, axes = np.linalg.eigh(covariance)
    exact = unit((patches[:50] - mean) @ (axes / np.sqrt(variances.clip(variances[-1] / 1000)))[:, -256:])
    white = Whitening(mean, covariance)(patches[:50])
    assert cosines(white, white) == pytest.approx(exact @ exact.T, abs=0.02)
