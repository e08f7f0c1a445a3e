import pickle

import numpy as np
import pandas as pd
import pytest
from fastwls.sklearn import WeightedLinearRegression
from numpy.testing import assert_allclose
from problems import changed, ordinary
from scipy import sparse
from scipy.optimize import nnls
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks


@parametrize_with_checks(
    [
        WeightedLinearRegression(),
        WeightedLinearRegression(fit_intercept=False, alpha=0.1),
        WeightedLinearRegression(positive=True),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("alpha", [0, 3.0])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("shape", [(60, 4), (8, 12)])
@pytest.mark.parametrize("outputs", [1, 2])
def test_matches_scikit_learn(alpha, fit_intercept, shape, outputs):
    X, y, w = ordinary(*shape)
    y = y + 5 if outputs == 1 else np.column_stack([y, y**2])
    reference = (
        (Ridge(alpha) if alpha else LinearRegression()).set_params(fit_intercept=fit_intercept).fit(X, y, w)
    )
    whole, parts = (WeightedLinearRegression(fit_intercept=fit_intercept, alpha=alpha) for _ in range(2))
    whole.fit(X[::-1], y).fit(X, y, w)
    parts.fit(X[:3], y[:3], w[:3]).partial_fit(X[3:5], y[3:5], w[3:5]).partial_fit(X[5:], y[5:], w[5:])
    for model in (whole, parts):
        assert_allclose(model.coef_, reference.coef_, atol=1e-9)
        assert_allclose(model.intercept_, reference.intercept_, atol=1e-9)
        assert_allclose(model.predict(X), reference.predict(X), atol=1e-9)


def test_pipeline_and_grid_search():
    X, y, w = ordinary(90, 3)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), WeightedLinearRegression()),
        {"weightedlinearregression__alpha": [0, 1e4]},
    )
    search.fit(pd.DataFrame(X).add_prefix("x"), y, weightedlinearregression__sample_weight=w)
    assert search.best_params_ == {"weightedlinearregression__alpha": 0}


def test_refused_data_changes_nothing():
    X, y, w = ordinary(30, 3)
    model = WeightedLinearRegression().fit(X, y)
    expected = model.predict(X)
    for method, design in ((model.fit, X[:, :2]), (model.partial_fit, X)):
        with pytest.raises(ValueError, match=r"weights?\[4\]"):
            method(design, y, changed(w, 4, -1))
    assert_allclose(model.predict(X), expected)


@pytest.mark.parametrize("alpha", [[0.1, 100, 0.1], [0, 2, 5], [3]])
@pytest.mark.parametrize("rows", [2, 30])
def test_alpha_is_per_target_as_in_ridge(alpha, rows):
    X, y, w = ordinary(40, 3)
    Y, alpha = np.column_stack([y, y**2, np.sin(y)]), np.array(alpha)
    reference = Ridge(alpha).fit(X, Y, w)
    whole = WeightedLinearRegression(alpha=alpha).fit(X, Y, w)
    parts = WeightedLinearRegression(alpha=alpha).fit(X[:rows], Y[:rows], w[:rows])
    for model in (whole, parts.partial_fit(X[rows:], Y[rows:], w[rows:])):
        assert_allclose(model.coef_, reference.coef_)
        assert_allclose(model.intercept_, reference.intercept_)
        assert_allclose(model.score(X, Y, w), reference.score(X, Y, w))
    with pytest.raises(ValueError, match=r"alpha.*each of the 1 targets"):
        WeightedLinearRegression(alpha=[1, 2, 3]).fit(X, y)


@pytest.mark.parametrize("alpha", [0, 1.0])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("rows", [3, 30])
def test_rank_is_that_of_the_centred_features(alpha, fit_intercept, rows):
    X, y, _ = ordinary(rows, 3)
    X = np.column_stack([X, X[:, 2], np.full(rows, 2.0)])
    expected = np.linalg.matrix_rank(X - fit_intercept * X.mean(axis=0), tol=1e-9)
    model = WeightedLinearRegression(fit_intercept=fit_intercept, alpha=alpha)
    assert model.fit(X, y).rank_ == expected
    assert model.partial_fit(X, y).rank_ == expected


def test_float32_predictions_are_rounded_once():
    X, y, _ = ordinary(50, 3)
    X, y = (X + 1000).astype("f"), y.astype("f")
    model = WeightedLinearRegression().fit(X, y)
    exact = X.astype(float) @ model.coef_.astype(float) + float(model.intercept_)
    np.testing.assert_array_equal(model.predict(X), exact.astype("f"), strict=True)


