"""Far fewer rows than columns: the dual of a ridge, minimum norms, and fits that need no p x p matrix."""

import pickle
import tracemalloc

import exact
import fastwls
import numpy as np
import pytest
from fastwls.sklearn import WeightedLinearRegression
from numpy.testing import assert_allclose, assert_array_equal
from problems import changed

pytestmark = pytest.mark.filterwarnings("ignore::fastwls.RankWarning")


def wide(n=9, p=150, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, p)), rng.normal(size=n), rng.uniform(0.5, 2, n)


def exact_ridge(X, y, w, ridge):
    """Solve the conditions for a minimum, alpha = w (y - X b) and X'alpha = ridge b, in rational numbers."""
    ridge = np.broadcast_to(ridge, X.shape[1])
    X, y, w = (exact.rational(array[w > 0]) for array in (X, y, w))
    n, free = len(y), ridge == 0
    variances, zeros = (
        1 / exact.rational(ridge[~free]),
        exact.rational(np.zeros((free.sum(), free.sum() + 1))),
    )
    kernel = X[:, ~free] * variances @ X[:, ~free].T + np.diag(1 / w)
    system = np.block([[kernel, X[:, free], y[:, None]], [X[:, free].T, zeros]])
    unknowns = exact.reduce_rows(system, len(system))[0][:, -1]
    coef = np.empty(len(ridge))
    coef[free], coef[~free] = unknowns[n:], unknowns[:n] @ X[:, ~free] * variances
    return coef


def test_the_reference_is_the_minimiser():
    X, y, w = wide(4, 9)
    ridge = np.arange(9.0) // 2
    assert_array_equal(exact_ridge(X, y, w, ridge), exact.solve(X, y, w, ridge))


def with_column(X, j, values):
    return changed(X, np.s_[:, j], values)


