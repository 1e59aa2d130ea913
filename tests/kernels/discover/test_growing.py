"""A grown match has a map that covers some of the other image."""

import numpy as np
import pytest
from PIL import Image

from veduta.kernels.discover import ghosts, growing, reshots
from veduta.kernels.discover.growing import KEYPOINT_RULES, Local, grow


def local(descriptors, points):
    order = points[:, 0].argsort()
    scales = 1 / np.linalg.norm(descriptors.astype(np.float32), axis=1)
    return Local(descriptors[order], scales[order], points[order])


def test_a_match_grows_from_its_seed_to_all_that_agrees():
    random = np.random.default_rng(0)
    descriptors, points = random.integers(-60, 60, (90, 128), np.int8), random.uniform(0, 80, (90, 2))
    query, other = local(descriptors, points), local(descriptors, points * 2 + 10)
    grown = grow(query, np.ones(90), np.arange(20), other, KEYPOINT_RULES)
    assert len(grown.agreeing) == 90
    assert grown.transform == pytest.approx(np.array([[2, 0, 10], [0, 2, 10], [0, 0, 1]]), abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_a_texture_that_shrinks_onto_one_keypoint_is_no_match(monkeypatch, seed):
    random = np.random.default_rng(seed)
    alike, unlike = np.full((30, 128), 20, np.int8), random.integers(-60, 60, (9, 128), np.int8)
    query = local(alike, random.uniform(0, 20, (30, 2)))
    other = local(np.r_[alike[:1], unlike], random.uniform(51, 52, (10, 2)))
    shrinking = np.array([[0.1, 0, 50], [0, 0.1, 50]])
    monkeypatch.setattr(growing, "fit_affine", lambda pairs, *_: (shrinking, np.ones(len(pairs))))
    assert grow(query, np.ones(30), np.arange(30), other, KEYPOINT_RULES) is None


@pytest.mark.parametrize("scale", [1e-2, 1e-5, 0])
def test_a_kept_pair_whose_map_has_collapsed_can_be_screened(scale):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (90, 120), np.uint8))
    transform, box = np.array([[-scale, 0, 0.5], [0, scale, 0.5], [0, 0, 1]]), np.array([0.2, 0.2, 0.3, 0.3])
    ink = ghosts.measure_ink(picture, picture, transform, box)
    assert np.isfinite(ink).all()
    assert ghosts.ghost_end(ink, transform, box) is None
    assert not reshots.agree_around(picture, picture, transform, box)
