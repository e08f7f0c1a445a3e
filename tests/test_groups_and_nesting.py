"""Groups by several columns, predictions by group, the nested F test, and the names in a frame."""

import datetime
import pickle

import fastwls
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from problems import changed, noise, ordinary

X, y, w = ordinary(120, 2)
rng = np.random.default_rng(0)
KEYS = pd.DataFrame({"state": rng.choice(["TX", "CA", "NY"], 120), "year": rng.choice([2021, 2020], 120)})


def alone(rows, response=y):
    return fastwls.fit(X[rows], response[rows], w[rows], intercept=True)


@pytest.mark.parametrize(
    "by",
    [
        KEYS,
        pl.from_pandas(KEYS),
        pa.Table.from_pandas(KEYS),
        KEYS.to_numpy(),
        KEYS.to_numpy().tolist(),
        [KEYS.state, KEYS.year.to_numpy()],
        pd.MultiIndex.from_frame(KEYS),
        list(KEYS.itertuples(index=False, name=None)),
    ],
    ids=type,
)
@pytest.mark.parametrize("sort", [False, True])
def test_several_columns_name_their_intersection(by, sort):
    fit = fastwls.fit_groups(X, y, w, by=by, sort=sort, intercept=True)
    expected = KEYS.groupby(["state", "year"], sort=sort)
    assert fit.groups.tolist() == [key for key, _ in expected]
    assert_allclose(fit.coef, [alone(part.index).coef for _, part in expected])


def test_a_null_in_any_column():
    by = KEYS.assign(year=KEYS.year.mask(KEYS.index == 3))
    with pytest.raises(ValueError, match=r"by\[3\] is null"):
        fastwls.fit_groups(X, y, by=by)
    fit = fastwls.fit_groups(X, y, by=by, missing="drop", sort=True)
    assert (len(fit.groups), fit.nobs.sum()) == (6, 119)


def test_categories_sort_in_their_own_order():
    order = ["NY", "TX", "CA"]
    for by in (pd.Categorical(KEYS.state, order), pl.Series(KEYS.state.tolist(), dtype=pl.Enum(order))):
        assert fastwls.fit_groups(X, y, by=by, sort=True).groups.tolist() == order


@pytest.mark.parametrize(
    ("by", "error", "message"),
    [
        (["a", 1] * 60, TypeError, "cannot be sorted"),
        (KEYS[:-1], ValueError, "column 'state' of by"),
        (KEYS[[]], ValueError, "no columns"),
        ("state", TypeError, "formula"),
    ],
)
def test_bad_labels(by, error, message):
    with pytest.raises(error, match=message):
        fastwls.fit_groups(X, y, by=by, sort=True)


@pytest.mark.parametrize("response", [y, noise(120, 3)], ids=np.ndim)
def test_each_new_row_is_predicted_by_its_own_group(response):
    fit = pickle.loads(pickle.dumps(fastwls.fit_groups(X, response, w, by=KEYS, intercept=True)))
    assert_allclose(fit.predict(X, by=KEYS[["year", "state"]]), fit.fitted)
    ours = fit.predict_interval(X, "observation", weights=w, by=KEYS)
    for rows in KEYS.groupby(["state", "year"]).indices.values():
        assert_allclose(
            ours[rows], alone(rows, response).predict_interval(X[rows], "observation", weights=w[rows])
        )


def test_new_labels_that_are_null_unseen_or_misplaced():
    fit = fastwls.fit_groups(X, y, by=KEYS.state)
    assert_array_equal(np.isnan(fit.predict(X[:2], by=["CA", None])), [False, True])
    assert_array_equal(np.isnan(fit.predict_interval(X[:2], by=["CA", None])[:, 0]), [False, True])
    with pytest.raises(ValueError, match="'WA'"):
        fit.predict(X[:2], by=["CA", "WA"])
    with pytest.raises(ValueError, match="by"):
        fit.predict(pd.DataFrame(X), by=KEYS.state[::-1])
    with pytest.raises(ValueError, match="no groups"):
        fastwls.fit(X, y).predict(X, by=KEYS.state)


