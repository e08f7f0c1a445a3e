"""Round-off is not evidence, and what is merely small is computed."""

import pickle
from functools import reduce

import dask.array as da
import exact
import fastwls
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from problems import LINE_W, LINE_X, LINE_Y, changed, noise, ordinary
from test_rank import fits_of

WEIGHTS = {
    "equal": lambda n: None,
    "mild": lambda n: 1.0 + np.arange(n) % 3,
    "wild": lambda n: np.exp(8 * noise(n)),
}
each_weighting = pytest.mark.parametrize("weighting", WEIGHTS)


def with_robust(fit):
    yield fit
    if hasattr(fit, "resid"):
        yield from (
            fit.robust(),
            fit.robust("HC3"),
            fit.robust(lags=2),
            fit.robust(cluster=np.arange(fit.nobs.max()) % 7),
        )


@each_weighting
@pytest.mark.parametrize("rows", [10, 20, 100])
@pytest.mark.parametrize("jitter", [0, 1])
def test_a_constant_response_has_no_slope_to_test(rows, jitter, weighting):
    t = np.arange(rows, dtype=float)
    y = 36.6 + jitter * np.spacing(36.6) * (t > rows / 2)
    for plain, member in fits_of(t[:, None], y, WEIGHTS[weighting](rows), intercept=True):
        for fit in with_robust(plain):
            tests = fit.pvalues[member][1], fit.f_pvalue[member], fit.wald_test([0, 1]).pvalue[member]
            assert np.isnan([*tests, fit.r2[member]]).all()
        assert plain.pvalues[member][0] < 1e-50


@each_weighting
@pytest.mark.parametrize(
    ("line", "origin", "dtype"),
    [((3, 2), 0, "f8"), ((0.1, 0.3), 0, "f8"), ((-200, 0.1), 2000, "f8"), ((0.1, 0.3), 0, "f4")],
)
def test_an_exact_fit(line, origin, dtype, weighting):
    t = origin + np.arange(50.0)
    X, y = np.c_[t, np.sin(t)].astype(dtype), (line[0] + line[1] * t).astype(dtype)
    for plain, member in fits_of(X, y, WEIGHTS[weighting](50), intercept=True):
        for fit in with_robust(plain):
            assert np.isnan(
                [fit.pvalues[member][2], fit.wald_test(np.eye(3)[1:], [line[1], 0]).pvalue[member]]
            ).all()
            assert (
                np.max(
                    [
                        fit.pvalues[member][1],
                        fit.f_pvalue[member],
                        fit.wald_test(np.eye(3)[1:]).pvalue[member],
                    ]
                )
                < 1e-20
            )
        if hasattr(plain, "resid"):
            assert np.isnan([plain.breusch_pagan().pvalue[member], plain.white_test().pvalue[member]]).all()
            assert np.isnan([plain.cooks_distance, plain.studentized_resid]).all()
    low, high = fastwls.fit(X, y, intercept=True).conf_int()[2]
    assert low <= 0 <= high
    assert (fastwls.fit_feasible(X, y, intercept=True).weights == 1).all()


def test_an_exact_fit_under_a_covariance_or_a_known_scale():
    t = np.arange(50.0)
    X, y, cov = np.c_[t, np.sin(t)], 0.1 + 0.3 * t, 0.999 ** abs(t[:, None] - t)
    assert np.isnan(fastwls.fit(X, y, error_cov=cov, scale="estimate", intercept=True).pvalues[2])
    assert_allclose(fastwls.fit(X, y, sigma=0.5, intercept=True).pvalues[2], 1)


def test_the_interval_of_a_trend_within_rounding_holds_it_and_zero():
    k = np.arange(1000.0)
    fit = fastwls.fit(k, (-122.4194 + 2e-8 * k).astype("f"), intercept=True)
    low, high = fit.conf_int()[1]
    assert low < 0 < fit.coef[1] < high


