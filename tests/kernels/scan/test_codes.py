import numpy as np
import pytest
import skimage.data
from PIL import Image

from veduta.kernels.features.grid import CLASSICAL, cells_of
from veduta.kernels.learn import background
from veduta.kernels.scan.codes import CENTRE, LENGTH, SPREAD, CellCoder
from veduta.kernels.scan.windows import Template


@pytest.fixture(scope="module")
def fitted():
    photos = skimage.data.camera(), skimage.data.astronaut()
    levels = [cells_of(np.asarray(Image.fromarray(p).convert("L"), np.float32), CLASSICAL) for p in photos]
    backgrounds, cells = [], []
    for feature in zip(*levels, strict=True):
        tiles = background.cut_tiles(feature, 100)
        mean = tiles.mean((0, 1, 2))
        backgrounds.append(background.estimate(mean, background.periodogram(tiles, mean), len(tiles)))
        cells.append(tiles.reshape(-1, len(mean)))
    return CellCoder.fit(backgrounds, np.cov(np.hstack(cells).T)), cells


def test_codes_follow_the_formula_whatever_the_batch(fitted):
    coder, cells = fitted
    codes = coder.encode(cells)
    expected = np.clip(
        CENTRE + coder.gains * ((np.hstack(cells) - coder.mean.astype(float)) @ coder.projection), 0, 127
    )
    assert codes.shape == (len(cells[0]), LENGTH)
    assert np.abs(codes - expected).max() < 0.501
    assert (coder.encode([part[777:5000] for part in cells]) == codes[777:5000]).all()


def test_codes_are_uncorrelated_and_fill_their_range(fitted):
    coder, cells = fitted
    assert np.cov(coder.encode(cells).T) / SPREAD**2 == pytest.approx(np.eye(LENGTH), abs=0.15)


@pytest.mark.parametrize("channels", [np.arange(67), np.arange(31, 43)])
def test_the_code_template_is_the_least_squares_fit_to_the_exact_one(fitted, channels):
    coder, cells = fitted
    weights = np.random.default_rng(0).normal(size=(1, 1, len(channels)))
    exact = Template.round([weights], [coder.mean[channels]], (0, 0))
    scores = (
        np.hstack(cells)[:, channels] @ exact.weights[0].ravel().astype(float) * exact.scale + exact.offset
    )
    codes, short = coder.encode(cells).astype(float), coder.template(exact, channels)
    ours = codes @ short.weights[0].ravel() * short.scale + short.offset
    best = (codes - CENTRE) @ np.linalg.lstsq(codes - CENTRE, scores)[0]
    assert np.linalg.norm(ours - best) < 0.06 * np.linalg.norm(best)
