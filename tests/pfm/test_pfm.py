import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.pairwise import chi2_kernel, cosine_similarity, rbf_kernel

import veduta
from veduta.kernels.pfm import parts
from veduta.kernels.pfm.sets import Measure
from veduta.pipeline.classify import grams

CONSTRAINTS = "both", "x", "y", "none"
quick = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def similarities(shape, kind, seed):
    rng = np.random.default_rng(seed)
    return {
        "any": rng.random(shape),
        "ties": rng.integers(0, 3, shape) / 2,
        "zeros": rng.random(shape) * (rng.random(shape) < 0.2),
        "equal": np.full(shape, 0.5),
        "rank one": np.outer(rng.random(shape[0]), rng.random(shape[1])),
    }[kind]


KINDS = "any", "ties", "zeros", "equal", "rank one"
sides = st.integers(1, 14)
problems = st.builds(similarities, st.tuples(sides, sides), st.sampled_from(KINDS), st.integers(0, 999))
penalties = st.sampled_from([0, 1e-12, 1e-8, 1e-4, 1e-3, 0.01, 0.1, 1, 5, 1e6, np.inf])


def general_solver(k, c, constraint):
    alpha = cp.Variable(k.shape)
    limits = [alpha >= 0, alpha <= 1, cp.sum(alpha) == min(k.shape)]
    limits += [cp.sum(alpha, axis) <= 1 for axis, name in enumerate("xy") if constraint in (name, "both")]
    goal = cp.Maximize(cp.sum(cp.multiply(alpha, k)) - c * cp.sum_squares(alpha))
    if c >= 1:  # here the interior-point method can break down at the accuracy that small C needs
        cp.Problem(goal, limits).solve(cp.OSQP, eps_abs=1e-11, eps_rel=1e-11, max_iter=100_000)
    else:
        cp.Problem(goal, limits).solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
    return (alpha.value * k).sum()


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (6, 1), (9, 9), (7, 12), (12, 7), (30, 31)])
def test_the_similarity_is_that_of_a_general_solver(constraint, shape):
    for seed, c in enumerate([0, 1e-4, 1e-3, 0.01, 0.1, 5]):
        for kind in ("any", KINDS[1 + seed % 4]):
            k = similarities(shape, kind, seed)
            expected = general_solver(k, c, constraint)
            assert veduta.pfm.match(k, c, constraint).similarity == pytest.approx(expected, abs=1e-6), (
                c,
                kind,
            )


def assert_feasible(alpha, constraint):
    assert 0 <= alpha.min() <= alpha.max() <= 1
    assert alpha.sum() == pytest.approx(min(alpha.shape), abs=1e-6)
    for axis, name in enumerate("xy"):
        assert constraint not in (name, "both") or alpha.sum(axis).max() <= 1 + 1e-6


@quick
@given(problems, penalties, st.sampled_from(CONSTRAINTS))
def test_the_probabilities_are_feasible(k, c, constraint):
    found = veduta.pfm.match(k, c, constraint)
    assert_feasible(found.probabilities, constraint)
    assert found.similarity == pytest.approx((found.probabilities * k).sum())


@pytest.mark.parametrize("shape", [(300, 300), (150, 320)])
@pytest.mark.parametrize("c", [1e-4, 0.01, 1])
def test_large_sets_meet_the_condition_for_an_optimum(shape, c):
    """No vertex of the feasible set, which is an assignment, does better along the gradient."""
    k = similarities(shape, "any", 0)
    alpha = veduta.pfm.match(k, c).probabilities
    assert_feasible(alpha, "both")
    gradient = k - 2 * c * alpha
    best = gradient[linear_sum_assignment(gradient, maximize=True)].sum()
    assert (gradient * alpha).sum() == pytest.approx(best, abs=1e-7)


@quick
@given(problems)
def test_the_three_equivalences(k):
    match = veduta.pfm.match
    assert match(k, 0).similarity == pytest.approx(k[linear_sum_assignment(k, maximize=True)].sum())
    for constraint in CONSTRAINTS:
        assert match(k, np.inf, constraint).probabilities == pytest.approx(np.full(k.shape, 1 / max(k.shape)))
    square = k[: min(k.shape), : min(k.shape)]
    assert match(square, 0, "x").similarity == pytest.approx(square.max(0).sum())
    assert match(square, 0, "y").similarity == pytest.approx(square.max(1).sum())


