"""Inference for one problem, against statsmodels where it is sound and exact arithmetic elsewhere."""

import exact
import fastwls
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    LINE_W,
    LINE_X,
    LINE_Y,
    by_numpy,
    changed,
    dependent_heavy_rows,
    each_hard_kind,
    hard,
    light_groups,
    ordinary,
    shapley_kernel,
)
from statsmodels.stats.diagnostic import het_breuschpagan, het_white

SAME_AS = {
    "coef": "params", "stderr": "bse", "tvalues": "tvalues", "pvalues": "pvalues", "nobs": "nobs",
    "df_resid": "df_resid", "rss": "ssr", "scale": "scale", "r2": "rsquared", "r2_adj": "rsquared_adj",
    "fvalue": "fvalue", "f_pvalue": "f_pvalue", "loglik": "llf", "aic": "aic", "bic": "bic",
    "cond": "condition_number", "fitted": "fittedvalues", "resid": "resid", "weighted_resid": "wresid",
}  # fmt: skip
PER_ROW = ["fitted", "resid", "weighted_resid", "leverage", "studentized_resid", "cooks_distance"]
PER_FIT = [name for name in SAME_AS if name not in PER_ROW]


def with_constant(n=60, p=4):
    X, y, w = ordinary(n, p)
    X[:, 0] = 1
    return X, y, w


def assert_same(name, fit, other):
    # R-squared is 1 less a ratio, so its rounding error is absolute. F inherits that, times the rows.
    floor = {"r2": 1e-14, "r2_adj": 1e-14, "fvalue": 1e-11, "f_pvalue": 1e-9}.get(name, 0)
    assert_allclose(getattr(fit, name), getattr(other, name), rtol=1e-9, atol=floor, err_msg=name)


def assert_matches(fit, reference, names=SAME_AS):
    for name in names:
        assert_allclose(getattr(fit, name), getattr(reference, SAME_AS[name]), rtol=1e-8, err_msg=name)
    assert_allclose(fit.cov, reference.cov_params(), rtol=1e-8)
    assert_allclose(fit.conf_int(0.9), reference.conf_int(0.1), rtol=1e-8)


@pytest.mark.parametrize("constant", ["none", "column", "dummies", "intercept"])
def test_matches_statsmodels(constant):
    X, y, w = ordinary(60, 4) if constant == "none" else with_constant()
    if constant == "dummies":
        X[:, :2] = np.arange(60)[:, None] % 2 == [0, 1]
    fit = fastwls.fit(X[:, 1:], y, w, intercept=True) if constant == "intercept" else fastwls.fit(X, y, w)
    assert_matches(fit, sm.WLS(y, X, w).fit())
    assert np.isnan([fit.chi2, fit.chi2_pvalue]).all()
    assert_matches(fastwls.fit(X, y), sm.OLS(y, X).fit())


def test_a_nearly_constant_column_is_no_constant():
    X = 1.8e9 + LINE_X[:, 1:]
    fit = fastwls.fit(X, LINE_Y)
    assert_allclose(fit.r2, 1 - fit.rss / (LINE_Y @ LINE_Y))


def test_influence_is_that_of_the_scaled_rows():
    X, y, w = with_constant()
    fit, reference = fastwls.fit(X, y, w), sm.OLS(y * w**0.5, X * w[:, None] ** 0.5).fit().get_influence()
    assert_allclose(fit.leverage, reference.hat_matrix_diag)
    assert_allclose(fit.studentized_resid, reference.resid_studentized_external)
    assert_allclose(fit.cooks_distance, reference.cooks_distance[0])


def test_known_scale():
    X, y, w = with_constant()
    fit = fastwls.fit(X, y, sigma=w**-0.5)
    assert_allclose(fit.cov, np.linalg.inv(X.T * w @ X))
    assert_allclose(fit.pvalues, 2 * scipy.stats.norm.sf(np.abs(fit.tvalues)))
    assert_allclose([fit.scale, fit.chi2, fit.chi2_pvalue], [1, fit.rss, scipy.stats.chi2.sf(fit.rss, 56)])
    assert_allclose(fit.wald_test([0, 1, 0, 0]), [fit.tvalues[1] ** 2, 1, fit.pvalues[1]])
    assert_allclose(fit.f_pvalue, fit.wald_test(np.eye(4)[1:]).pvalue)
    assert_allclose(fastwls.fit(X, y, w, scale=4).stderr, 2 * fit.stderr)
    assert_allclose(fastwls.fit(X, y, sigma=w**-0.5, scale="estimate").stderr, fastwls.fit(X, y, w).stderr)


