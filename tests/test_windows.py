"""Windows by unit and by time, expanding and fading, against fits of each window's own rows."""

import datetime
import pickle
import warnings
from fractions import Fraction

import exact
import fastwls
import numpy as np
import pandas as pd
import polars as pl
import pytest
from fastwls import fit_rolling
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

quiet = pytest.mark.filterwarnings("ignore::fastwls.RankWarning")


def sample(n, p=2, seed=0):
    rng = np.random.default_rng([n, p, seed])
    X = rng.normal(size=(n, p)) + 3
    return X, X @ rng.normal(size=p) + rng.normal(size=n), rng.uniform(0.2, 2, n), rng


def rows_of(i, n, window=None, halflife=None, by=None, time=None):
    """Return window i's rows, and their decay."""
    rows = np.arange(i + 1) if by is None else np.flatnonzero(by[: i + 1] == by[i])
    age = np.arange(len(rows))[::-1] if time is None else time[i] - time[rows]
    inside = age < (np.inf if window is None else window)
    return rows[inside], 0.5 ** (age[inside] / (halflife or np.inf))


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def kinds(n, rng):
    """Every combination, on units of very unequal lengths and on times with ties and bursts."""
    by = np.minimum(rng.geometric(0.55, n), 7)
    time = np.cumsum(rng.poisson(1.0, n) * (np.arange(n) % 97 > 24) * rng.choice([1, 1, 1, 5], n))
    return [
        {"window": window, "halflife": halflife, "by": units, "time": clock}
        for window in (None, 45)
        for halflife in (None, 9.5)
        for units in (None, by)
        for clock in (None, time)
    ]


@quiet
@pytest.mark.parametrize("kind", range(16))
@pytest.mark.parametrize(
    "side", [{}, {"ridge": 2.0}, {"constraints": ([1.0, 1.0], 0.5)}, {"rcond": 1e-9}], ids=str
)
def test_every_combination_is_the_fit_of_its_own_rows(kind, side):
    n = 400
    X, y, w, rng = sample(n)
    w[rng.random(n) < 0.15] = 0
    rule = kinds(n, rng)[kind]
    fit = fit_rolling(X, y, w, intercept=True, min_rows=5, **rule, **side)
    for i in range(0, n, 13):
        rows, decay = rows_of(i, n, **rule)
        present = w[rows] > 0
        assert fit.nobs[i] == present.sum()
        if present.sum() < 5:
            assert np.isnan(fit.coef[i]).all()
            assert np.isnan(fit.stderr[i]).all()
            continue
        alone = fastwls.fit(X[rows], y[rows], w[rows] * decay, intercept=True, **side)
        for name in ("coef", "rss", "r2"):
            assert_allclose(getattr(fit, name)[i], getattr(alone, name), 1e-9, 1e-11, err_msg=name)
        assert_allclose(fit.resid[i], alone.resid[-1], 1e-8, 1e-11)
        assert_allclose(fit.leverage[i], alone.leverage[-1], 1e-8)
        if not rule["halflife"]:
            for name in ("stderr", "cov", "df_resid", "r2_adj", "fvalue", "aic", "pvalues"):
                assert_allclose(getattr(fit, name)[i], getattr(alone, name), 1e-7, 1e-13, err_msg=name)
            assert_allclose(fit.studentized_resid[i], alone.studentized_resid[-1], 1e-6)
            continue
        A = with_ones(X[rows])
        bread = A.T * (w[rows] * decay) @ A + np.diag([0, 1, 1]) * side.get("ridge", 0)
        free = np.array([[1, 0], [0, 1], [0, -1]]) if "constraints" in side else np.eye(3)
        inverse = free @ np.linalg.solve(free.T @ bread @ free, free.T)
        meat = A.T * (w[rows] * decay**2) @ A
        freedom = decay[present].sum() - np.trace(inverse @ meat)
        cov = alone.rss / freedom * inverse @ meat @ inverse
        assert_allclose(fit.df_resid[i], freedom, 1e-6)
        assert_allclose(fit.cov[i], cov, 1e-6, 1e-12)
        assert_allclose(fit.stderr[i], np.sqrt(np.diag(cov)), 1e-6)


