"""Two-way clusters, Newey-West within units and Driscoll-Kraay, against their definitions."""

import datetime
import pickle

import fastwls
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.linalg
import scipy.sparse
import scipy.stats
import statsmodels.api as sm
from fastwls._data.rows import FitData
from fastwls._inference.state import FitState
from fastwls._native import Detail
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits


def panel(units=30, periods=12, p=3, kept=0.8, order="shuffled", seed=0):
    """Return X, y, w, unit and time. The first column is a constant."""
    rng = np.random.default_rng(seed)
    unit, time = np.divmod(np.flatnonzero(rng.random(units * periods) < kept), periods)
    rows = {
        "shuffled": rng.permutation(len(unit)),
        "by unit": np.arange(len(unit)),
        "by time": np.argsort(time, kind="stable"),
    }[order]
    unit, time = unit[rows], time[rows]
    values = sum(
        rng.normal(size=(index.max() + 1, p + 1))[index] for index in (unit, time, np.arange(len(unit)))
    )
    X = np.c_[np.ones(len(unit)), values[:, 1:p]]
    return X, X.sum(axis=1) + values[:, p], rng.uniform(0.5, 2, len(unit)), unit, time


def every_kind(unit, time, lags=2):
    return {
        "two-way": {"cluster": np.c_[unit, time]},
        "shared cells": {"cluster": np.c_[unit // 2, time // 2]},
        "within units": {"lags": lags, "by": unit, "time": time},
        "in row order": {"lags": lags, "by": unit},
        "Driscoll-Kraay": {"lags": lags, "time": time},
    }


KINDS = list(every_kind(np.arange(1), np.arange(1)))


def at_rows(options, rows):
    return {key: value[rows] if np.ndim(value) else value for key, value in options.items()}


def definition(X, y, w, kind="HC1", cluster=None, lags=None, time=None, by=None, penalty=0.0):
    """Return the covariance and its degrees of freedom, by a weight for each pair of rows."""
    present = w > 0
    X, y = (X.T * np.sqrt(w)).T[present], (y * np.sqrt(w))[present]
    projector = np.linalg.solve(X.T @ X + penalty * np.eye(X.shape[1]), X.T)
    leverage = np.einsum("ij,ji->i", X, projector)
    scores = projector * (y - X @ (projector @ y)) / (1 - leverage) ** {"HC2": 0.5, "HC3": 1}.get(kind, 0)
    n, df = len(y), len(y) - leverage.sum()

    def corrected(same):
        count = round((1 / same.sum(axis=1)).sum())
        return count / (count - 1) * (n - 1) / df if kind == "HC1" else 1, count - 1

    def same(labels):
        return labels[present, None] == labels[present]

    if cluster is not None:
        a, b = same(cluster[:, 0]), same(cluster[:, 1])
        pairs = a * corrected(a)[0] + b * corrected(b)[0] - (a & b) * corrected(a & b)[0]
        return scores @ pairs @ scores.T, min(corrected(a)[1], corrected(b)[1])
    period = (
        np.tril(same(by)).sum(axis=1) if time is None else np.unique(time[present], return_inverse=True)[1]
    )
    pairs = np.maximum(0, 1 - abs(period[:, None] - period) / (lags + 1))
    if by is None:
        factor, df = corrected(same(time))
    else:
        factor, pairs = n / df if kind == "HC1" else 1, pairs * same(by)
    return factor * scores @ pairs @ scores.T, df


def assert_same_covariance(actual, expected, tolerance=1e-10):
    deviation = np.sqrt(np.where(expected.diagonal() > 0, expected.diagonal(), np.nan))
    unit = np.outer(deviation, deviation)
    assert_array_equal(np.isnan(actual), np.isnan(unit))
    assert_allclose(actual / unit, expected / unit, rtol=0, atol=tolerance)


@pytest.mark.parametrize("order", ["shuffled", "by unit", "by time"])
@pytest.mark.parametrize("has_absent", [False, True])
@pytest.mark.parametrize("name", KINDS)
def test_each_kind_matches_its_definition(name, has_absent, order):
    X, y, w, unit, time = panel(order=order, kept=0.6)
    if has_absent:
        w[(time == 4) | (unit == 7) | (np.arange(len(w)) % 11 == 0)] = 0
    fit = fastwls.fit(X, y, w)
    for lags in (0, 1, 3, 40):
        options = every_kind(unit, time, lags)[name]
        for kind in ("HC0", "HC1", "HC2", "HC3")[: 4 if "by" in options else 2]:
            cov, df = definition(X, y, w, kind, **options)
            robust = fit.robust(kind, **options)
            assert_same_covariance(robust.cov, cov)
            assert robust.wald_test([0, 1, 0]).df == (1, pytest.approx(df))


@pytest.mark.parametrize(
    "shape", [(1, 900, 2, 0.9), (700, 3, 2, 0.7), (400, 400, 2, 0.006), (40, 30, 105, 0.9)], ids=str
)
def test_panels_of_any_shape(shape):
    X, y, w, unit, time = panel(*shape)
    fit = fastwls.fit(X, y, w)
    kinds = every_kind(unit, time) | {"sparse cells": {"cluster": np.c_[unit, time // 3]}}
    for options in kinds.values():
        if "cluster" not in options or np.ptp(options["cluster"], axis=0).all():
            assert_same_covariance(fit.robust(**options).cov, definition(X, y, w, **options)[0])


@pytest.mark.parametrize("name", KINDS)
def test_all_that_uses_the_covariance(name):
    X, y, w, unit, time = panel(40, 20)
    options = every_kind(unit, time)[name]
    fit, (cov, df) = fastwls.fit(X, y, w).robust(**options), definition(X, y, w, **options)
    stderr, critical = np.sqrt(cov.diagonal()), scipy.stats.t.ppf(0.975, df) * np.array([-1, 1])
    assert_allclose(fit.tvalues, fit.coef / stderr)
    assert_allclose(fit.pvalues, 2 * scipy.stats.t.sf(abs(fit.coef / stderr), df))
    assert_allclose(fit.conf_int(), fit.coef[:, None] + stderr[:, None] * critical)
    deviation = np.sqrt(np.diag(X[:5] @ cov @ X[:5].T))
    assert_allclose(fit.predict_interval(X[:5]), (X[:5] @ fit.coef)[:, None] + deviation[:, None] * critical)
    fvalue = fit.coef[1:] @ np.linalg.solve(cov[1:, 1:], fit.coef[1:]) / 2
    assert_allclose([fit.fvalue, fit.f_pvalue], [fvalue, scipy.stats.f.sf(fvalue, 2, df)])
    L = np.array([[1, 2, 0], [0, 1e6, -1e6], [2, 4, 0]])  # the last is redundant
    offset = L[:2] @ fit.coef - [1, 2]
    test = fit.wald_test(L, [1, 2, 2])
    assert_allclose(test.statistic, offset @ np.linalg.solve(L[:2] @ cov @ L[:2].T, offset) / 2)
    assert test.df == (2, pytest.approx(df))
    restored = pickle.loads(pickle.dumps(fit))
    assert_array_equal(restored.cov, fit.cov)
    assert restored.summary() == fit.summary()


@pytest.mark.parametrize("name", KINDS)
def test_each_member_is_a_fit_of_its_own(name):
    X, y, w, unit, time = panel(order="by time")
    options, n = every_kind(unit, time)[name], len(y)
    Y, W = np.c_[y, y**2], np.stack([w, w * (time != 3), w * (unit % 3 > 0)])
    group = (unit + time // 5) % 2
    batch = fastwls.fit(np.stack([X] * 3), np.stack([Y] * 3), W).robust(**options)
    groups = fastwls.fit_groups(X, Y, w, by=group, sort=True).robust(**options)
    windows = fastwls.fit_rolling(X, y, w, window=150).robust(**options)
    for c in range(2):
        for member in range(3):
            assert_same_covariance(batch.cov[member, c], definition(X, Y[:, c], W[member], **options)[0])
        for member in range(2):
            expected = definition(X, Y[:, c], w * (group == member), **options)[0]
            assert_same_covariance(groups.cov[member, c], expected)
    for end in (149, 200, n - 1):
        rows = slice(end - 149, end + 1)
        alone = fastwls.fit(X[rows], y[rows], w[rows]).robust(**at_rows(options, rows))
        assert_same_covariance(
            windows.cov[end], definition(X[rows], y[rows], w[rows], **at_rows(options, rows))[0]
        )
        assert_allclose([windows.fvalue[end], *windows.pvalues[end]], [alone.fvalue, *alone.pvalues])


@pytest.mark.parametrize("name", KINDS)
def test_sparse_penalised_constrained_and_deficient_fits(name):
    X, y, w, unit, time = panel(p=4)
    X[:, 3] *= X[:, 3] > 1
    options = every_kind(unit, time)[name]
    cov = definition(X, y, w, **options)[0]
    for layout in (scipy.sparse.csr_array, scipy.sparse.csc_array):
        assert_same_covariance(fastwls.fit(layout(X), y, w).robust(**options).cov, cov)
    ridge = fastwls.fit(X, y, w, ridge=30).robust(**options)
    assert_same_covariance(ridge.cov, definition(X, y, w, penalty=30, **options)[0])

    free = scipy.linalg.null_space([[0, 1, -1, 0]])
    tied = fastwls.fit(X, y, w, constraints=([0, 1, -1, 0], 0)).robust(**options)
    assert_same_covariance(tied.cov, free @ definition(X @ free, y, w, **options)[0] @ free.T)
    assert_allclose(tied.fvalue, fastwls.fit(X @ free, y, w).robust(**options).fvalue)
    fixed = fastwls.fit(X, y, w, constraints=([0, 0, 0, 1], 0)).robust(**options)
    assert_allclose(fixed.stderr, [*fastwls.fit(X[:, :3], y, w).robust(**options).stderr, 0])

    with pytest.warns(fastwls.RankWarning):
        twice = fastwls.fit(np.c_[X, X[:, 3]], y, w).robust(**options)
    assert_allclose(twice.stderr, [*np.sqrt(cov.diagonal()[:3]), np.nan, np.nan])
    assert_allclose(twice.fvalue, fastwls.fit(X, y, w).robust(**options).fvalue)


@pytest.mark.parametrize("name", KINDS)
def test_counts_are_repeated_rows(name):
    X, y, _, unit, time = panel()
    options = every_kind(unit, time)[name]
    counts = np.random.default_rng(0).integers(0, 2 if name == "within units" else 5, len(y))
    rows = np.arange(len(y)).repeat(counts)
    expected = definition(X[rows], y[rows], np.ones(len(rows)), **at_rows(options, rows))[0]
    assert_same_covariance(fastwls.fit(X, y, counts, frequency=True).robust(**options).cov, expected)


@pytest.mark.parametrize("order", ["shuffled", "by unit"])
def test_statsmodels_agrees_across_chunks_and_threads(order):
    X, y, _, unit, time = panel(1500, 30, 4, kept=1, order=order)
    rows = np.lexsort([time, unit])
    theirs = {
        "two-way": ("cluster", {"groups": np.c_[unit, time][rows]}),
        "shared cells": ("cluster", {"groups": np.c_[unit, time][rows] // 2}),
        "within units": ("hac-panel", {"groups": unit[rows], "maxlags": 2}),
        "Driscoll-Kraay": ("hac-groupsum", {"time": time[rows], "maxlags": 2}),
    }
    for name, (cov_type, keywords) in theirs.items():
        answers = []
        for threads in (1, 5):
            with threadpool_limits(threads):
                answers.append(fastwls.fit(X, y).robust(**every_kind(unit, time)[name]).cov)
        assert_array_equal(*answers)
        expected = sm.OLS(y[rows], X[rows]).fit(cov_type=cov_type, cov_kwds=keywords).cov_params()
        assert_same_covariance(answers[0], expected)


@pytest.mark.parametrize("kind", ["HC0", "HC1"])
def test_nested_clusters_give_the_coarser_ones(kind):
    X, y, w, unit, _ = panel()
    y = y * np.where(unit < 15, 1, 1e6)
    fit, coarse = fastwls.fit(X, y, w), unit // 3
    expected = fit.robust(kind, cluster=coarse)
    for columns in ((coarse, unit), (unit, coarse), (coarse, -coarse), (np.arange(len(y)), coarse)):
        two_way = fit.robust(kind, cluster=np.column_stack(columns))
        for name in ("cov", "pvalues", "fvalue"):
            assert_allclose(getattr(two_way, name), getattr(expected, name), rtol=1e-12)


def test_a_negative_variance_is_nan():
    seen = set()
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X, y = np.c_[np.ones(25), rng.normal(size=(25, 2))], rng.normal(size=25)
        cluster = np.column_stack(np.divmod(np.arange(25), 5))
        fit, cov = (
            fastwls.fit(X, y).robust(cluster=cluster),
            definition(X, y, np.ones(25), cluster=cluster)[0],
        )
        assert_same_covariance(fit.cov, cov)
        is_negative, is_definite = cov.diagonal() < 0, np.linalg.eigvalsh(cov[1:, 1:])[0] > 0
        for values in (fit.stderr, fit.pvalues, fit.conf_int()[:, 0], fit.predict_interval(np.eye(3))[:, 1]):
            assert_array_equal(np.isnan(values), is_negative)
        fvalue = fit.coef[1:] @ np.linalg.solve(cov[1:, 1:], fit.coef[1:]) / 2 if is_definite else np.nan
        assert_allclose([fit.fvalue, fit.wald_test(np.eye(3)[1:]).statistic], fvalue)
        assert ("negative" in fit.summary()) == is_negative.any()
        seen.add((is_negative[1:].any(), is_definite))
    assert seen == {(True, False), (False, False), (False, True)}


@pytest.mark.parametrize("unit", [1, 0.1, 1e-200, 3e200])
def test_variances_that_cancel_but_for_rounding_are_nan(unit):
    # The sums by row are (2, -2) and by column (0, 0), and the cells' squares add up to 8 as well.
    y = unit * (0.7 + np.array([2.0, 0, -2, 0]) @ [[0.5, 0.5, 0, 0], [0] * 4, [0, 0, 0.5, 0.5], [0] * 4])
    y += unit * np.array([1, -1, -1, 1])
    fit = fastwls.fit(np.ones(4), y).robust("HC0", cluster=[[0, 0], [0, 1], [1, 0], [1, 1]])
    assert np.isnan([*fit.stderr, *fit.pvalues, fit.wald_test([1]).statistic]).all()


def test_vanishing_scores_and_exact_fits():
    X, y, w, unit, time = panel()
    means = fastwls.fit(np.eye(12)[time], y, w)
    assert np.isnan(means.robust(lags=3, time=time).stderr).all()
    assert np.isnan(means.robust(cluster=np.c_[time, time * 30 + unit]).stderr).all()
    assert np.isnan(fastwls.fit(X, y).robust(cluster=np.c_[unit, 0 * unit]).stderr).all()
    assert np.isnan(fastwls.fit(X, y).robust(lags=1, time=0 * time).stderr).all()
    for options in every_kind(unit, time).values():
        exact = fastwls.fit(X, X @ [0.3, 0.7, 0]).robust(**options)
        assert (exact.stderr < 1e-14).all()
        assert (np.isnan(exact.pvalues).tolist(), exact.fvalue) == ([False, False, True], np.inf)
        lone = fastwls.fit(np.c_[X, np.arange(len(y)) == 9], y, w).robust(**options)
        assert np.isnan(lone.stderr).tolist() == [False, False, False, True]


@pytest.mark.parametrize("name", KINDS)
def test_extreme_units_stiff_weights_and_float32(name):
    X, y, w, unit, time = panel()
    options = every_kind(unit, time)[name]
    expected = fastwls.fit(X, y, w).robust(**options)
    for y_unit, w_unit in ((1e300, 1e-300), (1e-290, 1e280)):
        scaled = fastwls.fit(X, y * y_unit, w * w_unit).robust(**options)
        assert_allclose([*scaled.stderr / y_unit, scaled.fvalue], [*expected.stderr, expected.fvalue])
    single = fastwls.fit(X.astype("f"), y.astype("f"), w).robust(**options)
    assert_allclose(single.stderr, expected.stderr, rtol=1e-5)
    stiff = w * np.where(np.arange(len(w)) % 5, 1, 1e-30)
    assert_same_covariance(
        fastwls.fit(X, y, stiff).robust(**options).cov, definition(X, y, stiff, **options)[0]
    )


def months(time):
    return np.datetime64("1969-08") + time


TIMES = {
    "uneven integers": lambda t: t**3 - 100,
    "huge integers": lambda t: 2**63 + t.astype(np.uint64),
    "floats": lambda t: 1999 + t / 12,
    "list": lambda t: t.tolist(),
    "datetime64": months,
    "timedelta64": lambda t: (t - 5).astype("m8[h]"),
    "dates": lambda t: months(t).astype("M8[D]").tolist(),
    "year and month": lambda t: pd.DataFrame({"year": (t + 7) // 12, "month": (t + 7) % 12}),
    "pandas": lambda t: pd.Series(months(t).astype("M8[s]")),
    # The clocks go back, so that local times repeat.
    "pandas zone": lambda t: pd.date_range("2021-10-31", periods=12, freq="30min", tz="Europe/London")[t],
    "pandas periods": lambda t: pd.Series(pd.period_range("1968Q3", periods=12, freq="Q")[t]),
    "pandas nullable": lambda t: pd.Series(t, dtype="Int16"),
    "ordered": lambda t: pd.Categorical.from_codes(t, list("qwertyuiopas"), ordered=True),
    "unordered": lambda t: pd.Series(pd.Categorical(t, np.arange(12) * 5 % 12)),
    "polars dates": lambda t: pl.Series(months(t).astype("M8[D]")),
    "polars zone": lambda t: (
        pl.Series(np.datetime64("2021-10-30T23", "ms") + t * 1_800_000)
        .dt.replace_time_zone("UTC")
        .dt.convert_time_zone("Europe/London")
    ),
    "polars enum": lambda t: pl.Series(
        np.array(list("qwertyuiopas"))[t], dtype=pl.Enum(list("qwertyuiopas"))
    ),
    "aware objects": lambda t: [
        datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone(datetime.timedelta(hours=-k)))
        for k in t.tolist()
    ],
}


@pytest.mark.parametrize("form", TIMES)
def test_times_of_any_type(form):
    X, y, w, unit, time = panel()
    fit = fastwls.fit(X, y, w)
    for by in (None, unit):
        expected = fit.robust(lags=2, time=time, by=by).cov
        assert_array_equal(fit.robust(lags=2, time=TIMES[form](time), by=by).cov, expected)


def test_absent_rows_may_have_null_or_repeated_labels():
    X, y, w, unit, time = panel()
    gone = np.arange(len(y)) % 7 == 0
    fit = fastwls.fit(X, np.where(gone, np.nan, y), w, missing="drop")
    for filler in (np.nan, 1):
        for options in every_kind(np.where(gone, filler, unit), np.where(gone, filler, time)).values():
            expected = definition(X[~gone], y[~gone], w[~gone], **at_rows(options, ~gone))[0]
            assert_same_covariance(fit.robust(**options).cov, expected)


def test_a_time_may_recur_in_another_group():
    X, y, _, unit, time = panel()
    twice = np.tile(np.arange(len(y)), 2)
    options = {"lags": 2, "by": unit[twice], "time": time[twice]}
    groups = fastwls.fit_groups(X[twice], y[twice], by=np.arange(len(twice)) >= len(y))
    assert_allclose(groups.robust(**options).cov[1], fastwls.fit(X, y).robust(lags=2, by=unit, time=time).cov)
    with pytest.raises(ValueError, match="is repeated within unit"):
        fastwls.fit_groups(X[twice], y[twice], by=unit[twice] % 2).robust(**options)


UNIT, TIME = np.array(list("aabbcc")), np.array([1, 2, 1, 2, 1, 2])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"time": TIME}, ValueError, "time needs lags"),
        ({"by": UNIT}, ValueError, "by needs lags"),
        ({"cluster": UNIT, "lags": 1}, ValueError, "not both"),
        ({"lags": 1.5, "time": TIME}, TypeError, "whole number of periods"),
        ({"cluster": np.c_[TIME, TIME, TIME]}, ValueError, "cluster has 3 columns"),
        ({"cluster": pd.MultiIndex.from_arrays([UNIT, TIME])}, TypeError, "MultiIndex"),
        (
            {"cluster": pd.DataFrame({"a": UNIT, "b": [1, 2, None] * 2})},
            ValueError,
            r"\[2\] is null in column 'b'",
        ),
        ({"kind": "HC3", "cluster": np.c_[TIME, TIME]}, ValueError, "clustered errors take kind"),
        ({"kind": "HC2", "lags": 1, "time": TIME}, ValueError, "Driscoll-Kraay errors take kind"),
        ({"lags": 1, "time": [1, 2, 3, np.nan, 5, 6]}, ValueError, r"time\[3\] is null"),
        ({"lags": 1, "time": np.array([1, "NaT"] * 3, "M8[D]")}, ValueError, r"time\[1\] is null"),
        ({"lags": 1, "by": [*"aabbc", None]}, ValueError, r"by\[5\] is null"),
        ({"lags": 1, "time": TIME[:5]}, ValueError, "each of the 6 rows"),
        ({"lags": 1, "time": ["9", "10"] * 3}, TypeError, "no place in time"),
        ({"lags": 1, "time": [1, datetime.date(2020, 1, 1)] * 3}, TypeError, "cannot be sorted"),
        (
            {"lags": 0, "by": UNIT, "time": [1, 2, 7, 7, 1, 2]},
            ValueError,
            "time 7 .* unit b of by, in rows 2, 3",
        ),
    ],
)
def test_bad_arguments_name_the_cause(options, error, message):
    with pytest.raises(error, match=message):
        fastwls.fit(np.arange(6), [1, 3, 2, 5, 4, 7]).robust(**options)


def test_a_count_above_one_repeats_a_time():
    fit = fastwls.fit(np.arange(6), [1, 3, 2, 5, 4, 7], [1, 1, 2, 1, 1, 1], frequency=True)
    with pytest.raises(ValueError, match="row 2 has a frequency above 1"):
        fit.robust(lags=1, by=UNIT, time=TIME)


class Demeaned(FitData):
    """Stands for one absorbed factor."""

    leverages_asked = 0

    def nested_parameters(self, clusters):
        is_nested = any(len(set(zip(self.unit, codes, strict=True))) == self.levels for codes in clusters)
        return self.levels * is_nested

    def absorbed_leverage(self):
        self.leverages_asked += 1
        return self.weights / np.bincount(self.unit, self.weights)[self.unit]

    def notes(self):
        return [f"absorbed <{self.levels}> levels"]


class DemeanedState(FitState):
    @property
    def df_resid(self):
        return super().df_resid - self.source.levels

    def with_robust(self, robust):
        other = DemeanedState(self.model, self.source, self.results)
        other.robust = robust
        return other


def demeaned(X, y, w, unit):
    dummies = np.eye(unit.max() + 1)[unit]
    within = np.c_[X, y] - dummies @ fastwls.solve(dummies, np.c_[X, y], w)
    state = fastwls.fit(within[:, :-1], within[:, -1], w)._state
    data = Demeaned(state.data.problem)
    data.unit, data.levels = unit, dummies.shape[1]
    absorbed = fastwls.Fit(DemeanedState(state.model, data, data.solve(Detail.COVARIANCE)))
    return absorbed, fastwls.fit(np.c_[X, dummies], y, w)


def test_absorbed_effects_count_as_their_dummies_do():
    X, y, w, unit, time = panel()
    absorbed, dummies = demeaned(X[:, 1:], y, w, unit)
    kinds = every_kind(unit, time)
    for options in ({}, {"cluster": time}, kinds["within units"], kinds["Driscoll-Kraay"]):
        assert_allclose(absorbed.robust(**options).cov, dummies.robust(**options).cov[:2, :2])
    freed = np.sqrt(dummies.df_resid / (dummies.df_resid + 30))
    for cluster in (unit, unit // 2, np.c_[time, unit]):
        assert_allclose(
            absorbed.robust(cluster=cluster).stderr, freed * dummies.robust(cluster=cluster).stderr[:2]
        )
    assert absorbed._state.data.leverages_asked == 0  # they are costly
    for options in ({"kind": "HC2"}, {"kind": "HC3"}, {"kind": "HC3", **kinds["within units"]}):
        assert_allclose(absorbed.robust(**options).cov, dummies.robust(**options).cov[:2, :2])
    assert "absorbed <30> levels" in absorbed.summary()
    assert "absorbed &lt;30&gt; levels" in absorbed.summary()._repr_html_()


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_a_leverage_of_one_that_is_partly_absorbed(kind):
    X, y, w, unit, _ = panel()
    absorbed, dummies = demeaned(np.c_[X[:, 1:], np.arange(len(y)) == 9], y, w, unit)
    assert np.isnan(absorbed.robust(kind).stderr).tolist() == [False, False, True]
    assert_allclose(absorbed.robust(kind).stderr, dummies.robust(kind).stderr[:3])
