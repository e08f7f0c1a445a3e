"""`solve` under bounds and equalities, against exact enumeration of the faces and against LAPACK."""

import itertools
import math
import warnings

import exact
import fastwls
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal
from problems import box_around, changed, deficient, each_hard_kind, hard, noise, ordinary, spectra

INF = np.inf
may_be_deficient = pytest.mark.filterwarnings("ignore::fastwls.RankWarning")


def check(X, y, w, unique=True, **side):
    coef = fastwls.solve(X, y, w, **side)
    exact.assert_minimiser(coef, X, y, w, unique, **side)
    return coef


def shares(p, high=1):
    return {"bounds": (0, high), "constraints": (np.ones(p), 1)}


def equalities_through(point, m, rng):
    """Random equalities in which every coefficient matters, whatever its units."""
    C = rng.normal(size=(m, len(point))) / np.where(point == 0, 1, np.abs(point))
    return C, C @ point


def inside(low, high, coef):
    """A point strictly within the bounds, on the scale of `coef`."""
    low = np.where(np.isfinite(low), low, np.minimum(high, coef) - np.abs(coef))
    return (low + np.where(np.isfinite(high), high, np.maximum(low, coef) + np.abs(coef))) / 2


def test_the_oracle_knows_answers_worked_by_hand():
    X, y, w = np.eye(3), np.array([0.75, 0.5, -1]), np.ones(3)
    assert exact.constrained(X, y, w, bounds=(0, 0.625)).tolist() == [0.625, 0.5, 0]
    assert exact.constrained(X, y, w, ridge=1, constraints=([1, -1, 0], 0)).tolist() == [0.3125, 0.3125, -0.5]
    for near in (None, [0, 1, 0], [1, 1, 1]):
        assert exact.constrained(X, y, w, **shares(3), near=near).tolist() == [0.625, 0.375, 0]
    assert exact.constrained(X, y, w, **shares(3, high=0.25)) is None


# Twelve digits


@pytest.mark.parametrize("p", [1, 2, 3, 5, 8, 9, 17])
@pytest.mark.parametrize("bounds", [(0, None), (None, 0), (-0.3, 0.4), (0.1, INF), (-INF, INF), (None, None)])
def test_scalar_bounds(p, bounds):
    X, y, w = ordinary(3 * p + 4, p)
    coef = check(X, y, w, bounds=bounds)
    truth = exact.constrained(X, y, w, bounds=bounds, near=coef)
    for bound in bounds:
        assert_array_equal(coef == bound, truth == bound)


@each_hard_kind
@pytest.mark.parametrize("seed", range(2))
def test_hard_problems(kind, seed):
    X, y, w = hard(kind, seed)
    rng = np.random.default_rng(seed)
    free = fastwls.solve(X, y, w)
    bounds = box_around(free, rng)
    constraints = equalities_through(inside(*bounds, free), rng.integers(1, min(len(free), 3)), rng)
    check(X, y, w, bounds=(0, None))
    check(X, y, w, bounds=bounds)
    check(X, y, w, constraints=constraints)
    check(X, y, w, bounds=bounds, constraints=constraints)


@pytest.mark.parametrize(("n", "p", "m"), [(6, 3, 1), (4, 6, 3), (50, 8, 8), (3000, 20, 5), (400, 150, 40)])
@pytest.mark.parametrize("method", ["auto", "lapack"])
def test_equalities_agree_with_dgglse(n, p, m, method):
    (X, y, w), C, d = ordinary(n, p), noise(m, p), noise(m)
    *_, theirs, info = scipy.linalg.lapack.dgglse(X * np.sqrt(w)[:, None], C, y * np.sqrt(w), d)
    assert info == 0
    ours = fastwls.solve(X, y, w, constraints=(C, d), method=method)
    assert_allclose(ours, theirs, atol=1e-11 * np.abs(theirs).max(), rtol=0)


