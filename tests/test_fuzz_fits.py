"""The statistics of each kind of fit, on small whole numbers, against their definitions."""

import fastwls
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from test_fuzz import slow_fuzz
from test_fuzz_options import assert_minimiser_or_nan, sides, tables, whole
from test_panel_errors import definition

pytestmark = pytest.mark.filterwarnings("ignore::fastwls.RankWarning", "ignore::fastwls.AccuracyWarning")


@st.composite
def regressions(draw):
    """The columns are independent, and the fit is not exact."""
    X, y, w = draw(tables(12))
    p = X.shape[1]
    return np.r_[X, np.eye(p), np.eye(p)], np.r_[y, np.zeros(p), np.ones(p)], np.r_[w, np.ones(2 * p)]


def assert_variances(fit, expected):
    """One that is zero or negative may be NaN."""
    variance = expected.diagonal()
    is_clear = variance > 1e-9
    assert_allclose(fit.stderr[is_clear] ** 2, variance[is_clear], rtol=1e-7)
    assert not (fit.stderr[~is_clear] > 1e-4).any()


@slow_fuzz
@given(regressions(), st.data())
def test_penalised_and_constrained_fits(table, data):
    X, y, w = table
    side = data.draw(sides(X.shape[1], bounded=False))
    C = side["constraints"][0]
    side["constraints"] = C, C.sum(axis=1)
    fit = fastwls.fit(X, y, w, **side)
    assert_minimiser_or_nan(fit.coef, X, y, w, side)
    free, gram = scipy.linalg.null_space(np.r_[C, 0 * X[:1]]), X.T * w @ X
    curvature = gram + np.diag(side["ridge"]) + side["penalty"].T @ side["penalty"]
    K = free @ np.linalg.inv(free.T @ curvature @ free) @ free.T
    leverage = w * np.einsum("ij,jk,ik->i", X, K, X)
    df = np.count_nonzero(w) - leverage.sum()
    assert_allclose(fit.leverage[w > 0], leverage[w > 0], atol=1e-9)
    assert fit.df_resid == pytest.approx(df)
    assert_allclose(fit.cov, w @ (y - X @ fit.coef) ** 2 / df * K @ gram @ K, atol=1e-9)


@slow_fuzz
@given(regressions(), st.sampled_from(["HC0", "HC1"]), st.integers(0, 4), st.integers(0, 3), st.data())
def test_panel_errors(table, kind, lags, choice, data):
    X, y, w = table
    unit, period = data.draw(whole((2, len(y)), 0))
    unit[-2:] = period[-2:] = 0, 1
    distinct = np.array(data.draw(st.permutations(range(len(y))))) + len(y) * period
    options = [
        {"cluster": np.c_[unit, period]},
        {"lags": lags, "by": unit},
        {"lags": lags, "by": unit, "time": distinct},
        {"lags": lags, "time": period},
    ][choice]
    assert_variances(fastwls.fit(X, y, w).robust(kind, **options), definition(X, y, w, kind, **options)[0])


@slow_fuzz
@given(regressions(), st.data())
def test_nested_fits_and_equations(table, data):
    X, y, w = table
    kept, columns = data.draw(st.integers(0, X.shape[1] - 1)), dict(zip("abc", X.T, strict=False))
    larger = fastwls.formula.fit("y ~ 0 + " + " + ".join(columns), columns | {"y": y}, w)
    smaller = fastwls.fit(X[:, :kept], y, w)
    expected = (smaller.rss - larger.rss) / (X.shape[1] - kept) / larger.scale
    equations = ", ".join(f"{name} = 0" for name in list(columns)[kept:])
    assert_allclose(
        [larger.compare(smaller).statistic, larger.wald_test(equations).statistic], expected, atol=1e-9
    )


@slow_fuzz
@given(tables(12), st.booleans(), st.data())
def test_groups(table, sort, data):
    X, y, w = table
    by, side = data.draw(whole((len(y), 2), 0, 1)), data.draw(sides(X.shape[1], bounded=False))
    fit = fastwls.fit_groups(X, y, w, by=by, sort=sort, min_rows=1, **side)
    labels = list(dict.fromkeys(map(tuple, by)))
    assert list(fit.groups) == (sorted(labels) if sort else labels)
    predicted = fit.predict(X, by=by)
    for label, coef in zip(fit.groups, fit.coef, strict=True):
        rows = (by == label).all(axis=1)
        assert_minimiser_or_nan(coef, X[rows], y[rows], w[rows], side)
        assert_allclose(predicted[rows], X[rows] @ coef, atol=1e-9)


@slow_fuzz
@given(tables(8), st.sampled_from([None, 2, 5]), st.sampled_from([None, 1]), st.data())
def test_windows_of_days_with_side_conditions(table, window, halflife, data):
    X, y, w = table
    day, side = (
        data.draw(whole(len(y), 0, 2)).cumsum().astype(int),
        data.draw(sides(X.shape[1], bounded=False)),
    )
    durations = {"window": window and f"{window}D", "halflife": halflife and np.timedelta64(24, "h")}
    fit = fastwls.fit_rolling(
        X, y, w, time=np.datetime64("2024-02-27") + day, min_rows=1, **durations, **side
    )
    for i, coef in enumerate(fit.coef):
        age = day[i] - day[: i + 1]
        weights = w[: i + 1] * (age < (window or np.inf)) * (0.5**age if halflife else 1)
        assert_minimiser_or_nan(coef, X[: i + 1], y[: i + 1], weights, side)


@slow_fuzz
@given(regressions(), st.sampled_from([1, 2]))
def test_errors_under_decay(table, halflife):
    X, y, w = table
    decay = 0.5 ** (np.arange(len(y))[::-1] / halflife)
    inverse = np.linalg.inv(X.T * (decay * w) @ X)
    expected = inverse @ (X.T * (decay**2 * w) @ X) @ inverse
    windows = fastwls.fit_rolling(X, y, w, halflife=halflife, scale=1)
    stream = fastwls.Accumulator(forget=0.5 ** (1 / halflife)).add(X, y, w).fit(scale=1)
    assert_allclose([windows.cov[-1], stream.cov], [expected, expected], atol=1e-9)


@slow_fuzz
@given(tables(12), st.sampled_from(["C(g)", "text", "x * text", "x:C(g) + text"]), st.data())
def test_formulas(table, terms, data):
    X, y, w = table
    x, g = X[:, 0], data.draw(whole(len(y), 0, 2))
    y[1:][data.draw(whole(len(y) - 1, 0, 5)) == 0] = np.nan
    columns = {"y": y, "x": x, "g": g, "text": g.astype(str)}
    dummies = g[:, None] == np.arange(3)
    design = np.c_[dummies, dummies * x[:, None]] if "x" in terms.replace("text", "") else dummies
    ours = fastwls.formula.fit(f"y ~ {terms}", columns, w, missing="drop")
    theirs, present = fastwls.fit(design, y, w, missing="drop"), (w > 0) & ~np.isnan(y)
    assert (ours.nobs, ours.rank) == (theirs.nobs, theirs.rank)
    assert_allclose(ours.resid[present], theirs.resid[present], atol=1e-9)
    rows = {name: column[present] for name, column in columns.items()}
    assert_allclose(ours.predict(rows), theirs.fitted[present], atol=1e-9)
