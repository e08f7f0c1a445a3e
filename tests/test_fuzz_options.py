"""Each option, on small whole numbers full of ties and dependences: the exact answer, or an error of ours."""

import pickle

import exact
import fastwls
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from numpy.testing import assert_allclose, assert_array_equal
from test_fuzz import arrays, everything, fuzz, only_our_errors, problems

pytestmark = pytest.mark.filterwarnings("ignore::fastwls.RankWarning", "ignore::fastwls.AccuracyWarning")


def whole(shape, low=-3, high=3):
    return npst.arrays(float, shape, elements=st.integers(low, high).map(float), fill=st.nothing())


@st.composite
def tables(draw, most_rows=9):
    """The first row is present."""
    n, p = draw(st.integers(1, most_rows)), draw(st.integers(1, 3))
    X, y, w = draw(whole((n, p))), draw(whole(n)), draw(whole(n, 0))
    w[0] += 1
    return X, y, w


def assert_minimum_norm(coef, X, y, w):
    assert_allclose(coef, exact.solve(X, y, w), atol=1e-9)


@fuzz
@given(tables(), st.data())
def test_side_conditions(table, data):
    X, y, w = table
    p, m = X.shape[1], data.draw(st.integers(0, 2))
    low = data.draw(npst.arrays(float, p, elements=st.sampled_from([-np.inf, -1, 0, 1])))
    high = np.maximum(low, 0) + data.draw(npst.arrays(float, p, elements=st.sampled_from([0, 1, np.inf])))
    side = {
        "bounds": (low, high),
        "constraints": (data.draw(whole((m, p), -1, 1)), data.draw(whole(m, -1, 1))),
        "ridge": data.draw(whole(p, 0, 1)),
        "penalty": data.draw(whole((data.draw(st.integers(0, 2)), p))),
    }
    if exact.constrained(X, y, w, **side) is None:
        with pytest.raises(ValueError, match="constraints"):
            fastwls.solve(X, y, w, **side)
    else:
        exact.assert_minimiser(fastwls.solve(X, y, w, **side), X, y, w, unique=False, **side)


@fuzz
@given(tables(), st.sampled_from([scipy.sparse.csr_array, scipy.sparse.csc_array]), st.data())
def test_sparse_structures(table, layout, data):
    """Entries come unsorted and repeated. Then one index or pointer is set to anything."""
    X, y, w = table
    lines, length = X.shape if layout is scipy.sparse.csr_array else X.shape[::-1]
    indptr = np.append(0, data.draw(whole(lines, 0)).cumsum()).astype(
        data.draw(st.sampled_from(["i4", "i8"]))
    )
    indices = data.draw(whole(int(indptr[-1]), 0, length - 1)).astype(indptr.dtype)
    matrix = layout((data.draw(whole(len(indices))), indices, indptr), X.shape)
    assert_minimum_norm(fastwls.solve(matrix, y, w), matrix.toarray(), y, w)
    target = data.draw(st.sampled_from([matrix.indptr, matrix.indices][: 1 + (len(indices) > 0)]))
    target[data.draw(st.integers(0, len(target) - 1))] = data.draw(st.integers(-2, 40))
    try:
        outcome = np.isfinite(fastwls.solve(matrix, y, w)).all()
    except ValueError as error:
        outcome = "indptr" in str(error) or "indices" in str(error)
    assert outcome


@fuzz
@given(tables(), st.data())
def test_taken_rows(table, data):
    X, y, _ = table
    shape = data.draw(st.sampled_from([(1, 3), (5, 1), (9, 4)]))
    rows, w = data.draw(whole(shape, -len(y), len(y) - 1)).astype(int), data.draw(whole(shape, 1))
    for coef, taken, weights in zip(fastwls.solve(X, y, w, rows=rows), rows, w, strict=True):
        assert_minimum_norm(coef, X[taken], y[taken], weights)


@fuzz
@given(tables(), st.sampled_from([1, 0.5]))
def test_a_kept_factor_and_a_row_at_a_time(table, forget):
    X, y, w = table
    assert_minimum_norm(fastwls.factor(X, w).solve(y), X, y, w)
    accumulator = fastwls.Accumulator(forget=forget)
    for i, row in enumerate(zip(X, y, w, strict=True), 1):
        decayed = w[:i] * forget ** np.arange(i)[::-1]
        assert_minimum_norm(accumulator.add_row(*row).solve(), X[:i], y[:i], decayed)


