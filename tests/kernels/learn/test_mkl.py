"""The solvers against cvxpy, which is given the primal problem over explicit feature vectors."""

import cvxpy as cp
import numpy as np
import pytest

from veduta.kernels.learn import mkl, svm

TIGHT = 1e-7
KINDS = ["plain", "useless", "duplicates", "contradictions"]


def problem(kind, cost):
    """Three features of 40 examples, their kernels, and the limits. Positives come first and cost more."""
    rng = np.random.default_rng(0)
    labels = np.repeat([1.0, -1.0], [8, 32])
    features = [
        (rng.normal(size=(40, size)) + lead * labels[:, None]) / np.sqrt(size)
        for size, lead in ((6, 0.5), (4, 0.3), (5, 0 if kind == "useless" else 0.2))
    ]
    if kind == "constant":
        features[2][:] = 0
    for x in features:
        if kind == "duplicates":
            x[4:8], x[30:] = x[0], x[10:20]
        if kind == "contradictions":
            x[-3:] = x[:3]
    return features, np.stack([x @ x.T for x in features]), cost * np.where(labels > 0, 3, -1.0)


def optimum(features, limits, penalty=None):
    """Return the least objective and its theta. Without a penalty theta is 1, which is a plain SVM."""
    vectors, bias = [cp.Variable(x.shape[1]) for x in features], cp.Variable()
    theta = cp.Variable(len(features), nonneg=True) if penalty else cp.Constant(np.ones(len(features)))
    scores = sum(x @ v for x, v in zip(features, vectors, strict=True)) + bias
    objective = (
        sum(cp.quad_over_lin(v, theta[k]) for k, v in enumerate(vectors)) / 2
        + np.abs(limits) @ cp.pos(1 - cp.multiply(np.sign(limits), scores))
        + (penalty or 0) / 2 * cp.sum_squares(theta)
    )
    return cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL), theta.value


def objective(features, limits, solution):
    vectors = [theta * solution.duals @ x for theta, x in zip(solution.theta, features, strict=True)]
    scores = sum(x @ v for x, v in zip(features, vectors, strict=True)) + solution.bias
    return (
        sum(v @ v / theta for v, theta in zip(vectors, solution.theta, strict=True)) / 2
        + np.abs(limits) @ np.maximum(1 - np.sign(limits) * scores, 0)
        + solution.penalty / 2 * solution.theta @ solution.theta
    )


def assert_feasible(duals, limits):
    assert duals.sum() == pytest.approx(0, abs=1e-9 * np.abs(limits).max())
    assert ((duals / limits >= 0) & (duals / limits <= 1)).all()


@pytest.mark.parametrize("cost", [1e-3, 1, 100])
@pytest.mark.parametrize("kind", ["plain", "duplicates", "contradictions"])
def test_the_svm_reaches_the_optimum_cold_and_warm(kind, cost):
    features, kernels, limits = problem(kind, cost)
    least, _ = optimum(features, limits)
    gram, cold, warm = kernels.sum(0), np.zeros(40), np.zeros(40)
    svm.train(gram[:20, :20].copy(), limits[:20], warm[:20], TIGHT)
    assert warm.any()
    for duals in (cold, warm):
        solution = mkl.Solution(duals, svm.train(gram, limits, duals, TIGHT), np.ones(3), 0)
        assert_feasible(duals, limits)
        assert objective(features, limits, solution) == pytest.approx(least, rel=1e-4)
        assert np.sign(limits) @ duals - duals @ gram @ duals / 2 == pytest.approx(least, rel=1e-4)


def test_two_points_are_split_down_the_middle():
    x, duals = np.array([3.0, 1.0]), np.zeros(2)
    assert svm.train(np.outer(x, x), np.array([10.0, -10.0]), duals, TIGHT) == pytest.approx(-2)
    assert duals == pytest.approx([0.5, -0.5])