def hard_series(n, rng):
    t, noise = np.arange(n, dtype=float), rng.normal(size=(n, 3))
    early = t < n // 3
    return {
        "time stamps": np.column_stack([1.7e9 + 60 * t, noise[:, 0]]),
        "drift": np.column_stack([np.exp(t / n * 25) + noise[:, 0], noise[:, 1].cumsum()]),
        "jump": np.column_stack([1e9 * early + noise[:, 0], noise[:, 1]]),
        "silent dummy": np.column_stack([early & (noise[:, 0] > 0), noise[:, 1]]),
        "dummy stuck at one": np.column_stack([~early | (noise[:, 0] > 0), noise[:, 1]]),
        "nearly collinear": np.column_stack([noise[:, 0], noise[:, 0] + 1e-10 * noise[:, 1]]),
        "quadratic in years": np.column_stack([2000 + t / 365, (2000 + t / 365) ** 2]),
        "huge": noise[:, :2] * 1e120,
    }


@quiet
@pytest.mark.parametrize("name", hard_series(3, np.random.default_rng(0)))
@pytest.mark.parametrize(
    "rule", [{}, {"halflife": 2}, {"halflife": 32}, {"halflife": 4, "window": 300}], ids=str
)
def test_twelve_digits_on_hard_series(name, rule):
    n, rng = 1200, np.random.default_rng(1)
    X = hard_series(n, rng)[name]
    y = X[:, 1] / np.abs(X[:, 1]).max() + rng.normal(size=n)
    fit, A = fit_rolling(X, y, intercept=True, min_rows=30, **rule), with_ones(X)
    checked = 0
    for i in (40, 301, 399, 410, 470, 655, 903, n - 1):
        rows, decay = rows_of(i, n, **rule)
        if fit.rank[i] < 3:
            assert np.ptp(X[rows, 0]) == 0
            continue
        exact.assert_twelve_digits(fit.coef[i], A[rows], y[rows], decay)
        checked += 1
    assert checked >= 5


def exact_errors(A, y, decay):
    """The standard errors of the sandwich under decay, in rationals."""
    A, y, D = (np.vectorize(Fraction, otypes=[object])(array) for array in (A, y, decay))
    p = A.shape[1]
    both = np.column_stack([A.T * D @ A, np.eye(p, dtype=int).astype(object)])
    for j in range(p):
        both[j] /= both[j, j]
        for i in set(range(p)) - {j}:
            both[i] -= both[i, j] * both[j]
    inverse, meat = both[:, p:], A.T * (D * D) @ A
    residual = y - A @ (inverse @ (A.T * D @ y))
    scale = D @ (residual * residual) / (D.sum() - np.trace(inverse @ meat))
    return np.sqrt((scale * np.diag(inverse @ meat @ inverse)).astype(float))


@quiet
@pytest.mark.parametrize(
    "name", ["time stamps", "jump", "silent dummy", "dummy stuck at one", "nearly collinear"]
)
def test_standard_errors_on_hard_series(name):
    n, rng = 450, np.random.default_rng(2)
    X = hard_series(n, rng)[name]
    y = X[:, 1] + rng.normal(size=n)
    fit = fit_rolling(X, y, intercept=True, halflife=1)
    for i in (100, 160, 185, 230, n - 1):
        truth = exact_errors(with_ones(X[: i + 1]), y[: i + 1], rows_of(i, n, halflife=1)[1])
        assert_allclose(fit.stderr[i], truth, 1e-8)
        assert_allclose(np.sqrt(np.diag(fit.cov[i])), truth, 1e-7)


@pytest.mark.parametrize("gap", [30, 200, 500, 600, 5000, 1e15])
def test_a_gap_keeps_the_old_rows_until_they_are_forgotten(gap):
    X, y, _, _ = sample(120)
    time = np.arange(120.0) + 8 * gap * (np.arange(120) >= 70)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = fit_rolling(X, y, intercept=True, halflife=8, time=time)
    assert len(caught) == (gap > 512)
    assert_array_equal(fit.nobs, np.arange(1, 121))
    assert_array_equal(fit.rank[69:74], [3, 1, 2, 3, 3] if gap > 512 else 3)
    for i in (64, 69, 70, 71, 72, 73, 90):
        rows, decay = rows_of(i, 120, halflife=8, time=time)
        if fit.rank[i] == 3:
            exact.assert_twelve_digits(fit.coef[i], with_ones(X[rows]), y[rows], decay)
    assert np.isfinite(fit.stderr[[69, 73, 90]]).all()
    assert_allclose(fit.resid[70:73], 0, atol=1e-5)