@fuzz
@given(tables(16), st.integers(1, 3), st.data())
def test_absorbed_factors(table, factors, data):
    X, y, w = table
    labels = data.draw(whole((len(y), factors), 0, 2))
    dummies = np.column_stack([labels[:, [j]] == np.arange(3) for j in range(factors)])
    present = w > 0
    for _ in y:
        present &= ~dummies[:, dummies[present].sum(axis=0) == 1].any(axis=1)
    if not present.any():
        with pytest.raises(ValueError, match="no rows"):
            fastwls.fit(X, y, w, absorb=labels)
        return
    ours, theirs = fastwls.fit(X, y, w, absorb=labels), fastwls.fit(np.hstack([X, dummies]), y, w * present)
    estimable = theirs.estimable[: X.shape[1]]
    assert (ours.nobs, ours.df_resid) == (theirs.nobs, theirs.df_resid)
    assert_array_equal(ours.estimable, estimable)
    assert_allclose(ours.coef[estimable], theirs.coef[: X.shape[1]][estimable], atol=1e-9)
    assert_allclose(ours.stderr, theirs.stderr[: X.shape[1]], atol=1e-9)
    assert_allclose(ours.resid[present], theirs.resid[present], atol=1e-9)


@fuzz
@given(tables(12), st.sampled_from([None, 1, 3]), st.sampled_from([None, 1]), st.booleans(), st.data())
def test_windows(table, window, halflife, is_timed, data):
    X, y, w = table
    unit, time = data.draw(whole(len(y), 0, 1)), data.draw(whole(len(y), 0, 2)).cumsum()
    fit = fastwls.fit_rolling(
        X, y, w, window=window, halflife=halflife, by=unit, time=time if is_timed else None, min_rows=1
    )
    for i, coef in enumerate(fit.coef):
        rows = np.flatnonzero(unit[: i + 1] == unit[i])
        age = time[i] - time[rows] if is_timed else np.arange(len(rows))[::-1]
        weights = w[rows] * (age < (window or np.inf)) * (0.5**age if halflife else 1)
        if weights.any():
            assert_minimum_norm(coef, X[rows], y[rows], weights)
        else:
            assert np.isnan(coef).all()


@pytest.mark.filterwarnings("ignore:overflow encountered")  # a result out of range warns, as in NumPy
@fuzz
@given(problems(), st.integers(0, 10), st.booleans(), st.data())
def test_any_values_are_answered_or_refused(problem, choice, intercept, data):
    X, y, w = problem
    a, b, row = data.draw(arrays(y.shape)), data.draw(arrays(y.shape)), data.draw(arrays(X.shape[1:]))
    options = {"intercept": intercept, "missing": "drop"}
    calls = [
        lambda: fastwls.solve(X, y, w, bounds=(row, None), constraints=(X[:2], y[:2])),
        lambda: fastwls.solve(X, y, w, rows=a),
        lambda: fastwls.factor(X, w, ridge=row).solve(y),
        lambda: fastwls.fit(X, y, w, penalty=X[:2], constraints=(row, 1), **options),
        lambda: fastwls.Accumulator(intercept=intercept, forget=0.9).add(X, y, w).add_row(row, 1).fit(),
        lambda: fastwls.fit(X, y, w, absorb=[a, b], **options).robust(cluster=a),
        lambda: fastwls.fit(X, y, w, **options).robust(cluster=[a, b]),
        lambda: fastwls.fit(X, y, w, **options).robust(lags=2, by=a, time=b),
        lambda: fastwls.fit(X, y, w, **options).robust(lags=2, time=b),
        lambda: fastwls.fit_rolling(X, y, w, window=3, halflife=2, by=a, time=np.sort(b), **options),
        lambda: fastwls.formula.fit("y ~ a + C(b)", {"y": y, "a": a, "b": b}, w, missing="drop"),
    ]
    result = None
    with only_our_errors():
        result = calls[choice]()
    if isinstance(result, fastwls.Fit):
        with only_our_errors():
            everything(pickle.loads(pickle.dumps(result)))