@pytest.mark.parametrize(
    ("ours", "kind", "theirs"),
    [
        *(({"kind": kind}, kind, None) for kind in ("HC0", "HC1", "HC2", "HC3")),
        ({"cluster": np.arange(60) % 9}, "cluster", {"groups": np.arange(60) % 9}),
        (
            {"kind": "HC0", "cluster": list("abcdef") * 10},
            "cluster",
            {"groups": np.arange(60) % 6, "use_correction": False},
        ),
        ({"lags": 3}, "HAC", {"maxlags": 3, "use_correction": True}),
        ({"kind": "HC0", "lags": 59}, "HAC", {"maxlags": 59}),
        ({"kind": "HC0", "lags": 0}, "HAC", {"maxlags": 0}),
    ],
)
def test_robust_errors(ours, kind, theirs):
    X, y, w = with_constant()
    fit, reference = (
        fastwls.fit(X, y, w).robust(**ours),
        sm.WLS(y, X, w).fit(cov_type=kind, cov_kwds=theirs, use_t=True),
    )
    assert_matches(fit, reference)
    test, expected = fit.wald_test(np.eye(4)[2:], [1, 0]), reference.f_test((np.eye(4)[2:], [1, 0]))
    assert_allclose(
        [test.statistic, *test.df, test.pvalue],
        [expected.fvalue, expected.df_num, expected.df_denom, expected.pvalue],
    )


def test_wald_and_prediction():
    X, y, w = with_constant()
    fit, reference, L = fastwls.fit(X, y, w), sm.WLS(y, X, w).fit(), np.array([[0, 1, -1, 0], [1, 0, 0, 2]])
    assert_allclose(fit.wald_test(L).statistic, reference.f_test(L).fvalue)
    assert_allclose(fit.wald_test(L[[0, 1, 0]]).pvalue, reference.f_test(L).pvalue)
    prediction = reference.get_prediction(X[:5], weights=w[:5])
    assert_allclose(fit.predict(X[:5]), prediction.predicted_mean)
    assert_allclose(fit.predict_interval(X[:5]), prediction.conf_int())
    assert_allclose(
        fit.predict_interval(X[:5], "observation", 0.8, sigma=w[:5] ** -0.5),
        prediction.conf_int(obs=True, alpha=0.2),
    )


def test_heteroscedasticity_tests():
    X, y, w = with_constant()
    fit = fastwls.fit(X, y, w)
    assert_allclose(fit.breusch_pagan()[::2], het_breuschpagan(fit.weighted_resid, X)[:2])
    assert_allclose(fit.breusch_pagan(X[:, 2])[::2], het_breuschpagan(fit.weighted_resid, X[:, [0, 2]])[:2])
    assert_allclose(fit.white_test()[::2], het_white(fit.weighted_resid, X)[:2])
    assert (fit.breusch_pagan().df, fit.white_test().df) == (3, 9)
    assert_allclose(fastwls.fit(X + np.array([0, 1e7, 0, 0]), y, w).white_test(), fit.white_test(), rtol=1e-6)


def test_feasible_weights():
    X, y, _ = with_constant(400, 3)
    y = y + np.random.default_rng(0).normal(size=400) * np.exp(X[:, 1])
    logs = np.log(sm.OLS(y, X).fit().resid ** 2)
    for variance_on, Z in ((None, X[:, 1:]), (X[:, 1], X[:, 1])):
        w = np.exp(-sm.OLS(logs, sm.add_constant(Z)).fit().fittedvalues)
        assert_matches(
            fastwls.fit_feasible(X[:, 1:], y, variance_on=variance_on, intercept=True), sm.WLS(y, X, w).fit()
        )
    dropped = fastwls.fit_feasible(X, y, variance_on=changed(X[:, 1], 0, np.nan), missing="drop")
    assert_allclose(dropped.stderr, fastwls.fit_feasible(X[1:], y[1:], variance_on=X[1:, 1]).stderr)
    assert_allclose(fastwls.fit_feasible(LINE_X, LINE_X @ [1, 2]).coef, [1, 2])


