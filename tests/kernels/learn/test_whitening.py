import naive
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from skimage import data

from veduta.kernels.features.cells import UNIT
from veduta.kernels.features.grid import FEATURES, cells_of
from veduta.kernels.learn.background import TILE, Background, cut_tiles, estimate, periodogram
from veduta.kernels.learn.whitening import MARGIN, RIDGE, RawSpace, WhiteSpace

SHAPES = [(2, 2), (3, 4), (4, 5), (2, 23)]


def background_of(tiles):
    mean = tiles.mean((0, 1, 2))
    return estimate(mean, periodogram(tiles, mean), len(tiles))


@pytest.fixture(scope="module")
def levels():
    """The filter bank's cells, which are few and strongly correlated, for four photos."""
    photos = data.camera(), data.astronaut()[..., 1], data.coffee()[..., 1], data.chelsea()[:296, :448, 1]
    return [cells_of(photo.astype(np.float32), [FEATURES["filterbank"]])[0] for photo in photos]


@pytest.fixture(scope="module")
def tiles(levels):
    return cut_tiles(levels, 100)


@pytest.fixture(scope="module")
def background(tiles):
    return background_of(tiles)


def windows_of(levels, shape, count):
    every = np.concatenate([row for a in levels for row in sliding_window_view(a, (*shape, 12))[:, :, 0]])
    return np.random.default_rng(0).permutation(every)[:count]


def centred(windows, background):
    return (windows - background.mean.astype(float)).reshape(len(windows), -1) / UNIT


def torus(background, shape):
    """The covariance of the torus around a window, and the index of the window's block in such a matrix."""
    inside = np.pad(np.ones((*shape, len(background.mean))), [(0, MARGIN), (0, MARGIN), (0, 0)])
    matrix = naive.dense_covariance(background.covariance, inside.shape[:2], wrap=True)
    return matrix, np.ix_(np.flatnonzero(inside), np.flatnonzero(inside))


def numbered(rows, columns):
    """A level whose cells hold their own row and column."""
    return np.stack(np.indices((rows, columns), np.uint8), 2)


def test_tiles_are_centred_and_skip_levels_that_are_too_small():
    level = numbered(2 * TILE + 4, TILE + 6)
    expected = [level[2 : 2 + TILE, 3:-3], level[2 + TILE : -2, 3:-3]]
    np.testing.assert_array_equal(cut_tiles([level, numbered(5, 40)], 10), expected)


def test_tiles_are_spread_over_the_pyramid():
    tiles = cut_tiles([numbered(TILE, 9 * TILE)], 3)
    assert tiles[:, 0, 0, 1].tolist() == [0, 4 * TILE, 8 * TILE]


def test_a_narrow_level_is_repeated_to_fill_a_tile():
    level = numbered(5, TILE)
    np.testing.assert_array_equal(cut_tiles([level], 4), [np.tile(level, (3, 1, 1))[:TILE]])


@pytest.mark.parametrize("count", [1, 20])
def test_the_estimate_is_the_direct_sum_over_offsets(tiles, count):
    some = tiles[10 : 10 + count]
    background = background_of(some)
    np.testing.assert_allclose(background.mean, some.mean((0, 1, 2)), rtol=1e-6)
    np.testing.assert_allclose(background.covariance, naive.covariance(some, background.mean), atol=1e-7)


def test_periodograms_add_up(tiles, background):
    total = sum(periodogram(part, background.mean) for part in np.split(tiles, [1, 30]))
    summed = estimate(background.mean, total, len(tiles))
    np.testing.assert_allclose(summed.covariance, background.covariance, atol=1e-7)


@pytest.mark.parametrize("count", [1, 100])
@pytest.mark.parametrize("shape", [(1, 1), (5, 4), (2, 27)])
def test_the_spectrum_is_positive_on_any_torus(tiles, count, shape):
    matrix = naive.dense_covariance(background_of(tiles[-count:]).covariance, shape, wrap=True)
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-7)
    assert np.linalg.eigvalsh(matrix).min() > 0


