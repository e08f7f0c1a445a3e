"""`solve` with a penalty matrix, and with a ridge for each member."""

import tracemalloc

import exact
import fastwls
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from problems import by_numpy, changed, each_hard_kind, hard, noise, ordinary
from scipy.interpolate import BSpline


def differences(p, order=2):
    return np.diff(np.eye(p), order, axis=0)


def check(X, y, w, **side):
    coef = fastwls.solve(X, y, w, **side)
    exact.assert_minimiser(coef, X, y, w, **side)
    return coef


def stacked(X, y, w, L):
    """The same problem, with the penalty as further rows."""
    return np.vstack([X, L]), np.r_[y, np.zeros(len(L))], np.r_[w, np.ones(len(L))]


def cubic_splines(x, p):
    return BSpline.design_matrix(x, np.arange(-3, p + 1) / (p - 3), 3).toarray()


@pytest.mark.parametrize(
    ("n", "p", "m"), [(9, 1, 1), (20, 4, 2), (20, 4, 30), (2, 6, 4), (40, 9, 3), (3000, 5, 5)]
)
@pytest.mark.parametrize("method", ["auto", "lapack"])
def test_ordinary_problems(n, p, m, method):
    (X, y, w), L = ordinary(n, p), 3 * noise(m, p)
    for ridge in (0.0, np.arange(p)):
        coef = fastwls.solve(X, y, w, penalty=L, ridge=ridge, method=method)
        exact.assert_minimiser(coef, X, y, w, penalty=L, ridge=ridge)


@pytest.mark.parametrize(("n", "p"), [(50_000, 20), (600, 150), (40, 300)])
def test_large_problems(n, p):
    (X, y, w), L = ordinary(n, p), 5 * differences(p)
    assert_allclose(fastwls.solve(X, y, w, penalty=L), by_numpy(*stacked(X, y, w, L)), atol=1e-10)


@each_hard_kind
@pytest.mark.parametrize("seed", range(2))
def test_hard_problems(kind, seed):
    X, y, w = hard(kind, seed)
    p = X.shape[1]
    check(X, y, w, penalty=differences(p, 1))
    with np.errstate(over="ignore"):
        rivalling = np.minimum(np.abs(X).max(axis=0) * np.sqrt(np.median(w)), 1e300)
    check(X, y, w, penalty=noise(2, p) * rivalling)


