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


def uncentred(X, y, w):
    return X + 1e5, y, w


def with_copied_column(X, y, w):
    return np.column_stack([X, X[:, 0]]), y, w


def with_light_group(X, y, w):
    light = np.arange(len(y)) % 2 == 0
    return np.column_stack([X, light]), y, np.where(light, 1e-60, 1) * w


def with_responses(X, _, w, k):
    return X, noise(len(X), k), w


CASES = {
    "tiny": (ordinary(100, 5), {}, "unrolled"),
    "narrow": (ordinary(1000, 10), {}, "householder"),
    "wide": (ordinary(1000, 120), {}, "cholesky"),
    "ridge": (ordinary(100, 5), {"ridge": 1.0}, "householder"),
    "a cut-off that cuts nothing": (ordinary(100, 5), {"rcond": 1e-9}, "householder"),
    "lapack": (ordinary(100, 5), {"method": "lapack"}, "lapack"),
    "nearly parallel columns": (uncentred(*ordinary(1000, 10)), {}, "refined"),
    "a light group": (with_light_group(*ordinary(100, 3)), {}, "multiprecision"),
    "dependent columns": (with_copied_column(*ordinary(100, 3)), {}, "minimum_norm"),
    "a cut-off that cuts": (with_copied_column(*ordinary(100, 3)), {"rcond": 1e-9}, "truncated_svd"),
    "few rows": (ordinary(5, 50), {}, "transposed"),
    "few rows, repeated": ([np.repeat(a, 2, axis=0) for a in ordinary(5, 50)], {}, "transposed"),
    "few rows, unequal weights": ((*ordinary(5, 50)[:2], np.logspace(-40, 0, 5)), {}, "underdetermined"),
    "few rows and a ridge": (ordinary(5, 50), {"ridge": 1.0}, "dual_ridge"),
    "a stack": (ordinary(30, 4, batch=(50,)), {}, "lanes"),
    "a stack of long members": (ordinary(3000, 8, batch=(5,)), {}, "householder"),
    "a stack through lapack": (ordinary(30, 4, batch=(50,)), {"method": "lapack"}, "lapack"),
    "a few responses": (with_responses(*ordinary(200, 8), 3), {}, "householder"),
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
    results = _core.solve_rolling(*ordinary(500, 3), SolveOptions(intercept=True), detail, 40, report=True)
    assert set(paths_of(results)[20:]) == {"windows"}


def test_only_the_member_that_needs_it_leaves_the_lanes():
    X, y, w = ordinary(30, 4, batch=(9,))
    X[2], y[2], w[2] = with_light_group(X[2, :, :3], y[2], w[2])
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
