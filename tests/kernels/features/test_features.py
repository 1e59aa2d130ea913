import naive
import numpy as np
import pytest
from PIL import Image
from skimage import data

from veduta.errors import InputError
from veduta.kernels.features.cells import CELL, LARGEST, even_contrast
from veduta.kernels.features.grid import CLASSICAL, FEATURES, cells_of
from veduta.kernels.features.pyramid import FEWEST_CELLS, grid, level_pixels, level_sizes, pyramid
from veduta.pipeline.feature_registry import choose, known

CAMERA = data.camera()
PICTURES = {
    "camera": CAMERA[64:256, 128:384],
    "brick": data.brick()[:136, :72],
    "text": data.text()[40:144, :328],
    "one cell": CAMERA[160:168, 250:258],
    "one row": CAMERA[160:168, 120:400],
    "one column": CAMERA[60:260, 250:258],
    "noise": np.random.default_rng(0).integers(0, 256, (40, 56)),
    "squares": np.kron(np.indices((6, 8)).sum(0) % 2 * 255, np.ones((12, 12))),
    "flat": np.full((24, 32), 200),
    "black": np.zeros((16, 16)),
}


def pixels(name):
    return np.array(PICTURES[name], np.float32, order="C")


def apart(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b)


@pytest.mark.parametrize("picture", PICTURES)
def test_even_contrast_agrees_with_its_twin(picture):
    image = pixels(picture)
    np.testing.assert_allclose(even_contrast(image), naive.even_contrast(image), rtol=1e-5)


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize("name", FEATURES)
def test_feature_agrees_with_its_twin(name, picture):
    image = pixels(picture)
    (cells,) = cells_of(image, [FEATURES[name]])
    assert cells.dtype == np.uint8
    assert cells.shape == (image.shape[0] // CELL, image.shape[1] // CELL, FEATURES[name].channels)
    assert cells.max() <= LARGEST
    errors = apart(cells, getattr(naive, name)(naive.even_contrast(image)))
    assert errors.max() <= 1
    assert errors.mean() < 0.05  # truncating where the twin rounds would give 0.5


def test_a_flat_picture_has_no_edges_and_is_similar_to_itself_everywhere():
    hog, filterbank, ssim = cells_of(pixels("flat"), CLASSICAL)
    assert not hog.any()
    assert not filterbank.any()
    assert (ssim == round(256 * 2 / np.sqrt(4 * 24))).all()


@pytest.mark.parametrize("step", range(4))
def test_stripes_fall_in_the_channel_of_their_direction(step):
    y, x = np.indices((64, 64))
    angle = step * np.pi / 4
    stripes = 128 + 100 * np.sin((x * np.cos(angle) + y * np.sin(angle)) * 2 * np.pi / 8)
    hog, filterbank, ssim = (cells[4, 4] for cells in cells_of(stripes.astype(np.float32), CLASSICAL))
    assert abs(hog[18:27].argmax() * 20 - step * 45) <= 10
    assert filterbank[4:8].argmax() == step
    assert ssim[:8].argmax() % 4 == (step + 2) % 4


@pytest.mark.parametrize(("gain", "shift", "most"), [(1, -60, 1), (1, 100, 1), (2, 0, 1), (0.4, 90, 4)])
def test_contrast_and_brightness_do_not_count(gain, shift, most):
    image = pixels("camera")
    for before, after in zip(
        cells_of(image, CLASSICAL), cells_of(gain * image + shift, CLASSICAL), strict=True
    ):
        assert apart(before, after).max() <= most


def test_a_negative_differs_only_in_the_sign_of_its_gradients():
    image = pixels("camera")
    before, after = (np.concatenate(cells_of(a, CLASSICAL), 2) for a in (image, 255 - image))
    after[..., :18] = np.roll(after[..., :18], 9, 2)
    assert apart(before, after).max() <= 1


def test_features_are_chosen_in_a_fixed_order():
    assert choose(" SSIM, hog,hog,", known()) == choose(["ssim", "hog"], known()) == ("hog", "ssim")


@pytest.mark.parametrize(("names", "blamed"), [("hog,surf", "not surf"), ("", "empty"), ([], "empty")])
def test_unknown_features_are_refused(names, blamed):
    with pytest.raises(InputError, match=blamed):
        choose(names, known())


@pytest.mark.parametrize("size", [(4000, 3000), (3000, 4000), (3000, 1000), (900, 2000), (500, 500)])
def test_levels_have_the_same_areas_up_to_3_to_1(size):
    sizes = np.array(level_sizes(size, 400))
    scales = np.sqrt(400 * 300 / np.prod(size)) * 2 ** (-np.arange(13) / 5)
    np.testing.assert_allclose(sizes, np.outer(scales, size), atol=0.5)
    assert np.prod(grid(sizes[0])) == pytest.approx(400 * 300 / CELL**2, rel=0.05)


@pytest.mark.parametrize(
    ("size", "resolution", "finest"),
    [
        ((40, 30), 400, (400, 300)),
        ((12000, 1000), 400, (2400, 200)),
        ((900, 9000), 400, (200, 2000)),
        ((192_000, 1000), 400, (19_200, 100)),
        ((40, 30), 1600, (400, 300)),
        ((320, 240), 1600, (640, 480)),
        ((4000, 3000), 1600, (1600, 1200)),
        ((4000, 3000), 200, (200, 150)),
        ((1, 1), 400, (346, 346)),
    ],
)
def test_finest_level(size, resolution, finest):
    assert level_sizes(size, resolution)[0] == finest


@pytest.mark.parametrize("resolution", [100, 400, 1000])
def test_the_pyramid_ends_at_the_last_level_with_enough_cells(resolution):
    cells = np.prod(level_sizes((4000, 3000), resolution)[-1]) / CELL**2
    assert 0.98 * FEWEST_CELLS <= cells <= 1.02 * FEWEST_CELLS * 2 ** (2 / 5)


def test_a_sliver_keeps_one_row_of_cells():
    assert {grid(size)[0] for size in level_sizes((20000, 3), 400)} == {1}


def test_levels_are_the_resized_image_cut_or_extended_to_whole_cells():
    image = Image.fromarray(data.chelsea())
    sizes = level_sizes(image.size, 400)
    for size, level in zip(sizes, level_pixels(image, sizes), strict=True):
        assert level.shape == tuple(CELL * int(side / CELL + 0.5) for side in reversed(size))
        direct = np.asarray(image.convert("L").resize(size, Image.Resampling.BICUBIC))
        expected = np.pad(direct, (0, CELL), mode="edge")[: level.shape[0], : level.shape[1]]
        assert apart(level, expected).mean() < 2
        assert (level[size[1] :] == level[size[1] - 1 : size[1]]).all()
        assert (level[:, size[0] :] == level[:, size[0] - 1 : size[0]]).all()


def test_the_pyramid_lays_levels_end_to_end():
    image, features = Image.fromarray(data.coins()), CLASSICAL[::-2]
    sizes = level_sizes(image.size, 120)
    for feature, cells in zip(features, pyramid(image, sizes, features), strict=True):
        twins = [
            getattr(naive, feature.name)(naive.even_contrast(level)) for level in level_pixels(image, sizes)
        ]
        assert apart(cells, np.concatenate([row for twin in twins for row in twin])).max() <= 1