def test_a_background_of_equal_cells_whitens_by_the_ridge_alone():
    space = WhiteSpace(background_of(np.full((1, TILE, TILE, 3), 40, np.uint8)), (2, 3))
    (vector,) = space.embed(np.full((1, 2, 3, 3), 104, np.uint8))
    assert vector @ vector == pytest.approx(18 * (64 / UNIT) ** 2 / RIDGE, rel=1e-5)


def test_raw_vectors_are_centred_cells(levels, background):
    windows = windows_of(levels, (3, 4), 5)
    vectors = RawSpace(background, (3, 4)).embed(windows)
    np.testing.assert_allclose(vectors, centred(windows, background), atol=1e-6)


@pytest.mark.parametrize("ridge", [RIDGE, 1e-3])
@pytest.mark.parametrize("shape", SHAPES)
def test_white_dot_products_use_the_inverse_covariance_of_the_torus(levels, background, shape, ridge):
    windows, (matrix, block) = windows_of(levels, shape, 8), torus(background, shape)
    x, vectors = centred(windows, background), WhiteSpace(background, shape, ridge).embed(windows)
    expected = x @ np.linalg.inv(matrix + ridge * np.eye(len(matrix)))[block] @ x.T
    np.testing.assert_allclose(vectors @ vectors.T, expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize("kind", [RawSpace, WhiteSpace])
@pytest.mark.parametrize("shape", SHAPES)
def test_template_is_the_adjoint_of_embed(levels, background, kind, shape):
    space, windows = kind(background, shape), windows_of(levels, shape, 8)
    vectors = space.embed(windows)
    vector = np.random.default_rng(1).standard_normal(vectors.shape[1], np.float32)
    scores = np.tensordot(windows - background.mean, space.template(vector), 3)
    np.testing.assert_allclose(scores, vectors @ vector, atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_variance_is_the_quadratic_form_on_the_torus(background, shape):
    weights, (matrix, block) = np.random.default_rng(2).normal(size=(*shape, 12)), torus(background, shape)
    expected = weights.ravel() @ matrix[block] @ weights.ravel() * UNIT**2
    assert RawSpace(background, shape).variance(weights) == pytest.approx(expected, rel=1e-4)


def test_variance_predicts_the_spread_of_scores_over_photos(levels, background):
    space, windows = WhiteSpace(background, (8, 10)), windows_of(levels, (8, 10), 2000)
    for vector in space.embed(windows[:5]):
        weights = space.template(vector)
        scores = np.tensordot(windows - background.mean, weights, 3)
        assert np.sqrt(space.variance(weights)) == pytest.approx(scores.std(), rel=0.25)


@pytest.mark.parametrize("shape", [(10, 12), (4, 30)])
def test_the_torus_is_close_to_the_exact_toeplitz_solve(levels, background, shape):
    space, windows = WhiteSpace(background, shape), windows_of(levels, shape, 10)
    matrix = naive.dense_covariance(background.covariance, shape)
    exact = np.linalg.solve(matrix + RIDGE * np.eye(len(matrix)), centred(windows, background).T).T
    for vector, expected in zip(space.embed(windows), exact, strict=True):
        weights = space.template(vector).ravel() * UNIT
        assert np.linalg.norm(weights - expected) < 0.25 * np.linalg.norm(expected)


def test_pooled_statistics_are_those_of_the_collections_together(tiles, monkeypatch):
    monkeypatch.setattr("veduta.kernels.learn.background.PRIOR_TILES", 0)
    parts = tiles[:30], tiles[30:] // 3
    pooled = Background.pooled(list(map(background_of, parts)), [len(part) / len(tiles) for part in parts])
    whole, middle = background_of(np.concatenate(parts)), slice(TILE - 2, TILE + 1)
    assert pooled.mean == pytest.approx(whole.mean, abs=1e-3)
    near = whole.covariance[middle, middle]
    assert pooled.covariance[middle, middle] == pytest.approx(near, abs=0.02 * float(near.max()))
