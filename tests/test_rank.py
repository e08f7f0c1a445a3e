"""Rank belongs to X as it was stored, and whatever the rank, the coefficients fit as reported."""

import warnings
from copy import copy

import dask.array as da
import exact
import fastwls
import numpy as np
import pandas as pd
import pytest
from fastwls.sklearn import WeightedLinearRegression
from numpy.testing import assert_allclose, assert_array_equal
from problems import noise
from sklearn.preprocessing import PolynomialFeatures

pytestmark = pytest.mark.filterwarnings("ignore::fastwls.RankWarning", "ignore::fastwls.AccuracyWarning")


def fits_of(X, y, w=None, **options):
    """The same model through every function that fits, each with the index of its member."""
    n, chunks = len(y), fastwls.Accumulator(**options)
    for rows in np.array_split(np.arange(n), 5):
        chunks.add(X.iloc[rows] if hasattr(X, "iloc") else X[rows], y[rows], None if w is None else w[rows])
    yield fastwls.fit(X, y, w, **options), ()
    yield fastwls.fit(X, np.tile(y[:, None], 70), w, **options), (..., -1)
    yield fastwls.fit_groups(X, y, w, by=np.zeros(n), min_rows=1, **options), 0
    yield fastwls.fit_rolling(X, y, w, window=n, min_rows=n - 1, **options), -1
    yield chunks.fit(), ()
    if not hasattr(X, "iloc"):
        yield fastwls.fit(np.stack([X] * 5), y, w, **options), -1
        yield fastwls.dask.fit(da.from_array(X, (n // 2 + 1, -1)), y, w, **options), ()


def powers(rng, n):
    t = rng.choice([0, 0, 5, 1990]) + np.linspace(0, rng.choice([1, 10, 100]), n)
    return np.vander(t, rng.integers(8, 25), True)[:, 1:]


def places(rng, n):
    where = [47.6, -122.3] + rng.choice([0.05, 0.3, 3]) * rng.normal(size=(n, 2))
    return PolynomialFeatures(rng.integers(4, 8), include_bias=False).fit_transform(where)


def times_and_dummies(rng, n):
    t = 1.7e9 + np.sort(rng.uniform(0, 10 ** rng.uniform(2, 8), n))
    return PolynomialFeatures(rng.integers(2, 4), include_bias=False).fit_transform(
        np.c_[t, np.eye(3)[rng.integers(0, 3, n)]]
    )


def rounded_relations(rng, n):
    base = rng.normal(size=(n, 4)) + rng.choice([0, 100], 4)
    return (base @ rng.normal(size=(4, 7)) * 10 ** rng.uniform(-6, 6, 7)).astype(rng.choice(["f4", "f8"]))


@pytest.mark.parametrize("design", [powers, places, times_and_dummies, rounded_relations])
@pytest.mark.parametrize("intercept", [False, True])
def test_the_coefficients_give_the_reported_residual(design, intercept):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = design(rng, n := int(rng.integers(15, 300)))
        y = rng.choice([0, 1000]) + np.sin(X[:, 0] / np.std(X[:, 0])) + 0.3 * rng.normal(size=n)
        w = rng.uniform(0.5, 2, n)
        whole = np.c_[np.ones(n), X] if intercept else X.astype(float)
        least = np.sum(w * (y - whole[:, :1] @ fastwls.solve(whole[:, :1], y, w)) ** 2)
        for fit, member in fits_of(X, y, w, intercept=intercept):
            actual = np.sum(w * (y - whole @ fit.coef[member]) ** 2)
            assert_allclose(actual, fit.rss[member], rtol=0.01, atol=1e-4, err_msg=f"seed {seed}")
            assert actual <= 1.01 * least


def test_a_relation_that_spoils_the_fit_does_not_cost_the_others_their_minimum_norm():
    t = np.linspace(0, 10, 100)
    X, y = np.c_[np.eye(3)[np.arange(100) % 3], np.vander(t, 22, True)[:, 1:]], np.sin(t) + 0.3 * noise(100)
    fit = fastwls.fit(np.c_[X, noise(100, 1)], y, intercept=True)
    assert fit.r2 > 0.8
    assert abs(fit.coef[1:4].sum()) < 1e-6 * abs(fit.coef[1:4]).max()
    assert fit.estimable[-1]


@pytest.mark.parametrize("stored", ["float32", "float16", "mixed frame"])
def test_columns_that_differ_by_their_rounding(stored):
    celsius = (15 + 8 * noise(200)).astype("f2" if stored == "float16" else "f4")
    X, y = np.c_[celsius, celsius * 1.8 + 32, np.cos(celsius)], 0.2 * celsius + noise(200, 1)[:, 0]
    if stored == "mixed frame":
        X = pd.DataFrame(X).astype({0: float})
    reduced = fastwls.fit(np.asarray(X, float)[:, [0, 2]], y, intercept=True)
    for fit, member in fits_of(X, y, intercept=True):
        assert fit.rank[member] == 3
        assert_allclose(fit.coef[member][1:3] @ [1, 1.8], reduced.coef[1], rtol=1e-3)
        assert_allclose(fit.stderr[member], [np.nan] * 3 + [reduced.stderr[2]], rtol=1e-3)
    assert abs(WeightedLinearRegression().fit(X, y).coef_[:2]).max() < 0.25


@pytest.mark.parametrize("offset", [32, 273.15])
@pytest.mark.parametrize("stored", ["float32", "mixed frame"])
def test_what_follows_a_fit_keeps_the_precision_of_its_columns(stored, offset):
    celsius, other, y = (noise(200, 3) * [8, 1, 1] + [15, 0, 0]).astype("f").T
    X, fewer = np.c_[celsius, celsius * 1.8 + offset, other], np.c_[celsius, other].astype(float)
    if stored == "mixed frame":
        X = pd.DataFrame(X).astype({2: float})
    reduced = fastwls.fit(fewer, y, intercept=True)
    sums = copy(fastwls.Accumulator(intercept=True).add(X, y))
    for fit in (copy(sums.fit()), fastwls.fit(X, y, intercept=True)):
        assert_allclose(fit.predict_interval(X), reduced.predict_interval(fewer), atol=1e-4)
        assert np.isnan(fit.predict_interval(X + np.array([0, 0.1, 0]))).all()
        assert_allclose(fit.wald_test([0, 1, 1.8, 0]).pvalue, reduced.pvalues[1], rtol=1e-3)
    assert_allclose(fit.white_test(), reduced.white_test(), rtol=1e-3)
    assert_allclose(*(fastwls.fit_feasible(A, y, intercept=True).weights for A in (X, fewer)), rtol=1e-3)
    assert_allclose(reduced.breusch_pagan(X), reduced.breusch_pagan(), rtol=1e-3)
    assert_allclose(*(fastwls.fit_feasible(fewer, y, variance_on=Z).weights for Z in (X, fewer)), rtol=1e-3)


def test_a_coarse_column_does_not_coarsen_the_others():
    frame = pd.DataFrame({"time": 1.7e9 + np.arange(50.0), "reading": noise(50).astype("f4")})
    for fit, member in fits_of(frame, noise(50, 1)[:, 0], intercept=True):
        assert fit.rank[member] == 3
    uncentred = fastwls.fit(frame, y := 5 + noise(50, 1)[:, 0])
    assert_allclose(uncentred.r2, 1 - uncentred.rss / (y @ y))


@pytest.mark.parametrize("options", [{}, {"method": "lapack"}])
@pytest.mark.parametrize(
    ("n", "p", "dtype"), [(200, 4, "f4"), (3000, 120, "f4"), (10, 30, "f4"), (50, 4, "c8")]
)
def test_solve_at_float32_precision(n, p, dtype, options):
    rank = min(n, p) - 1
    X, y = (noise(n, rank) @ noise(rank, p) * (1 + 0.3j if dtype == "c8" else 1)).astype(dtype), noise(n)
    with pytest.warns(fastwls.RankWarning, match=f"rank {rank} "):
        coef = fastwls.solve(X, y, **options)
    expected = np.linalg.lstsq(X.astype(complex), y, rcond=1e-6)[0]
    assert_allclose(coef, expected, atol=1e-3 * abs(expected).max())


def test_a_float32_estimator_predicts_what_it_fitted():
    year = np.arange(1990, 2021.0)
    X, y = np.c_[year, year**2, year**3].astype("f"), np.sin((year - 1990) / 5).astype("f")
    quadratic = fastwls.fit(np.c_[year, year**2], y.astype(float), intercept=True)
    assert_allclose(WeightedLinearRegression().fit(X, y).score(X, y), quadratic.r2, atol=0.01)


def test_rcond_counts_the_centred_columns_that_it_cuts():
    t = 1e6 * noise(50)
    assert_allclose(fastwls.fit(t, 5 + 2 * t, intercept=True, rcond=1e-5).coef, [5, 2])
    fit = fastwls.fit(
        np.c_[t + 1e12, 1e-9 * noise(50, 1), np.full(50, 1e15)], 2 * t, intercept=True, rcond=1e-5
    )
    assert fit.rank == 2
    assert_allclose(fit.coef[1:], [2, 0, 0], atol=1e-9)
    assert fastwls.fit(np.full(50, 0.1), t, intercept=True, rcond=1e-5).rank == 1


def test_rank_comes_before_whitening():
    t = np.arange(100)
    X, y = np.eye(4)[t % 4], t % 4 + np.sin(t / 20)
    cov = np.exp(-0.5 * ((t[:, None] - t) / 10) ** 2) + 1e-8 * np.eye(100)
    reduced = fastwls.fit(X, y, error_cov=cov)
    for design, member in ((X, ()), (np.stack([X] * 6), -1)):
        fit = fastwls.fit(design, y, error_cov=cov, intercept=True)
        assert fit.rank[member] == 4
        assert_allclose([fit.chi2[member], fit.r2[member]], [reduced.chi2, reduced.r2], rtol=1e-6)
        assert_allclose(fit.coef[member][0] + fit.coef[member][1:], reduced.coef, atol=1e-6)
    variance = np.where(t < 2, 1e-80, 1)
    assert_allclose(fastwls.fit(X, y, error_cov=np.diag(variance)).coef, fastwls.solve(X, y, 1 / variance))


@pytest.mark.parametrize("case", ["light rows differ", "float32 shares", "dummies"])
def test_one_rule_for_spanning_a_constant(case):
    y, w = 30 + noise(50, 1)[:, 0], np.where(np.arange(50) < 5, 1e-30, 1)
    X = np.c_[np.arange(50) >= 5, noise(50)]
    if case == "float32 shares":
        X = np.random.default_rng(0).dirichlet([1, 1, 1], 50).astype("f4")
    elif case == "dummies":
        X = np.eye(3)[np.arange(50) % 3]
    centre = 0 if case == "light rows differ" else np.average(y, weights=w)
    for fit, member in fits_of(X, y, w):
        assert_allclose(fit.r2[member], 1 - fit.rss[member] / np.sum(w * (y - centre) ** 2), rtol=1e-8)


@pytest.mark.parametrize(
    ("origin", "span", "rows", "zeros"),
    [(1.7e9, 86400, 10_000, 1), (1.7e12, 864e5, 10_000, 0), (1.7e18, 864e11, 100, 0), (1.7e9, 1, 10**6, 0)],
)
def test_the_drop_ins_lose_no_column_to_units_or_to_the_rows(origin, span, rows, zeros):
    t = np.linspace(0, span, rows)
    x, _, rank, _ = fastwls.lstsq(np.c_[origin + t, np.ones(rows), np.zeros((rows, zeros))], t)
    assert rank == 2
    assert_allclose([x[0], fastwls.polyfit(origin + t, t, 1)[0]], 1, rtol=1e-6)


def test_lstsq_keeps_time_beside_a_full_set_of_dummies():
    t, dummies = 1.7e9 + np.arange(3000.0), np.eye(3)[np.arange(3000) % 3]
    X, y = np.c_[t, np.ones(3000), dummies], noise(3000)
    x, _, rank, _ = fastwls.lstsq(X, y)
    assert rank == 4
    assert_allclose(x, fastwls.solve(X, y))


@pytest.mark.parametrize("dtype", [float, complex])
def test_lstsq_keeps_a_tiny_column_that_explains_y_and_cuts_one_that_does_not(dtype):
    t, amps = np.pi * np.arange(10_000), 1e-13 * np.linspace(1, 2, 10_000)
    X, y = np.c_[amps, np.ones(10_000), np.sin(t)].astype(dtype), 3e13 * amps + 1 + 0.01 * noise(10_000)
    with pytest.warns(fastwls.RankWarning, match="round-off"):
        x, _, rank, _ = fastwls.lstsq(X, y)
    assert rank == 2
    assert_allclose(x, [*fastwls.solve(X[:, :2], y), 0])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_allclose(fastwls.lstsq(X[:, :2], 3e13 * amps + 1)[0], [3e13, 1])


@pytest.mark.parametrize("rows", [365, 5000])
@pytest.mark.parametrize("half_turns", [1, 2, 4])
def test_lstsq_cuts_round_off_that_drifts_with_a_trend(rows, half_turns):
    day = np.arange(rows)
    X, y = np.c_[np.ones(rows), np.sin(half_turns * np.pi * day)], 100 + 0.1 * day + noise(rows)
    ours, theirs = fastwls.lstsq(X, y), np.linalg.lstsq(X, y, rcond=None)
    assert ours[2] == theirs[2]
    assert_allclose(ours[0], theirs[0], rtol=1e-6, atol=1e-6)


def test_lstsq_does_not_take_the_weights_for_precisions():
    k = np.arange(1000)
    for seed in range(20):
        y, spread, real = np.random.default_rng(seed).normal(size=(3, 1000))
        X, w = np.c_[np.ones(1000), 1e-18 * real, np.sin(np.pi * k)], np.exp(2 * spread)
        ranks = [fastwls.lstsq(X, b, weights=w)[2] for b in (y, y + real, y / np.sqrt(w) + real)]
        assert ranks == [1, 2, 2]


@pytest.mark.parametrize("size", [1, 1e-4])
def test_lstsq_keeps_a_weak_column_of_ordinary_size_beside_nanoseconds(size):
    weak, y = noise(200, 2).T
    X = np.c_[1.7e18 + 1e12 * np.arange(200), np.ones(200), size * weak]
    assert_allclose(fastwls.lstsq(X, y)[0], fastwls.solve(X, y))


def test_lstsq_gives_all_responses_one_rank():
    X, Y = np.c_[1e-17 * noise(200), np.ones(200)], noise(200, 150)
    assert fastwls.lstsq(X, Y)[2] == 1
    Y[:, -1] += 1e17 * X[:, 0]
    x, _, rank, _ = fastwls.lstsq(X, Y)
    assert rank == 2
    assert_allclose(x, fastwls.solve(X, Y), rtol=1e-9)


@pytest.mark.parametrize("n", [8, 100, 10_000, 200_000])
@pytest.mark.parametrize("scatter", [0, 1])
def test_lstsq_cuts_round_off_as_numpy_does(n, scatter):
    t = np.pi * np.arange(n)
    y = 1 + 0.5 * np.cos(t) + scatter * noise(n)
    for X in (
        np.c_[np.ones(n), np.cos(t), np.sin(t)],
        np.c_[np.ones(n), np.cos(t), np.cos(t / 7), np.cos(t / 7 + t * 2)],
    ):
        ours, theirs = fastwls.lstsq(X, y), np.linalg.lstsq(X, y, rcond=None)
        assert_array_equal(ours[2], theirs[2])
        if theirs[2] < X.shape[1]:
            assert_allclose(ours[0], theirs[0], atol=1e-9)


@pytest.mark.parametrize("method", ["auto", "lapack"])
@pytest.mark.parametrize("residual", [0, 1])
def test_a_year_and_its_lag_get_the_minimum_norm(method, residual):
    year, w = 2000.0 + np.arange(50) % 10, np.ones(50)
    X = np.column_stack([w, year, year - 1])
    for seed in range(10):
        y = (year - 2004) / 8 + residual * np.random.default_rng(seed).normal(size=50)
        with pytest.warns(fastwls.RankWarning):
            assert_allclose(fastwls.solve(X, y, method=method), exact.solve(X, y, w), rtol=1e-6)