def test_as_many_new_rows_as_columns_of_labels():
    by = [np.arange(120) % 2, np.arange(120) // 2 % 2]
    fit = fastwls.fit_groups(X, y, by=by)
    assert_allclose(fit.predict(X[:2], by=[column[:2] for column in by]), fit.fitted[:2])
    with pytest.raises(ValueError, match="square"):
        fit.predict(X[:2], by=[[0, 1], [0, 0]])


def test_a_date_is_the_same_group_in_any_form():
    days = np.datetime64("2024-01-01", "ns") + np.arange(120) % 2 * np.timedelta64(1, "D")
    fit = fastwls.fit_groups(X, y, by=days)
    for day in (np.datetime64("2024-01-02"), datetime.date(2024, 1, 2), pd.Timestamp("2024-01-02")):
        assert fit.predict(X[1:2], by=[day]) == pytest.approx(fit.fitted[1])


def test_a_frame_keeps_the_names_of_groups_and_responses():
    Y = pd.DataFrame(noise(120, 2), columns=["sales", "costs"])
    fit = fastwls.fit_groups(X, Y, w, by=KEYS, intercept=True)
    frame = pickle.loads(pickle.dumps(fit)).to_frame().sort_index()
    assert frame.index.names == ["state", "year", "response", "term"]
    rows = ((KEYS.state == "NY") & (KEYS.year == 2020)).to_numpy()
    assert_allclose(frame.loc["NY", 2020, "costs"].coef, alone(rows, Y.costs.to_numpy()).coef)
    assert fastwls.fit_groups(X, y, by=KEYS.state).to_frame().index.names == ["state", "term"]
    assert "response costs" in fit.summary()


@pytest.mark.parametrize("size", [1, 1e-200, 1e200])
def test_compare_agrees_with_statsmodels(size):
    X, _, w = ordinary(60, 5)
    y, mixed = X[:, 0] + noise(60), X[:, :2] @ [[1, 2], [3, -1]]
    expected = sm.WLS(y, X, w).fit().compare_f_test(sm.WLS(y, mixed, w).fit())
    test = fastwls.fit(X, size * y, w).compare(fastwls.fit(mixed, size * y, w))
    assert_allclose([test.statistic, test.pvalue, test.df[0]], expected)
    assert test.df[1] == 55


@pytest.mark.parametrize(
    "fitter",
    [
        lambda X, **more: fastwls.fit(X, noise(120, 2), sigma=w, **more),
        lambda X, **more: fastwls.fit(X, y, np.ceil(3 * w), frequency=True, **more),
        lambda X, **more: fastwls.fit(X, y, error_cov=np.eye(120) + 0.3, scale="estimate", **more),
        lambda X, **more: fastwls.fit(X[None], np.stack([y, y[::-1]]), changed(w, 3, 0), **more),
        lambda X, **more: fastwls.fit_groups(X, y, w, by=KEYS, **more),
    ],
)
def test_compare_is_the_wald_test_of_what_was_left_out(fitter):
    larger = fitter(X)
    expected = larger.wald_test([0, 1])
    for smaller in (fitter(X[:, :1]), fitter(X, constraints=([0, 1], 0))):
        assert_allclose(larger.compare(smaller).statistic, expected.statistic)
        assert_allclose(larger.compare(smaller).pvalue, expected.pvalue)


def test_compare_of_exact_fits():
    for coef, expected in (([1, 2], np.inf), ([1, 0], np.nan)):
        assert_array_equal(
            fastwls.fit(X, X @ coef).compare(fastwls.fit(X[:, :1], X @ coef)).statistic, expected
        )


@pytest.mark.parametrize(
    ("smaller", "message"),
    [
        (fastwls.fit(X[1:, :1], y[1:], w[1:]), "same rows"),
        (fastwls.fit(changed(X[:, :1], 3, np.nan), y, w, missing="drop"), "absent"),
        (fastwls.fit(X[:, :1], y), "weights differ"),
        (fastwls.fit(X[:, :1], y[::-1], w), "responses differ"),
        (fastwls.fit_groups(X[:, :1], y, w, by=KEYS), "groups differ"),
        (fastwls.fit(X[:, :1] ** 2, y, w), "not nested"),
        (fastwls.fit(X, y, w, intercept=True), "fewer parameters"),
        (fastwls.fit(X[:, :1], y, w).robust(), "robust"),
        (fastwls.fit(X[:, :1], y, w, ridge=1), "penalty"),
    ],
)
def test_compare_refuses(smaller, message):
    with pytest.raises(ValueError, match=message):
        fastwls.fit(X, y, w).compare(smaller)
