"""Each kind of problem takes the path that it should, so that a fast path cannot decline unnoticed."""

import inspect
import typing
import warnings

import fastwls
import numpy as np
import pytest
from fastwls import _core
from fastwls._native import SolveOptions
from numpy.testing import assert_allclose, assert_array_equal
from problems import by_numpy, changed, noise, ordinary


def uncentred(X, y, w, offset=1e5):
    return X + offset, y, w


def with_constant(X, y, w, column):
    return changed(X, (..., column), 1), y, w


def with_heavy_rows(X, y, w):
    return X, y, changed(w, slice(2), 1e60)


def with_copied_column(X, y, w):
    return np.column_stack([X, X[:, 0]]), y, w


def with_light_group(X, y, w):
    light = np.arange(len(y)) % 2 == 0
    return np.column_stack([X, light]), y, np.where(light, 1e-60, 1) * w


def with_responses(X, _, w, k):
    return X, noise(len(X), k), w


CASES = {
    "tiny": (ordinary(100, 5), {}, "cholesky"),
    "narrow": (ordinary(1000, 10), {}, "cholesky"),
    "wide": (ordinary(3000, 120), {}, "cholesky"),
    "ridge": (ordinary(100, 5), {"ridge": 1.0}, "cholesky"),
    "a cut-off that cuts nothing": (ordinary(100, 5), {"rcond": 1e-9}, "householder"),
    "lapack": (ordinary(100, 5), {"method": "lapack"}, "lapack"),
    "nearly square": (ordinary(33, 31), {}, "householder"),
    "uncentred, with a constant first": (with_constant(*uncentred(*ordinary(1000, 10)), 0), {}, "cholesky"),
    "uncentred, with a constant last": (with_constant(*uncentred(*ordinary(1000, 30)), -1), {}, "cholesky"),
    "nearly parallel columns": (uncentred(*ordinary(1000, 10), 1e3), {}, "cholesky_refined"),
    "columns too near for a Gram matrix": (uncentred(*ordinary(1000, 10), 1e9), {}, "refined"),
    "a light group": (with_light_group(*ordinary(100, 3)), {}, "cholesky"),
    "two heavy rows": (with_heavy_rows(*ordinary(100, 3)), {}, "multiprecision"),
    "a stack with a ridge": (ordinary(30, 4, batch=(50,)), {"ridge": 0.5}, "lanes"),
    "an uncentred stack": (with_constant(*uncentred(*ordinary(30, 4, batch=(50,))), 2), {}, "lanes"),
    "a stack of nearly parallel columns": (
        uncentred(*ordinary(30, 4, batch=(50,))),
        {},
        "lanes_double_double",
    ),
    "many responses with a ridge": (with_responses(*ordinary(200, 8), 100), {"ridge": 1.0}, "projection"),
    "many responses, uncentred": (
        with_responses(*with_constant(*uncentred(*ordinary(200, 8)), 0), 100),
        {},
        "projection",
    ),
    "many responses, nearly parallel": (
        with_responses(*uncentred(*ordinary(40, 8), 1e9), 100),
        {},
        "projection",
    ),
    "dependent columns": (with_copied_column(*ordinary(100, 3)), {}, "minimum_norm"),
    "a cut-off that cuts": (with_copied_column(*ordinary(100, 3)), {"rcond": 1e-9}, "truncated_svd"),
    "few rows": (ordinary(5, 50), {}, "transposed"),
    "few rows, repeated": ([np.repeat(a, 2, axis=0) for a in ordinary(5, 50)], {}, "transposed"),
    "few rows, unequal weights": ((*ordinary(5, 50)[:2], np.logspace(-40, 0, 5)), {}, "underdetermined"),
    "few rows and a ridge": (ordinary(5, 50), {"ridge": 1.0}, "dual_ridge"),
    "bounds": (ordinary(100, 5), {"bounds": (0, None)}, "active_set"),
    "an equality": (ordinary(100, 5), {"constraints": (np.ones(5), 1)}, "active_set"),
    "bounds, nearly parallel": (uncentred(*ordinary(100, 5), 1e3), {"bounds": (-9, 9)}, "active_set_refined"),
    "bounds, too near for a Gram matrix": (
        uncentred(*ordinary(100, 5), 1e9),
        {"bounds": (-9, 9)},
        "active_set_householder",
    ),
    "a penalty": (ordinary(100, 5), {"penalty": np.diff(np.eye(5), axis=0)}, "cholesky"),
    "a stack with a penalty": (
        ordinary(30, 4, batch=(50,)),
        {"penalty": np.diff(np.eye(4), axis=0)},
        "lanes",
    ),
    "a stack": (ordinary(30, 4, batch=(50,)), {}, "lanes"),
    "a stack of long members": (ordinary(3000, 8, batch=(5,)), {}, "cholesky"),
    "a stack through lapack": (ordinary(30, 4, batch=(50,)), {"method": "lapack"}, "lapack"),
    "a few responses": (with_responses(*ordinary(200, 8), 3), {}, "cholesky"),
    "many responses": (with_responses(*ordinary(200, 8), 100), {}, "projection"),
}


