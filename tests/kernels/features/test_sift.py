import naive
import numpy as np
import pytest
from PIL import Image

from veduta.kernels.features import sift
from veduta.kernels.pfm.recipes import Recipe


@pytest.mark.parametrize("size", [2.5, 4.0])
def test_histograms_follow_the_formula(scene, size):
    image = np.asarray(scene(0, (61, 43)).convert("L"), np.float32)
    assert sift.histograms(image, size) == pytest.approx(naive.sift_histograms(image, size), abs=2e-3)


@pytest.mark.parametrize("root", [False, True])
def test_descriptors_follow_the_formula(root):
    bins = (np.random.default_rng(0).random((9, 12, 8)) ** 6).astype(np.float32)
    squares = np.lib.stride_tricks.sliding_window_view(bins, (4, 4, 8))[::2, ::2].reshape(3, 5, 128)
    lengths = np.linalg.norm(squares, axis=2, keepdims=True)
    expected = np.minimum(squares / lengths, 0.2) ** (0.5 if root else 1)
    expected *= np.minimum(lengths / 3, 1) / np.linalg.norm(expected, axis=2, keepdims=True)
    assert lengths.min() < 3 < lengths.max()
    assert sift.descriptors(bins, 2, 3.0, root) == pytest.approx(expected, abs=1e-5)


def test_each_cell_counts_the_words_of_its_own_part():
    pixels = np.full((480, 640), 128, np.uint8)
    pixels[:150, 440:] = np.random.default_rng(0).integers(0, 256, (150, 200))
    codebook = np.array([[0] * 128, [128**-0.5] * 128], np.float32)
    busy = Recipe(words=2).histograms(Image.fromarray(pixels), codebook)[:, 1]
    assert busy[2] > 0.85
    assert np.delete(busy, 2).max() == 0


def test_overlapping_cells_share_their_strips():
    pixels = np.full((480, 640), 128, np.uint8)
    pixels[10:110, 170:310] = np.random.default_rng(0).integers(
        0, 256, (100, 140)
    )  # top strip, second across
    codebook = np.array([[0] * 128, [128**-0.5] * 128], np.float32)
    busy = Recipe(words=2, grid=2, overlap=2).histograms(Image.fromarray(pixels), codebook)[:, 1]
    assert busy == pytest.approx([0.09, 0.09, 0, 0], abs=0.01)


@pytest.mark.parametrize("size", [(16, 16), (16, 9000)])
def test_any_shape_of_picture_has_histograms(scene, size):
    found = Recipe.named("sift", words=3).histograms(scene(0, size), np.eye(3, 128, dtype=np.float32))
    assert set(found.sum(1).round(5)) - {0} == {1}  # a cell may be too thin to hold a patch
