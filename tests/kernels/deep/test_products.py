"""Products of int8 matrices, and the whitening that rests on them."""

import numpy as np
import pytest

from veduta.kernels.deep import products
from veduta.kernels.deep.patches import quantise, unit
from veduta.kernels.deep.whitening import Whitening, cosines


@pytest.mark.parametrize("vnni", {False, products.has_vnni()})
@pytest.mark.parametrize(
    "shape", [(1, 1, 4), (7, 65, 384), (64, 4100, 16), (13, 5, 1024), (3, 9, 7), (0, 2, 8)]
)
def test_both_paths_give_the_exact_integers(monkeypatch, vnni, shape):
    monkeypatch.setattr(products, "has_vnni", lambda: vnni)
    rng, (rows, columns, depth) = np.random.default_rng(0), shape
    left, right = (rng.integers(-127, 128, (count, depth), np.int8) for count in (rows, columns))
    left[:1], right[:1] = 127, -127
    assert (products.products(left, right[::-1]) == left.astype(int) @ right[::-1].T.astype(int)).all()


@pytest.mark.skipif(not products.has_vnni(), reason="the processor lacks VNNI")
@pytest.mark.parametrize("shape", [(1, 1, 4), (101, 130, 384), (7, 64, 1536)])
def test_a_rounded_layer_is_as_good_for_faint_rows_as_for_strong_ones(shape):
    rng, (rows, columns, depth) = np.random.default_rng(0), shape
    sizes = np.geomspace(1e-3, 1e3, rows, dtype=np.float32)[:, None]
    values, weights = (rng.standard_normal((count, depth), np.float32) for count in (rows, columns))
    layer = products.RoundedLayer(weights, bias := rng.standard_normal(columns, np.float32))
    (found,) = layer((sizes * values)[None])
    assert (found - bias) / sizes == pytest.approx(values @ weights.T, abs=0.05 * depth**0.5)
    assert (layer(0 * values) == bias).all()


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