@pytest.mark.parametrize(("n", "p"), [(200, 30), (30_000, 12), (400, 150)])
@pytest.mark.parametrize("method", ["auto", "lapack"])
def test_bounds_agree_with_scipy(n, p, method):
    X, y, w = ordinary(n, p)
    A, b = X * np.sqrt(w)[:, None], y * np.sqrt(w)
    ours, theirs = fastwls.solve(X, y, w, bounds=(0, None), method=method), scipy.optimize.nnls(A, b)[0]
    assert_allclose(ours, theirs, atol=1e-11)
    assert_array_equal(ours == 0, theirs == 0)
    theirs = scipy.optimize.lsq_linear(A, b, (-0.5, 0.7), "bvls", tol=1e-14).x
    assert_allclose(fastwls.solve(X, y, w, bounds=(-0.5, 0.7), method=method), theirs, atol=1e-11)


@pytest.mark.parametrize("size", [1e-200, 1e-20, 1e20, 1e200])
def test_an_equality_means_the_same_at_any_scale(size):
    C, d = noise(2, 5) * [[size], [1]], np.array([size, 2])
    check(*ordinary(30, 5), constraints=(C, d))
    check(*ordinary(30, 5), constraints=(C, d), bounds=([0, -INF, -INF, 0, -INF], None))


@pytest.mark.parametrize("gap", [1e-4, 1e-8, 1e-11])
def test_nearly_parallel_equalities_are_both_kept(gap):
    check(*ordinary(30, 4), constraints=([[1, 1, 1, 1], [1, 1 + gap, 1, 1 - gap]], [1, 1]))


@pytest.mark.parametrize("far", [1e30, 1e300, np.finfo(float).max])
def test_a_distant_bound_is_like_none(far):
    X, y, w = ordinary(30, 5)
    check(X, y, w, bounds=(0, far))
    check(X, y, w, bounds=(-far, far), constraints=(np.ones(5), 1))


def test_side_conditions_far_larger_or_smaller_than_the_data():
    X, y, w = ordinary(30, 5)
    for size in (0, 1e-200, 1e-12, 1e12, 1e200):
        check(X, y * size, w, **shares(5))
        check(X, y, w, bounds=(size, None))
        check(X, y, w, constraints=(np.ones(5), size))


@pytest.mark.parametrize("span", [8, 14, 80])
def test_shares_sum_to_one_in_wild_units(span):
    for seed in range(10):
        X, y, w = ordinary(20, 4, seed)
        X *= 10 ** np.random.default_rng(seed).uniform(-span, span, 4)
        assert check(X, 1e12 * y, w, **shares(4, high=None)).sum() == pytest.approx(1, abs=1e-12)


def test_kernel_shap_gives_the_shapley_values():
    p = 7
    coalitions = np.array(list(itertools.product([0, 1], repeat=p)))
    worth, sizes = changed(noise(2**p), 0, 0), coalitions.sum(axis=1)
    values = [
        sum(
            (worth[i + 2 ** (p - 1 - j)] - worth[i]) / (p * math.comb(p - 1, sizes[i]))
            for i in np.flatnonzero(coalitions[:, j] == 0)
        )
        for j in range(p)
    ]
    kernel = [0 if s in (0, p) else 1 / (math.comb(p, s) * s * (p - s)) for s in sizes.tolist()]
    assert_allclose(
        fastwls.solve(coalitions, worth, kernel, constraints=(np.ones(p), worth[-1])), values, atol=1e-13
    )


def test_with_a_ridge_and_a_penalty():
    X, y, w = ordinary(12, 7)
    side = {"ridge": [0, 1, 2, 0, 0, 1e6, 1e-6], "penalty": 3 * np.diff(np.eye(7), 2, axis=0)}
    check(X, y, w, **side, bounds=(0, None))
    check(X, y, w, **side, constraints=(noise(2, 7), noise(2)))
    check(X[:3], y[:3], w[:3], **side, **shares(7))


# Degenerate vertices


@pytest.mark.parametrize("bounds", [(0, 1), (0, None)])
def test_pure_pixels(bounds):
    X = spectra(60, 6)
    side = {"bounds": bounds, "constraints": (np.ones(6), 1)}
    assert_array_equal(fastwls.solve(X, X, **side), np.eye(6))
    for j in range(6):
        assert_array_equal(fastwls.solve(X, X[:, j], **side), np.eye(6)[j])
        check(X, 3 * X[:, j], np.ones(60), **side)


