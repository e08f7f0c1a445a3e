"""Inference under a ridge, a penalty and equalities, against rational arithmetic and refits."""

import pickle

import exact
import fastwls
import numpy as np
import pytest
from exact import rational
from numpy.testing import assert_allclose, assert_array_equal
from problems import ordinary

ROW_RESULTS = ["resid", "leverage", "studentized_resid", "cooks_distance"]
RESULTS = ["coef", "stderr", "tvalues", "rss", "df_resid", "scale", "r2", "r2_adj", "fvalue", "aic", "cond"]


class Reference:
    """From the bordered normal equations. X has its constant, and the rows of C are independent."""

    def __init__(self, X, y, w, ridge=0.0, penalty=None, constraints=None):
        n, p = X.shape
        C, d = constraints or (np.zeros((0, p)), np.zeros(0))
        C, m = rational(np.atleast_2d(C)), len(np.atleast_2d(C))
        self.gram = exact.gram(X, w)
        system = rational(np.zeros((p + m, p + m)))
        system[:p, :p] = self.gram + np.diag(rational(np.broadcast_to(ridge, p)))
        if penalty is not None:
            system[:p, :p] += rational(penalty).T @ rational(penalty)
        system[p:, :p], system[:p, p:] = C, C.T
        inverse = exact.reduce_rows(np.column_stack([system, rational(np.eye(p + m))]), p + m)[0][:p, p + m :]
        X, y, w, K = rational(X), rational(y), rational(w), inverse[:, :p]
        self.coef = inverse @ np.append(X.T @ (w * y), rational(np.broadcast_to(d, m)))
        self.resid = y - X @ self.coef
        self.rss = (w * self.resid**2).sum()
        self.influence = X @ K * w[:, None]
        self.leverage = (self.influence * X).sum(axis=1)
        self.df_resid = n - self.leverage.sum()
        self.scale = self.rss / self.df_resid
        self.cov = self.influence.T @ (self.influence / w[:, None]) * self.scale
        self.stderr = np.array([exact.root(variance) for variance in self.cov.diagonal()])

    def robust_stderr(self, power):
        terms = self.influence**2 * (self.resid**2 / (1 - self.leverage) ** power)[:, None]
        return np.sqrt(terms.astype(float).sum(axis=0))


def assert_matches(fit, truth, rtol=1e-8):
    # Without a penalty, leverage comes from 1 - leverage, as in a plain fit.
    last_places = 1e-15 * np.issubdtype(type(fit.df_resid), np.integer)
    assert_allclose(fit.leverage, truth.leverage.astype(float), rtol=rtol, atol=last_places)
    for name in ("stderr", "rss", "df_resid", "scale"):
        assert_allclose(getattr(fit, name), np.array(getattr(truth, name), float), rtol=rtol, err_msg=name)
    resid, size = truth.resid.astype(float), np.outer(truth.stderr, truth.stderr)
    assert_allclose(fit.resid, resid, atol=rtol * np.abs(resid).max())
    assert (np.abs(fit.cov - truth.cov.astype(float)) <= rtol * size).all()


def assert_same(fit, member, alone, names=RESULTS + ROW_RESULTS):
    for name in names:
        assert_allclose(getattr(fit, name)[member], getattr(alone, name), rtol=1e-7, atol=1e-11, err_msg=name)