def test_flat_windows_and_groups():
    t = np.arange(60.0)
    y = np.where(t // 20 == 1, 101.3, noise(60))
    rolling = fastwls.fit_rolling(t, y, 1 + t % 3, window=8, intercept=True)
    assert np.flatnonzero(np.isnan(rolling.pvalues[7:, 1])).tolist() == list(range(20, 33))
    assert np.isnan(fastwls.fit_groups(t, y, by=t // 20, intercept=True).pvalues[:, 1]).tolist() == [
        False,
        True,
        False,
    ]


def test_a_table_of_frequencies_is_exact_as_its_repeated_rows_are():
    assert np.isnan(fastwls.fit([1.0, 2.0], [36.6, 36.6], [5, 7], frequency=True, intercept=True).pvalues[1])
    cells = fastwls.fit(np.eye(3)[:, 1:], [0.1, 0.1, 0.7], [5, 7, 3], frequency=True, intercept=True)
    assert_allclose(cells.pvalues, [0, np.nan, 0], atol=1e-50)


@pytest.mark.parametrize(("offset", "dtype"), [(0, "f8"), (1e9, "f8"), (0, "f4")])
def test_residuals_of_one_size_have_no_variance_to_explain(offset, dtype):
    x = np.repeat(np.arange(20.0), 2)
    y = offset + 0.7 * x + np.tile([0.1, -0.1], 20)
    fit = fastwls.fit(x.astype(dtype), y.astype(dtype), intercept=True)
    assert np.isnan([fit.breusch_pagan().pvalue, fit.white_test().pvalue]).all()


@pytest.mark.parametrize("weights", [None, 1.0 + np.arange(40) % 3, 1e-20 ** (np.arange(40) // 10)])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_scores_that_vanish_in_every_cluster(weights, offset):
    group = np.arange(40) // 10
    fit = fastwls.fit(np.eye(4)[group][:, 1:], offset + noise(40), weights, intercept=True).robust(
        cluster=group
    )
    assert np.isnan([*fit.pvalues, fit.f_pvalue, fit.wald_test([0, 1, -1, 0]).pvalue]).all()


def test_fixed_effects_leave_the_slope_its_clustered_error():
    group, x = np.arange(60) // 10, noise(60)
    fit = fastwls.fit(np.c_[x, np.eye(6)[group]], x + noise(60, 1)[:, 0]).robust(cluster=group)
    assert np.isfinite([*fit.stderr, fit.wald_test(np.eye(7)[0]).pvalue]).all()
    assert np.isnan([fit.f_pvalue, fit.wald_test(np.eye(7)[:2]).pvalue]).all()


@pytest.mark.parametrize(
    "options", [{"kind": "HC0"}, {}, {"kind": "HC3"}, {"lags": 1}, {"cluster": np.arange(31) % 4}]
)
@pytest.mark.parametrize("intercept", [False, True])
def test_a_bin_of_one_row_has_no_robust_error(options, intercept):
    bins = np.eye(4)[np.arange(31) // 10]
    fit = fastwls.fit(bins[:, intercept:], 5 + noise(31), intercept=intercept).robust(**options)
    assert np.isnan(fit.pvalues).tolist() == [False, False, False, True]
    assert np.isnan(fit.f_pvalue)


def test_a_bin_that_does_not_vary_has_no_robust_error():
    bins = np.eye(3)[np.arange(30) // 10]
    y = np.where(bins[:, 0] == 1, 0.7, noise(30))
    assert np.isnan(fastwls.fit(bins[:, 1:], y, intercept=True).robust().pvalues).tolist() == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("size", [1, 37, 1000])
@pytest.mark.parametrize("constant", ["intercept", "last column", "dummies"])
def test_a_small_residual_survives_streaming(size, constant):
    tick = np.arange(1000.0)
    X = {
        "intercept": tick[:, None],
        "last column": np.c_[tick, np.full(1000, 2)],
        "dummies": np.c_[tick, tick % 2, 1 - tick % 2],
    }[constant]
    clock, options = 1.7e9 + 0.01 * tick + 1e-5 * noise(1000), {"intercept": constant == "intercept"}
    halves = fastwls.Accumulator(**options), fastwls.Accumulator(**options)
    for start in range(0, 1000, size):
        halves[start > 600].add(X[start : start + size], clock[start : start + size])
    whole = fastwls.fit(X, clock, **options)
    for fit in (halves[0].merge(halves[1]).fit(), fastwls.dask.fit(da.from_array(X, 300), clock, **options)):
        assert_allclose(fit.stderr, whole.stderr, rtol=1e-8)
        assert np.isfinite(fit.pvalues).all()


@each_weighting
def test_dummies_serve_an_accumulator_as_an_intercept(weighting):
    X = np.c_[np.eye(3)[np.arange(90) % 3] * [1, 2, -4], 1.7e9 + np.arange(90.0)]
    Y, w = noise(90, 2) + np.array([1e9, 0]), WEIGHTS[weighting](90)
    streamed, whole = fastwls.Accumulator().add(X, Y, w).fit(), fastwls.fit(X, Y, w)
    assert_allclose([streamed.coef, streamed.stderr], [whole.coef, whole.stderr], rtol=1e-8)
    assert_allclose(streamed.cov, whole.cov, rtol=1e-8)


def streamed_fits(X, y, **options):
    yield pickle.loads(pickle.dumps(fastwls.Accumulator(**options).add(X, y))).fit()
    yield reduce(
        lambda sums, i: sums.add(X[[i]], y[[i]]), range(len(y)), fastwls.Accumulator(**options)
    ).fit()
    yield fastwls.dask.fit(da.from_array(X, 50), y, **options)


@pytest.mark.parametrize("rows", [[6], [6, 7, 90]])
def test_a_float32_sentinel_does_not_make_a_streamed_fit_exact(rows):
    X, y, _ = (part.astype("f") for part in ordinary(200, 2))
    X[rows, 1] = y[rows] = 999999999
    for fit in streamed_fits(X, y, intercept=True):
        assert_allclose(fit.tvalues, fastwls.fit(X, y, intercept=True).tvalues, rtol=1e-4)


@pytest.mark.parametrize("fill", [1e20, 9.96921e36])
def test_a_streamed_fit_says_when_a_fill_value_hides_its_residual(fill):
    X, y = np.c_[noise(30), np.arange(30) == 7], changed(noise(30, 1)[:, 0], 7, fill)
    with pytest.warns(fastwls.AccuracyWarning, match="fill values"):
        fastwls.Accumulator(intercept=True).add(X, y).fit()
    if fill == 1e20:
        lazy = fastwls.dask.fit(da.from_array(X, 20), y, intercept=True)
        assert_allclose(lazy.tvalues, fastwls.fit(X, y, intercept=True).tvalues, rtol=1e-6)


def test_an_accumulator_keeps_the_digits_of_time_stamps_after_a_wild_first_row():
    t, y, w = 1.7e9 + np.arange(300.0), changed(noise(300), 0, 1e12), changed(np.ones(300), 0, 1e-28)
    accumulator = fastwls.Accumulator(intercept=True).add(t[:1], y[:1], w[:1]).add(t[1:], y[1:], w[1:])
    exact.assert_twelve_digits(accumulator.solve(), np.c_[np.ones(300), t], y, w)


def deleted_residuals(X, y, w):
    truth, (n, p) = exact.Inference(X, y, w), X.shape
    own = exact.rational(w) * truth.resid**2 / (1 - truth.leverage)
    return np.sign(truth.resid.astype(float)) * [
        exact.root(value) for value in own / (truth.rss - own) * (n - p - 1)
    ]


@pytest.mark.parametrize("sentinel", [999999999, -9999999, 1e15, 9.96921e36])
@pytest.mark.parametrize("where", ["y", "one column", "x and y"])
@pytest.mark.parametrize("weighting", ["equal", "mild"])
@pytest.mark.filterwarnings("ignore:y holds values so large")
def test_a_sentinel(sentinel, where, weighting):
    X, y, _ = ordinary(30, 3)
    X[:, 0], w = 1, WEIGHTS[weighting](30)
    X[29, 2] = X[29, 2] if where == "y" else sentinel
    y[29] = y[29] if where == "one column" else sentinel
    rows = X, y, np.ones(30) if w is None else w
    expected, errors = deleted_residuals(*rows), exact.Inference(*rows).sandwich_stderr(2)
    for fit, member in fits_of(X, y, w):
        if hasattr(fit, "resid"):
            assert_allclose(fit.robust("HC3").stderr[member], errors, rtol=1e-6)
            assert_allclose(fit.studentized_resid.ravel()[-1], expected[-1], rtol=1e-6)
    assert_allclose(fastwls.fit(X, y, w).studentized_resid, expected, rtol=1e-6)


def test_a_sentinel_beside_a_bin_of_one_row():
    X = np.c_[changed(LINE_X, (3, 1), 999999999), np.arange(8) == 7]
    fit, without = fastwls.fit(X, LINE_Y), fastwls.fit(X[:7, :2], LINE_Y[:7])
    assert_allclose(fit.robust("HC3").stderr, [*without.robust("HC3").stderr, np.nan])
    assert_allclose(fit.studentized_resid, [*without.studentized_resid, np.nan])


@pytest.mark.parametrize("outlier", [999, 999999999])
def test_an_outlier_in_a_member_of_exactly_min_rows(outlier):
    y = changed(LINE_Y, 7, outlier)
    for fit in (
        fastwls.fit_rolling(LINE_X, y, window=8),
        fastwls.fit_groups(LINE_X, y, by=[0] * 8, min_rows=8),
    ):
        assert_allclose(fit.studentized_resid[-1], deleted_residuals(LINE_X, y, np.ones(8))[-1], rtol=1e-6)


def test_a_sentinel_among_frequencies():
    y, rows = changed(LINE_Y, 3, 1e9), np.repeat(np.arange(8), LINE_W.astype(int))
    fit, repeated = fastwls.fit(LINE_X, y, LINE_W, frequency=True), fastwls.fit(LINE_X[rows], y[rows])
    assert_allclose(fit.studentized_resid[rows], repeated.studentized_resid)


def test_the_likelihood_uses_a_known_scale():
    sigma = LINE_W**-0.5
    for fit in (
        fastwls.fit(LINE_X, LINE_Y, sigma=2 * sigma),
        fastwls.fit(LINE_X, LINE_Y, error_cov=np.diag(4 / LINE_W)),
        fastwls.Accumulator().add(LINE_X, LINE_Y, LINE_W).fit(scale=4),
    ):
        loglik = scipy.stats.norm.logpdf(LINE_Y, LINE_X @ fit.coef, 2 * sigma).sum()
        assert_allclose([fit.loglik, fit.aic, fit.bic], [loglik, 4 - 2 * loglik, 2 * np.log(8) - 2 * loglik])


def test_pvalues_are_float64():
    t = np.arange(200, dtype="f")
    fit = fastwls.fit(t, t + 20 * np.sin(t), intercept=True)
    assert_allclose(
        [fit.f_pvalue, fit.wald_test([0, 1]).pvalue, fit.to_frame().pvalue.iloc[1]], fit.pvalues[1]
    )
    assert 1e-126 < fit.pvalues[1] < 1e-124
    assert fit.chi2_pvalue.dtype == fit.breusch_pagan().pvalue.dtype == float


@pytest.mark.parametrize("lags", [0, 2, 7, 30, 500])
def test_newey_west_under_frequencies(lags):
    counts = changed(3 * LINE_W, 2, 0).astype(int)
    X, y = np.repeat(LINE_X, counts, axis=0), np.repeat(LINE_Y, counts)
    influence = np.linalg.pinv(X) * (y - X @ np.linalg.pinv(X) @ y)
    bartlett = np.maximum(1 - abs(np.arange(len(y))[:, None] - np.arange(len(y))) / (lags + 1), 0)
    for fit in (fastwls.fit(LINE_X, LINE_Y, counts, frequency=True), fastwls.fit(X, y)):
        assert_allclose(fit.robust("HC0", lags=lags).cov, influence @ bartlett @ influence.T)


def test_newey_west_does_not_expand_frequencies():
    fit = fastwls.fit(LINE_X, LINE_Y, 1e10 * LINE_W, frequency=True)
    assert_allclose(fit.robust(lags=2).stderr, np.sqrt(3) * fit.robust().stderr)