@pytest.mark.parametrize("seed", range(6))
def test_zeros_without_noise(seed):
    """Both the coefficient and its gradient vanish, exactly for integers and to round-off otherwise."""
    rng = np.random.default_rng(seed)
    X, w = rng.integers(-9, 10, (20, 6)) * 1.0, rng.uniform(0.1, 2, 20)
    truth = rng.permutation([0, 0, 0, 0.125, 0.25, 0.625])
    for side in ({"bounds": (0, None)}, shares(6), shares(6, high=0.625)):
        assert_array_equal(check(X, X @ truth, w, **side) == 0, truth == 0)
        check(spectra(20, 6, seed), spectra(20, 6, seed) @ truth, w, **side)


@pytest.mark.parametrize("p", [3, 4, 6, 7, 10, 49])
def test_a_single_feasible_point(p):
    """p times the float 1 / p may fall short of 1, which is round-off and no contradiction."""
    X, y, w = ordinary(60, p)
    for bounds in ((0, 1 / p), (1 / p, None)):
        assert_allclose(fastwls.solve(X, y, w, bounds=bounds, constraints=(np.ones(p), 1)), 1 / p, rtol=1e-13)


@pytest.mark.parametrize("seed", range(8))
def test_a_cap_that_a_vertex_meets_exactly(seed):
    X, y, w = ordinary(20, 6, seed)
    check(X, 10 * y, w, **shares(6, high=0.25))
    coef = fastwls.solve(X, 10 * y, w, **shares(6, high=1 / 3))
    exact.assert_minimiser(coef, X, 10 * y, w, **shares(6, high=1 / 3))


def test_equal_bounds_fix_a_coefficient():
    X, y, w = ordinary(20, 4)
    low, high = np.array([0.1, -INF, 0, -7]), np.array([0.1, INF, INF, -7])
    assert check(X, y, w, bounds=(low, high))[[0, 3]].tolist() == [0.1, -7]
    assert check(X, y, w, bounds=(low, high), constraints=(np.ones(4), 1))[[0, 3]].tolist() == [0.1, -7]
    assert check(X, y, w, bounds=(0.25, 0.25), constraints=(np.ones(4), 1)).tolist() == [0.25] * 4
    assert check(X, y, w, bounds=(0.3, 0.3)).tolist() == [0.3] * 4


def test_a_zero_response():
    X, y, w = ordinary(20, 4)
    assert check(X, 0 * y, w, bounds=(0, None)).tolist() == [0] * 4
    assert check(X, 0 * y, w, bounds=(0, None), constraints=([1, -1, 0, 0], 0)).tolist() == [0] * 4


@pytest.mark.parametrize("bounds", [(None, None), (0, None)])
def test_redundant_equalities(bounds):
    """The margins of a 2 x 3 table, whose rows and columns have the same total."""
    X, y, w = ordinary(25, 6)
    C = np.vstack([np.kron(np.eye(2), np.ones(3)), np.kron(np.ones(2), np.eye(3))])
    d = np.array([1.0, 2, 0.5, 1.5, 1])
    coef = check(X, y, w, bounds=bounds, constraints=(C, d))
    check(X, y, w, bounds=bounds, constraints=(np.vstack([C, 4 * C, 0 * C]), np.r_[d, 4 * d, 0 * d]))
    mix = noise(9, 5)  # redundant only to round-off
    assert_allclose(fastwls.solve(X, y, w, bounds=bounds, constraints=(mix @ C, mix @ d)), coef, atol=1e-12)


def test_a_redundant_equality_whose_terms_all_vanish():
    C, d = [[0, 1, 1], [-1, 0, 1], [1, 1, 0], [0, -1, 1]], [1, 1, 0, 1]
    for seed in range(5):
        assert_allclose(fastwls.solve(*ordinary(9, 3, seed), constraints=(C, d)), [0, 0, 1], atol=1e-14)
    constraints = ([[1, -1, 0], [1, -1, -1], [0, 0, -1]], [-1, -1, 0])
    for seed in range(20):
        check(*ordinary(5, 3, seed), bounds=([-INF, -1, -1], [1, INF, INF]), constraints=constraints)


