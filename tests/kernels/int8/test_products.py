"""Products of int8 matrices, and the whitening that rests on them."""

import numpy as np
import pytest
from scipy.special import ndtr, softmax

from veduta.kernels.deep.patches import quantise, unit
from veduta.kernels.deep.transformer import FloatBlock
from veduta.kernels.deep.whitening import Whitening, cosines_with
from veduta.kernels.int8 import products
from veduta.kernels.int8.tiles import ROWS, tile_rows
from veduta.kernels.int8.transformer import Block, BlockWeights, Perceptron


@pytest.mark.parametrize("height", sorted({0, min(ROWS, tile_rows()), tile_rows()}))
@pytest.mark.parametrize(
    "shape", [(1, 1, 4), (7, 65, 384), (64, 4100, 16), (101, 5, 1024), (3, 9, 7), (0, 2, 8)]
)
def test_every_path_gives_the_exact_integers(monkeypatch, height, shape):
    monkeypatch.setattr(products, "tile_rows", lambda: height)
    rng, (rows, columns, depth) = np.random.default_rng(0), shape
    left, right = (rng.integers(-127, 128, (count, depth), np.int8) for count in (rows, columns))
    left[:1], left[1:2], right[:1] = 127, -64, 127
    exact, matrix = left.astype(int) @ right[::-1].T.astype(int), products.Matrix(right[::-1], 0.5, 3)
    assert (matrix(left, 2) == exact + 3).all()


@pytest.mark.skipif(not tile_rows(), reason="the processor lacks AVX2")
@pytest.mark.parametrize("count", [1, 50, 131])
def test_a_block_in_8_bits_follows_its_formula(count):
    rng, shapes = np.random.default_rng(0), [*[(128, 128)] * 4, (256, 128), (128, 256)]

    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    def norm(values, n):
        return (values - values.mean(1)[:, None]) / values.std(1)[:, None] * norms[n][0] + norms[n][1]

    def layer(values, n):
        return values @ layers[n][0].T + layers[n][1]

    layers = [(normal(*shape) / shape[1] ** 0.5, normal(shape[0]) / 4) for shape in shapes]
    layers[4][1][7], layers[5][0][:, 7] = 100, 5 * (np.arange(128) < 2)  # an outlier in the hidden values
    norms, tokens = [(1 + normal(128) / 2, normal(128) / 4) for _ in range(2)], normal(count, 128)
    queries, keys, values = (layer(norm(tokens, 0), n).reshape(-1, 2, 64).swapaxes(0, 1) for n in range(3))
    mixed = softmax(queries @ keys.swapaxes(1, 2) / 8, 2) @ values
    attended = tokens + layer(mixed.swapaxes(0, 1).reshape(-1, 128), 3)
    hidden = layer(norm(attended, 1), 4)
    change = attended + layer(hidden * ndtr(hidden), 5) - tokens
    weights = BlockWeights(norms[0], *layers[:4], norms[1], *layers[4:], heads=2, epsilon=1e-6)
    for block, error in ((Block(weights, Perceptron(weights)), 0.04), (FloatBlock(weights), 0.001)):
        assert (block(tokens) - tokens - change)[:, 2:].std() < error * change[:, 2:].std()


def test_whitened_cosines_are_those_of_the_formula():
    rng = np.random.default_rng(0)
    patches = quantise(
        rng.normal(size=(3000, 300)) @ (rng.normal(size=(300, 300)) * 0.99 ** np.arange(300)) + 5
    )
    mean, covariance = patches.mean(0), np.cov(patches.T)
    variances, axes = np.linalg.eigh(covariance)
    exact = unit((patches[:50] - mean) @ (axes / np.sqrt(variances.clip(variances[-1] / 1000)))[:, -256:])
    white = Whitening(mean, covariance)(patches[:50])
    assert cosines_with(white)(white) == pytest.approx(exact @ exact.T, abs=0.02)
