"""Each member of a batch, group or rolling fit equals a fit of its own rows."""

import datetime

import exact
import fastwls
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import changed, ordinary
from test_fit import PER_FIT, PER_ROW


def results_of(fit, X, cluster):
    """Everything per member, each with the axis that a response would add."""
    robust = [fit.robust("HC3"), fit.robust(cluster=cluster), fit.robust(lags=1)]
    last = [getattr(fit, name) for name in PER_FIT] + [
        value for other in robust for value in (other.stderr, other.fvalue)
    ]
    last += [
        fit.predict(X),
        *fit.breusch_pagan(),
        *fit.white_test(),
        fit.wald_test(np.ones(len(fit.names))).pvalue,
    ]
    intervals = [fit.conf_int(), fit.predict_interval(X, "observation", weights=2)]
    return [(value, -1) for value in last] + [(value, -2) for value in intervals] + [(fit.cov, -3)]


def assert_member(results, member, response, alone):
    for (values, axis), (expected, _) in zip(results, alone, strict=True):
        assert_allclose(
            (values if response is None else np.take(values, response, axis))[member], expected, rtol=1e-7
        )


def data(n, responses, batch=()):
    X, y, w = ordinary(n, 2, batch=batch)
    y[..., 5], w[..., 9] = np.nan, 0
    return X, np.stack([y, np.roll(y, 2, axis=-1) ** 2], axis=-1) if responses else y, w


def column(y, response):
    return y if response is None else y[..., response]


both_shapes = pytest.mark.parametrize("response", [None, 1])
both_models = pytest.mark.parametrize("intercept", [False, True])


@both_shapes
@both_models
def test_batches(response, intercept):
    X, y, w = data(25, response, (2, 3))
    options, new, cluster = {"intercept": intercept, "missing": "drop"}, X[0, 0, :4], np.arange(25) % 6
    fit = fastwls.fit(X, y, w, **options)
    for member in ((0, 0), (1, 2)):
        alone = fastwls.fit(X[member], column(y[member], response), w[member], **options)
        assert_member(results_of(fit, new, cluster), member, response, results_of(alone, new, cluster))
        for name in PER_ROW:
            assert_allclose(column(getattr(fit, name), response)[member], getattr(alone, name))


def test_many_responses():
    X, _, w = ordinary(50, 3)
    Y = np.random.default_rng(0).normal(size=(50, 40)) + 10.0 ** np.arange(-20, 20)
    fit = fastwls.fit(X, Y, w, intercept=True)
    for c in range(0, 40, 3):
        alone = fastwls.fit(X, Y[:, c], w, intercept=True)
        assert_allclose([*fit.stderr[:, c], fit.rss[c]], [*alone.stderr, alone.rss], rtol=1e-9)


@both_shapes
@both_models
def test_groups(response, intercept):
    X, y, w = data(200, response)
    by, cluster = np.random.default_rng(0).choice([7, 3, 5], 200, p=[0.6, 0.3, 0.1]), np.arange(200) % 8
    options = {"intercept": intercept, "missing": "drop"}
    fit = fastwls.fit_groups(X, y, w, by=by, **options)
    assert fit.groups.tolist() == list(dict.fromkeys(by))
    for member, label in enumerate(fit.groups):
        rows = by == label
        alone = fastwls.fit(X[rows], column(y[rows], response), w[rows], **options)
        assert_member(
            results_of(fit, X[:4], cluster), member, response, results_of(alone, X[:4], cluster[rows])
        )
        for name in PER_ROW:
            assert_allclose(column(getattr(fit, name), response)[rows], getattr(alone, name))


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a", "a longer label"],
        [(1, 2), 1, "1"],
        [2.5, 0.0, -1.0],
        [2**62 + 1, 2**62, 2**80],
        [datetime.date(2020, 1, day) for day in (3, 1, 2)],
        np.array([3, 1, 2], "i1"),
        np.array([b"xy", b"x", b"y"]),
        np.array([3, 1, 2], "M8[D]"),
    ],
)
def test_labels_of_any_hashable_type(labels):
    X, y, _ = ordinary(30, 2)
    codes = np.arange(30) % 3
    fit = fastwls.fit_groups(
        X, y, by=labels[codes] if isinstance(labels, np.ndarray) else [labels[code] for code in codes]
    )
    assert list(fit.groups) == list(labels)
    assert_array_equal(fit.coef, fastwls.fit_groups(X, y, by=codes).coef)


@pytest.mark.parametrize(
    "wrap", [list, pd.Series, pl.Series, pd.Categorical, lambda values: pd.Series(values).convert_dtypes()]
)
@pytest.mark.parametrize("labels", [["u", "v"], [4, 2]])
def test_null_labels_follow_missing(wrap, labels):
    X, y, _ = ordinary(20, 2)
    by = wrap([None, None] + labels * 9)
    with pytest.raises(ValueError, match=r"by\[0\] is null"):
        fastwls.fit_groups(X, y, by=by)
    fit = fastwls.fit_groups(X, y, by=by, missing="drop")
    assert list(fit.groups) == labels
    assert_allclose(fit.resid, [np.nan, np.nan, *fastwls.fit_groups(X[2:], y[2:], by=labels * 9).resid])


