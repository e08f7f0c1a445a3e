"""Cholesky QR against exact arithmetic: alone, in lanes, in windows and for many responses."""

import warnings

import exact
import fastwls
import numpy as np
import pytest
import scipy.sparse
from fastwls import _core
from fastwls._native import SolveOptions
from numpy.testing import assert_allclose, assert_array_equal
from problems import noise, ordinary


@pytest.fixture(autouse=True)
def _allow_deficient_problems():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwls.RankWarning)
        yield


def near_the_threshold(rng, p):
    """Correlated, uncentred columns whose bound is within a few times of the promise."""
    n = p + int(rng.integers(1, 12))
    X = rng.normal(size=(n, p)) + 10 ** rng.uniform(-0.5, 1.2) * rng.normal(size=(n, 1))
    X[:, rng.random(p) < 0.2] = (rng.random((n, 1)) < 0.5) + 0.1
    X = X * 10 ** rng.uniform(-2, 2, p) + rng.integers(2) * 10 ** rng.uniform(-1, 3, p) + 1e-3 * np.eye(n, p)
    if rng.random() < 0.7:
        X[:, rng.choice([0, p - 1, p // 2])] = rng.choice([1, 0.3])
    y = X @ rng.normal(size=p) * rng.integers(2) + 10 ** rng.uniform(-2, 1) * rng.normal(size=n)
    return X, y, 10 ** rng.uniform(-1, 1, n)


@pytest.mark.parametrize("p", [1, 2, 3, 5, 8, 9, 17])
def test_the_bound_holds_near_the_promise_on_repeated_rows(p):
    rng, near = np.random.default_rng(p), 0
    for _ in range(400 // (p + 2)):
        rows = near_the_threshold(rng, p)
        truth = exact.solve(*rows)
        for repeats in (1, 31, int(rng.integers(100, 1500))):
            X, y, w = (np.repeat(array, repeats, axis=0) for array in rows)
            for design, responses in ((X, y), (np.stack([X] * 4), y), (X, np.outer(y, np.ones(3 * p + 16)))):
                solution = fastwls.solve(design, responses, w, full=True)
                coef = solution.coef[:, 0] if responses.ndim == 2 else solution.coef.reshape(-1, p)[0]
                bound = np.ravel(solution.error_bound)[0]
                assert exact.error(coef, truth, *rows) <= 0.6 * bound + 2e-16 < 1e-12
                near += bound > 1e-13
    assert near > 10 or p == 1


def calendar(rng, n, degree):
    year = 2000 + np.arange(n) / rng.choice([1, 4, 12])
    X = np.column_stack(
        [np.vander(year, degree + 1, increasing=True), rng.normal(size=n), rng.random(n) < 0.4]
    )
    return X, np.sin(year) + rng.normal(size=n), rng.uniform(0.1, 2, n)


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize(
    "order", [slice(None), slice(None, None, -1)], ids=["constant first", "constant last"]
)
def test_statistics_of_powers_of_the_year(degree, order):
    for seed in range(3):
        X, y, w = calendar(np.random.default_rng(seed), 60, degree)
        X = X[:, order]
        truth, fit = exact.Inference(X, y, w), fastwls.fit(X, y, w)
        exact.assert_twelve_digits(fit.coef, X, y, w)
        assert_allclose(fit.stderr, truth.stderr, rtol=2e-9)
        assert_allclose(fit.leverage, truth.leverage.astype(float), rtol=2e-9)
        assert_allclose(fit.resid, truth.resid.astype(float), rtol=0, atol=1e-9)
        assert_allclose(fit.robust("HC3").stderr, truth.sandwich_stderr(2), rtol=1e-8)
        for many in (fastwls.fit(np.stack([X] * 5), y, w), fastwls.fit(X, np.outer(y, np.ones(30)), w)):
            assert_allclose(
                many.stderr.reshape(-1, 1, 1).sum() / many.stderr.size, truth.stderr.mean(), rtol=2e-9
            )


ROW = np.arange(700)
COLUMNS = {
    "time stamps": 1.7e9 + ROW,
    "nanoseconds": 1.7e18 + 1e9 * ROW,
    "a quadratic in the year": np.vander(2000 + ROW / 52, 3)[:, :2],
    "a regime": ROW > 350,
    "seasons": ROW[:, None] // 60 % 3 == [1, 2],
    "every season": ROW[:, None] % 3 == [0, 1, 2],
    "an outlier": np.where(ROW == 400, 1e9, np.cos(ROW)),
}


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("window", [17, 100, 700])
@pytest.mark.parametrize("intercept", [True, False])
def test_each_window_is_the_fit_of_its_rows(name, window, intercept):
    X, y, w = ordinary(700, 1)
    X, w = (
        np.column_stack([X, COLUMNS[name]] if intercept else [X, COLUMNS[name], np.ones(700)]),
        w * (ROW % 23 > 0),
    )
    rolling = fastwls.fit_rolling(X, y, w, window=window, min_rows=12, intercept=intercept)
    for last in [*range(20, 700, 29), 351, 352, 400, 401]:
        rows = slice(max(0, last + 1 - window), last + 1)
        alone = fastwls.fit(X[rows], y[rows], w[rows], intercept=intercept)
        sizes = np.r_[[1] * intercept, np.abs(X[rows]).max(axis=0)]
        assert rolling.rank[last] == alone.rank
        terms = alone.coef * sizes
        assert_allclose(
            rolling.coef[last] * sizes, terms, rtol=0, atol=3e-12 * max(np.abs(terms).max(), y.std())
        )
        assert_allclose(rolling.stderr[last], alone.stderr, rtol=3e-9)
        assert_allclose(w[last] * rolling.resid[last], w[last] * alone.resid[-1], rtol=0, atol=1e-9)
        assert_allclose(rolling.leverage[last], alone.leverage[-1], rtol=3e-9)


@pytest.mark.parametrize("fill", [1e20, 9.97e36])
def test_a_fill_value_with_its_own_dummy_leaves_the_other_coefficients_alone(fill):
    X, y, w = ordinary(200, 2)
    filled = np.arange(200) % 20 == 7
    design, response = np.column_stack([X, filled]), np.where(filled, fill, y)
    rolling = fastwls.fit_rolling(design, response, w, window=50, intercept=True)
    groups = fastwls.fit_groups(design, response, w, by=np.arange(200) // 50, intercept=True)
    expected = fastwls.fit(design[150:], (y * ~filled)[150:], w[150:], intercept=True).coef[:3]
    assert_allclose([rolling.coef[-1, :3], groups.coef[-1, :3]], [expected, expected], rtol=1e-8)


@pytest.mark.parametrize("bandwidth", [0.03, 0.06, 0.2])
@pytest.mark.parametrize("n", [150, 1200])
def test_dummies_in_the_tails_of_a_kernel(bandwidth, n):
    rng = np.random.default_rng(n)
    place = rng.random((n, 2))
    X, y = np.c_[np.ones(n), rng.normal(size=(n, 2)), place > 0.8], rng.normal(size=n)
    W = np.exp(-((place[:6, None] - place) ** 2).sum(axis=-1) / (2 * bandwidth**2))
    solution = fastwls.solve(X[None], y, W, full=True)
    assert n < 1000 or "multiprecision" not in solution.path
    for coef, bound, w in zip(solution.coef, solution.error_bound, W, strict=True):
        assert exact.error(coef, exact.solve(X, y, w), X, y, w) <= bound


@pytest.mark.parametrize("ridge", [1e-9, 0.3, 1e6, [0, 1, 1, 0], [2, 0, 0, 1e-3]])
def test_a_ridge_is_not_shifted_with_the_columns(ridge):
    X, y, w = ordinary(40, 4)
    X, y = X + np.array([0, 2000, 1e6, 5]), y + 300
    X[:, 0] = 1
    truth = exact.solve(X, y, w, ridge)
    alone, stacked = fastwls.solve(X, y, w, ridge=ridge), fastwls.solve(np.stack([X] * 4), y, w, ridge=ridge)
    shared = fastwls.solve(X, np.outer(y, np.ones(20)), w, ridge=ridge)
    for coef in (alone, stacked[3], shared[:, 19]):
        assert exact.error(coef, truth, X, y, w) <= 1e-12


def test_dependent_dummies_in_lanes_get_the_minimum_norm():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 4, (40, 12))
    X = np.concatenate(
        [np.ones((40, 12, 1)), level[..., None] == np.arange(4), noise(40, 12, 1) + 50], axis=-1
    )
    y, w = noise(40, 12), rng.uniform(0.5, 2, (40, 12))
    fit = fastwls.fit(X, y, w)
    for i in range(40):
        assert exact.error(fit.coef[i], exact.solve(X[i], y[i], w[i]), X[i], y[i], w[i]) <= 1e-12
        alone = fastwls.fit(X[i], y[i], w[i], rcond=1e-12)
        assert fit.rank[i] == alone.rank
        assert_allclose(fit.stderr[i], alone.stderr, rtol=1e-8)


@pytest.mark.parametrize("n", [9, 100, 5000])
def test_absent_rows_do_not_choose_the_shift(n):
    X, y, w = ordinary(n, 4)
    X, w = X + 100, np.where(np.arange(n) % 3 == 0, 0, w)
    X[:, 0] = 1
    expected = fastwls.solve(X, y, w)
    X[w == 0], y[w == 0] = np.nan, 1e300
    assert_array_equal(fastwls.solve(X, y, w), expected)


@pytest.mark.parametrize("p", [5, 30])
def test_columns_of_zeros_change_nothing_else(p):
    X, y, w = ordinary(200, p)
    X, kept = X + 10, np.arange(p) % 3 != 1
    X[:, ~kept], X[:, 0] = 0, 1
    fit, expected = fastwls.fit(X, y, w), fastwls.fit(X[:, kept], y, w)
    assert fit.rank == kept.sum()
    assert_array_equal(fit.coef[~kept], 0)
    assert np.isnan(fit.stderr[~kept]).all()
    assert_allclose(fit.coef[kept], expected.coef, rtol=1e-10)
    assert_allclose(fit.stderr[kept], expected.stderr, rtol=1e-9)
    assert_allclose(fit.predict_interval(X[:3]), expected.predict_interval(X[:3, kept]), rtol=1e-9)


def test_scattered_responses_that_need_more_keep_their_places():
    X, _, w = ordinary(3000, 3)
    X, Y = np.column_stack([np.ones(3000), 1.7e9 + np.arange(3000), X]), noise(3000, 150).astype("f")
    solution = fastwls.solve(X, Y, w, full=True)
    assert 0 < (solution.path != "projection").sum() < 75
    for c in range(150):
        assert exact.error(solution.coef[:, c], fastwls.solve(X, Y[:, c], w), X, Y[:, c], w) <= 2e-12


@pytest.mark.parametrize(("p", "copies"), [(4, 200), (24, 170), (32, 1024), (96, 3072), (160, 8704)])
@pytest.mark.parametrize("options", [{}, {"rcond": 1e-15}], ids=["cholesky", "householder"])
def test_the_bound_holds_when_whole_blocks_of_columns_round_alike(p, copies, options):
    rng = np.random.default_rng(p)
    for _ in range(25):
        a, b = rng.integers(2**19, 2**20, 2) / 2**20  # twenty bits keep y = X @ truth exact
        truth = np.repeat([b, -a], p // 2)
        X = np.vstack([np.tile(np.repeat([a, b], p // 2), (copies, 1)), np.eye(p)])
        y, w = X @ truth, np.r_[np.full(copies, 10 ** rng.uniform(0, 2) / copies), np.ones(p)]
        for design in [X, np.stack([X] * 4)][: 1 + (p < 32)]:
            solution = fastwls.solve(design, y, w, **options, full=True)
            error = exact.error(solution.coef.reshape(-1, p)[0], truth, X, y, w)
            assert error <= np.ravel(solution.error_bound)[0]


def test_the_bound_holds_when_light_rows_vanish_from_the_sums():
    x = np.resize([1.0, -1.0], (4096, 1))
    y, w = 1.02 * x[:, 0], np.full(4096, 0.99 * 2.0**-53)
    y[0] = w[0] = 1
    solution = fastwls.solve(x, y, w, full=True)
    assert exact.error(solution.coef, exact.solve(x, y, w), x, y, w) <= solution.error_bound


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "levels"), [(60, 3), (400, 12), (9000, 70)])
def test_full_sets_of_dummies_match_householder(n, levels, intercept):
    X, y, w = ordinary(n, 2)
    firm, year = np.arange(n) % levels, np.arange(n) * 4 // n
    columns = [X * [1e-9, 1] + [0, 50], firm[:, None] == np.arange(levels + 1), year[:, None] == np.arange(4)]
    X = np.column_stack([*columns, np.full(n, 0.37)])
    # Asking for the rows' results first takes the problem through Householder QR and pivoting.
    options = SolveOptions(intercept=intercept)
    found, pivoted = (
        _core.solve(X, y, w, options, _core.Detail[name]) for name in ("COVARIANCE", "INFLUENCE")
    )
    assert found.rank == pivoted.rank == 2 + levels + 3
    design = np.column_stack([np.ones(n), X]) if intercept else X
    assert exact.error(found.coef, pivoted.coef, design, y, w) <= 1e-11
    assert_allclose(found.residual_norm, pivoted.residual_norm, rtol=1e-10)
    assert_allclose(found.unit_stderr, pivoted.unit_stderr, rtol=1e-9)
    assert_allclose(design @ found.cov_factor[:, found.rank :], 0, atol=1e-12)


@pytest.mark.parametrize("departure", [1e-5, 1e-8, 1e-10])
def test_dummies_that_only_nearly_sum_to_one_are_independent(departure):
    X, y, w = ordinary(90, 1)
    X = np.column_stack([np.ones(90), np.arange(90)[:, None] % 3 == np.arange(3), X])
    X[7, 2] += departure
    solution = fastwls.solve(X, y, w, full=True)
    assert solution.rank == 5
    exact.assert_twelve_digits(solution.coef, X, y, w)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_a_full_set_of_dummies_beside_powers_of_the_year(degree):
    for seed in range(4):
        X, y, w = calendar(np.random.default_rng(seed), 60, degree)
        X = np.column_stack([X, 1 - X[:, -1]])
        assert exact.error(fastwls.solve(X, y, w), exact.solve(X, y, w), X, y, w) <= 1e-10


@pytest.mark.parametrize("as_given", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("constant_at", [None, 0, -1])
def test_many_sets_of_dummies_with_levels_that_pass_for_the_constant(as_given, constant_at):
    rng, n = np.random.default_rng(0), 4000
    shares = [[0.9, 0.05, 0.05], [0.99, 0.01], [0.01, 0.99], [0.2] * 5, [0.99, 0.005, 0.005], [0.003, 0.997]]
    X = np.hstack([np.eye(len(share))[rng.choice(len(share), n, p=share)] for share in shares])
    if constant_at is not None:
        X = np.hstack([np.ones((n, 1)), X][:: 1 if constant_at == 0 else -1])
    y = rng.normal(size=n)
    solution = fastwls.solve(as_given(X), y, full=True)
    assert solution.rank == 12
    assert_allclose(solution.coef, np.linalg.pinv(X, 1e-10) @ y, rtol=0, atol=1e-12)
