"""The closed-form detector on patches, and the patches that expansion learns from."""

from functools import reduce

import numpy as np
import pytest

from veduta.boxes import Box
from veduta.kernels.deep.details import score, summary
from veduta.kernels.deep.detector import DeepBackground, moments
from veduta.kernels.deep.patches import Embedding, quantise, sampled, tiles, unit
from veduta.tasks.build.statistics import add


@pytest.mark.parametrize("grid", [(24, 32), (33, 33), (5, 400), (121, 160)])
def test_tiles_of_one_shape_cover_the_grid(grid):
    seen = np.zeros(grid, bool)
    for place in tiles(grid, 32):
        seen[place] = True
    assert seen.all()
    assert len({seen[place].shape for place in tiles(grid, 32)}) == 1


def test_detector_finds_a_stretched_copy():
    rng = np.random.default_rng(0)
    images = [
        Embedding(*(quantise(rng.normal(size=(*n, 64)) + 1) for n in ((24, 32), (2,)))) for _ in range(9)
    ]
    background = DeepBackground.estimate(reduce(add, map(moments, images)))
    query = quantise(rng.normal(size=(8, 8, 64)) + 1)
    images[0].patches[5:13, 10:26] = query.repeat(2, 1)
    detector = background.detector([[(images[0].vectors[0], query)]], 1.5)
    found = np.concatenate([detector.boxes(image.patches, 1) for image in images])
    assert found[0, 0] > 2 * found[1:, 0].max()
    assert Box(*found[0, 1:]).overlap(Box(10, 5, 16, 8)) > 0.8
    assert detector.vector == pytest.approx(unit(images[0].vectors[0] - background.centre), abs=1e-6)


def test_patches_are_sampled_at_their_centres_and_between_them():
    patches = np.arange(0, 120, 10, dtype=np.int8).reshape(3, 4, 1)
    points = np.array([[0.5, 0.5], [3.5, 1.5], [1, 1], [-7, 9]])
    assert sampled(patches, points).ravel().tolist() == [0, 70, 25, 80]


def test_a_detail_is_found_in_four_patches_of_an_image():
    rng = np.random.default_rng(0)
    images = [Embedding(quantise(rng.normal(size=(24, 32, 64))), np.ones((2, 64), np.int8)) for _ in range(9)]
    whiten, detail = DeepBackground.estimate(reduce(add, map(moments, images))).whiten, rng.normal(size=64)
    example, images[0].patches[3:5, 7:9] = (quantise(detail + rng.normal(size=(n, n, 64))) for n in (8, 2))
    first, *others = (score(whiten(image.patches), summary(example, whiten)) for image in images)
    assert first > 1.5 * max(others)
