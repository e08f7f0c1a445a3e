"""A fit of a sparse X says what the fit of the same dense X says."""

import pickle
import warnings

import fastwls
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import changed
from scipy import sparse
from sparse_problems import each_layout, mixed, one_hot, scrambled, with_response

MEMBERS = [
    "coef", "stderr", "rank", "nobs", "df_resid", "r2", "fitted", "resid", "leverage", "studentized_resid",
    "cooks_distance",
]  # fmt: skip


def assert_alike(found, expected, new):
    clusters = np.arange(len(expected.resid)) % 23
    given = sparse.csc_array(new)
    pairs = [(getattr(found, name), getattr(expected, name)) for name in MEMBERS]
    for options in ({}, {"cluster": clusters}, {"lags": 2}):
        pairs.append((found.robust(**options).stderr, expected.robust(**options).stderr))
    pairs.append((found.predict(given), expected.predict(new)))
    pairs.append((found.predict_interval(given), expected.predict_interval(new)))
    pairs.append((expected.predict(given), found.predict(new)))
    for ours, theirs in pairs:
        assert (np.shape(ours), np.result_type(ours)) == (np.shape(theirs), np.result_type(theirs))
        assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)


@each_layout
@pytest.mark.parametrize("responses", [None, 2])
@pytest.mark.parametrize(
    "options",
    [{}, {"intercept": True, "ridge": 0.5}, {"frequency": True}, {"missing": "drop", "copy": False}],
    ids=str,
)
def test_as_dense(layout, responses, options):
    X, y, w = mixed()
    y = changed(y, 5, 1e4)  # an outlier, which is judged by a fit without it
    y, w = y if responses is None else np.column_stack([y, y[::-1]]), changed(np.ceil(w), 9, 0)
    new, X = X[:7], changed(X, (3, 6), np.nan) if "missing" in options else X
    found, expected = (
        fastwls.fit(each, y, w, **options) for each in (sparse.csr_array(X).asformat(layout), X)
    )
    assert_alike(found, expected, new)
    assert_alike(pickle.loads(pickle.dumps(found)), expected, new)
    assert str(found.summary()) == str(expected.summary())


@each_layout
@pytest.mark.parametrize("trap", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_dummies_with_rare_levels(layout, trap, intercept):
    """Rows alone in their level, a base level of two rows, and Unix time."""
    rng, n = np.random.default_rng(0), 40_000
    firm = np.append([0, 0, 1, 2, 29, 29], rng.integers(3, 29, n - 6))
    blocks = [
        one_hot(firm, 30)[:, int(intercept and not trap) :],
        one_hot(rng.integers(5, size=n), 5)[:, int(not trap) :],
    ]
    X, y, w = with_response(sparse.hstack([*blocks, 1.7e9 + rng.integers(10**6, size=(n, 1))], format=layout))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if trap else "error", fastwls.RankWarning)
        found, expected = (fastwls.fit(each, y, w, intercept=intercept) for each in (X, X.toarray()))
    assert_alike(found, expected, X[:9].toarray())
    assert (found.leverage[2:4] == 1).all()


@each_layout
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    "names", [["ridge"], ["penalty"], ["constraints"], ["ridge", "penalty", "constraints"]], ids="+".join
)
def test_penalties_and_constraints(layout, intercept, names):
    """Each of them settles the dummy trap."""
    rng, n = np.random.default_rng(0), 400
    X, y, w = with_response(
        sparse.hstack(
            [one_hot(rng.integers(9, size=n), 9), rng.integers(2000, 2025, size=(n, 1))], format=layout
        )
    )
    choices = {
        "ridge": np.arange(10.0),
        "penalty": sparse.eye_array(9, 10),
        "constraints": (np.arange(10) < 9, 0),
    }
    options = {name: choices[name] for name in names}
    found, expected = (fastwls.fit(each, y, w, intercept=intercept, **options) for each in (X, X.toarray()))
    assert_alike(found, expected, X[:3].toarray())


@pytest.mark.parametrize(("layout", "kind"), [("csr", "HC0"), ("csc", "HC3")])
@pytest.mark.parametrize(
    "case", ["plain", "single rows", "single last row", "quiet level", "frequency", "sigma", "ridge", "time"]
)
def test_robust_errors_of_many_dummies(layout, kind, case):
    """Beyond 100 columns the filling is a sparse Gram matrix, where that keeps nine digits."""
    rng, n, levels = np.random.default_rng(0), 2000, 130
    firm = np.arange(n) % levels
    if case.startswith("single"):
        alone = [3, 70] if case == "single rows" else [levels - 1]
        firm[levels:][np.isin(firm[levels:], alone)] = 0
    trend = rng.integers(10**6, size=(n, 1)) + 1.7e9 * (case == "time")
    X, y, w = with_response(sparse.hstack([one_hot(firm, levels), trend], format=layout))
    y, w = changed(y, 500, np.nan), changed(np.ceil(w), 501, 0)
    if case == "quiet level":
        X, y = X[:, :levels], y * np.where(firm == levels - 1, 1e-6, 1)
    options = {
        "weights": w,
        "missing": "drop",
        "frequency": case == "frequency",
        "ridge": 0.1 * (case == "ridge"),
    }
    if case == "sigma":
        options["sigma"] = options.pop("weights") + 1
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwls.RankWarning)
        fits = [fastwls.fit(each, y, intercept=True, **options).robust(kind) for each in (X, X.toarray())]
    rows = X[:levels].toarray()
    found, expected = (np.ptp(each.predict_interval(rows), axis=1) for each in fits)
    assert np.isfinite(expected).sum() >= levels - 2
    assert_allclose(found, expected, rtol=1e-8)
    assert_allclose(fits[0].stderr, fits[1].stderr, rtol=1e-8)


@each_layout
def test_duplicates_and_the_variance_test(layout):
    X, y, w = mixed()
    found, expected = (fastwls.fit(each, y, w) for each in (scrambled(X, layout), X))
    assert_alike(found, expected, X[:3])
    assert_allclose(found.breusch_pagan(), expected.breusch_pagan())


def test_wide_ridge():
    X, y, w = with_response(sparse.random_array((30, 60), density=0.1, format="csr", rng=5))
    found, expected = (fastwls.fit(each, y, w, ridge=0.5) for each in (X, X.toarray()))
    assert_alike(found, expected, X[:3].toarray())


def test_rows_are_copied():
    X, y, w = mixed()
    given = sparse.csr_array(X)
    fit = fastwls.fit(given, y, w)
    given.data[:], given.indices[:] = 0, -1
    assert_allclose(fit.resid, fastwls.fit(X, y, w).resid, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("fit_groups", lambda X, y: fastwls.fit_groups(X, y, by=y > 0)),
        ("fit_rolling", lambda X, y: fastwls.fit_rolling(X, y, window=50)),
        ("fit_feasible", fastwls.fit_feasible),
        ("error_cov", lambda X, y: fastwls.fit(X, y, error_cov=np.eye(len(y)))),
        ("white_test", lambda X, y: fastwls.fit(X, y).white_test()),
    ],
)
def test_refused_by_name(name, call):
    X, y, _ = mixed()
    with pytest.raises(TypeError, match=f"X is a sparse matrix, which .*{name} does not take"):
        call(sparse.csr_array(X), y)