def test_a_silent_column_is_forgotten_and_nothing_overflows():
    X, y, _, _ = sample(30_000)
    X[50:, 0] = 0
    with pytest.warns(fastwls.RankWarning):
        fit = fit_rolling(X, y, intercept=True, halflife=3)
    assert_array_equal(fit.rank[2:], np.where(np.arange(2, 30_000) < 49 + 3 * 512, 3, 2))
    rest = fit_rolling(X[:, 1], y, intercept=True, halflife=3)
    assert_allclose(fit.coef[400:, [0, 2]], rest.coef[400:], 1e-9, 1e-11)
    assert_allclose(fit.stderr[400:, [0, 2]], rest.stderr[400:], 1e-8)
    assert np.isnan(fit.stderr[1585:, 1]).all()
    assert not fit.coef[1585:, 1].any()


@pytest.mark.parametrize("intercept", [False, True])
def test_a_halflife_agrees_with_an_accumulator(intercept):
    X, y, w, _ = sample(6000)
    w[200:5900] = w[5990:] = 0
    w[100:110] = 0
    y = np.column_stack([y, y[::-1]])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwls.RankWarning)
        fit = fit_rolling(X, y, w, halflife=7, intercept=intercept)
    for i in (20, 105, 199, 260, 5899, 5950, 5999):
        stream = fastwls.Accumulator(intercept=intercept, forget=0.5 ** (1 / 7))
        stream.add(X[: i + 1], y[: i + 1], w[: i + 1])
        theirs = stream.fit()
        for name in [
            "coef",
            "stderr",
            "cov",
            "nobs",
            "df_resid",
            "rss",
            "scale",
            "r2",
            "r2_adj",
            "pvalues",
            "fvalue",
            "f_pvalue",
            "aic",
            "cond",
        ]:
            assert_allclose(getattr(fit, name)[i], getattr(theirs, name), 1e-8, err_msg=name)


@pytest.mark.parametrize("irregular", [False, True])
def test_the_halflifes_errors_and_coverage_by_simulation(irregular):
    units, length = 4000, 80
    rng = np.random.default_rng(5)
    x, w = np.tile(rng.normal(size=length), units), np.tile(rng.uniform(0.5, 2, length), units)
    time = np.tile(rng.exponential(size=length).cumsum(), units) if irregular else None
    y = 1 + 2 * x + 3 * rng.normal(size=len(x)) / np.sqrt(w)
    fit = fit_rolling(x, y, w, intercept=True, halflife=10, by=np.arange(units).repeat(length), time=time)
    last = slice(length - 1, None, length)
    assert_allclose(fit.scale[last].mean(), 9, 0.02)
    assert_allclose(np.sqrt(np.square(fit.stderr[last]).mean(axis=0)), fit.coef[last].std(axis=0), 0.04)
    low, high = np.moveaxis(fit.conf_int()[last], -1, 0)
    assert_allclose(((low < [1, 2]) & (high > [1, 2])).mean(axis=0), 0.95, atol=0.012)