@pytest.fixture(autouse=True)
def _allow_deficient_problems():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwls.RankWarning)
        yield


@pytest.mark.parametrize("name", CASES)
def test_path(name):
    problem, options, path = CASES[name]
    solution = fastwls.solve(*problem, **options, full=True)
    assert set(np.ravel(solution.path)) == {path}
    assert_array_equal(solution.coef, fastwls.solve(*problem, **options))


def paths_of(results):
    return [_core.Path(code).name for code in results.path]


@pytest.mark.parametrize("detail", [_core.Detail.COEFFICIENTS, _core.Detail.COVARIANCE])
def test_windows_stay_in_lanes(detail):
    results = _core.solve_rolling(
        *ordinary(500, 3),
        SolveOptions(intercept=True),
        detail,
        _core.WindowLayout(500, None, 40),
        report=True,
    )
    assert set(paths_of(results)[20:]) == {"windows"}


@pytest.mark.parametrize("detail", [_core.Detail.COEFFICIENTS, _core.Detail.INFLUENCE])
def test_windows_of_time_stamps_and_years_stay_in_lanes(detail):
    X, y, w = ordinary(3000, 1)
    row = np.arange(3000)
    for columns in (1.7e9 + row, np.vander(2000 + row / 365, 3)[:, :2]):
        design, options = np.column_stack([X, columns]), SolveOptions(intercept=True, min_rows=400)
        paths = paths_of(
            _core.solve_rolling(
                design, y, w, options, detail, _core.WindowLayout(len(y), None, 400), report=True
            )
        )[399:]
        assert np.isin(paths, ["windows", "windows_double_double"]).mean() > 0.99


def test_short_groups_stay_in_lanes():
    codes = np.minimum(np.arange(1000) // 20, 30)
    results = _core.solve_groups(
        *ordinary(1000, 3), SolveOptions(), _core.Detail.COVARIANCE, codes, 31, report=True
    )
    assert paths_of(results) == 30 * ["lanes"] + ["cholesky"]


def test_only_the_member_that_needs_it_leaves_the_lanes():
    X, y, w = ordinary(30, 4, batch=(9,))
    w[2, :2] = 1e60
    X[5, :, 1] = np.pi * X[5, :, 0]
    w[7] = 0
    solution = fastwls.solve(X, y, w, full=True)
    expected = changed(np.full(9, "lanes", object), [2, 5, 7], ["multiprecision", "minimum_norm", "empty"])
    assert solution.path.tolist() == expected.tolist()
    assert solution.rank.tolist() == [4, 4, 4, 4, 4, 3, 4, 0, 4]
    assert solution.error_bound[5] == np.inf
    assert np.isnan([solution.error_bound[7], solution.rss[7]]).all()


def squares(X, y, w, coef):
    return w @ np.abs(y - X @ coef) ** 2


def test_one_problem_gives_python_values():
    X, y, w = ordinary(100, 5)
    solution = fastwls.solve(X, y, w, full=True)
    assert solution._fields == ("coef", "rank", "rss", "error_bound", "path")
    assert all(map(isinstance, solution[1:], (int, float, float, str)))
    assert solution.rank == 5
    assert 0 < solution.error_bound <= 1e-12
    assert_allclose(solution.rss, squares(X, y, w, by_numpy(X, y, w)), rtol=1e-12)


def test_every_field_has_the_axes_of_the_batch_and_the_responses():
    X, _, w = ordinary(20, 3, batch=(2, 5))
    Y = noise(2, 5, 20, 4)
    solution = fastwls.solve(X, Y, w, full=True)
    assert solution.coef.shape == (2, 5, 3, 4)
    assert {np.shape(field) for field in solution[1:]} == {(2, 5, 4)}
    assert_allclose(solution.rss[1, 3], squares(X[1, 3], Y[1, 3], w[1, 3], solution.coef[1, 3]))


@pytest.mark.parametrize("ridge", [0, 0.5, [0, 1, 2]])
@pytest.mark.parametrize("imaginary", [0, 1j])
def test_rss_counts_the_present_rows_and_no_penalty(ridge, imaginary):
    X, y, w = ordinary(40, 3)
    X = X + imaginary * noise(40, 3)
    solution = fastwls.solve(X, changed(y, 0, np.nan), sigma=w**-0.5, ridge=ridge, missing="drop", full=True)
    assert_allclose(solution.rss, squares(X[1:], y[1:], w[1:], solution.coef))
    assert solution.rank == 3


def test_rss_is_in_the_callers_units_when_sigma_is_extreme():
    X, y, w = ordinary(40, 3)
    solution = fastwls.solve(X, y * 2.0**-600, sigma=w**-0.5 * 2.0**-600, full=True)
    assert_allclose(solution.rss, squares(X, y, w, by_numpy(X, y, w)))


def test_solve_is_a_plain_function():
    assert inspect.getsource(fastwls.solve).startswith("def solve(")
    assert typing.get_type_hints(fastwls.solve)["full"] is bool