@pytest.mark.parametrize("seed", range(6))
def test_huge_terms_do_not_excuse_equalities_that_a_bound_spoils(seed):
    """Together the equalities fix the first coefficient at 0.75. The other two are huge, and cancel."""
    X, y, w = ordinary(7, 3, seed)
    side = {"constraints": ([[-1, -1, 1], [1, -1, 1]], [-1.25, 0.25]), "bounds": ([0.25, -INF, -INF], None)}
    assert check(X * [1e19, 1e3, 0.05], y, w, **side)[0] == 0.75
    assert check(X * [1e19, 1e-26, 1e-31], y, w, **side)[0] == 0.75


@pytest.mark.parametrize("seed", range(6))
def test_equalities_that_differ_only_in_huge_columns(seed):
    X, y, w = ordinary(7, 4, seed)
    constraints = ([[1, -1, 1, 0], [1, -1, 1, 1], [1, 0, 0, 1]], [1, 0.125, -0.75])
    check(X * [3e39, 2e4, 6e-4, 3e37], y, w * np.logspace(15, -15, 7), constraints=constraints)


def test_no_equalities_at_all():
    X, y, w = ordinary(20, 4)
    exact.assert_twelve_digits(fastwls.solve(X, y, w, constraints=(np.empty((0, 4)), [])), X, y, w)
    exact.assert_twelve_digits(fastwls.solve(X, y, w, constraints=(np.zeros(4), 0)), X, y, w)


# Deficient problems


def test_an_equality_identifies_dummies_without_a_warning():
    _, y, w = ordinary(24, 1)
    X = np.column_stack([np.ones(24), np.arange(24)[:, None] % 4 == np.arange(4)])
    check(X, y, w, constraints=([0, 1, 1, 1, 1], 0))
    check(X, y, w, constraints=([0, 1, 1, 1, 1], 0), bounds=(-0.1, None))


def test_what_equalities_leave_open_takes_the_minimum_norm():
    (X, y, w), C, d = ordinary(2, 6), noise(2, 6), noise(2)
    with pytest.warns(fastwls.RankWarning, match="rank 4"):
        coef = fastwls.solve(X, y, w, constraints=(C, d))
    assert_allclose(coef, exact.solve(np.vstack([X, C]), np.r_[y, d], np.ones(4)), atol=1e-12)


@may_be_deficient
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[-0.75, 1.7e9, 1.7e9, 1e12, 0.25, 0, 0.5]], [-2.5e11]),
        ([[1, 1.0143, 1.86375e-07, -0.0624842], [1, 0.177098, -3.3199e-07, -0.120729]], [0.0128, 1.8976]),
    ],
)
def test_the_minimum_norm_among_columns_of_unequal_size(X, y):
    C = np.arange(len(X[0])) > 0
    shortest = exact.solve(np.vstack([X, C]), np.r_[y, 1], np.ones(len(y) + 1))
    assert_allclose(fastwls.solve(X, y, constraints=(C, 1)), shortest, atol=1e-8)


@may_be_deficient
def test_the_minimum_norm_is_found_from_a_poor_basis():
    for seed in range(12):
        (X, y, w), C, d = ordinary(8, 20, seed), noise(2, 20), noise(2)
        X[:, 1], C[:, 1] = X[:, 0] + 1e-5 * X[:, 1], C[:, 0]
        shortest = np.linalg.pinv(np.vstack([X, C])) @ np.r_[y, d]
        assert_allclose(fastwls.solve(X, y, w, constraints=(C, d)), shortest, atol=1e-8)


@may_be_deficient
@pytest.mark.parametrize("seed", range(25))
def test_dependent_columns(seed):
    X, y, w, _ = deficient(seed)
    size = np.abs(X).max(axis=0)
    unit = 2.0 ** -np.frexp(size)[1]
    check(X, y, w, unique=False, bounds=(0, None))
    check(X, y, w, unique=False, bounds=(-unit / 8, unit / 4))
    check(X, y, w, unique=False, bounds=(0, None), constraints=(1 / unit, 1))


@may_be_deficient
@pytest.mark.parametrize("seed", [*range(8), 59, 165])
def test_shares_of_dependent_columns_in_wild_units(seed):
    X, y, w, _ = deficient(seed)
    constraints = (np.ones(X.shape[1]), 1)
    assert check(X, y, w, unique=False, bounds=(0, None), constraints=constraints).sum() == pytest.approx(1)
    exact.assert_feasible(fastwls.solve(X, y, w, constraints=constraints), X, constraints=constraints)