def sample(n=24, p=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, 1 + X @ rng.normal(size=p) + rng.normal(size=n), rng.uniform(0.2, 3, n)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def differences(p, order=2):
    return np.diff(np.eye(p), order, axis=0)


def dummies(n=24, levels=4):
    """A full set, and then one ordinary column."""
    X, y, w = sample(n, 1)
    level = np.arange(n) % levels
    return np.column_stack([np.eye(levels)[level], X]), y + level, w


def design(kind):
    X, y, w = sample()
    if kind == "uncentred":
        X = X + np.array([1.7e9, 2000, 0, 0])
    elif kind == "collinear":
        X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    elif kind == "units":
        X = X * [1e-6, 1, 1e8, 1]
    elif kind == "stiff":
        w = w * 10.0 ** np.linspace(-8, 8, len(w))
    return X, y, w


DESIGNS = ["plain", "uncentred", "collinear", "units", "stiff"]
EQUALITIES = (np.array([[0.0, 0, 1, 1, 1], [0, 0, 0, 2, -1]]), np.array([1.0, 0.5]))
PENALTIES = {"ridge": {"ridge": 3.0}, "penalty": {"penalty": 2 * differences(4)}}
CONSTRAINED = {
    "constrained": {"constraints": (np.ones(4), 1.0)},
    "constrained ridge": {"ridge": 3.0, "constraints": (np.ones(4), 1.0)},
}
every_kind = pytest.mark.parametrize("side", (PENALTIES | CONSTRAINED).values(), ids=PENALTIES | CONSTRAINED)


@pytest.mark.parametrize("kind", DESIGNS)
@pytest.mark.parametrize("strength", [1e-9, 2.0, 1e16])
@pytest.mark.parametrize("form", ["ridge", "penalty"])
def test_penalty_is_exact(kind, strength, form):
    X, y, w = design(kind)
    side = {"ridge": strength * np.array([0, 1, 1, 1, 1])}
    if form == "penalty":
        side = {"penalty": np.sqrt(strength) * np.pad(differences(4), ((0, 0), (1, 0)))}
    fit, truth = fastwls.fit(X, y, w, intercept=True, **side), Reference(with_ones(X), y, w, **side)
    assert_matches(fit, truth)
    for name, power in (("HC0", 0), ("HC3", 2)):
        assert_allclose(fit.robust(name).stderr, truth.robust_stderr(power), rtol=1e-7)


@pytest.mark.parametrize("kind", DESIGNS)
@pytest.mark.parametrize("ridge", [0.0, 2.0])
def test_constrained_is_exact(kind, ridge):
    X, y, w = design(kind)
    side = {"ridge": ridge * np.array([0, 1, 1, 1, 1]), "constraints": EQUALITIES}
    fit, truth = fastwls.fit(X, y, w, intercept=True, **side), Reference(with_ones(X), y, w, **side)
    assert_matches(fit, truth)
    assert_allclose(fit.robust("HC3").stderr, truth.robust_stderr(2), rtol=1e-7)
    assert np.issubdtype(type(fit.df_resid), np.floating if ridge else np.integer)


def test_heavy_ridge_keeps_the_digits_of_a_tiny_trace():
    X, y, w = sample()
    fit, truth = fastwls.fit(X, y, w, ridge=1e20), Reference(X, y, w, 1e20)
    assert_matches(fit, truth)
    h, e = truth.leverage, truth.resid
    cook = rational(w) * e**2 * h / (truth.scale * (1 - h) ** 2 * h.sum())
    assert_allclose(fit.cooks_distance, cook.astype(float), rtol=1e-8)


@pytest.mark.parametrize("ridge", [1e-8, 1e-3, 5.0])
@pytest.mark.parametrize(("n", "p"), [(6, 11), (7, 6), (6, 6)])
def test_ridge_with_few_rows(ridge, n, p):
    X, y, w = sample(n, p)
    fit = fastwls.fit(X, y, w, intercept=True, ridge=ridge)
    assert_matches(fit, Reference(with_ones(X), y, w, [0] + [ridge] * p), rtol=1e-7)


@pytest.mark.parametrize("kind", DESIGNS)
@pytest.mark.parametrize("ridge", [1e-4, 2.0, 1e14])
@pytest.mark.parametrize("intercept", [False, True])
def test_wide_ridge_is_exact(kind, ridge, intercept):
    X, y, w = design(kind)
    X, y, w = np.column_stack([X[::4], sample(6, 5, 1)[0]]), y[::4], w[::4]
    fit = fastwls.fit(X, y, w, intercept=intercept, ridge=ridge)
    assert_matches(
        fit, Reference(with_ones(X) if intercept else X, y, w, [0] * intercept + [ridge] * 9), 1e-7
    )


@pytest.mark.parametrize("intercept", [False, True])
def test_wide_ridge_path_with_absent_rows_and_two_responses(intercept):
    X, y, w = sample(8, 12)
    Y, ridge = np.column_stack([y, y[::-1]]), np.outer([1e-3, 1, 1e3], np.ones(12))
    X[1, 2] = Y[4, 0] = np.nan
    fit = fastwls.fit(X[None], Y[None], w, intercept=intercept, ridge=ridge, missing="drop")
    for i, c in np.ndindex(3, 2):
        kept = np.isfinite(X.sum(axis=1) + Y[:, c])
        # The same ridge as a matrix, which takes the p x p route.
        alone = fastwls.fit(
            X[kept], Y[kept, c], w[kept], intercept=intercept, penalty=np.diag(ridge[i] ** 0.5)
        )
        assert_same(fit, (i, ..., c), alone, RESULTS)
        assert_same(fit, (i, kept, c), alone, ROW_RESULTS)
        assert_allclose(fit.predict_interval(X[2:4])[i, :, c], alone.predict_interval(X[2:4]))
        every, theirs = (each.wald_test(np.eye(12 + intercept)) for each in (fit, alone))
        assert every.df[0][i, c] == theirs.df[0] == kept.sum()
        assert_allclose(every.statistic[i, c], theirs.statistic, rtol=1e-6)


@pytest.mark.parametrize("ridge", [1e-10, 1e-8, 1e-4, 1.0])
@pytest.mark.parametrize("whitened", [False, True])
def test_ridge_on_a_dummy_trap(ridge, whitened):
    X, y, w = dummies()
    given = {"error_cov": np.diag(1 / w), "scale": "estimate"} if whitened else {"weights": w}
    fit = fastwls.fit(X, y, intercept=True, ridge=ridge, **given)
    truth = Reference(with_ones(X), y, w, [0] + [ridge] * 5)
    assert_matches(fit, truth)
    assert_allclose(fit.robust("HC0").stderr, truth.robust_stderr(0), rtol=1e-8)
    assert fit.estimable.all()
    # The ridge makes the effects sum to zero for every y, so that is no evidence and no restriction.
    assert np.isnan(fit.wald_test([0, 1, 1, 1, 1, 0]).statistic)
    every, three = fit.wald_test(np.eye(6)[1:5]), fit.wald_test(np.eye(6)[1:4])
    assert every.df[0] == 3
    assert_allclose(every.statistic, three.statistic, rtol=1e-7)


@pytest.mark.parametrize("ridge", [0.0, 1e-9])
def test_row_alone_in_its_level_has_leverage_one_only_if_unpenalised(ridge):
    X, y, w = sample()
    X[:, 0] = np.arange(len(y)) == 3
    fit, truth = fastwls.fit(X, y, w, ridge=[ridge, 1, 1, 1]), Reference(X, y, w, [ridge, 1, 1, 1])
    assert (fit.leverage[3] == 1) == (ridge == 0)
    assert_allclose(fit.resid[3], float(truth.resid[3]), rtol=1e-6)
    assert np.isnan(fit.robust("HC3").stderr[0]) == (ridge == 0)


@every_kind
@pytest.mark.parametrize("case", ["plain", "outlier", "few rows"])
def test_leaving_one_out_matches_refits(side, case):
    X, y, w = sample(7 if case == "few rows" else 15)
    y[2] += 1e8 * (case == "outlier")
    fit = fastwls.fit(X, y, w, intercept=True, **side)
    refits = [fastwls.fit(X, y, w * (np.arange(len(y)) != i), intercept=True, **side) for i in range(len(y))]
    errors = np.array([refit.resid[i] for i, refit in enumerate(refits)])
    assert_allclose(fit.resid / (1 - fit.leverage), errors, rtol=1e-7)
    scales = np.array([refit.scale for refit in refits])
    assert_allclose(
        fit.studentized_resid, fit.weighted_resid / np.sqrt(scales * (1 - fit.leverage)), rtol=1e-7
    )


def test_studentized_residuals_of_a_nearly_interpolating_ridge():
    X, y, w = sample(6, 11)
    scales = [float(Reference(*(np.delete(a, i, 0) for a in (X, y, w)), 1e-4).scale) for i in range(6)]
    truth = Reference(X, y, w, 1e-4)
    expected = truth.resid.astype(float) * np.sqrt(w / (1 - truth.leverage).astype(float) / scales)
    assert_allclose(fastwls.fit(X, y, w, ridge=1e-4).studentized_resid, expected, rtol=1e-7)


def test_no_scale_is_left_where_the_other_rows_are_fitted_exactly():
    X, y, w = sample(3)
    fit = fastwls.fit(X, y, w, penalty=differences(4))
    assert fit.df_resid > 0
    assert np.isnan(fit.studentized_resid).all()


def test_penalised_statistics_use_the_effective_degrees_of_freedom():
    stats = pytest.importorskip("scipy.stats")
    X, y, w = sample()
    n, A, P = len(y), with_ones(X), np.diag([0.0, 9, 9, 9, 9])
    fit, truth = fastwls.fit(X, y, w, intercept=True, ridge=9), Reference(A, y, w, P.diagonal())
    rss, df, cov = float(truth.rss), float(truth.df_resid), truth.cov.astype(float)
    loglik = (np.log(w).sum() - n * (np.log(2 * np.pi * rss / n) + 1)) / 2
    assert_allclose([fit.aic, fit.bic], np.array([2, np.log(n)]) * (n - df) - 2 * loglik)
    unexplained = rss / (w @ (y - np.average(y, weights=w)) ** 2)
    assert_allclose([fit.r2, fit.r2_adj], [1 - unexplained, 1 - unexplained * (n - 1) / df])
    assert np.isnan([fit.fvalue, fit.f_pvalue, fit.robust().fvalue]).all()
    assert_allclose(fit.pvalues, 2 * stats.t.sf(np.abs(fit.coef) / truth.stderr, df))
    assert_allclose(fit.cond, np.sqrt(np.linalg.cond(A.T * w @ A + P)))
    assert_allclose(
        fit.wald_test(np.eye(5)[3:]).statistic, fit.coef[3:] @ np.linalg.solve(cov[3:, 3:], fit.coef[3:]) / 2
    )
    half = stats.t.ppf(0.975, df) * np.sqrt((A @ cov * A).sum(axis=1) + rss / df / w)
    assert_allclose(fit.predict_interval(X, "observation", weights=w)[:, 1], fit.fitted + half)
    assert_allclose(fit.robust("HC1").stderr, truth.robust_stderr(0) * np.sqrt(n / df))
    squares = fit.weighted_resid**2
    assert_allclose(fit.breusch_pagan().statistic, n * fastwls.fit(X, squares, intercept=True).r2)
    moves = (
        np.array([fastwls.fit(X, y, w * (np.arange(n) != i), intercept=True, ridge=9).coef for i in range(n)])
        - fit.coef
    )
    assert_allclose(
        fit.cooks_distance, (moves @ (A.T * w @ A + P) * moves).sum(axis=1) / (n - df) / fit.scale
    )
    assert "(penalised)" in fit.summary()
    assert f"effective df {n - df:.6g}" in fit.summary()


@pytest.mark.parametrize("form", ["sum to zero", "redundant", "stored constant", "sum to one"])
def test_constrained_dummy_trap_is_the_regression_on_contrasts(form):
    X, y, w = dummies()
    C, total = np.array([[0.0, 1, 1, 1, 1, 0]]), float(form == "sum to one")
    basis = np.delete(np.eye(6), 4, axis=1)
    basis[4, 1:4] = -1
    given, intercept = (with_ones(X), False) if form == "stored constant" else (X, True)
    constraints = (np.vstack([C, 0.3 * C, 0 * C]) if form == "redundant" else C, total)
    fit = fastwls.fit(given, y, w, intercept=intercept, constraints=constraints)
    plain = fastwls.fit(with_ones(X) @ basis, y, w)
    assert_same(
        fit, ..., plain, ["rss", "df_resid", "r2", "r2_adj", "fvalue", "f_pvalue", "aic", "bic", *ROW_RESULTS]
    )
    assert_allclose(fit.cov, basis @ plain.cov @ basis.T, atol=1e-12)
    assert fit.estimable.all()
    assert "independent constraints 1" in fit.summary()
    clusters = np.arange(len(y)) // 2
    for ours, theirs in (
        (fit, plain),
        (fit.robust("HC3"), plain.robust("HC3")),
        (fit.robust(cluster=clusters), plain.robust(cluster=clusters)),
    ):
        assert_allclose(ours.stderr[[0, 1, 2, 3, 5]], theirs.stderr)
        assert_allclose(ours.fvalue, theirs.fvalue)
        every, three = ours.wald_test(np.eye(6)[1:5], total / 4), theirs.wald_test(np.eye(5)[1:4])
        assert every.df == three.df
        assert_allclose(every.statistic, three.statistic)
        imposed = ours.wald_test(C / 3, total / 3)
        assert imposed.df[0] == 0
        assert np.isnan([imposed.statistic, imposed.pvalue, ours.wald_test(C, 5).statistic]).all()
        with_another = ours.wald_test([C[0], np.eye(6)[5]], [total, 0])
        assert_allclose(with_another.statistic, theirs.tvalues[4] ** 2)
    assert_allclose(fit.breusch_pagan().statistic, plain.breusch_pagan().statistic)


def test_constrained_fit_matches_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    X, y, w = sample()
    theirs = sm.GLM(y, with_ones(X), var_weights=w).fit_constrained(EQUALITIES)
    fit = fastwls.fit(X, y, w, intercept=True, constraints=EQUALITIES)
    assert_allclose([fit.coef, fit.stderr], [theirs.params, theirs.bse])
    assert fit.df_resid == theirs.df_resid


@pytest.mark.parametrize("ridge", [0.0, 1.0])
def test_constrained_coefficient_that_is_fixed_has_no_test(ridge):
    X, y, w = sample()
    constraints = ([[0.1, 0.7, 0.3, 0], [0, 0.7, 0.3, 0]], [0.5, 0.2])
    fit = fastwls.fit(X, y, w, ridge=ridge, constraints=constraints)
    for each in (fit, fit.robust()):
        assert each.stderr[0] == 0
        assert_array_equal(np.isnan([each.tvalues, each.pvalues]), [[True, False, False, False]] * 2)
        assert_allclose(each.conf_int()[0], 3)
        assert np.ptp(each.predict_interval([[1, 7, 3, 0]])) == 0


def test_constrained_fit_may_be_worse_than_the_mean():
    X, y, w = sample()
    fit = fastwls.fit(X, y, w, intercept=True, constraints=(np.ones(4), 50))
    assert_allclose(fit.r2, 1 - fit.rss / (w @ (y - np.average(y, weights=w)) ** 2))
    assert fit.r2 < 0
    assert np.isnan([fit.fvalue, fit.robust().fvalue]).all()
    null = np.linalg.svd([[0.0, 1, 1, 1, 1]])[2][1:].T
    assert_allclose(fit.cond, np.linalg.cond(np.sqrt(w)[:, None] * with_ones(X) @ null))


def test_constrained_fit_with_every_coefficient_fixed():
    X, y, w = sample()
    fit = fastwls.fit(X, y, w, constraints=(np.eye(4), [1, 2, 3, 4]))
    assert fit.df_resid == len(y)
    assert_allclose(fit.resid, y - X @ [1, 2, 3, 4])
    assert_allclose(fit.leverage, 0, atol=1e-15)
    assert not fit.stderr.any()


def test_constrained_fit_that_stays_deficient():
    X, y, w = dummies()
    X = np.column_stack([X, sample()[0][:, 2]])
    with pytest.warns(fastwls.RankWarning):
        fit = fastwls.fit(X, y, w, intercept=True, constraints=([0, 0, 0, 0, 1, -1], 0))
    plain = fastwls.fit(np.column_stack([X[:, :4], X[:, 4] + X[:, 5]]), y, w)
    assert_array_equal(fit.estimable, [False] * 5 + [True] * 2)
    assert_allclose(fit.stderr[5:], plain.stderr[4])
    assert_same(fit, ..., plain, ["df_resid", "fvalue", "leverage"])
    assert_allclose(fit.robust().fvalue, plain.robust().fvalue)


def test_constrained_members_that_are_contradictory():
    X, y, w = sample()
    C = np.ones((2, 4))
    with pytest.raises(ValueError, match="contradict"):
        fastwls.fit(X, y, w, constraints=(C, [1, 2]))
    for ridge in (0.0, 1.0):
        with pytest.warns(fastwls.RankWarning, match="contradictory"):
            fit = fastwls.fit(X[None], y, w, ridge=ridge, constraints=(C, [[1, 2], [1, 1]]))
        assert_same(fit, 1, fastwls.fit(X, y, w, ridge=ridge, constraints=(C[0], 1)))
        assert fit.rank[0] == 0
        for values in (fit.stderr, fit.leverage, fit.aic, fit.robust().stderr, fit.studentized_resid):
            assert np.isnan(values[0]).all()


@every_kind
def test_exact_fit(side):
    X = sample()[0]
    coef = np.zeros(4) if "ridge" in side else np.array([-0.2, 0.1, 0.4, 0.7])
    side = side | {"constraints": (np.ones(4), coef.sum())} if "constraints" in side else side
    fit = fastwls.fit(X, 0.3 + X @ coef, intercept=True, **side)
    assert_array_equal(np.isnan(fit.pvalues), [False, *(coef == 0)])
    assert np.isnan(fit.studentized_resid).all()


@every_kind
def test_frequencies_repeat_rows(side):
    X, y, _ = sample()
    y[4] += 1e5
    counts = np.arange(len(y)) % 3 + 1
    fit = fastwls.fit(X, y, counts, frequency=True, intercept=True, **side)
    repeated = fastwls.fit(X.repeat(counts, 0), y.repeat(counts), intercept=True, **side)
    assert_same(fit, ..., repeated, RESULTS)
    assert_allclose(fit.robust("HC3").stderr, repeated.robust("HC3").stderr)
    for name in ROW_RESULTS:
        assert_allclose(getattr(fit, name).repeat(counts), getattr(repeated, name), rtol=1e-7)


@every_kind
def test_known_variances(side):
    X, y, w = sample()
    plain = fastwls.fit(X, y, w, intercept=True, **side)
    for known in ({"sigma": w**-0.5}, {"error_cov": np.diag(1 / w)}, {"weights": w, "scale": 1}):
        fit = fastwls.fit(X, y, intercept=True, **known, **side)
        assert_allclose(fit.stderr, plain.stderr / np.sqrt(plain.scale))
        assert_allclose([fit.chi2, fit.df_resid], [plain.rss, plain.df_resid])
    cov = 0.6 ** np.abs(np.subtract.outer(*[np.arange(len(y))] * 2))
    white = np.linalg.solve(np.linalg.cholesky(cov), np.column_stack([with_ones(X), y]))
    padded = {
        "ridge": [0, 3, 3, 3, 3],
        "penalty": np.pad(2 * differences(4), ((0, 0), (1, 0))),
        "constraints": ([0, 1, 1, 1, 1], 1),
    }
    assert_same(
        fastwls.fit(X, y, error_cov=cov, scale="estimate", intercept=True, **side),
        ...,
        fastwls.fit(white[:, :5], white[:, 5], **{name: padded[name] for name in side}),
        ["coef", "stderr", "df_resid", "leverage", "studentized_resid"],
    )


@every_kind
def test_dropped_rows_are_absent(side):
    X, y, w = sample()
    X[2, 1] = y[5] = np.nan
    w[7] = 0
    fit, kept = fastwls.fit(X, y, w, missing="drop", **side), ~np.isin(np.arange(len(y)), [2, 5, 7])
    alone = fastwls.fit(X[kept], y[kept], w[kept], **side)
    assert_same(fit, ..., alone, RESULTS)
    assert_same(fit, kept, alone, ROW_RESULTS)
    assert np.isnan(fit.leverage[~kept]).all()


@pytest.mark.parametrize("kind", ["ridge", "constrained"])
def test_stack_of_several_responses_with_its_own_side_conditions(kind):
    X, y, w = sample()
    Y = np.column_stack([y, y[::-1] + 1e7 * (np.arange(len(y)) == 3)])
    rng = np.random.default_rng(1)
    ridge, C, d = np.outer([0, 0.5, 40], np.ones(4)), rng.normal(size=(3, 1, 4)), rng.normal(size=(3, 1, 2))
    fit = fastwls.fit(
        X[None], Y[None], w, intercept=True, ridge=ridge, constraints=None if kind == "ridge" else (C, d)
    )
    for i, c in np.ndindex(3, 2):
        constraints = None if kind == "ridge" else (C[i], d[i, :, c])
        alone = fastwls.fit(X, Y[:, c], w, intercept=True, ridge=ridge[i], constraints=constraints)
        assert_same(fit, (i, ..., c), alone)
        assert_allclose(fit.robust().stderr[i, :, c], alone.robust().stderr)
        assert_allclose(
            fit.wald_test(np.eye(5)[1:3]).statistic[i, c], alone.wald_test(np.eye(5)[1:3]).statistic
        )
    assert len(fit.summary().split("\n\n")) == 6


def test_error_cov_lengthens_a_batch_that_has_ridges():
    X, y, w = sample()
    cov, ridge = np.array([np.diag(w), np.diag(1 / w)])[:, None], np.outer([1, 5, 20], np.ones(4))
    fit = fastwls.fit(X[None, None], y, error_cov=cov, ridge=ridge)
    for i, j in np.ndindex(2, 3):
        assert_same(fit, (i, j), fastwls.fit(X, y, error_cov=cov[i, 0], ridge=ridge[j]))


@every_kind
@pytest.mark.parametrize("responses", [False, True])
def test_groups_and_windows(side, responses):
    X, y, w = sample(36)
    y[20] += 1e7
    given, last = (np.column_stack([-y, y]), (..., 1)) if responses else (y, (...,))
    ours = side | {"constraints": (np.ones(4), [[7.0, 1.0]])} if responses and "constraints" in side else side
    groups = fastwls.fit_groups(X, given, w, by=np.arange(36) % 3, intercept=True, **ours)
    for g in range(3):
        alone = fastwls.fit(X[g::3], y[g::3], w[g::3], intercept=True, **side)
        assert_same(groups, (g, *last), alone, RESULTS)
        assert_same(groups, (slice(g, None, 3), *last), alone, ROW_RESULTS)
        assert_allclose(groups.robust().stderr[(g, *last)], alone.robust().stderr)
    rolling = fastwls.fit_rolling(X, given, w, window=12, intercept=True, **ours)
    assert np.isnan(rolling.stderr[:11]).all()
    for end in (12, 21, 36):
        alone = fastwls.fit(*(a[end - 12 : end] for a in (X, y, w)), intercept=True, **side)
        assert_same(rolling, (end - 1, *last), alone, RESULTS)
        for name in ROW_RESULTS:
            assert_allclose(getattr(rolling, name)[(end - 1, *last)], getattr(alone, name)[-1], rtol=1e-7)


@pytest.mark.parametrize("ridge", [0.0, 1e-3])
def test_constrained_windows_that_need_multiprecision(ridge):
    X, y, w = design("units")
    side = {"ridge": ridge * np.array([0, 1, 1, 1, 1]), "constraints": EQUALITIES}
    rolling = fastwls.fit_rolling(X, y, w, window=20, intercept=True, **side)
    truth = Reference(with_ones(X)[4:], y[4:], w[4:], **side)
    assert_allclose([rolling.stderr[-1], np.sqrt(rolling.cov[-1].diagonal())], [truth.stderr] * 2, rtol=1e-8)


def test_ridge_so_heavy_that_the_weights_are_scaled():
    X, y, w = sample()
    fit = fastwls.fit(X, y, w, intercept=True, ridge=1e120)
    assert_matches(fit, Reference(with_ones(X), y, w, [0] + [1e120] * 4))


@every_kind
def test_pickle_and_later_changes_to_the_arguments(side):
    X, y, w = sample()
    given = pickle.loads(pickle.dumps(side))
    fit = fastwls.fit(X, y, w, intercept=True, **given)
    for array in (given.get("penalty", X), given.get("constraints", [X])[0]):
        array[...] = 0
    loaded = pickle.loads(pickle.dumps(fit))
    X, y, w = sample()
    assert_same(loaded, ..., fastwls.fit(X, y, w, intercept=True, **side))
    assert loaded.summary() == fit.summary()


def test_labelled_ridge_and_constrained_columns_are_matched_by_name():
    pd = pytest.importorskip("pandas")
    X, y, w = sample()
    fit = fastwls.fit(
        pd.DataFrame(X, columns=list("abcd")), y, w, intercept=True,
        ridge=pd.Series([4, 3, 2, 1], list("dcba")), constraints=(pd.Series([1, 0, 0, 2], list("dcba")), 1),
    )  # fmt: skip
    plain = fastwls.fit(X, y, w, intercept=True, ridge=[1, 2, 3, 4], constraints=([2, 0, 0, 1], 1))
    assert_allclose(fit.to_frame().loc[list("abcd"), "stderr"], plain.stderr[1:])


def test_many_rows_and_many_columns():
    for n, p in ((30000, 5), (400, 130), (40, 130)):
        X, y, w = sample(n, p)
        fit = fastwls.fit(X, y, w, ridge=n / 3)
        smoother = np.linalg.solve(X.T * w @ X + n / 3 * np.eye(p), X.T * w)
        leverage = (smoother.T * X).sum(axis=1)
        assert_allclose(fit.leverage, leverage, rtol=1e-9)
        assert_allclose(fit.df_resid, n - leverage.sum(), rtol=1e-11)
        assert_allclose(fit.stderr, np.sqrt(fit.scale * (smoother**2 / w).sum(axis=1)), rtol=1e-9)


@pytest.mark.parametrize("size", [1e-160, 1e-300])
def test_an_equality_that_forces_a_fit_far_larger_than_y(size):
    X, y, w = ordinary(30, 4)
    tiny, none = (fastwls.fit(X, y * s, w, ridge=1, constraints=(np.ones(4), 1)) for s in (size, 1e-30))
    assert tiny.rss == pytest.approx(w @ (X @ tiny.coef) ** 2, rel=1e-10)
    assert_allclose(tiny.stderr, none.stderr, rtol=1e-9, equal_nan=False)


@pytest.mark.parametrize("seed", range(4))
def test_heavy_rows_keep_their_leverage_under_an_equality(seed):
    """The last column is empty and takes up the equality, so the fit is the plain one on the others."""
    X, y, _ = ordinary(5, 3, seed)
    X, w = X + np.array([1e8, 1e9, 1e4]), [0.03, 1e4, 0.1, 9, 4e4]
    tied = fastwls.fit(np.column_stack([X, np.zeros(5)]), y, w, intercept=True, constraints=(np.ones(4), 1))
    assert_allclose(1 - tied.leverage, 1 - fastwls.fit(X, y, w, intercept=True).leverage, rtol=1e-6)