def repeated(X):
    return X[np.arange(len(X)) // 2]


DESIGNS = {
    "gaussian": lambda X: X,
    "uncentred": lambda X: X + 1e6,
    "centred": lambda X: X - X.mean(axis=0),
    "a time stamp": lambda X: with_column(X, 140, 1.7e9 + 86400 * np.arange(len(X))),
    "wild units": lambda X: X * np.logspace(-8, 8, X.shape[1]),
    "extreme units": lambda X: with_column(with_column(X, 5, X[:, 5] * 1e100), 130, X[:, 130] * 1e-200),
    "dummies": lambda X: (X > 1.5) * 1.0,
    "repeated rows": repeated,
    "low rank": lambda X: X[:, :3] @ X[:3],
}


def assert_certified(X, y, w, ridge, path="dual_ridge"):
    solution = fastwls.solve(X, y, w, ridge=ridge, full=True)
    assert (solution.path, solution.rank) == (path, X.shape[1])
    error = exact.error(solution.coef, exact_ridge(X, y, w, ridge), X, y, w)
    assert error <= solution.error_bound + 2**-53 <= 1.001e-12


@pytest.mark.parametrize("ridge", [1e-11, 0.3, 1e9])
@pytest.mark.parametrize("free", [0, 1, 3])
@pytest.mark.parametrize("design", DESIGNS)
def test_ridge_has_twelve_digits(design, free, ridge):
    X, y, w = wide()
    X = DESIGNS[design](X)
    X[:, :free] = np.vander(np.arange(2000.0, 2009), free, increasing=True)
    # Where both K and the unpenalised columns are nearly singular, the dual must see that it cannot certify.
    path = "refined" if (design, free, ridge) == ("low rank", 3, 1e-11) else "dual_ridge"
    assert_certified(X, y + 50, changed(w, 4, 0), changed(np.full(150, ridge), np.s_[:free], 0), path)


@pytest.mark.parametrize("ridge", [1e-300, 1e-30, 1e30, 1e300, 2.0 ** np.arange(-75, 75)], ids=np.ndim)
@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_ridges_and_responses_of_any_size(ridge, size):
    X, y, w = wide()
    assert_certified(X, y * size, w, ridge)


@pytest.mark.parametrize("w", [np.logspace(-100, 0, 9), np.logspace(-20, 20, 9), np.eye(9)[3]], ids=np.ptp)
def test_ridge_under_unequal_weights(w):
    X, y, _ = wide()
    assert_certified(with_column(X, 0, 1), y, w, np.r_[0, np.full(149, 0.7)])


def test_ridge_on_stacks_and_responses():
    X, Y = np.random.default_rng(1).normal(size=(2, 3, 9, 150))
    Y, w = Y[..., :4], changed(np.ones((3, 9)), 1, 0)
    solution = fastwls.solve(X, Y, w, ridge=2, full=True)
    assert solution.path.tolist() == [[path] * 4 for path in ("dual_ridge", "empty", "dual_ridge")]
    assert np.isnan(solution.coef[1]).all()
    assert_allclose(solution.coef[2, :, 3], exact_ridge(X[2], Y[2, :, 3], w[2], 2), rtol=0, atol=1e-13)


def test_ridge_reads_any_layout_and_type():
    X, y, w = wide(21, 300)
    narrow = X.astype("f"), y.astype("f")
    expected = fastwls.solve(*(array.astype(float) for array in narrow), w, ridge=1)
    assert_array_equal(fastwls.solve(*narrow, w, ridge=1), expected.astype("f"), strict=True)
    assert_array_equal(fastwls.solve(np.asfortranarray(X), y, w, ridge=1), fastwls.solve(X, y, w, ridge=1))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("column", [0, 149])
def test_ridge_finds_invalid_values_in_present_rows_only(bad, column):
    X, y, w = wide()
    spoilt, ridge = changed(X, (2, column), bad), np.r_[0, np.ones(149)]
    with pytest.raises(ValueError, match=rf"X\[2, {column}\]"):
        fastwls.solve(spoilt, y, w, ridge=ridge)
    with pytest.raises(ValueError, match=r"y\[2\]"):
        fastwls.solve(X, changed(y, 2, bad), w, ridge=ridge)
    without = changed(w, 2, 0)
    assert_array_equal(
        fastwls.solve(spoilt, y, without, ridge=ridge), fastwls.solve(X, y, without, ridge=ridge)
    )


def test_ridge_drops_missing_rows_for_each_response():
    X, y, w = wide()
    Y = np.column_stack([y, changed(y, 5, np.nan)])
    coef = fastwls.solve(changed(X, (2, 149), np.nan), Y, sigma=w, ridge=1, missing="drop")
    for found, absent in zip(coef.T, ([2], [2, 5]), strict=True):
        assert_allclose(found, exact_ridge(X, y, changed(1 / w**2, absent, 0), 1), rtol=0, atol=1e-13)


def test_dependent_unpenalised_columns_are_still_deficient():
    X, y, w = wide(6, 30)
    X, ridge = with_column(X, 1, 2 * X[:, 0]), np.r_[0, 0, np.ones(28)]
    solution = fastwls.solve(X, y, w, ridge=ridge, full=True)
    assert solution.rank == 29
    assert_allclose(solution.coef, exact.solve(X, y, w, ridge), atol=1e-12)


@pytest.mark.parametrize("intercept", [False, True])
def test_estimator_takes_a_ridge_on_very_many_features(intercept):
    X, y, w = wide(6, 200_000)  # a p x p matrix would not fit in memory
    X = repeated(X)
    model = WeightedLinearRegression(alpha=3e4, fit_intercept=intercept).fit(X, y, w)
    pull = w * (y - model.predict(X))
    assert_allclose(3e4 * model.coef_, pull @ X, rtol=0, atol=1e-11)
    assert (pull.sum() if intercept else model.intercept_) == pytest.approx(0, abs=1e-11)
    assert pickle.loads(pickle.dumps(model)).rank_ == model.rank_ == 3 - intercept
    assert model.fit(*wide(5, 40)).rank_ == 5 - intercept
    assert not hasattr(WeightedLinearRegression(), "rank_")


def minimum_norm(X, y, w, intercept):
    mean_x, mean_y = (intercept * np.average(array, axis=0, weights=w) for array in (X, y))
    slopes = np.linalg.pinv(np.sqrt(w)[:, None] * (X - mean_x), 1e-10) @ (np.sqrt(w) * (y - mean_y))
    return np.r_[[mean_y - mean_x @ slopes][: int(intercept)], slopes]


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("design", ["gaussian", "centred", "repeated rows", "low rank"])
def test_fit_needs_no_square_matrix(design, intercept):
    X, y, w = wide(9, 2000)
    X, w = DESIGNS[design](X), w if design == "centred" else changed(w, 4, 0)
    full = np.column_stack([np.ones((9, int(intercept))), X])
    coef = minimum_norm(X, y, w, intercept)
    tracemalloc.start()
    fit = fastwls.fit(X, y, w, intercept=intercept)
    found = (
        fit.coef,
        fit.resid,
        fit.fitted,
        fit.predict(X),
        fit.rss,
        fit.rank,
        fit.leverage[w > 0].sum(),
        fit.r2,
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 2000
    rank, resid = np.linalg.matrix_rank(full[w > 0]), y - full @ coef
    has_constant = np.linalg.matrix_rank(np.c_[full, np.ones(9)][w > 0]) == rank
    r2 = 1 - w @ resid**2 / (w @ (y - has_constant * np.average(y, weights=w)) ** 2)
    expected = coef, resid, y - resid, y - resid, w @ resid**2, rank, rank, r2
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-10, atol=1e-12)
    options = fastwls._native.SolveOptions(intercept=intercept)
    results = fastwls._core.solve(X, y, w, options, fastwls._core.Detail.NORMS, report=True)
    assert results.path == fastwls._core.Path.transposed


def test_a_column_in_tiny_units_still_separates_repeated_rows():
    X, y, w = wide(8, 60)
    X = with_column(repeated(X), 7, 1e-18 * np.eye(8)[0])
    solution = fastwls.solve(X, y, w, full=True)
    assert (solution.rank, solution.path) == (5, "underdetermined")


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_time_stamps_stay_on_the_transposed_path(intercept, weighted):
    X, y, w = wide(9, 60)
    w = w if weighted else np.ones(9)
    X = with_column(with_column(X, 7, 1.7e9 + 86400 * np.arange(9)), 20, 1e7 * X[:, 20])
    options = fastwls._native.SolveOptions(intercept=intercept)
    results = fastwls._core.solve(X, y, w, options, fastwls._core.Detail.NORMS, report=True)
    assert (results.path, results.rank) == (fastwls._core.Path.transposed, 9)
    # The minimum norm is the limit of a vanishing ridge.
    full, ridge = np.c_[np.ones((9, int(intercept))), X], np.r_[[0] * intercept, np.full(60, 1e-40)]
    error = exact.error(results.coef, exact_ridge(full, y, w, ridge), full, y, w)
    # Weighting rounds the stamps, and an intercept leaves only their differences, 20,000 times smaller.
    assert error < 1e-13 * (1000 if weighted and intercept else 1)