def test_gls():
    X, y, w = with_constant()
    cov = 0.6 ** np.abs(np.subtract.outer(np.arange(60), np.arange(60))) / np.sqrt(np.outer(w, w))
    assert_matches(
        fastwls.fit(X[:, 1:], y, error_cov=cov, intercept=True, scale="estimate"), sm.GLS(y, X, cov).fit()
    )
    diagonal, weighted = fastwls.fit(X, y, error_cov=np.diag(1 / w)), fastwls.fit(X, y, sigma=w**-0.5)
    for name in [*PER_FIT, *PER_ROW, "weights", "chi2"]:
        assert_allclose(getattr(diagonal, name), getattr(weighted, name), err_msg=name)

    Y = np.column_stack([y, changed(y, 0, np.nan)])
    both, shorter = (
        fastwls.fit(X, Y, error_cov=cov, missing="drop"),
        fastwls.fit(X[1:], y[1:], error_cov=cov[1:, 1:]),
    )
    assert_allclose(both.stderr.T, [fastwls.fit(X, y, error_cov=cov).stderr, shorter.stderr])
    assert_allclose(fastwls.fit(X, y, error_cov=changed(cov, (0, 0), np.inf)).r2, shorter.r2)
    stacked = fastwls.fit(np.stack([X, 2 * X]), y, error_cov=np.stack([cov, np.diag(1 / w)]))
    assert_allclose(stacked.coef, [both.coef[:, 0], weighted.coef / 2])
    for bad, message in (
        (changed(cov, (0, 1), 0.1), "not symmetric"),
        (-cov, "positive definite"),
        (np.outer(w, w), "positive definite"),
        (w, "shape"),
        (changed(cov, (2, 2), np.nan), "finite"),
    ):
        with pytest.raises(ValueError, match=message):
            fastwls.fit(X, y, error_cov=bad)


def derived(fit, cluster):
    robust = [fit.robust(kind) for kind in ("HC1", "HC2", "HC3")] + [
        fit.robust(cluster=cluster),
        fit.robust(lags=2),
    ]
    return np.concatenate(
        [
            *(np.append(other.stderr, other.f_pvalue) for other in robust),
            fit.breusch_pagan(),
            fit.white_test(),
        ]
    )


def test_absent_rows_equal_removed_rows():
    X, y, w = with_constant()
    keep, cluster = np.arange(60) % 7 != 3, np.arange(60) % 14
    removed = fastwls.fit(X[keep], y[keep], w[keep])
    for fit in (fastwls.fit(X, y, w * keep), fastwls.fit(X, np.where(keep, y, np.nan), w, missing="drop")):
        for name in PER_FIT:
            assert_allclose(getattr(fit, name), getattr(removed, name), err_msg=name)
        for name in PER_ROW:
            assert_allclose(getattr(fit, name)[keep], getattr(removed, name), err_msg=name)
        assert_allclose(derived(fit, np.where(keep, cluster, np.nan)), derived(removed, cluster[keep]))
        assert_allclose(fit.fitted, X @ fit.coef)
        assert np.isnan([fit.leverage[3], fit.studentized_resid[3], fit.cooks_distance[3]]).all()
        assert_array_equal(fit.weights, w * keep)


def test_frequencies_equal_repeated_rows():
    X, y, _ = with_constant()
    counts, cluster = np.arange(60) % 4, np.arange(60) % 7
    rows = np.repeat(np.arange(60), counts)
    fit, repeated = fastwls.fit(X, y, counts, frequency=True), fastwls.fit(X[rows], y[rows])
    for name in PER_FIT:
        assert_allclose(getattr(fit, name), getattr(repeated, name), err_msg=name)
    for name in ("resid", "leverage", "studentized_resid", "cooks_distance"):
        assert_allclose(getattr(fit, name)[rows], getattr(repeated, name), err_msg=name)
    assert_allclose(derived(fit, cluster), derived(repeated, cluster[rows]))
    assert_allclose(fit.predict_interval(X, "observation"), repeated.predict_interval(X, "observation"))


@each_hard_kind
def test_inference_on_hard_kinds(kind):
    for seed in range(3):
        X, y, w = hard(kind, seed)
        X, y, w = X[w > 0], y[w > 0], w[w > 0]
        if len(y) <= X.shape[1]:
            continue
        fit, truth = fastwls.fit(X, y, w), exact.Inference(X, y, w)
        assert_allclose(fit.stderr, truth.stderr, rtol=1e-8)
        assert_allclose(fit.leverage, truth.leverage.astype(float), atol=1e-8)
        if len(y) < 100:
            assert_allclose(fit.robust("HC3").stderr, truth.sandwich_stderr(2), rtol=1e-6)