@may_be_deficient
@pytest.mark.parametrize(("n", "p"), [(1, 4), (2, 5), (3, 6), (5, 6)])
@pytest.mark.parametrize("seed", range(3))
def test_fewer_rows_than_columns(n, p, seed):
    X, y, w = ordinary(n, p, seed)
    for side in ({"bounds": (0, None)}, {"bounds": (-0.2, 0.3)}, shares(p)):
        check(X, y, w, unique=False, **side)


@may_be_deficient
def test_a_synthetic_control_is_unique_though_donors_outnumber_periods():
    rng = np.random.default_rng(0)
    paths = 100 + rng.normal(size=(12, 41)).cumsum(axis=0) + 5 * rng.normal(size=41)
    check(paths[:, 1:], paths[:, 0], np.ones(12), **shares(40))


def test_dependent_columns_warn_under_bounds():
    X, y, w = ordinary(20, 3)
    X = X[:, [0, 1, 2, 2]]
    with pytest.warns(fastwls.RankWarning):
        check(X, y, w, unique=False, bounds=(-10, 10))


# Many problems


def test_a_stack_with_its_own_side_conditions():
    X, y, w = ordinary(15, 4, batch=(3, 5))
    X[1, 2] += 1e7  # one member that needs more than its neighbours
    low, high = -np.abs(noise(5, 4)), np.abs(noise(3, 1, 4))
    C, d = noise(3, 5, 2, 4), noise(3, 1, 2)
    bounded = fastwls.solve(X, y, w, bounds=(low, high))
    tied = fastwls.solve(X, y, w, constraints=(C, d))
    both = fastwls.solve(X, y, w, bounds=(low, high), constraints=(C, 0))
    for i, j in np.ndindex(3, 5):
        rows, box = (X[i, j], y[i, j], w[i, j]), (low[j], high[i, 0])
        exact.assert_minimiser(bounded[i, j], *rows, bounds=box)
        exact.assert_minimiser(tied[i, j], *rows, constraints=(C[i, j], d[i, 0]))
        exact.assert_minimiser(both[i, j], *rows, bounds=box, constraints=(C[i, j], 0))


def test_side_conditions_alone_may_vary_along_a_batch_axis():
    X, y, w = ordinary(15, 4)
    caps, totals = np.linspace(0.3, 1, 6)[:, None] * np.ones(4), np.linspace(0, 1, 6)[:, None]
    coef = fastwls.solve(X[None], y, w, bounds=(0, caps), constraints=(np.ones((1, 4)), totals))
    assert coef.shape == (6, 4)
    for b, cap, total in zip(coef, caps, totals, strict=True):
        exact.assert_minimiser(b, X, y, w, bounds=(0, cap), constraints=(np.ones(4), total))