@pytest.mark.parametrize("label", [1.0, -1.0])
def test_one_class_is_answered_by_the_bias(label):
    duals = np.zeros(3)
    assert svm.train(np.eye(3), np.full(3, label), duals, TIGHT) == label
    assert not duals.any()


@pytest.mark.parametrize("penalty", [None, 0.1, 30])
@pytest.mark.parametrize("cost", [0.01, 1, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_mkl_reaches_the_optimum_cold_and_warm(kind, cost, penalty):
    features, kernels, limits = problem(kind, cost)
    first = mkl.solve(kernels[:, :20, :20], limits[:20], penalty=penalty)
    cold, warm = (
        mkl.solve(kernels, limits, penalty=penalty, start=start, tolerance=TIGHT) for start in (None, first)
    )
    least, theta = optimum(features, limits, penalty or cold.penalty)
    for solution in (cold, warm):
        assert_feasible(solution.duals, limits)
        assert solution.penalty == pytest.approx(penalty or cold.penalty, rel=1e-3)
        assert objective(features, limits, solution) == pytest.approx(least, rel=1e-3)
        assert solution.theta == pytest.approx(theta, abs=5e-3 * theta.max())
        if penalty is None:
            assert np.linalg.norm(solution.theta) == pytest.approx(np.sqrt(3))


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_tolerance_is_within_a_hundredth_of_the_optimum(kind):
    features, kernels, limits = problem(kind, 1)
    solution = mkl.solve(kernels, limits)
    least, _ = optimum(features, limits, solution.penalty)
    assert objective(features, limits, solution) == pytest.approx(least, rel=0.01)


def test_a_useless_feature_gets_the_least_weight():
    assert mkl.solve(*problem("useless", 0.1)[1:]).theta.argmin() == 2


@pytest.mark.parametrize("cost", [0.01, 1, 100])
def test_a_constant_feature_gets_no_weight(cost):
    features, kernels, limits = problem("constant", cost)
    solution = mkl.solve(kernels, limits, tolerance=TIGHT)
    _, theta = optimum(features[:2], limits, solution.penalty)
    assert solution.theta == pytest.approx([*theta, 0], abs=5e-3)


def test_a_feature_recovers_from_a_start_in_which_it_had_no_weight():
    _, kernels, limits = problem("plain", 1)
    kernels[2, :20], kernels[2, :, :20] = 0, 0
    first = mkl.solve(kernels[:, :20, :20], limits[:20])
    assert first.theta[2] < 1e-6
    warm, cold = (mkl.solve(kernels, limits, start=start) for start in (first, None))
    assert warm.theta == pytest.approx(cold.theta, abs=0.02)


def test_a_collapsed_weight_recovers_beside_a_single_other_feature():
    _, kernels, limits = problem("plain", 1)
    kernels = kernels[:2].copy()
    kernels[1, :20] = kernels[1, :, :20] = 0
    warm = mkl.solve(kernels, limits, start=mkl.solve(kernels[:, :20, :20], limits[:20]))
    assert warm.theta == pytest.approx(mkl.solve(kernels, limits).theta, abs=0.02)


def test_a_constant_feature_gets_no_weight_under_a_given_penalty():
    theta = mkl.solve(*problem("constant", 0.01)[1:], penalty=30).theta
    assert 0 < theta.min() < 1e-4 * theta.max()


def test_a_warm_start_is_left_as_it_was():
    _, kernels, limits = problem("plain", 1)
    first = mkl.solve(kernels[:, :20, :20], limits[:20])
    before = first.duals.tolist(), first.theta.tolist()
    mkl.solve(kernels, limits, start=first)
    assert (first.duals.tolist(), first.theta.tolist()) == before


def test_weights_that_do_not_settle_are_an_error(monkeypatch):
    monkeypatch.setattr(mkl, "MOST_TURNS", 1)
    with pytest.raises(ArithmeticError, match="did not settle"):
        mkl.solve(*problem("plain", 1)[1:])
