"""Poses, and the maps that are fitted to pairs of points."""

import numpy as np
import pytest
from PIL import Image

from veduta.kernels.deep.patches import centres, unit
from veduta.kernels.geometry import keypoints, matching
from veduta.kernels.geometry.poses import corners_of, project, render, tilted, turned, widened
from veduta.kernels.geometry.ransac import fit_affine


def affine(linear, shift):
    return np.vstack([np.c_[linear, shift], [0, 0, 1]])


def pairs_of(transform, rng, right=40, wrong=80):
    points = rng.uniform(0, 100, (right + wrong, 2))
    others = np.r_[project(transform, points[:right]), rng.uniform(0, 400, (wrong, 2))]
    return rng.permutation(np.c_[points, others + rng.normal(0, 0.3, others.shape), np.ones(len(points))])


@pytest.mark.parametrize("seed", range(8))
def test_ransac_finds_the_map_among_twice_as_many_wrong_pairs(seed):
    rng = np.random.default_rng(seed)
    true = affine(2 * turned(rng.uniform(0, 360)) @ tilted(rng.uniform(0, 180), 2), (200, 200))
    matrix, shares = fit_affine(pairs := pairs_of(true, rng), 5.0, 4.0)
    found, corners = np.vstack([matrix, [0, 0, 1]]), corners_of((0, 0, 100, 100))
    assert np.abs(project(found, corners) - project(true, corners)).max() < 1
    ahead = ((project(found, pairs[:, :2]) - pairs[:, 2:4]) ** 2).sum(1) / 5**2
    back = ((project(np.linalg.inv(found), pairs[:, 2:4]) - pairs[:, :2]) ** 2).sum(1) / 4**2
    assert shares == pytest.approx((1 - np.maximum(ahead, back)).clip(0))


@pytest.mark.parametrize("linear", [np.diag([-2, 2]), np.diag([3, 0.1]), np.zeros((2, 2))])
def test_a_map_that_mirrors_or_collapses_is_no_fit(linear):
    pairs = pairs_of(affine(linear, (200, 200)), np.random.default_rng(0), right=60, wrong=0)
    assert fit_affine(pairs, 5.0, 4.0)[1].sum() < 15


@pytest.mark.parametrize("count", range(3))
def test_too_few_pairs_fit_nothing(count):
    assert fit_affine(np.ones((count, 5)), 5.0, 4.0)[1].sum() == 0


@pytest.mark.parametrize("linear", [turned(0), turned(135), tilted(90, 2.5), turned(30) @ tilted(45, 2.5)])
def test_a_rendering_knows_its_way_back(linear):
    ramps = np.dstack([*np.indices((240, 240))[::-1], np.zeros((240, 240))]).astype(np.uint8)
    drawn, back = render(Image.fromarray(ramps), (480, 480), (140, 180, 200, 120), linear, 60**2)
    places = project(back, centres(drawn.size[::-1]))
    assert np.abs(np.asarray(drawn).reshape(-1, 3)[:, :2] + 0.5 - places / 2).mean() < 1
    undone = back[:2, :2] @ linear
    assert undone / undone[0, 0] == pytest.approx(np.eye(2), abs=0.03)


def test_patches_find_a_turned_copy_of_themselves():
    rng = np.random.default_rng(0)
    image, points = unit(rng.normal(size=(24, 32, 64))), centres((10, 12))
    true = affine(1.2 * turned(50), (16, 3))
    x, y = project(true, points).astype(int).T
    query = unit(image[y, x] + rng.normal(0, 0.2, (len(points), 64)))
    every = np.ones(len(points), bool)
    fit = matching.match_patches(query @ image.reshape(-1, 64).T, points, (24, 32), every)
    assert np.abs(project(fit.transform, points) - project(true, points)).max() < 0.4
    other = matching.match_patches(query @ unit(rng.normal(size=(768, 64))).T, points, (24, 32), every)
    assert fit.score > 10 * other.score