@pytest.mark.parametrize("k", [1, 2, 4, 70])
@pytest.mark.parametrize("bounds", [(None, None), (np.array([0, -1, -INF, -INF]), 9)])
def test_responses_with_their_own_targets(k, bounds):
    """k takes the values of m and p too, which a transposed argument would survive."""
    (X, _, w), Y, C, d = ordinary(20, 4), noise(20, k), noise(2, 4), noise(2, k) / 4
    coef = fastwls.solve(X, Y, w, bounds=bounds, constraints=(C, d))
    shared = fastwls.solve(X, Y, w, bounds=bounds, constraints=(C, d[:, 0]))
    assert coef.shape == shared.shape == (4, k)
    for c in range(0, k, 1 + k // 10):
        exact.assert_minimiser(coef[:, c], X, Y[:, c], w, bounds=bounds, constraints=(C, d[:, c]))
        exact.assert_minimiser(shared[:, c], X, Y[:, c], w, bounds=bounds, constraints=(C, d[:, 0]))


def test_a_stack_of_many_responses():
    X, Y, W = noise(3, 12, 3), noise(3, 12, 3) ** 2, np.exp(noise(3, 12, 3))
    low, C, d = -np.abs(noise(3, 3)), 1 + noise(3, 1, 3) ** 2, noise(3, 1, 3) ** 2
    coef = fastwls.solve(X, Y, W, bounds=(low, None), constraints=(C, d))
    for i, c in np.ndindex(3, 3):
        side = {"bounds": (low[i], None), "constraints": (C[i], d[i, :, c])}
        exact.assert_minimiser(coef[i, :, c], X[i], Y[i, :, c], W[i, :, c], **side)


@pytest.mark.parametrize("side", [{"bounds": (0, None)}, shares(6)], ids=["non-negative", "shares"])
def test_an_image(side):
    rng = np.random.default_rng(0)
    X, w = spectra(40, 6), rng.uniform(0.5, 2, 40)
    pixels = rng.dirichlet(np.full(6, 0.3), (30, 20)) @ X.T + 0.01 * rng.normal(size=(30, 20, 40))
    coef = fastwls.solve(X[None, None], pixels, w, **side)
    assert_allclose(fastwls.solve(X, pixels.reshape(-1, 40).T, w, **side).T, coef.reshape(-1, 6), atol=2e-12)
    for i in range(20):
        exact.assert_minimiser(coef[i, i], X, pixels[i, i], w, **side)


def test_an_empty_member_is_nan():
    X, y, w = ordinary(10, 3, batch=(4,))
    with pytest.warns(fastwls.RankWarning, match="no rows"):
        coef = fastwls.solve(X, y, changed(w, 2, 0), **shares(3))
    assert np.isnan(coef[2]).all()
    exact.assert_minimiser(coef[3], X[3], y[3], w[3], **shares(3))
    assert fastwls.solve(X[:0], y[:0], w[:0], **shares(3)).shape == (0, 3)


# Inputs and results

X, Y, W = ordinary(20, 3)


@pytest.mark.parametrize("side", [{"bounds": (0, 0.5)}, {"constraints": ([1, 2, 3], 4)}, shares(3)])
def test_the_full_solution(side):
    solution = fastwls.solve(X, Y, W, **side, full=True)
    assert_array_equal(solution.coef, fastwls.solve(X, Y, W, **side))
    assert solution.rank == 3
    assert solution.rss == pytest.approx(W @ (Y - X @ solution.coef) ** 2, rel=1e-12)
    truth = exact.constrained(X, Y, W, **side).astype(float)
    assert exact.error(solution.coef, truth, X, Y, W) <= solution.error_bound + 2e-16 <= 1e-12


def test_absent_rows_and_sigma():
    coef = check(X[2:], Y[2:], W[2:], **shares(3))
    spoilt = changed(X, slice(2), np.nan)
    for other in (
        fastwls.solve(spoilt, Y, changed(W, slice(2), 0), **shares(3)),
        fastwls.solve(spoilt, Y, W, missing="drop", **shares(3)),
        fastwls.solve(np.ma.masked_invalid(spoilt), Y, W, **shares(3)),
        fastwls.solve(X[2:], Y[2:], sigma=W[2:] ** -0.5, **shares(3)),
        fastwls.solve(X[2:], Y[2:], sigma=1e200 * W[2:] ** -0.5, **shares(3)),
    ):
        assert_allclose(other, coef, atol=1e-12)
    with pytest.raises(ValueError, match=r"X\[0, 0\] is nan"):
        fastwls.solve(spoilt, Y, W, **shares(3))


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a.tolist(),
        lambda a: a.astype(int),
        lambda a: a.astype(np.int8),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">f8"),
        lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
        lambda a: np.flip(np.flip(a).copy()),
        np.asfortranarray,
        np.ma.array,
    ],
)
def test_side_conditions_in_any_form(form):
    low, high = np.array([0.0, -2, 1]), np.array([1.0, 3, 4])
    C, d = np.array([[1.0, 2, 3], [1, -1, 0]]), np.array([4.0, 1])
    coef = fastwls.solve(X, Y, W, bounds=[form(low), form(high)], constraints=[form(C), form(d)])
    exact.assert_minimiser(coef, X, Y, W, bounds=(low, high), constraints=(C, d))


def test_float32():
    X32, y32 = X.astype(np.float32), 9 * Y.astype(np.float32)
    for side in ({"bounds": (-0.1, 0.1)}, shares(3)):
        coef = fastwls.solve(X32, y32, W, **side)
        assert coef.dtype == np.float32
        assert_array_equal(coef, exact.constrained(X32, y32, W, **side).astype(float).astype(np.float32))