def test_robust_errors_far_below_the_classical_ones():
    for kind, seed in ((light_groups, 60), (shapley_kernel, 110), (dependent_heavy_rows, 30)):
        rows = hard(kind, seed)
        assert_allclose(
            fastwls.fit(*rows).robust("HC0").stderr, exact.Inference(*rows).sandwich_stderr(0), rtol=1e-7
        )


def test_too_few_clusters_give_no_joint_test():
    fit = fastwls.fit(*with_constant()).robust(cluster=np.arange(60) % 3)
    assert np.isnan([fit.fvalue, fit.wald_test(np.eye(4)[:3]).pvalue]).all()
    assert np.isfinite([*fit.stderr, fit.wald_test(np.eye(4)[:2]).pvalue]).all()


def test_faults_of_other_packages():
    X, y, w, x = LINE_X, LINE_Y, LINE_W, LINE_X[:, 1]
    fit = fastwls.fit(X, y, w)
    assert_allclose([*fit.stderr, fit.loglik], [0.2835654, 0.0631707, -3.059809], rtol=1e-6)
    assert_allclose(
        [fit.robust(f"HC{i}").stderr[1] for i in range(4)],
        [0.0574035, 0.0662838, 0.0738771, 0.0962639],
        rtol=1e-6,
    )
    assert_allclose([fit.leverage.sum(), fit.cooks_distance[6]], [2, 1.457554], rtol=1e-6)
    assert_allclose(fastwls.fit(X, y, changed(w, [1, 4, 6], 0)).stderr, [0.2216057, 0.0532792], rtol=1e-6)
    assert_allclose(fastwls.fit(x + 1e7, y, w, intercept=True).tvalues[1], 31.550595, rtol=2e-8)
    assert_allclose(fastwls.fit(X, y, changed(w, 0, 1e-40)).fitted[0], 1.1966102, rtol=1e-7)
    assert_allclose(
        fastwls.fit(X, 40 + np.array([0.3, -0.2, 0.1, 0.4, -0.1, 0.5, 0, 0.6]), w).r2, 0.1068707, rtol=1e-6
    )
    assert np.isnan(fastwls.fit(X, np.full(8, 0.7), w).r2)
    for order in (slice(None), slice(None, None, -1)):
        marked = fastwls.fit(np.column_stack([X, x == 7])[order], y[order], w[order])
        assert_allclose(marked.robust("HC3").stderr, [0.3208343, 0.1157159, np.nan], rtol=1e-6)
    for factor in (1, 1000):
        interval = fastwls.fit(X, y, factor * w).predict_interval([[1, 9]], "observation", weights=2 * factor)
        assert_allclose(interval, [[17.79, 20.48]], atol=0.005)


@pytest.mark.parametrize("rcond", [None, 1e-10])
def test_terms_that_are_not_estimable(rcond):
    x = LINE_X[:, 1]
    X = np.column_stack([np.ones(8), x % 2, 1 - x % 2, x])
    reduced = fastwls.fit(X[:, [0, 1, 3]], LINE_Y, LINE_W)
    with pytest.warns(fastwls.RankWarning):
        fit = fastwls.fit(X, LINE_Y, LINE_W, rcond=rcond)
    assert_allclose(fit.coef, by_numpy(X, LINE_Y, LINE_W))
    assert (fit.rank, fit.df_resid, fit.cond, fit.estimable.tolist()) == (
        3,
        5,
        np.inf,
        [False, False, False, True],
    )
    for ours, theirs in ((fit, reduced), (fit.robust("HC2"), reduced.robust("HC2"))):
        assert_allclose(ours.stderr, [np.nan] * 3 + [theirs.stderr[2]])
        assert_allclose(
            [ours.wald_test([0, 1, -1, 0]).pvalue, ours.fvalue], [theirs.pvalues[1], theirs.fvalue]
        )
        assert_allclose(ours.predict_interval(X), theirs.predict_interval(X[:, [0, 1, 3]]))
        assert np.isnan(
            [ours.wald_test([0, 1, 0, 0]).pvalue, *ours.cov[0], *ours.predict_interval([[1, 1, 1, 1]])[0]]
        ).all()
    with pytest.warns(fastwls.RankWarning):
        free = fastwls.fit(X[:, 1:], LINE_Y + 100, LINE_W, intercept=True, rcond=rcond)
    assert_allclose(free.coef[1:3], np.array([0.5, -0.5]) * reduced.coef[1])
    assert_allclose(free.stderr, fit.stderr)
    assert_allclose(free.fitted, fit.fitted + 100)