@quiet
@pytest.mark.parametrize("case", ["zero", "collinear", "float32", "exact", "constrained", "ridge"])
def test_long_windows_that_the_lanes_leave(case):
    n = 9000
    X, y, w, _ = sample(n, 3)
    half, side = slice(n * 2 // 3), {}
    if case == "zero":
        X[half, 1] = 0
    elif case in ("collinear", "float32"):
        X[half, 2] = 1e-5 * X[half, 0] + 0.3 * X[half, 1]
        X = X.astype(np.float32) if case == "float32" else X
    elif case == "exact":
        y[half] = X[half] @ [0.1, 0, 3]
    else:
        side = {"constraints": ([1, 1, 1], 1)} if case == "constrained" else {"ridge": 3}
    fit = fit_rolling(X, y, w, intercept=True, **side)
    for i in (9, 3000, 5999, 6100, n - 1):
        alone = fastwls.fit(X[: i + 1], y[: i + 1], w[: i + 1], intercept=True, **side)
        assert fit.rank[i] == alone.rank
        tolerance = 1e-6 if case == "float32" else 1e-9
        for name in ("coef", "stderr", "r2", "df_resid"):
            assert_allclose(
                getattr(fit, name)[i], getattr(alone, name), tolerance, tolerance / 100, err_msg=name
            )
        assert_array_equal(np.isnan(fit.tvalues[i]), np.isnan(alone.tvalues))
        assert_allclose(fit.leverage[i], alone.leverage[-1], 10 * tolerance)
        assert_allclose(fit.resid[i], alone.resid[-1], 0, 10 * tolerance)


@quiet
@pytest.mark.parametrize("kind", range(16))
def test_responses_sigma_missing_rows_robust_errors_and_pickles(kind):
    n = 150
    X, y, w, rng = sample(n)
    rule = kinds(n, rng)[kind]
    Y = np.column_stack([y, y[::-1]])
    Y[rng.random((n, 2)) < 0.1] = np.nan
    fit = fit_rolling(X, Y, sigma=w**-0.5, missing="drop", min_rows=6, **rule)
    robust = fit.robust("HC0")
    for c in range(2):
        alone = fit_rolling(X, np.nan_to_num(Y[:, c]), w * ~np.isnan(Y[:, c]), scale=1, min_rows=6, **rule)
        for name in ("coef", "stderr", "r2", "leverage", "chi2", "cooks_distance"):
            assert_allclose(getattr(fit, name)[..., c], getattr(alone, name), 1e-8, err_msg=name)
        for i in np.flatnonzero(fit.rank[:, c])[::25]:
            rows, decay = rows_of(i, n, **rule)
            own = fastwls.fit(X[rows], Y[rows, c], w[rows] * decay, missing="drop")
            assert_allclose(robust.stderr[i, :, c], own.robust("HC0").stderr, 1e-7)
    for original in (fit, robust):
        copy = pickle.loads(pickle.dumps(original))
        assert_array_equal(copy.stderr, original.stderr)
        assert copy.summary() == original.summary()
    assert len(fit.to_frame()) == n * 4


def test_what_decay_leaves_undefined():
    X, y, _, _ = sample(60)
    fit = fit_rolling(X, y, halflife=10, by=np.arange(60) % 2)
    assert "expanding windows, half-life 10 rows, within 2 units" in fit.summary()
    for name in ("studentized_resid", "cooks_distance", "loglik"):
        assert np.isnan(getattr(fit, name)).all()
    for refused in (fit.breusch_pagan, fit.white_test, lambda: fit.robust(cluster=np.arange(60) // 5)):
        with pytest.raises(ValueError, match="halflife"):
            refused()
    # HC1 corrects by the faded rows' count.
    total = (0.5 ** (np.arange(30) / 10)).sum()
    assert_allclose(fit.robust().cov[-1], fit.robust("HC0").cov[-1] * total / fit.df_resid[-1])


def test_frequencies_fade_like_repeated_rows():
    X, y, _, rng = sample(50)
    counts = rng.integers(1, 4, 50)
    time, copies = np.arange(50), np.arange(50).repeat(counts)
    fit = fit_rolling(X, y, counts, frequency=True, halflife=6, window=30, time=time)
    with pytest.warns(fastwls.RankWarning):
        repeated = fit_rolling(X[copies], y[copies], halflife=6, window=30, time=time[copies], min_rows=1)
    for name in ("coef", "stderr", "nobs", "pvalues", "r2_adj"):
        assert_allclose(getattr(fit, name)[5:], getattr(repeated, name)[counts.cumsum() - 1][5:], 1e-9)


DAYS = np.cumsum(np.arange(40) % 4)
DATES = np.datetime64("2021-03-01") + DAYS
ZONED = pd.DatetimeIndex(DATES, tz="UTC").tz_convert("Europe/Berlin")


@pytest.mark.parametrize(
    "time",
    [
        DATES,
        DATES.astype(">M8[ns]"),
        DATES.tolist(),
        list(ZONED),
        list(ZONED.to_pydatetime()),
        ZONED,
        pd.Series(ZONED),
        pd.Series(ZONED).astype("timestamp[us, tz=Europe/Berlin][pyarrow]"),
        pd.Series(DATES).astype("category"),
        pd.PeriodIndex(DATES, freq="D"),
        pd.to_timedelta(DAYS, "D"),
        pl.Series(DATES),
        pl.Series(DATES.astype("M8[ms]")).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin"),
        pl.Series((DATES - DATES[0]).astype("m8[us]")),
        (DATES - DATES[0]).tolist(),
    ],
    ids=lambda time: type(time).__name__,
)
def test_times_as_people_hold_them(time):
    X, y, _, _ = sample(40, 1)
    expected = fit_rolling(X, y, window=14, halflife=1.5, time=DAYS)
    assert_array_equal(expected.nobs, pd.Series(y, ZONED).rolling("14D").count())
    for window, halflife in [
        ("14D", "1d 12h"),
        ("2w", "1.5 days"),
        (datetime.timedelta(14), np.timedelta64(36, "h")),
        (pd.Timedelta("13D 1ns"), pd.offsets.Hour(36)),
    ]:
        assert_allclose(
            fit_rolling(X, y, window=window, halflife=halflife, time=time).coef, expected.coef, 1e-12
        )


@pytest.mark.parametrize("dtype", ["i8", "u8", "M8[ns]"])
def test_nanoseconds_stay_exact(dtype):
    X, y, _, _ = sample(40, 1)
    three, five = (3, 5) if dtype != "M8[ns]" else ("3ns", "5ns")
    fit = fit_rolling(X, y, time=(2**62 + np.arange(40)).astype(dtype), window=five, halflife=three)
    assert_allclose(fit.coef, fit_rolling(X, y, window=5, halflife=3, min_rows=1).coef, 1e-12)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"time": DATES, "window": 30}, TypeError, "window is the number 30, but time holds dates"),
        ({"time": DAYS, "halflife": "3D"}, TypeError, "halflife is '3D', but time holds plain numbers"),
        ({"window": "3D"}, TypeError, "needs time="),
        ({"halflife": np.timedelta64(3, "D")}, TypeError, "needs time="),
        ({"time": DATES, "window": "1M"}, ValueError, "not a fixed length"),
        ({"time": DATES, "window": np.timedelta64(1, "Y")}, ValueError, "not a fixed length"),
        ({"time": DATES, "window": "-3D"}, ValueError, "window is '-3D'"),
        ({"time": DATES, "window": "0D"}, ValueError, "must be positive"),
        ({"halflife": np.nan}, ValueError, "halflife is nan"),
        ({"halflife": [3]}, TypeError, "halflife must be a number"),
        ({"time": DATES.astype(str)}, TypeError, "holds text"),
        ({"time": DAYS[1:]}, ValueError, "one time for each of the 40 rows"),
        ({"time": [*ZONED[:-1], datetime.datetime(2022, 1, 1)]}, TypeError, "mixes dates with dates that"),
        ({"time": np.where(DAYS == 1, np.inf, DAYS)}, ValueError, r"time\[1\] is infinite"),
        ({"time": [None, *DATES[1:]]}, ValueError, r"time\[0\] is null"),
        ({"by": [*"a" * 39, None]}, ValueError, r"by\[39\] is null"),
        (
            {"time": np.arange(40) % 31, "by": [*"ab" * 20]},
            ValueError,
            "backwards in unit b at row 31: 0 follows 29",
        ),
        ({"time": np.arange(40) // 2 % 10}, ValueError, "backwards at row 20.*pass by="),
    ],
)
def test_refusals(arguments, error, message):
    with pytest.raises(error, match=message):
        fit_rolling(*sample(40)[:2], **arguments)


@pytest.mark.parametrize("rule", [{}, {"halflife": 3}, {"window": 5}], ids=str)
def test_invalid_values_are_named(rule):
    X, y, _, _ = sample(5000)
    X[4321, 1] = np.nan
    with pytest.raises(ValueError, match=r"X\[4321, 1\]"):
        fit_rolling(X, y, by=np.arange(5000) % 3, **rule)


def test_rows_without_a_label_or_a_time_are_in_no_window():
    X, y, _, _ = sample(60)
    by = pd.DataFrame({"a": np.arange(60) % 2, "b": np.where(np.arange(60) % 7 == 3, None, "x")})
    time = pd.Series(np.arange(60), dtype="Int64").mask(np.arange(60) % 11 == 5)
    kept = (by.b.notna() & time.notna()).to_numpy()
    fit = fit_rolling(X, y, by=by, time=time, window=20, halflife=9, missing="drop")
    rest = fit_rolling(X[kept], y[kept], by=by.a[kept], time=time[kept], window=20, halflife=9)
    for name in ("coef", "stderr", "r2", "resid"):
        assert_allclose(getattr(fit, name)[kept], getattr(rest, name), 1e-10, 1e-13)
        assert np.isnan(getattr(fit, name)[~kept]).all()
    assert_allclose(fit.robust().stderr[kept], rest.robust().stderr, 1e-8)


@quiet
def test_no_age_makes_an_old_row_vanish_before_it_is_forgotten():
    """Each unit has two rows, whose weights differ by up to 2^500."""
    X, y, _, _ = sample(1000, 3)
    X, y[1::2] = with_ones(X), y[1::2] / 100
    time = np.arange(1000) % 2 * np.arange(1000) / 2
    fit = fit_rolling(X, y, halflife=1, time=time, by=np.arange(1000) // 2, min_rows=2)
    assert_array_equal(fit.rank[1::2], 2)
    assert_allclose((X * fit.coef[1::2].repeat(2, axis=0)).sum(axis=1), y, 1e-9)


@quiet
def test_a_full_set_of_dummies_under_decay():
    X, y, w, rng = sample(3000, 1)
    level = np.where(np.arange(3000) < 2000, rng.integers(0, 3, 3000), rng.integers(0, 2, 3000))
    dummies = level[:, None] == np.arange(3)
    fit = fit_rolling(np.column_stack([X, dummies]), y, w, halflife=4, intercept=True, min_rows=30)
    regular = fit_rolling(np.column_stack([X, dummies]), y, w, halflife=4, min_rows=30)
    assert_array_equal(fit.rank[29:], 4)
    assert_allclose(fit.coef[:, 2:] + fit.coef[:, :1], regular.coef[:, 1:], 1e-10, 1e-10)
    assert_allclose(fit.stderr[:, 1], regular.stderr[:, 0], 1e-8)
    assert np.isnan(fit.stderr[:, 2:]).all()


@pytest.mark.parametrize("halflife", [None, 9])
def test_lags_stay_within_each_units_window(halflife):
    X, y, w, _ = sample(120)
    rule = {"window": 30, "halflife": halflife, "by": np.arange(120) % 2}
    robust = fit_rolling(X, y, w, min_rows=8, **rule).robust("HC0", lags=2)
    for i in (20, 77, 119):
        rows, decay = rows_of(i, 120, **rule)
        assert_allclose(
            robust.stderr[i], fastwls.fit(X[rows], y[rows], w[rows] * decay).robust("HC0", lags=2).stderr
        )


@quiet
@pytest.mark.parametrize("rule", [{}, {"halflife": 7}, {"window": 700}], ids=str)
def test_results_do_not_depend_on_the_threads(rule):
    X, y, w, rng = sample(20_000)
    X[:300, 1], by = 1e-6 * X[:300, 0], rng.geometric(0.5, 20_000)
    with threadpool_limits(1):
        alone = fit_rolling(X, y, w, by=by, **rule)
        expected = alone.coef, alone.stderr
    shared = fit_rolling(X, y, w, by=by, **rule)
    assert_array_equal((shared.coef, shared.stderr), expected)


def test_a_slight_ridge_on_dependent_columns_keeps_twelve_digits():
    X, y, _, rng = sample(200)
    X = np.column_stack([X, 3 * X[:, 0], 1e8 + rng.normal(size=200)])
    fit = fit_rolling(X, y + 1e6, ridge=1e-14, halflife=16)
    for i in (30, 199):
        decay = rows_of(i, 200, halflife=16)[1]
        exact.assert_minimiser(fit.coef[i], X[: i + 1], y[: i + 1] + 1e6, decay, ridge=1e-14)


@quiet
def test_a_row_just_forgotten_adds_nothing_to_the_rank():
    fit = fit_rolling([[2.0, 1], [3, 1]], [1, 4], halflife=1, time=[0, 600], intercept=True, min_rows=1)
    assert fit.rank[1] == 1
    assert_allclose(fit.fitted, [1, 4])
