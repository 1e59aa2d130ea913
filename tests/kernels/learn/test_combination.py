"""Scores from evidence, probabilities from scores, and one outline from several."""

import numpy as np
import pytest

from veduta.kernels.geometry.consensus import consensus, homography
from veduta.kernels.geometry.poses import corners_of, project
from veduta.kernels.learn.combination import (
    CONVINCING,
    Scale,
    blend,
    chance_of_kind,
    probabilities,
    signs_in,
    softened,
    standing,
    vouched,
)
from veduta.pipeline.search.coefficients import fitted

NOISE = np.linspace(7, 5, 60)
COMBINATIONS = [each for has_network in (True, False) for each in fitted(has_network).combinations.values()]


def chances(leaders, images=500, combination=None):
    coefficients = (combination or fitted(has_network=True).combinations["same"]).probability
    return probabilities(standing(leaders, leaders, images), coefficients)


def test_softening_keeps_small_evidence_and_the_order_of_large():
    assert softened(np.array([-0.1, 0, 0.1])) == pytest.approx([-0.1, 0, 0.1], abs=0.002)
    assert softened(np.array([100, -200])) == pytest.approx([20 * np.log(6), -20 * np.log(11)])


def test_a_margin_over_the_third_best_counts_three_times():
    values = np.array([0.01, 0.05, 0.02, 0.03])
    scale = Scale.of(values, np.arange(4), of_family=False)
    assert scale.evidence_in(values) == pytest.approx([0.01, 0.11, 0.02, 0.05], abs=0.001)
    assert Scale.of(values[:2], np.arange(2), of_family=False).rival == 0


def test_the_ten_best_members_of_a_family_get_equal_points():
    values = np.arange(14) / 100
    evidence = Scale.of(values, np.arange(14), of_family=True).evidence_in(values)
    assert evidence == pytest.approx([0, 0.01, 0.02, 0.03, *[0.04] * 10], abs=0.001)


def test_an_image_is_not_its_own_rival_through_its_close_ups():
    assert Scale.of(np.array([9, 8, 7, 2, 1]), np.array([0, 0, 0, 1, 2]), of_family=False).rival == 1


@pytest.mark.parametrize("combination", COMBINATIONS)
def test_the_probability_never_rises_down_a_list(combination):
    rng = np.random.default_rng(0)
    for count in (1, 2, 30, 200):
        found = chances(np.sort(rng.gamma(4, 2, count))[::-1], combination=combination)
        assert ((found >= 0) & (found <= 1)).all()
        assert (np.diff(found) <= 0).all()


def test_a_clear_lead_is_convincing_and_noise_is_not():
    assert (chances(np.r_[20, NOISE]) >= CONVINCING).tolist() == [True] + [False] * len(NOISE)
    assert chances(NOISE).max() < 0.5


def test_a_score_is_worth_less_among_lookalikes_and_in_a_larger_collection():
    alone = chances(np.r_[12, NOISE])[0]
    assert chances(np.r_[12, NOISE + 4.5])[0] < alone
    assert chances(np.r_[12, NOISE], images=10**6)[0] < alone


def test_outlines_that_agree_outvote_a_stronger_one_and_are_averaged():
    outlines = np.array([corners_of(box) for box in [(0, 0, 100, 100), (4, 0, 100, 100), (400, 0, 90, 90)]])
    assert consensus(outlines, np.array([0, 0, 0.2])) == pytest.approx(outlines[:2].mean(0), abs=0.1)
    assert consensus(outlines, np.array([0, 0, 3])) == pytest.approx(outlines[2])


def test_four_corners_give_back_their_perspective_map():
    matrix = np.array([[1.2, 0.1, 30], [-0.2, 0.9, 8], [1e-4, 3e-4, 1]])
    corners = corners_of((5, 9, 900, 700))
    assert homography(corners, project(matrix, corners)) == pytest.approx(matrix)


def test_coefficients_are_blended_by_their_shares_and_an_absent_one_is_nothing():
    each = [{"points": {"grid": 1, "fit": 2}, "bias": 0.2}, {"points": {"grid": 3}, "bias": 0.6}]
    blended = blend(each, [0.75, 0.25])
    assert (blended["points"], blended["bias"]) == ({"grid": 1.5, "fit": 1.5}, pytest.approx(0.3))


def test_a_kind_is_likelier_if_the_best_images_look_alike_and_cannot_be_told_among_few():
    evidence, coefficients = {"vector": np.arange(30.0)}, {"bias": -4, "alike": 8}
    alike, unlike = np.tile(np.eye(30)[0], (30, 1)), np.eye(30)
    assert chance_of_kind(signs_in(evidence, alike, np.zeros(len(alike))), coefficients) > 0.9
    assert chance_of_kind(signs_in(evidence, unlike, np.zeros(len(unlike))), coefficients) < 0.2
    assert chance_of_kind(signs_in({"vector": np.arange(9.0)}, alike[:9], np.zeros(9)), coefficients) == 0
    assert chance_of_kind(signs_in({"vector": np.zeros(0)}, alike[:0], np.zeros(0)), coefficients) == 0


def test_a_kind_is_vouched_for_only_if_it_was_asked_for():
    assert vouched({"kind_expanded": 1}) == vouched({"same": 1, "kind": 0}) == 1
    assert vouched({"same_expanded": 0.8, "kind": 0.2}) > 0.99
    assert vouched({"sketch": 0.2, "kind_expanded": 0.8}) < CONVINCING


@pytest.mark.parametrize("has_network", [True, False])
def test_what_a_great_many_images_have_is_a_kind_unless_keypoints_prove_it(has_network):
    signs, kind = {"enough_images": 1, "common": 1, "best_grid": 4}, fitted(has_network).kind
    assert chance_of_kind(signs, kind) > 0.9
    assert chance_of_kind(signs | {"best_keypoints": 18, "mean_keypoints": 14}, kind) < 0.1