def test_too_few_rows_give_no_errors():
    with pytest.warns(fastwls.RankWarning):
        fit = fastwls.fit(np.vander([1, 2], 3), [2.9, 5.4])
    assert np.isnan([*fit.stderr, *fastwls.fit(LINE_X[:2], LINE_Y[:2]).stderr, *fit.robust().stderr]).all()


@pytest.mark.parametrize("library", [pd, pl])
def test_data_frames(library):
    X, y, w = with_constant()
    frame = library.DataFrame(
        {"a": X[:, 1], "b": X[:, 2], "note": ["text"] * 60, "c": X[:, 3], "y": y, "w": w}
    )
    fit = fastwls.fit(frame[["a", "b", "c"]], frame["y"], frame["w"], intercept=True)
    assert fit.names == ("intercept", "a", "b", "c")
    assert_allclose(fit.predict(frame[["c", "note", "b", "a"]]), fastwls.fit(X, y, w).fitted)
    assert fit.to_frame().loc["b", "stderr"] == fit.stderr[2]
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        fit.predict(frame[["a", "c"]])


def test_a_fit_is_immutable_and_owns_its_inputs():
    X, y, w = with_constant()
    fit, expected = fastwls.fit(X, y, w), fastwls.fit(X, y, w, copy=False).cooks_distance
    X[:], y[:], w[:] = 0, 1, 2
    assert_array_equal(fit.cooks_distance, expected)
    with pytest.raises(AttributeError, match="immutable"):
        fit.coef = 0
    with pytest.raises(ValueError, match="read-only"):
        fit.coef[0] = 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda fit: fit.predict_interval(LINE_X, "observation"), ValueError, "weights= or sigma="),
        (lambda fit: fit.predict_interval(LINE_X, "observation", weights=-1), ValueError, "non-negative"),
        (lambda fit: fit.predict_interval(LINE_X, "new"), ValueError, "kind"),
        (lambda fit: fit.predict([1, 2]), ValueError, r"X\[None\]"),
        (lambda fit: fit.conf_int(95), ValueError, "level"),
        (lambda fit: fit.wald_test([1, 2, 3]), ValueError, "L has shape"),
        (lambda fit: fit.robust("HC4"), ValueError, "kind"),
        (lambda fit: fit.robust(lags=-1), ValueError, "lags"),
        (lambda fit: fit.robust(cluster=[1, 2]), ValueError, "cluster has shape"),
        (lambda fit: fit.robust(cluster=[1, 2, 1, 2, None, 1, 2, 1]), ValueError, r"cluster\[4\] is null"),
        (lambda fit: fit.robust(cluster=pd.Series(LINE_W)[::-1]), ValueError, "index of cluster"),
        (lambda fit: fit.breusch_pagan(changed(LINE_W, 2, np.nan)), ValueError, "Z is not finite in row 2"),
        (lambda fit: fit.groups, AttributeError, "fit_groups"),
        (lambda _: fastwls.fit(LINE_X + 1j, LINE_Y), TypeError, "complex"),
        (lambda _: fastwls.fit(LINE_X, LINE_Y, LINE_Y, frequency=True), ValueError, "whole-number"),
        (lambda _: fastwls.fit(LINE_X, LINE_Y, scale=0), ValueError, "scale"),
        (lambda _: fastwls.fit(LINE_X, LINE_Y, LINE_W, error_cov=np.eye(8)), ValueError, "at most one"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(fastwls.fit(pd.DataFrame(LINE_X), LINE_Y, LINE_W))


@pytest.mark.parametrize("order", "CF")
def test_a_large_fit_keeps_its_own_copy(order):
    X, y, w = ordinary(70_001, 3)
    given = X.copy(order)
    fit = fastwls.fit(given, y, w)
    given[...] = np.nan
    assert_allclose(fit.resid, y - X @ fit.coef, rtol=0, atol=1e-12)