@pytest.mark.parametrize("strength", [1e-20, 1e-10, 1e-3, 1, 1e5, 1e12, 1e20])
@pytest.mark.parametrize("gap", [0, 0.45])
def test_p_splines(strength, gap):
    """In a gap some columns are zero, and the penalty alone sets their coefficients."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1 - gap, 60)
    x[x > 0.25] += gap
    X, y, w = cubic_splines(x, 15), np.sin(6 * x) + 0.1 * rng.normal(size=60), rng.uniform(0.5, 2, 60)
    assert X.any(axis=0).all() == (gap == 0)
    L = np.sqrt(strength) * differences(15)
    coef = fastwls.solve(X, y, w, penalty=L)
    truth = exact.solve(*stacked(X, y, w, L))
    assert_allclose(coef, truth, rtol=0, atol=1e-12 * np.abs(truth).max())


def test_a_whittaker_smoother_fills_missing_values():
    y = changed(np.cos(np.arange(30) / 4), slice(10, 17), np.nan)
    L = 10 * differences(30)
    coef = fastwls.solve(np.eye(30), y, penalty=L, missing="drop")
    assert_allclose(coef, exact.solve(*stacked(np.eye(30), y, np.isfinite(y) * 1.0, L)), atol=1e-12)


def test_the_penalty_is_on_the_scale_of_the_weights():
    (X, y, w), L = ordinary(20, 4), differences(4)
    for size in (1e-100, 1e100):
        check(X, y, w * size, penalty=L)
    check(X, y, np.full(20, 7.0), penalty=L)
    for given in ({"weights": 4}, {"sigma": 0.5}, {"sigma": np.full(20, 0.5)}):
        exact.assert_minimiser(fastwls.solve(X, y, **given, penalty=L), X, y, np.full(20, 4.0), penalty=L)


@pytest.mark.parametrize("size", [1e-20, 1e-100, 1e-200])
def test_the_data_settle_what_the_heaviest_penalty_leaves_open(size):
    X, y, w = ordinary(20, 4)
    check(X * size, y * size, w, penalty=differences(4, 1))


def test_a_penalty_of_nothing():
    X, y, w = ordinary(20, 4)
    for L in (np.zeros((2, 4)), np.empty((0, 4))):
        exact.assert_twelve_digits(fastwls.solve(X, y, w, penalty=L), X, y, w)


def test_what_the_penalty_leaves_open_takes_the_minimum_norm():
    (X, y, w), L = ordinary(1, 6), differences(6)
    with pytest.warns(fastwls.RankWarning, match="rank 5"):
        coef = fastwls.solve(X, y, w, penalty=L)
    assert_allclose(coef, exact.solve(*stacked(X, y, w, L)), atol=1e-12)


def test_no_rows_are_an_error_even_with_a_penalty():
    X, y, w = ordinary(20, 4)
    with pytest.raises(ValueError, match="no rows"):
        fastwls.solve(X, y, 0 * w, penalty=np.eye(4))


def test_the_design_is_not_copied():
    X, y, w = ordinary(50_000, 8)
    tracemalloc.start()
    fastwls.solve(X, y, w, penalty=differences(8))
    fastwls.solve(X[None], y, w, ridge=noise(3, 8) ** 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10


# Many problems


@pytest.mark.parametrize(
    "side",
    [
        {"ridge": noise(19, 4) ** 2},
        {"penalty": differences(4)},
        {"ridge": noise(19, 4) ** 2, "penalty": noise(6, 4)},
    ],
    ids=["ridge", "penalty", "both"],
)
def test_a_stack_keeps_the_lanes(side):
    X, y, w = ordinary(15, 4, batch=(19,))
    solution = fastwls.solve(X, y, w, **side, full=True)
    assert set(solution.path) == set(fastwls.solve(X, y, w, full=True).path) == {"lanes"}
    assert_array_equal(solution.coef, fastwls.solve(X, y, w, **side))
    assert_allclose(solution.rss, (w * (y - np.einsum("inp,ip->in", X, solution.coef)) ** 2).sum(axis=1))
    for i, ridge in enumerate(np.broadcast_to(side.get("ridge", 0), (19, 4))):
        exact.assert_minimiser(solution.coef[i], X[i], y[i], w[i], **side | {"ridge": ridge})


def test_hard_members_keep_their_own_ridge():
    X, y, w = ordinary(12, 3, batch=(2, 9))
    X[0, 4] += 1e9
    X[1, 1, :, 2] = X[1, 1, :, 1]
    w[1, 6, :2] *= 1e40
    ridge = changed(10 ** (4 * noise(9, 3)), 3, 0)
    coef = fastwls.solve(X, y, w, ridge=ridge)
    for i, j in np.ndindex(2, 9):
        exact.assert_minimiser(coef[i, j], X[i, j], y[i, j], w[i, j], ridge=ridge[j])


@pytest.mark.parametrize(("n", "p"), [(30, 4), (3, 9), (2000, 3)])
def test_a_ridge_path_on_one_design(n, p):
    X, y, w = ordinary(n, p)
    ridges = np.logspace(-6, 6, 5)[:, None] * np.ones(p)
    for coef, ridge in zip(fastwls.solve(X[None], y, w, ridge=ridges), ridges, strict=True):
        exact.assert_minimiser(coef, X, y, w, ridge=ridge)


def test_a_member_without_a_ridge_may_be_deficient():
    X, y, w = ordinary(10, 2)
    X = X[:, [0, 1, 1]]
    with pytest.warns(fastwls.RankWarning, match="1 of 2"):
        coef = fastwls.solve(X[None], y, w, ridge=[[1, 1, 1], [0, 0, 0]])
    assert_allclose(coef, [exact.solve(X, y, w, 1), exact.solve(X, y, w)], atol=1e-12)


@pytest.mark.parametrize("k", [1, 5, 100])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_many_responses(k, offset):
    (X, _, w), Y, L = ordinary(30, 5), noise(30, k), 4 * differences(5)
    coef = fastwls.solve(X + offset, Y, w, penalty=L)
    for c in range(0, k, 1 + k // 6):
        exact.assert_minimiser(coef[:, c], X + offset, Y[:, c], w, penalty=L)


def test_a_members_responses_share_its_ridge():
    X, Y, ridge = noise(3, 12, 3), noise(3, 12, 3) ** 2, noise(3, 3) ** 2
    coef = fastwls.solve(X, Y, ridge=ridge)
    for i, c in np.ndindex(3, 3):
        exact.assert_minimiser(coef[i, :, c], X[i], Y[i, :, c], np.ones(12), ridge=ridge[i])


# Inputs

X, Y, W = ordinary(20, 4)
L = np.array([[1.0, -2, 1, 0], [0, 3, 0, -1]])
FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.parametrize(
    "given",
    [
        L.tolist(),
        L.astype(np.int8),
        L.astype(np.float32),
        L.astype(">f8"),
        np.asfortranarray(L),
        np.flip(np.flip(L).copy()),
        scipy.sparse.csr_array(L),
        scipy.sparse.csc_matrix(L),
        scipy.sparse.dia_array(L),
        scipy.sparse.coo_array(([1, -1, -1, 1, 3, -1], ([0, 0, 0, 0, 1, 1], [0, 1, 1, 2, 1, 3]))),
        pd.DataFrame(L, columns=list("abcd"))[list("dacb")],
    ],
    ids=lambda given: type(given).__name__,
)
def test_a_penalty_in_any_form(given):
    for design in (FRAME,) if isinstance(given, pd.DataFrame) else (FRAME, X):
        exact.assert_minimiser(fastwls.solve(design, Y, W, penalty=given), X, Y, W, penalty=L)


def test_the_ridges_of_members_are_matched_by_name():
    ridge = pd.DataFrame(noise(2, 4) ** 2, columns=list("abcd"))
    xarray = pytest.importorskip("xarray")
    design = xarray.DataArray(X[None], dims=("member", "row", "column"), coords={"column": list("abcd")})
    coef = fastwls.solve(design, Y, W, ridge=ridge[list("dacb")])
    exact.assert_minimiser(coef[1], X, Y, W, ridge=ridge.to_numpy()[1])


def test_float32():
    X32, y32 = X.astype(np.float32), Y.astype(np.float32)
    coef = fastwls.solve(X32, y32, W, penalty=L)
    assert coef.dtype == np.float32
    assert_array_equal(coef, exact.solve(*stacked(X32, y32, W, L)).astype(np.float32))


@pytest.mark.parametrize("penalty", [1, 1j])
def test_complex_problems(penalty):
    A, b, M = X + 1j * X[::-1] ** 2, Y + 1j * Y[::-1], L + penalty * noise(2, 4)
    assert_allclose(fastwls.solve(A, b, W, penalty=M), by_numpy(*stacked(A, b, W, M)), atol=1e-12)
    ridge = noise(2, 4) ** 2
    expected = by_numpy(*stacked(A, b, W, np.diag(np.sqrt(ridge[1]))))
    assert_allclose(fastwls.solve(A[None], b, W, ridge=ridge)[1], expected, atol=1e-12)


def test_inputs_are_unchanged():
    penalty, ridge = L.copy(), np.ones((2, 4))
    fastwls.solve(X[None], Y, W, penalty=penalty, ridge=ridge)
    assert_array_equal(penalty, L)
    assert_array_equal(ridge, 1)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("penalty", 1.0, ValueError),
        ("penalty", L.T, ValueError),
        ("penalty", L[:, :3], ValueError),
        ("penalty", L[None], ValueError),
        ("penalty", scipy.sparse.csr_array(L.T), ValueError),
        ("penalty", changed(L, (1, 2), np.nan), ValueError),
        ("penalty", changed(L, (1, 2), np.inf), ValueError),
        ("penalty", scipy.sparse.csr_array(changed(L, (1, 2), np.nan)), ValueError),
        ("penalty", np.ma.masked_equal(L, 3), ValueError),
        ("penalty", "l2", TypeError),
        ("ridge", np.ones((2, 3)), ValueError),
        ("ridge", np.ones((3, 4)), ValueError),
        ("ridge", np.ones((2, 2, 4)), ValueError),
        ("ridge", changed(np.ones((2, 4)), (1, 2), -1), ValueError),
        ("ridge", changed(np.ones((2, 4)), (1, 2), np.nan), ValueError),
        ("ridge", changed(np.ones((2, 4)), (1, 2), np.inf), ValueError),
        ("ridge", np.ones((2, 4)) * 1j, ValueError),
        ("penalty", L * 1j, ValueError),
    ],
)
def test_bad_input(name, value, error):
    for design in (X, np.stack([X, X])):
        with pytest.raises(error, match=name):
            fastwls.solve(design, Y, W, **{name: value})


def test_a_penalty_on_other_columns():
    with pytest.raises(ValueError, match="penalty"):
        fastwls.solve(FRAME, Y, W, penalty=pd.DataFrame(L, columns=list("abcz")))