def test_a_fit_counts_more_if_the_patches_of_the_image_lead_back():
    points, own = centres((10, 10)), np.eye(100, dtype=np.float32) * 0.5
    one_way = own.copy()
    one_way[0, 1:] = 0.6  # every other patch of the image now prefers the query's corner
    every = np.ones(100, bool)
    both, one = (matching.match_patches(cosines, points, (10, 10), every).score for cosines in (own, one_way))
    assert both - one == pytest.approx(0.5, abs=0.05)


def test_the_surroundings_place_a_match_and_add_nothing_to_its_score():
    points, cosines = centres((12, 12)), np.eye(144, dtype=np.float32) * 0.8
    sought = (np.abs(points - 6) < 3).all(1)
    whole = matching.match_patches(cosines, points, (12, 12), sought)
    hollow = matching.match_patches(cosines * ~sought[:, None], points, (12, 12), sought)
    assert hollow.transform == pytest.approx(np.eye(3), abs=1e-6)
    assert whole.score > 1 > 0.01 > hollow.score


def test_a_patch_that_is_like_everything_does_not_draw_the_whole_query():
    points, cosines = centres((10, 10)), np.eye(100, dtype=np.float32) * 0.5
    cosines[:, 0] = np.r_[1, np.full(99, 0.55)]
    fit = matching.match_patches(cosines, points, (10, 10), np.ones(100, bool))
    assert np.abs(project(fit.transform, points) - points).max() < 1


def test_a_map_is_judged_by_the_patches_that_it_lands_on():
    pose = matching.Pose(np.zeros((12, 1)), centres((3, 4)), np.diag([10, 10, 1]), np.zeros(1))
    right, half_outside = affine(np.eye(2) / 10, (0, 0)), affine(np.eye(2) / 10, (-2, 0))
    cosines = np.eye(12, dtype=np.float32) * 0.6 + 0.2
    likeness = matching.likeness_under([right, half_outside] @ pose.back, pose.points, cosines, (3, 4))
    assert likeness == pytest.approx([0.4, -0.1])


def test_a_flipped_pose_fits_the_mirror_image_of_what_the_pose_fits():
    pose = matching.Pose(np.zeros((80, 1)), centres((8, 10)), affine(5 * np.eye(2), (20, 7)), np.zeros(1))
    flipped, every = pose.flipped(width=100), np.ones(80, bool)
    assert flipped.sought(corners_of((30, 7, 50, 40))).all()
    cosines = np.eye(80, dtype=np.float32).reshape(80, 8, 10)[:, :, ::-1].reshape(80, 80)
    fit = matching.match_patches(cosines, flipped.points, (8, 10), every)
    onto = project(fit.transform @ np.linalg.inv(flipped.back), corners_of((30, 7, 50, 40)))
    assert onto == pytest.approx(corners_of((0, 0, 10, 8)), abs=1e-6)
    assert fit.score > 3 * matching.match_patches(cosines, pose.points, (8, 10), every).score


def test_a_box_is_widened_as_far_as_its_picture_reaches():
    assert widened((100, 10, 40, 90), (150, 400)) == (70, 0, 80, 130)


def test_a_blank_picture_has_no_keypoints():
    places, descriptors = keypoints.detect(Image.new("L", (90, 60), 200))
    assert (places.shape, descriptors.shape) == ((0, 2), (0, 128))


@pytest.mark.parametrize(("side", "perspective"), [(100, True), (400, False)])
def test_perspective_keeps_the_whole_query_before_the_horizon(side, perspective):
    points, true = np.random.default_rng(0).uniform(0, 100, (80, 2)), [[2, 0, 9], [0, 2, 9], [-0.003, 0, 1]]
    others, corners = project(np.array(true), points), corners_of((0, 0, side, side))
    fit = matching.match_keypoints([np.eye(80, dtype=np.float32)], points, corners, others)
    assert fit.transform[2, :2].any() == perspective
