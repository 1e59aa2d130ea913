"""Weights that follow the query, and the closed-form detector on patches."""

from functools import reduce

import numpy as np
import pytest

from veduta.boxes import Box
from veduta.kernels.deep.calibration import Calibration
from veduta.kernels.deep.detector import DeepBackground, moments
from veduta.kernels.deep.patches import Embedding, quantise, tiles, unit
from veduta.kernels.learn import fusion
from veduta.tasks.build.statistics import add


@pytest.mark.parametrize("cue", range(3))
def test_the_cue_that_stands_out_gets_the_weight(cue):
    scales = fusion.GRID, Calibration().of_patches(0.5), Calibration().of_vectors(0.2)
    scores, prior = np.tile([[scale.usual] for scale in scales], 30), np.array([s.prior for s in scales])
    assert fusion.weigh(fusion.on_one_scale(scores, scales), prior) == pytest.approx(prior)
    scores[cue, 7] += 12 * scales[cue].spread
    weights = fusion.weigh(fusion.on_one_scale(scores, scales), prior)
    assert weights[cue] > 0.8
    assert weights.sum() == pytest.approx(1)


def test_expansion_lifts_what_resembles_the_leaders_within_the_range_of_the_scores():
    scores = fusion.expanded(np.array([9.1, 9, 9, 8, 7.5]), np.eye(3)[[2, 0, 0, 1, 0]], 0.11, 3)
    assert scores[:4] == pytest.approx([9.1, 9, 9, 7.5])
    assert 8 < scores[4] < 9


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
