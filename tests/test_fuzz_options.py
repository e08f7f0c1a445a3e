"""Each option, on small whole numbers full of ties and dependences: the exact answer, or an error of ours."""

import functools
import pickle

import exact
import fastwls
import fastwls.scipy
import numpy as np
import pytest
from fastwls.sklearn import WeightedLinearRegression
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from numpy.testing import assert_allclose, assert_array_equal
from test_fuzz import arrays, everything, fuzz, only_our_errors, problems, slow_fuzz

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


@st.composite
def sides(draw, p, batch=(), bounded=True):
    """The members of a batch share only the penalty."""
    m = draw(st.integers(0, 2))
    side = {
        "constraints": (draw(whole((*batch, m, p), -1, 1)), draw(whole((*batch, m), -1, 1))),
        "ridge": draw(whole((*batch, p), 0, 1)),
        "penalty": draw(whole((draw(st.integers(0, 2)), p))),
    }
    if bounded:
        low = draw(npst.arrays(float, (*batch, p), elements=st.sampled_from([-np.inf, -1, 0, 1])))
        room = draw(npst.arrays(float, (*batch, p), elements=st.sampled_from([0, 1, np.inf])))
        side["bounds"] = low, np.maximum(low, 0) + room
    return side


def assert_minimiser_or_nan(coef, X, y, w, side):
    if not w.any() or exact.constrained(X, y, w, **side) is None:
        assert np.isnan(coef).all()
    else:
        exact.assert_minimiser(coef, X, y, w, unique=False, **side)


@fuzz
@given(tables(), st.data())
def test_side_conditions(table, data):
    X, y, w = table
    side = data.draw(sides(X.shape[1]))
    if exact.constrained(X, y, w, **side) is None:
        with pytest.raises(ValueError, match="constraints"):
            fastwls.solve(X, y, w, **side)
    else:
        exact.assert_minimiser(fastwls.solve(X, y, w, **side), X, y, w, unique=False, **side)


@slow_fuzz
@given(tables(), st.booleans(), st.data())
def test_side_conditions_for_each_member_and_response(table, takes_rows, data):
    X, y, w = table
    side, Y = data.draw(sides(X.shape[1], (2,))), np.c_[y, data.draw(whole(len(y)))]
    rows = data.draw(whole((2, len(y)), 0, len(y) - 1)).astype(int)
    if takes_rows:
        found = fastwls.solve(X, Y, np.array([w, w]), rows=rows, **side)
    else:
        found = fastwls.solve(X[rows], Y[rows], w, **side)
    for member, response in np.ndindex(2, 2):
        own = side | {name: tuple(part[member] for part in side[name]) for name in ("bounds", "constraints")}
        own["ridge"], taken = side["ridge"][member], rows[member]
        assert_minimiser_or_nan(found[member, :, response], X[taken], Y[taken, response], w, own)


@slow_fuzz
@given(tables(), st.sampled_from(["auto", "lapack"]), st.data())
def test_the_full_result(table, method, data):
    X, y, w = table
    ridge = data.draw(whole(X.shape[1], 0, 1))
    found, truth = fastwls.solve(X, y, w, ridge=ridge, method=method, full=True), exact.solve(X, y, w, ridge)
    assert found.rank == np.linalg.matrix_rank(np.r_[X[w > 0], np.diag(ridge)])
    assert found.rss == pytest.approx(w @ (y - X @ truth) ** 2, abs=1e-9)
    if found.rank == X.shape[1] and X[w > 0].any():
        assert exact.error(found.coef, truth, X, y, w) <= found.error_bound + 2**-52 <= 1e-12


@slow_fuzz
@given(tables(), st.booleans())
def test_the_drop_ins_and_a_positive_estimator(table, intercept):
    X, y, w = table
    p, ones = X.shape[1], np.ones(len(y))
    coef, _, rank, _ = fastwls.scipy.lstsq(X, y)
    assert_minimum_norm(coef, X, y, ones)
    assert rank == np.linalg.matrix_rank(X)
    coef, norm = fastwls.scipy.nnls(X, y)
    exact.assert_minimiser(coef, X, y, ones, unique=False, bounds=(0, None))
    assert norm == pytest.approx(np.linalg.norm(y - X @ coef), abs=1e-9)
    model = WeightedLinearRegression(fit_intercept=intercept, positive=True).fit(X, y, w)
    low, design = np.r_[-np.inf, np.zeros(p)], np.c_[ones * intercept, X]
    exact.assert_minimiser(
        np.r_[model.intercept_, model.coef_], design, y, w, unique=False, bounds=(low, None)
    )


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


