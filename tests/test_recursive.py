"""Accumulator.add_row, and forgetting."""

import collections
import copy
import pickle
import warnings

import exact
import fastwls
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import each_hard_kind, hard, ordinary
from test_fit import PER_FIT, assert_same


def decay(forget, n):
    return forget ** np.arange(n - 1.0, -1, -1)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def direct(X, y, w=1.0, forget=1.0, intercept=False, ridge=0.0):
    ridge = np.r_[[0.0] * intercept, np.broadcast_to(ridge, X.shape[1])]
    return fastwls.solve(with_ones(X) if intercept else X, y, w * decay(forget, len(y)), ridge=ridge)


def by_rows(X, y, w=1.0, into=None, **options):
    accumulator = into or fastwls.Accumulator(**options)
    for row in zip(X, y, np.broadcast_to(w, len(y)), strict=True):
        assert accumulator.add_row(*row) is accumulator
    return accumulator


def by_chunk(X, y, w=1.0, **options):
    return fastwls.Accumulator(**options).add(X, y, w)


each_way = pytest.mark.parametrize("fill", [by_rows, by_chunk])


@pytest.mark.parametrize("forget", [1, 0.9999, 0.98, 0.6])
@pytest.mark.parametrize("model", ["plain", "intercept", "own constant", "responses"])
@pytest.mark.parametrize("ridge", [0.0, 2.5, [0, 1, 30]])
def test_every_answer_on_the_way(forget, model, ridge):
    X, y, w = ordinary(1200, 3)
    w[::7], w[500:520] = 0, 0
    X[:, 1] = 3 if model == "own constant" else X[:, 1] + 5
    y = np.column_stack([y, np.roll(y, 9)]) if model == "responses" else y
    options = {"forget": forget, "intercept": model in ("intercept", "responses")}
    accumulator = by_rows(X[:8], y[:8], w[:8], **options)
    for n in range(9, len(y)):
        coef = accumulator.add_row(X[n - 1], y[n - 1], w[n - 1]).solve(ridge=ridge)
        if n % 17 == 0:
            assert_allclose(coef, direct(X[:n], y[:n], w[:n], ridge=ridge, **options), 1e-10, 1e-11)


@pytest.mark.parametrize("forget", [1, 0.997, 0.9])
@pytest.mark.parametrize("p", [2, 40])
def test_rows_chunks_merges_and_pickles_mix(forget, p):
    X, y, w = ordinary(4000, p)
    rng, options = np.random.default_rng(p), {"forget": forget, "intercept": True}
    w[rng.random(len(w)) < 0.1] = 0
    accumulator, n = by_chunk(X[:100], y[:100], w[:100], **options), 100
    for end in np.sort(rng.integers(n, len(y), 30)):
        rows, n = (X[n:end], y[n:end], w[n:end]), end
        match rng.integers(4):
            case 0:
                accumulator.add(*rows)
            case 1:
                by_rows(*rows, into=accumulator)
            case 2:
                other = by_chunk(*(part[:3] for part in rows), **options)
                accumulator.merge(by_rows(*(part[3:] for part in rows), into=other))
            case 3:
                accumulator = pickle.loads(pickle.dumps(by_rows(*rows, into=accumulator)))
        assert_allclose(accumulator.solve(), direct(X[:n], y[:n], w[:n], **options), 1e-10, 1e-11)
    assert accumulator.fit().nobs == np.count_nonzero(w[:n])