@quick
@given(problems, penalties, penalties, st.sampled_from(CONSTRAINTS))
def test_similarity_and_sharpness_fall_as_c_grows(k, c1, c2, constraint):
    sharp, soft = (veduta.pfm.match(k, c, constraint) for c in sorted([c1, c2]))
    assert soft.similarity <= sharp.similarity + 1e-6
    assert (soft.probabilities**2).sum() <= (sharp.probabilities**2).sum() + 1e-6


def histograms(sizes, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.dirichlet(np.ones(20), size) * (rng.random((size, 20)) < 0.7) for size in sizes]


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("chi2", lambda a, b: chi2_kernel(a, b, gamma=2)),
        ("rbf", lambda a, b: rbf_kernel(a, b, gamma=2)),
        ("cosine", cosine_similarity),
    ],
)
def test_a_gram_matrix_matches_each_pair(name, reference):
    sets = histograms([3, 5, 1, 5])

    def pfm(k, *constraints):
        return np.mean([veduta.pfm.match(k, 0.1, constraint).similarity for constraint in constraints])

    for options, formula in [
        ({}, lambda k: pfm(k, "both")),
        ({"constraint": "x"}, lambda k: pfm(k, "x", "y")),
        ({"constraint": "none"}, lambda k: pfm(k, "none")),
        ({"similarity": "summation"}, np.sum),
        ({"similarity": "max-selection"}, lambda k: (k.max(0).sum() + k.max(1).sum()) / 2),
        ({"similarity": "optimal-assignment"}, lambda k: k[linear_sum_assignment(k, maximize=True)].sum()),
    ]:
        expected = np.array([[formula(reference(a, b)) for b in sets] for a in sets])
        found = veduta.pfm.gram(sets, c=0.1, feature_kernel=name, gamma=2, **options)
        assert found == pytest.approx(expected, rel=1e-5), options


@pytest.mark.parametrize("side", [1, 2, 9, 16])
def test_sets_solved_together_get_the_similarity_that_they_get_alone(side):
    sets, cs = histograms([side] * 38 + [side + 1, side]), [1e-4, 0.003, 0.1, 5, np.inf]
    sets[3], sets[4] = sets[0], np.ones((side, 20))
    measure = Measure.of(cs, "both", "pfm", "chi2", 1)
    ks = [[measure.feature_similarities(a, b) for b in sets] for a in sets[:6]]
    expected = [[[veduta.pfm.match(k, c).similarity for k in row] for row in ks] for c in cs]
    assert veduta.pfm.gram(sets[:6], sets, c=cs) == pytest.approx(np.array(expected), abs=1e-8)


def test_blocks_and_lists_of_c_change_nothing(client, monkeypatch):
    sets, others = np.array(histograms([4] * 11)), histograms([2, 6, 3, 4, 4], seed=1)
    square = np.array([veduta.pfm.gram(sets, c=c) for c in (0, 0.05)])
    oblong = veduta.pfm.gram(sets, others)
    monkeypatch.setattr(grams, "BLOCK_FEATURES", 9)
    assert (veduta.pfm.gram(sets, c=[0, 0.05], client=client) == square).all()
    assert (veduta.pfm.gram(sets, others, client=client) == oblong).all()
    assert oblong.shape == (11, 5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: veduta.pfm.match([[1, np.nan]]), "NaN"),
        (lambda: veduta.pfm.match([1, 2]), "shape"),
        (lambda: veduta.pfm.match(np.ones((0, 2))), "shape"),
        (lambda: veduta.pfm.match([[1], [1, 2]]), "differ in length"),
        (lambda: veduta.pfm.match([[1]], c=-1), "negative"),
        (lambda: veduta.pfm.match([[1]], c=np.nan), "NaN"),
        (lambda: veduta.pfm.match([[1]], constraint="rows"), "both, x, y, none"),
        (lambda: veduta.pfm.match(np.ones((1, 2001))), "2,000 at most"),
        (lambda: veduta.pfm.gram([]), "at least one"),
        (lambda: veduta.pfm.gram(np.ones((3, 4))), "shape"),
        (lambda: veduta.pfm.gram([[[1, 1]], [[1, -1]]]), r"sets\[1\] has a negative"),
        (lambda: veduta.pfm.gram([[[1, 1]]], [[[1, 1, 1]]]), r"others\[0\] has features of 3"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(veduta.InputError, match=cause):
        call()


def test_a_part_gains_what_it_finds_one_cell_away():
    weights, windows = np.zeros((6, 6, 1), np.float32), np.zeros((2, 6, 6, 1), np.float32)
    weights[2, 2], windows[0, 2, 2], windows[1, 2, 3] = 1, 5, 5
    assert parts.gains(weights, windows) == pytest.approx([0, 5 - parts.STIFFNESS])