@slow_fuzz
@given(tables(), st.data())
def test_a_kept_factor_with_penalties(table, data):
    X, y, w = table
    side, Y = data.draw(sides(X.shape[1], bounded=False)), np.c_[y, data.draw(whole(len(y)))]
    kept = fastwls.factor(
        X, sigma=np.where(w > 0, 2**w, np.inf), ridge=side["ridge"], penalty=side["penalty"]
    )
    rows = np.r_[X, side["penalty"], np.diag(side["ridge"])]
    padding = np.zeros(len(rows) - len(y))
    weights = np.r_[(w > 0) / 4**w, padding + 1]
    assert kept.rank == np.linalg.matrix_rank(rows[weights > 0])
    for coef, response in zip(kept.solve(Y).T, Y.T, strict=True):
        assert_minimum_norm(coef, rows, np.r_[response, padding], weights)


@slow_fuzz
@given(tables(12), st.sampled_from([1, 0.5]), st.booleans(), st.data())
def test_an_accumulator_fed_in_any_way(table, forget, intercept, data):
    X, y, w = table
    new = functools.partial(fastwls.Accumulator, intercept=intercept, forget=forget)
    accumulator, end = new(), 0
    while (start := end) < len(y):
        way = data.draw(st.sampled_from(["add_row", "add", "merge"]))
        end = min(len(y), start + (1 if way == "add_row" else data.draw(st.integers(1, 3))))
        chunk = [array[start if way == "add_row" else slice(start, end)] for array in table]
        getattr(accumulator, way)(*([new().add(*chunk)] if way == "merge" else chunk))
        if data.draw(st.booleans()):
            accumulator = pickle.loads(pickle.dumps(accumulator))
        ridge, decayed = data.draw(st.sampled_from([0, 2])), w[:end] * forget ** np.arange(end)[::-1]
        expected = fastwls.fit(X[:end], y[:end], decayed, intercept=intercept, ridge=ridge).coef
        assert_allclose(accumulator.solve(ridge=ridge), expected, atol=1e-9)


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
@given(problems(), st.integers(0, 20), st.booleans(), st.data())
def test_any_values_are_answered_or_refused(problem, choice, intercept, data):
    X, y, w = problem
    a, b, row = data.draw(arrays(y.shape)), data.draw(arrays(y.shape)), data.draw(arrays(X.shape[1:]))
    first, second = data.draw(arrays(())), data.draw(arrays(()))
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
        lambda: fastwls.solve(X, np.stack([y, a], -1), w, bounds=(-1, row), ridge=row, penalty=X, full=True),
        lambda: fastwls.solve(X[None], y, w, ridge=X, bounds=(None, X)),
        lambda: fastwls.factor(X, sigma=w, penalty=X[:2]).solve(np.stack([y, a], -1)),
        lambda: fastwls.Accumulator(forget=first).add_row(row, first, second).solve(ridge=row),
        lambda: fastwls.fit_groups(X, y, w, by=[a, b], sort=True, ridge=row, **options).predict(X, by=[b, a]),
        lambda: fastwls.fit_rolling(X, y, w, window=first, halflife=second, time=np.sort(a)),
        lambda: fastwls.fit_rolling(X, y, w, penalty=X[:1], constraints=(row, 1), **options),
        lambda: fastwls.fit(X, y, w, **options).compare(fastwls.fit(X[:, :1], y, w, **options)),
        lambda: fastwls.scipy.nnls(X, y),
        lambda: fastwls.scipy.lstsq(X, y, check_finite=intercept),
    ]
    result = None
    with only_our_errors():
        result = calls[choice]()
    if isinstance(result, fastwls.Fit):
        with only_our_errors():
            everything(pickle.loads(pickle.dumps(result)))