@pytest.mark.parametrize("forget", [1, 0.999, 0.9])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_long_run_of_time_stamps_does_not_drift(forget, intercept, recwarn):
    warnings.simplefilter("always")
    rng, n = np.random.default_rng(0), 200_000
    X = np.column_stack([1.7e9 + np.arange(n), np.tile([0.1, 0.7, -0.3, 0.2], n // 4)])
    y = 1e-3 * np.arange(n) + X[:, 1] + rng.normal(size=n)
    given = X if intercept else with_ones(X)
    accumulator = by_rows(given[:10], y[:10], intercept=intercept, forget=forget)
    for row, value in zip(given[10:], y[10:], strict=True):
        coef = accumulator.add_row(row, value).solve()
    assert_allclose(coef, direct(X, y, forget=forget, intercept=True), rtol=1e-10)
    assert len(pickle.dumps(accumulator)) < 20_000
    # A slope that happens to be a millionth of its standard error does not have eight certain digits.
    assert [warning.category for warning in recwarn] in ([], [fastwls.AccuracyWarning])


@pytest.mark.parametrize("forget", [0.9999, 0.5, 1e-3])
def test_a_chunk_may_outlast_any_power(forget):
    X, y, w = ordinary(300_000, 2)
    accumulator = by_chunk(X, y, w, forget=forget)
    assert_allclose(accumulator.solve(), direct(X, y, w, forget), rtol=1e-11)
    assert accumulator.fit().nobs == len(y)
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match=r"X\[3, 1\]"):
        accumulator.add(X, y)


@each_way
@pytest.mark.parametrize("forget", [1, 0.95])
@pytest.mark.parametrize(
    ("x", "y", "w"), [(1e200, 1e150, 1e-300), (1e-200, 1e-250, 1e300), (1e-30, 1e30, 1e-315)]
)
def test_units(fill, forget, x, y, w):
    X, values, _ = ordinary(700, 3)
    coef = fill(X * x, values * y, w, forget=forget, intercept=True).solve()
    assert_allclose(coef / [y, *[y / x] * 3], direct(X, values, forget=forget, intercept=True), rtol=1e-10)


@each_way
def test_huge_early_rows_are_forgotten(fill):
    X, y, w = ordinary(6000, 2)
    X[:, 0] = 1.7e9 + np.arange(len(y))
    X[5, 1], y[9], w[11] = 1e250, -1e200, 1e200
    coef = fill(X, y, w, forget=0.7, intercept=True).solve()
    assert_allclose(coef, direct(X[-500:], y[-500:], w[-500:], 0.7, True), rtol=1e-10)


def silent_dummy(silence):
    rng, n = np.random.default_rng(1), 200 + silence
    X = np.column_stack([(np.arange(n) < 200) * (rng.random(n) < 0.5), rng.normal(3, 1, n)])
    return X, X @ [2, -1] + rng.normal(size=n)


@each_way
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("silence", [300, 1000, 3000])
def test_a_silent_column_keeps_its_coefficient_and_error(fill, intercept, silence):
    X, y = silent_dummy(silence)
    accumulator = fill(X, y, forget=0.9, intercept=intercept)
    X, d = with_ones(X) if intercept else X, decay(0.9, len(y))
    assert_allclose(accumulator.solve(), fastwls.solve(X, y, d), rtol=1e-10)
    fit = accumulator.fit()
    influence = np.linalg.solve(
        (gram := X.T * d @ X) / np.diag(gram)[:, None], X.T * d / np.diag(gram)[:, None]
    )
    assert_allclose(fit.stderr, np.sqrt(fit.scale * np.square(influence).sum(axis=1)), rtol=1e-8)
    assert_allclose(fit.fvalue, fit.wald_test(np.eye(X.shape[1])[intercept:]).statistic, rtol=1e-8)


@each_way
def test_a_column_that_is_silent_for_ever_is_reported_and_may_return(fill):
    X, y = silent_dummy(20_000)
    accumulator = fill(X, y, forget=0.9, intercept=True)
    with pytest.warns(fastwls.RankWarning):
        coef = accumulator.solve()
    assert_allclose(coef, np.insert(direct(X[:, 1:], y, 1, 0.9, True), 1, 0), rtol=1e-11)
    assert_allclose(accumulator.solve(ridge=1), direct(X, y, 1, 0.9, True, 1), 1e-11, 1e-14)
    coef = by_rows(X[:9], y[:9], into=accumulator).solve()
    assert_allclose(coef, direct(np.r_[X, X[:9]], np.r_[y, y[:9]], 1, 0.9, True), rtol=1e-11)


@pytest.mark.parametrize("kind", ["zero", "stuck", "copy"])
def test_wind_up_never_gives_garbage(kind):
    X, y, _ = ordinary(4500, 2)
    X[100:, 0] = {"zero": 0, "stuck": 0.3, "copy": X[100:, 1]}[kind]
    accumulator = by_rows(X[:100], y[:100], forget=0.9, intercept=True)
    for n in range(101, len(y)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            coef = accumulator.add_row(X[n - 1], y[n - 1]).solve()
        assert np.abs(coef).max() < 100
        if n % 20 == 0 and fastwls.RankWarning not in [warning.category for warning in caught]:
            assert_allclose(coef, direct(X[:n], y[:n], 1, 0.9, True), atol=1e-3 if caught else 1e-8)
    assert [warning.category for warning in caught] == [fastwls.RankWarning]


@pytest.mark.filterwarnings("ignore::fastwls.RankWarning", "ignore::fastwls.AccuracyWarning")
def test_a_trend_in_time_stamps_does_not_hide_wind_up():
    X, y, _ = ordinary(1000, 3)
    X[100:, 0], X[:, 2] = X[100:, 1], 1.7e9 + np.arange(len(y))
    y += np.arange(len(y))
    accumulator = by_rows(X[:100], y[:100], forget=0.9, intercept=True)
    for n in range(100, len(y)):
        assert np.abs(accumulator.add_row(X[n], y[n]).solve()[1:]).max() < 100


@each_way
@pytest.mark.parametrize("silence", [500, 2000, 5000])
def test_a_ridge_prevents_wind_up(fill, silence):
    X, y = silent_dummy(silence)
    coef = fill(X[:, 0], y, forget=0.9, intercept=True).solve(ridge=1)
    assert_allclose(coef, direct(X[:, :1], y, 1, 0.9, True, 1), atol=1e-13)


@each_way
@pytest.mark.parametrize("start", [0, 1.7e9])
@pytest.mark.parametrize("silent", [0, 2])
def test_one_of_a_full_set_of_dummies_goes_silent(fill, start, silent, recwarn):
    warnings.simplefilter("always")
    rng, n = np.random.default_rng(0), 1500
    level = (silent + 1 + rng.integers(0, np.where(np.arange(n) < 50, 3, 2))) % 3
    X = np.column_stack([np.eye(3)[level], start + np.arange(n)])
    y = level + 0.1 * np.arange(n) + 0.1 * rng.normal(size=n)
    for end in range(100, n, 50):
        recwarn.clear()
        coef, expected = fill(X[:end], y[:end], forget=0.9).solve(), direct(X[:end], y[:end], forget=0.9)
        assert_allclose(coef[3], expected[3], rtol=1e-4)
        assert recwarn or np.allclose(coef, expected, 1e-8, 1e-8)


@each_way
def test_absent_rows_age_the_others(fill):
    X, y, w = ordinary(30_000, 2)
    w[50:-20], X[60] = 0, np.nan
    before = fill(X[:50], y[:50], w[:50], forget=0.9).fit()
    accumulator = fill(X[:-20], y[:-20], w[:-20], forget=0.9)
    assert_allclose(accumulator.solve(), before.coef, rtol=1e-12)
    assert_allclose(accumulator.fit().conf_int(), before.conf_int(), rtol=1e-10)
    assert_allclose(accumulator.solve(ridge=1), 0, atol=1e-100)
    by_rows(X[-20:], y[-20:], w[-20:], into=accumulator)
    assert_allclose(accumulator.solve(), direct(X[-20:], y[-20:], w[-20:], 0.9), rtol=1e-12)


@each_hard_kind
@pytest.mark.parametrize("forget", [1, 0.95])
def test_warns_unless_eight_digits_are_right(kind, forget, recwarn):
    warnings.simplefilter("always")
    for seed in range(4):
        X, y, w = hard(kind, seed)
        accumulator = by_rows(X, y, w, forget=forget)
        recwarn.clear()
        coef, w = accumulator.solve(), w * decay(forget, len(y))
        assert recwarn or exact.error(coef, exact.solve(X, y, w), X, y, w) <= 1e-8


def test_without_decay_the_fit_is_the_usual_one():
    X, y, w = ordinary(600, 3)
    streamed, whole = by_rows(X, y, w, intercept=True).fit(), fastwls.fit(X, y, w, intercept=True)
    for name in [*PER_FIT, "cov", "rank"]:
        assert_same(name, streamed, whole)


@each_way
@pytest.mark.parametrize("model", ["plain", "intercept", "own constant"])
def test_statistics_under_decay(fill, model):
    X, y, w = ordinary(300, 3)
    X[:, 1], w[::9], w[-5:] = 2 if model == "own constant" else X[:, 1], 0, 0
    accumulator = fill(X, y, w, forget=0.95, intercept=model == "intercept")
    fit = pickle.loads(pickle.dumps(accumulator.fit()))
    A, d = with_ones(X) if model == "intercept" else X, decay(0.95, len(y)) * (w > 0)
    inverse, middle = np.linalg.inv(A.T * d * w @ A), A.T * d * d * w @ A
    plain, df = fastwls.fit(A, y, d * w), d.sum() - np.trace(inverse @ middle)
    cov = inverse @ middle @ inverse
    total_df = d.sum() - (model != "plain") * (d * d @ w) / (d @ w)
    tested = np.eye(A.shape[1])[np.ptp(A, axis=0) > 0]
    expected = {
        **{name: getattr(plain, name) for name in ("coef", "nobs", "rank", "rss", "r2", "cond")},
        **dict.fromkeys(["loglik", "aic", "bic", "chi2", "chi2_pvalue"], np.nan),
        "df_resid": df,
        "scale": plain.rss / df,
        "cov": plain.rss / df * cov,
        "stderr": np.sqrt(plain.rss / df * np.diag(cov)),
        "r2_adj": 1 - (1 - plain.r2) * total_df / df,
        "fvalue": fit.wald_test(tested).statistic,
        "f_pvalue": fit.wald_test(tested).pvalue,
    }
    for name, value in expected.items():
        assert_allclose(getattr(fit, name), value, rtol=1e-9, err_msg=name)
    known = accumulator.fit(scale=4)
    assert_allclose(
        [*known.cov.flat, known.chi2, known.chi2_pvalue], [*4 * cov.flatten(), plain.rss / 4, np.nan]
    )
    assert "fade" in fit.summary()


def test_errors_and_coverage_by_simulation():
    rng, trials = np.random.default_rng(0), 8000
    X, _, w = ordinary(120, 2)
    fit = by_chunk(
        X, rng.normal(size=(120, trials)) * 2 / np.sqrt(w)[:, None], w, forget=0.9, intercept=True
    ).fit()
    assert_allclose(fit.scale.mean(), 4, rtol=0.02)
    assert_allclose(np.square(fit.stderr).mean(axis=1), fit.coef.var(axis=1), rtol=0.06)
    assert_allclose([*(fit.pvalues < 0.05).mean(axis=1), (fit.f_pvalue < 0.05).mean()], 0.05, atol=0.015)


def test_responses_with_their_own_absent_rows():
    X, y, _ = ordinary(100, 2)
    Y = np.ma.masked_array(np.column_stack([y, y[::-1]]))
    Y[10:20, 0] = Y[70, 1] = np.ma.masked
    accumulator = by_rows(X, Y, forget=0.9)
    for c in range(2):
        single = by_chunk(X, Y[:, c], forget=0.9).fit()
        assert_allclose(accumulator.solve()[:, c], single.coef)
        assert_allclose(accumulator.fit().stderr[:, c], single.stderr)


def test_no_freedom_gives_no_errors():
    fit = by_rows([[1, 0], [1, 3]], [1, 2], forget=0.9).fit()
    assert fit.df_resid == 0
    assert np.isnan([*fit.stderr, fit.scale, fit.r2_adj]).all()


Row = collections.namedtuple("Row", "b a")


@pytest.mark.parametrize(
    "held",
    [
        list,
        tuple,
        np.array,
        lambda x: np.array(x, ">f8"),
        lambda x: np.array(x, np.int16),
        lambda x: np.array(x, np.float32),
        lambda x: np.array(x[::-1], float)[::-1],
        np.ma.masked_array,
        pd.Series,
        lambda x: pd.Series(x[::-1], ["b", "a"]),
        lambda x: Row(*x[::-1]),
    ],
)
def test_rows_as_people_hold_them(held):
    X, y = np.random.default_rng(0).integers(-9, 9, (12, 2)), np.arange(12)
    accumulator = fastwls.Accumulator(forget=0.9).add(pd.DataFrame(X[:3], columns=["a", "b"]), y[:3])
    by_rows(map(held, X[3:].tolist()), y[3:], into=accumulator)
    assert_allclose(accumulator.solve(), direct(X, y, forget=0.9), rtol=1e-13)
    assert accumulator.fit().names == ("a", "b")


def test_scalars_names_and_precision():
    assert_allclose(by_rows([1, 2.0, np.float32(3)], [3, 5, 7], intercept=True).solve(), [1, 2])
    assert_allclose(by_rows([[], [], []], [3, 5, 7], intercept=True).solve(), [5])
    frame = pd.DataFrame(np.eye(2), columns=["a", "b"])
    assert by_rows([frame.iloc[0], frame.iloc[1]], [1, 2]).fit().names == ("a", "b")
    X, y, _ = (array.astype(np.float32) for array in ordinary(20, 2))
    accumulator = by_rows(X, y)
    assert accumulator.solve().dtype == accumulator.fit().coef.dtype == np.float32
    assert accumulator.add_row([1.0, 2.0], 3.0).solve().dtype == np.float64
    with pytest.warns(fastwls.RankWarning):
        by_rows(X[:, :1] * np.float32([1, 0.3]), y).solve()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (([1, np.nan], 1), r"x\[1\] is nan"),
        ((pd.Series({"b": np.inf, "a": 1}), 1), r"is inf"),
        (([1, 2], np.inf), "y is inf"),
        (([1, 2], 1, -1), "weight is -1"),
        (([1, 2], 1, np.nan), "weight is nan"),
        (([1, 2], 1, np.inf), "weight is inf"),
        (([1, 2], 1, [1, 1]), "weight has shape"),
        (([1, 2, 3], 1), "3 columns"),
        ((1, 1), "1 columns"),
        (([1, 2], [1, 2]), "2 responses"),
        (([[1, 2]], 1), "one row"),
        (([1, 2j], 1), "complex"),
        ((["1", "2"], 1), "x"),
        (([1, 2], None), "y"),
        ((pd.Series({"a": 1, "c": 2}), 1), "lacks"),
    ],
)
def test_a_refused_row_changes_nothing(row, message):
    X, y, w = ordinary(20, 2)
    accumulator = fastwls.Accumulator(forget=0.9).add(pd.DataFrame(X, columns=["a", "b"]), y)
    coef, before = by_rows(X, y, w, into=accumulator).solve(), pickle.dumps(accumulator)
    with pytest.raises((ValueError, TypeError), match=message):
        accumulator.add_row(*row)
    assert pickle.dumps(accumulator) == before
    assert_array_equal(accumulator.solve(), coef)


def test_forget_and_ridge_are_checked():
    for forget in (0, -1, 1.01, np.nan, [0.5, 0.5]):
        with pytest.raises(ValueError, match="forget"):
            fastwls.Accumulator(forget=forget)
    with pytest.raises(ValueError, match=r"forget=0\.5"):
        fastwls.Accumulator().merge(fastwls.Accumulator(forget=0.5))
    with pytest.raises(ValueError, match="ridge"):
        by_rows([1, 2], [1, 2]).solve(ridge=-1)
    with pytest.raises(ValueError, match="no rows"):
        by_rows([1, 2], [1, 2], 0, forget=0.5).solve()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_are_independent(duplicate):
    X, y, w = ordinary(40, 2)
    first = by_rows(X[:20], y[:20], w[:20], forget=0.9)
    before, second = first.solve(), by_rows(X[20:], y[20:], w[20:], into=duplicate(first))
    assert_array_equal(first.solve(), before)
    assert_allclose(second.solve(), direct(X, y, w, 0.9))
    assert_allclose(second.merge(second).solve(), direct(np.r_[X, X], np.r_[y, y], np.r_[w, w], 0.9))