def test_inputs_are_unchanged():
    given = [X.copy(), Y.copy(), W.copy(), np.zeros(3), np.ones(3), noise(1, 3) ** 2, np.array([0.01])]
    before = [array.copy() for array in given]
    fastwls.solve(*given[:3], bounds=given[3:5], constraints=given[5:])
    for array, copy in zip(given, before, strict=True):
        assert_array_equal(array, copy)


@pytest.mark.parametrize("matrix", [1, 1j])
@pytest.mark.parametrize("target", [1, 1j])
def test_complex_equalities(matrix, target):
    A, b = X + 1j * X[::-1] ** 2, Y + 1j * Y[::-1]
    C, d = noise(2, 3) + matrix * noise(3, 2).T, noise(2) + target
    *_, theirs, _ = scipy.linalg.lapack.zgglse(A * np.sqrt(W)[:, None], C, b * np.sqrt(W), d)
    assert_allclose(fastwls.solve(A, b, W, constraints=(C, d)), theirs, atol=1e-12)


FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


def test_labels_are_matched():
    low, high = pd.Series({"c": 0.3, "a": -1, "b": 0}), pd.Series({"b": 0.2, "c": 2, "a": 1})
    coef = fastwls.solve(FRAME, Y, W, bounds=(low, high))
    exact.assert_minimiser(coef, X, Y, W, bounds=([-1, 0, 0.3], [1, 0.2, 2]))

    C = pd.DataFrame([[3, 1, 2], [0, 1, -1]], columns=["c", "a", "b"], index=["total", "tie"])
    coef = fastwls.solve(FRAME, Y, W, constraints=(C, pd.Series({"tie": 0, "total": 4})))
    exact.assert_minimiser(coef, X, Y, W, constraints=([[1, 2, 3], [1, -1, 0]], [4, 0]))
    coef = fastwls.solve(FRAME, Y, W, constraints=(C.loc["total"], 4))
    exact.assert_minimiser(coef, X, Y, W, constraints=([1, 2, 3], 4))

    responses = pd.DataFrame({"u": Y, "v": Y**2})
    d = pd.DataFrame({"v": [1, 5], "u": [0, 4]}, index=["tie", "total"])
    coef = fastwls.solve(FRAME, responses, W, constraints=(C, d))
    exact.assert_minimiser(coef[:, 1], X, Y**2, W, constraints=([[1, 2, 3], [1, -1, 0]], [5, 1]))


# Bad input

ONES, STRANGE = np.ones(3), pd.Series({"a": 0, "b": 0, "z": 1})


@pytest.mark.parametrize(
    ("bounds", "error"),
    [
        ((1, 0), ValueError),
        (([0, 2, 0], [1, 1, 1]), ValueError),
        ((INF, None), ValueError),
        ((None, -INF), ValueError),
        ((INF, INF), ValueError),
        ((np.nan, 1), ValueError),
        ((0, [1, np.nan, 1]), ValueError),
        ((np.ma.masked_equal([0, 1, 0], 1), None), ValueError),
        (([0, 0], None), ValueError),
        ((None, np.ones(4)), ValueError),
        ((np.zeros((3, 1)), None), ValueError),
        ((np.zeros((2, 3)), None), ValueError),
        ((STRANGE, None), ValueError),
        ((0,), ValueError),
        ([(0, 1)] * 3, ValueError),
        (0, ValueError),
        ("01", ValueError),
        ({0: 1, 1: 2}, ValueError),
        (("0", None), TypeError),
        ((1j, None), ValueError),
    ],
    ids=lambda value: " ".join(repr(value).split())[:40],
)
def test_bad_bounds(bounds, error):
    for design in (FRAME,) if "z" in repr(bounds) else (FRAME, X):
        with pytest.raises(error, match="bounds"):
            fastwls.solve(design, Y, W, bounds=bounds)