def test_targets_are_matched_by_name_across_chunks():
    X, y, _ = ordinary(30, 3)
    Y = pd.DataFrame({"u": y, "v": y**2})
    model = WeightedLinearRegression().fit(X[:9], Y[:9]).partial_fit(X[9:], Y[9:][["v", "u"]])
    assert_allclose(model.coef_, LinearRegression().fit(X, Y).coef_)
    with pytest.raises(ValueError, match=r"y lacks the targets \['v'\]"):
        model.partial_fit(X, Y.set_axis(["u", "t"], axis=1))


@pytest.mark.parametrize("names", [["a", "a", "b"], ["a", 1, 2.5]])
def test_any_column_names(names):
    X, y, _ = ordinary(30, 3)
    frame = pd.DataFrame(X, columns=names)
    assert_allclose(
        WeightedLinearRegression().fit(frame, y).predict(frame), LinearRegression().fit(X, y).predict(X)
    )


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_the_score_of_a_constant_response_ignores_rounding(dtype):
    X, y = np.random.default_rng(0).normal(size=(24, 2)).astype(dtype), np.full(12, 36.6, dtype)
    model = WeightedLinearRegression().fit(X[:12], y)
    assert [model.score(X[12:], y), model.score(X[12:], y + 0.1)] == [1, 0]


@pytest.mark.parametrize("alpha", [0, 3.0])
@pytest.mark.parametrize("levels", [5, 80])
def test_one_hot_pipeline(alpha, levels):
    rng = np.random.default_rng(0)
    codes, y, w = (
        rng.integers([levels, 4], size=(900, 2)),
        rng.normal(size=(900, 2)),
        rng.uniform(0.1, 2, 900),
    )
    pipeline = make_pipeline(OneHotEncoder(), WeightedLinearRegression(alpha=alpha))
    pipeline.fit(codes, y, weightedlinearregression__sample_weight=w)
    X = pipeline[0].transform(codes)
    reference = (Ridge(alpha) if alpha else LinearRegression()).fit(X.toarray(), y, w)
    parts = WeightedLinearRegression(alpha=alpha).fit(X[:500], y[:500], w[:500])
    parts = pickle.loads(pickle.dumps(parts)).partial_fit(X[500:].tocsc(), y[500:], w[500:])
    for model in (pipeline[1], parts):
        assert_allclose(model.coef_, reference.coef_, atol=1e-9)
        assert_allclose(model.predict(X), reference.predict(X), atol=1e-9)
        assert_allclose(model.score(X, y, w), reference.score(X, y, w))
        assert model.rank_ == levels + 2


@pytest.mark.parametrize("container", [np.array, sparse.csc_array])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("alpha", [0, [0.0, 3.0]])
def test_positive(container, fit_intercept, alpha):
    X, y, w = ordinary(60, 6)
    X, y = X + 3, np.column_stack([y - 50 * fit_intercept, 9 - y])
    settings = {"fit_intercept": fit_intercept, "alpha": alpha, "positive": True}
    whole = WeightedLinearRegression(**settings).fit(container(X), y, w)
    parts = WeightedLinearRegression(**settings)
    for rows in np.split(np.arange(60), [2, 4, 30]):
        parts.partial_fit(container(X[rows]), y[rows], w[rows])
    x_mean, y_mean, roots = w @ X / w.sum() * fit_intercept, w @ y / w.sum() * fit_intercept, np.sqrt(w)
    for c, ridge in enumerate(np.broadcast_to(alpha, 2)):
        rows = np.vstack([(X - x_mean) * roots[:, None], np.sqrt(ridge) * np.eye(6)])
        slopes = nnls(rows, np.append((y[:, c] - y_mean[c]) * roots, np.zeros(6)))[0]
        assert 0 < np.count_nonzero(slopes) < 6
        for model in (whole, parts):
            assert_allclose(model.coef_[c], slopes, rtol=1e-9)
            assert_allclose(np.broadcast_to(model.intercept_, 2)[c], y_mean[c] - x_mean @ slopes, rtol=1e-9)
            assert model.rank_ == 6


def test_pickle_without_positive():
    X, y, _ = ordinary(20, 3)
    state = WeightedLinearRegression().fit(X, y).__getstate__().copy()
    del state["positive"]
    model = WeightedLinearRegression.__new__(WeightedLinearRegression)
    model.__setstate__(state)
    assert model.partial_fit(X, y).get_params()["positive"] is False