def test_robust_errors_of_deficient_groups():
    X, y, w = ordinary(4000, 4)
    X[:, :3], by = (
        np.arange(4000)[:, None] % 3 == np.arange(3),
        np.random.default_rng(0).integers(0, 40, 4000),
    )
    with pytest.warns(fastwls.RankWarning):
        fit = fastwls.fit_groups(X, y, w, by=by, intercept=True).robust("HC3")
    reduced = fastwls.fit_groups(X, y, w, by=by).robust("HC3")
    assert_allclose([fit.stderr[:, -1], fit.fvalue], [reduced.stderr[:, -1], reduced.fvalue])


def test_short_groups_are_nan_and_silent():
    X, y, _ = ordinary(1000, 3)
    by = np.minimum(np.arange(1000) // 2, 450)
    fit = fastwls.fit_groups(X, y, by=by)
    assert np.isnan([fit.coef[:450], fit.stderr[:450], fit.robust().stderr[:450]]).all()
    assert np.isnan([fit.fitted[:900], fit.leverage[:900], fit.resid[:900]]).all()
    assert_allclose(fit.coef[450], fastwls.solve(X[900:], y[900:]))
    with pytest.warns(fastwls.RankWarning, match="450 of 451"):
        assert_allclose(fastwls.fit_groups(X, y, by=by, min_rows=2).coef[0], np.linalg.pinv(X[:2]) @ y[:2])


@both_shapes
@both_models
def test_rolling(response, intercept):
    X, y, w = data(70, response)
    options, cluster = {"intercept": intercept, "missing": "drop"}, np.arange(70) % 5
    fit = fastwls.fit_rolling(X, y, w, window=20, min_rows=12, **options)
    assert np.isnan(fit.coef[:13]).all()
    for last in (13, 19, 20, 45, 69):
        rows = slice(max(0, last - 19), last + 1)
        alone = fastwls.fit(X[rows], column(y[rows], response), w[rows], **options)
        assert_member(
            results_of(fit, X[:4], cluster), last, response, results_of(alone, X[:4], cluster[rows])
        )
        for name in PER_ROW:
            assert_allclose(column(getattr(fit, name), response)[last], getattr(alone, name)[-1])


@pytest.mark.parametrize(
    ("n", "window", "p"),
    [
        (9, 1, 1),
        (50, 2, 1),
        (300, 7, 3),
        (1000, 33, 5),
        (3000, 700, 2),
        (1500, 1400, 40),
        (300, 200, 70),
    ],
)
def test_every_window(n, window, p):
    X, y, w = ordinary(n, p)
    coef = fastwls.fit_rolling(X, y, w, window=window).coef
    assert np.isnan(coef[: window - 1]).all()
    for last in range(window - 1, n):
        assert_allclose(
            coef[last],
            fastwls.solve(*(array[last + 1 - window : last + 1] for array in (X, y, w))),
            atol=1e-10,
        )


def test_a_window_longer_than_the_series():
    with pytest.warns(fastwls.RankWarning, match="min_rows=9"):
        coef = fastwls.fit_rolling(*ordinary(5, 2), window=9).coef
    assert coef.shape == (5, 2)
    assert np.isnan(coef).all()


def test_rolling_forgets_an_outlier_and_keeps_twelve_digits():
    x = np.arange(40.0)
    fit = fastwls.fit_rolling(changed(x, 2, 3e9), 4 - 1.5 * x, window=6, intercept=True)
    assert_allclose(fit.coef[8:], np.tile([4, -1.5], (32, 1)), rtol=1e-12)
    X, y, w = np.vander(1.8e9 + x, 2), np.sin(x), changed(np.ones(40), 20, 1e40)
    fit = fastwls.fit_rolling(X, y, w, window=6)
    for last in range(5, 40):
        rows = [array[last - 5 : last + 1] for array in (X, y, w)]
        exact.assert_twelve_digits(fit.coef[last], *rows)
        assert_allclose(fit.resid[last], float(exact.Inference(*rows).resid[-1]), rtol=1e-8)


@pytest.mark.parametrize("offset", [0, 1e2, 1e5, 1e9])
def test_uncentred_windows_and_stacks(offset):
    X, y, w = ordinary(160, 3)
    X, y = changed(X + offset * np.array([0, 1, 0.3]), (..., 0), 1), y + 7 * offset
    X[[50, 90], 0], X[70, 1], w[100], y[110], w[110] = (0, 2.5), 1e6, 0, 1e9, 1e-30
    windows = np.arange(150)[:, None] + np.arange(11)
    rolling, stack = (
        fastwls.fit_rolling(X, y, w, window=11, min_rows=9),
        fastwls.fit(X[windows], y[windows], w[windows]),
    )
    for first, rows in enumerate(windows):
        rows = [array[rows[w[rows] > 0]] for array in (X, y, w)]
        for fit, member in ((rolling, first + 10), (stack, first)):
            exact.assert_twelve_digits(fit.coef[member], *rows)
            assert_allclose(fit.stderr[member], exact.Inference(*rows).stderr, rtol=1e-8)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"window": 0}, ValueError, "window"),
        ({"window": 2.5}, TypeError, "window"),
        ({"window": 3, "min_rows": 4}, ValueError, "min_rows"),
    ],
)
def test_rolling_errors(options, error, message):
    with pytest.raises(error, match=message):
        fastwls.fit_rolling(*ordinary(9, 2), **options)


def test_invalid_values_are_found_in_short_members():
    X, y, _ = ordinary(50, 2)
    with pytest.raises(ValueError, match=r"y\[0\]"):
        fastwls.fit_rolling(X, changed(y, 0, np.nan), window=60)
    with pytest.raises(ValueError, match=r"y\[0\]"):
        fastwls.fit_groups(X, changed(y, 0, np.nan), by=np.arange(50) > 0)
