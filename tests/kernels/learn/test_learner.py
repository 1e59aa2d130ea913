import naive
import numpy as np
import pytest
from sklearn.svm import SVC

from veduta.kernels.features.cells import UNIT
from veduta.kernels.learn.background import TILE, Background
from veduta.kernels.learn.learner import MATCH_WEIGHT, POSITIVE_COST, Learner
from veduta.kernels.learn.whitening import RIDGE, RawSpace, WhiteSpace

SHAPE, MEAN = (4, 6), 60
SPREAD = np.array([10, 20, 30, 25, 15, 20, 10])
"""The background's deviation in each channel. Its cells are independent, so whitening is a division."""
PARTS = slice(0, 3), slice(3, 7)
WHITE = 1 / np.sqrt((SPREAD / UNIT) ** 2 + RIDGE) / UNIT


def spaces(kind=WhiteSpace, shape=SHAPE):
    made = []
    for part in PARTS:
        covariance = np.zeros((2 * TILE - 1, 2 * TILE - 1, *SPREAD[part].shape * 2), np.float32)
        covariance[TILE - 1, TILE - 1] = np.diag((SPREAD[part] / UNIT) ** 2)
        made.append(kind(Background(np.full(len(SPREAD[part]), MEAN, np.float32), covariance), shape))
    return made


def around(centre, count, seed, noise=8):
    values = centre + np.random.default_rng(seed).normal(0, noise, (count, *SHAPE, 7))
    return np.rint(values.clip(0, 127)).astype(np.uint8)


def lookalikes(differing, count=40):
    """Negatives that look like the query, but for one feature in which they are ordinary."""
    centre = QUERY.copy()
    centre[..., PARTS[differing]] = MEAN
    return around(centre, count, 2)


QUERY = around(MEAN, 1, 0, SPREAD)[0]
POSITIVES = around(QUERY, 13, 1)


def learner_of(*negatives, fuse=True, cost=1):
    learner = Learner(spaces(), POSITIVES, cost, fuse)
    for batch in negatives:
        learner.add_negatives(batch)
    return learner


def weights(learner):
    return np.concatenate(learner.weights(), 2)


def scores(learner, windows):
    return np.tensordot(windows - float(MEAN), weights(learner), 3)


def assert_close(found, expected, share=1e-4):
    np.testing.assert_allclose(found, expected, atol=share * np.abs(expected).max())


@pytest.mark.parametrize(("kind", "gain"), [(WhiteSpace, WHITE), (RawSpace, 1 / UNIT)])
def test_the_start_is_the_closed_form(kind, gain):
    learner = Learner(spaces(kind), POSITIVES, 1, True)
    assert_close(weights(learner), (POSITIVES.mean(0) - MEAN) * gain**2)
    assert learner.feature_weights.tolist() == [0.5, 0.5]
    assert learner.margin == -np.inf


def test_deviation_is_that_of_scores_over_the_background():
    learner = learner_of(lookalikes(0))
    assert learner.deviation() == pytest.approx(np.linalg.norm(weights(learner) * SPREAD), rel=1e-4)


def test_negatives_fall_to_the_margin():
    negatives, before = lookalikes(0), learner_of()
    after = learner_of(negatives, cost=100)
    shares = [scores(a, negatives).mean() / scores(a, POSITIVES).mean() for a in (before, after)]
    assert shares[0] > 0.3
    assert shares[1] < shares[0] / 2
    assert scores(after, negatives).max() == pytest.approx(after.margin, abs=0.005)
    assert scores(after, POSITIVES).min() == pytest.approx(after.margin + 2, abs=0.005)


@pytest.mark.parametrize("informative", [0, 1])
def test_the_informative_feature_gets_the_larger_weight(informative):
    learnt = learner_of(lookalikes(informative)).feature_weights
    assert learnt.sum() == pytest.approx(1)
    assert learnt[informative] > 0.7


@pytest.mark.parametrize("cost", [0.01, 1])
def test_without_fusion_it_is_an_svm_on_the_features_side_by_side(cost):
    learner = learner_of(lookalikes(0), fuse=False, cost=cost)
    assert learner.feature_weights.tolist() == [0.5, 0.5]
    x = ((np.concatenate([POSITIVES, lookalikes(0)]) - float(MEAN)) * WHITE).reshape(53, -1)
    length = np.sqrt((x[:13] ** 2).sum(1).mean())
    oracle = SVC(C=cost, kernel="linear", class_weight={1: POSITIVE_COST}, tol=1e-6)
    oracle.fit(x / length, np.repeat([1, -1], [13, 40]))
    assert_close(weights(learner), oracle.coef_.reshape(*SHAPE, 7) * WHITE / length, 0.01)
    assert learner.margin == pytest.approx(-1 - oracle.intercept_[0], abs=0.01)


@pytest.mark.parametrize("fuse", [True, False])
def test_negatives_may_come_in_any_batches(fuse):
    negatives = np.concatenate([lookalikes(0, 20), lookalikes(1, 20)])
    whole, parts = learner_of(negatives, fuse=fuse), learner_of(*np.split(negatives, [1, 20]), fuse=fuse)
    assert_close(weights(parts), weights(whole), 0.01)
    assert parts.feature_weights == pytest.approx(whole.feature_weights, abs=0.005)


@pytest.mark.parametrize("trained", [False, True])
def test_expansion_adds_unit_matches_by_their_weights(trained):
    learner = learner_of(lookalikes(0)) if trained else learner_of()
    own, matches = weights(learner) / WHITE, around(QUERY, 3, 3, 30)
    white = (matches - float(MEAN)) * WHITE
    more = 3 * white[0] / np.linalg.norm(white[0]) + white[1] / np.linalg.norm(white[1])
    expected = (own + more * 0.8 * MATCH_WEIGHT * np.linalg.norm(own) / np.linalg.norm(more)) * WHITE
    learner.expand(matches, np.array([3.0, 1.0, 0.0]))
    assert_close(weights(learner), expected)


def test_matches_with_no_weight_change_nothing():
    learner = learner_of()
    learner.expand(lookalikes(0, 2), np.zeros(2))
    np.testing.assert_array_equal(weights(learner), weights(learner_of()))


def test_the_scan_template_scores_as_the_weights_do():
    learner = learner_of(lookalikes(0))
    template = learner.template()
    rounded, blank = np.concatenate(template.weights, 2), np.concatenate(template.blank)
    ((score, *_),) = naive.best_windows([QUERY], rounded, blank, (0, 0), 1)
    assert template.scale * score + template.offset == pytest.approx(scores(learner, QUERY), rel=0.01)


@pytest.mark.parametrize(("shape", "overhang"), [((2, 36), (0, 2)), ((6, 12), (1, 2)), ((20, 7), (2, 1))])
def test_a_sixth_of_the_template_may_hang_over_up_to_two_cells(shape, overhang):
    learner = Learner(spaces(shape=shape), np.zeros((1, *shape, 7), np.uint8), 1, True)
    assert learner.template().overhang == overhang


def test_a_query_equal_to_the_background_gives_a_template_of_zeros():
    learner = Learner(spaces(), np.full_like(POSITIVES, MEAN), 1, True)
    assert not weights(learner).any()
    assert learner.deviation() == 1