@pytest.mark.parametrize(
    ("constraints", "error"),
    [
        (([ONES, ONES], [1, 2]), ValueError),
        (([ONES, ONES], [1, 1 + 1e-9]), ValueError),
        (([ONES, 1e-30 * ONES], [1, 2e-30]), ValueError),
        ((0 * ONES, 1), ValueError),
        ((noise(4, 3), noise(4)), ValueError),
        ((np.ones(4), 1), ValueError),
        ((np.ones((3, 1)), 1), ValueError),
        ((1, 1), ValueError),
        ((ONES, [1, 1]), ValueError),
        ((np.eye(3), [1, 1]), ValueError),
        ((np.eye(3), np.ones((3, 2))), ValueError),
        ((np.ones((2, 1, 3)), 1), ValueError),
        (([1, np.nan, 1], 1), ValueError),
        (([1, INF, 1], 1), ValueError),
        ((ONES, np.nan), ValueError),
        ((ONES, INF), ValueError),
        ((np.ma.masked_equal([1, 2, 1], 2), 1), ValueError),
        ((STRANGE, 1), ValueError),
        ((ONES,), ValueError),
        (ONES, ValueError),
        (np.eye(3)[:2], ValueError),
        ((1j * ONES, 1), ValueError),
        ((ONES, 1j), ValueError),
        ((ONES, None), TypeError),
        ((None, 1), TypeError),
        ((["a", "b", "c"], 1), TypeError),
        ({"type": "eq", "fun": sum}, ValueError),
    ],
    ids=lambda value: " ".join(repr(value).split())[:40],
)
def test_bad_constraints(constraints, error):
    for design in (FRAME,) if "z" in repr(constraints) else (FRAME, X):
        with pytest.raises(error, match="constraints"):
            fastwls.solve(design, Y, W, constraints=constraints)


@pytest.mark.parametrize("bounds", [(0, 0.3), (0.4, None), (0.3, 0.3), (None, 1 / 3 - 1e-9)])
def test_bounds_that_contradict_the_equalities(bounds):
    for y in (Y, noise(20, 5)):
        with pytest.raises(ValueError, match=r"bounds.*constraints|constraints.*bounds"):
            fastwls.solve(X, y, W, bounds=bounds, constraints=(ONES, 1))


def test_complex_numbers_have_no_bounds():
    with pytest.raises(TypeError, match="bounds"):
        fastwls.solve(X, Y * 1j, bounds=(0, None))


@pytest.mark.parametrize("side", [{"bounds": (0, None)}, {"constraints": (ONES, 1)}])
def test_a_cutoff_is_refused(side):
    with pytest.raises(ValueError, match="rcond"):
        fastwls.solve(X, Y, rcond=1e-3, **side)


@pytest.mark.parametrize(
    "side",
    [
        {"bounds": (0, changed(np.ones((5, 3)), (3, 1), -1))},
        {"constraints": ([ONES, ONES], changed(np.ones((5, 2)), (3, 1), 2))},
        {"constraints": (changed(np.ones((5, 1, 3)), 3, 0), 1)},
        {"bounds": (0, changed(np.ones((5, 3)), 3, 0.3)), "constraints": (ONES, 1)},
    ],
    ids=["bounds", "targets", "matrix", "both"],
)
@pytest.mark.parametrize("shares_design", [False, True])
def test_a_contradictory_member_is_nan_under_one_warning(side, shares_design):
    X, y, w = ordinary(10, 3, batch=(5,))
    if shares_design:
        X, w = X[:1], w[0]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        coef = fastwls.solve(X, y, w, **side)
    assert [warning.category for warning in caught] == [fastwls.RankWarning]
    assert "1 of 5" in str(caught[0].message)
    assert "index 3" in str(caught[0].message)
    assert np.isnan(coef[3]).all()
    sound = shares(3) if len(side) == 2 else {name: shares(3)[name] for name in side}
    exact.assert_minimiser(coef[4], X[-1], y[4], np.atleast_2d(w)[-1], **sound)


def test_misshapen_batches():
    X, y, w = ordinary(10, 3, batch=(5,))
    with pytest.raises(ValueError, match="bounds"):
        fastwls.solve(X, y, w, bounds=(np.zeros((4, 3)), None))
    with pytest.raises(ValueError, match="constraints"):
        fastwls.solve(X, y, w, constraints=(np.ones((4, 1, 3)), 1))
    with pytest.raises(ValueError, match="constraints"):
        fastwls.solve(X, y, w, constraints=(np.ones((1, 3)), np.ones((4, 1))))
