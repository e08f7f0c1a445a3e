"""Data in any container gives the clean array's answer; bad input gets an error that names it."""

from decimal import Decimal

import fastwls
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from problems import LINE_W, LINE_X, LINE_Y, by_numpy, changed, ordinary

X, y, w = LINE_X, LINE_Y, LINE_W
CLEAN = fastwls.solve(X, y, w)
WITHOUT_ROW_3 = fastwls.solve(*(np.delete(array, 3, axis=0) for array in (X, y, w)))


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", "i2", "u2", ">i4", "u4", "i8", "u8", "f2", "f4", ">f8", "g", object]
)
def test_dtypes(dtype):
    assert_array_equal(fastwls.solve(X.astype(dtype), y, w.astype(dtype)), CLEAN)


@pytest.mark.filterwarnings("ignore:the matrix subclass:PendingDeprecationWarning")
def test_containers(tmp_path):
    np.save(tmp_path / "X.npy", X)
    for design in (
        X.tolist(),
        np.matrix(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        np.ma.array(X),
        pd.DataFrame(X),
        pl.DataFrame(X),
    ):
        for response in (y.tolist(), pd.Series(y), pl.Series(y), [Decimal(value) for value in y]):
            assert_array_equal(fastwls.solve(design, response, tuple(w)), CLEAN)


def test_frames_with_mixed_and_nullable_columns():
    values = changed(X[:, 1].astype(int).astype(object), 3, None).tolist()
    frames = [
        pd.DataFrame({"one": True, "x": pd.array(values, "Int64")}),
        pd.DataFrame({"one": pd.array([True] * 8, "boolean"), "x": pd.array(values, "Float32")}),
        pd.DataFrame({"one": 1.0, "x": pd.array(values, "Float64")}),
        pd.DataFrame({"one": 1, "x": pd.array(values, "Int64").astype(object)}),
        pl.DataFrame({"one": [True] * 8, "x": values}),
    ]
    for frame in frames:
        assert_allclose(fastwls.solve(frame, y, w, missing="drop"), WITHOUT_ROW_3, rtol=1e-14)
        with pytest.raises(ValueError, match=r"X\[3, 1\] is nan.*column 'x'.*missing='drop'"):
            fastwls.solve(frame, y, w)


def test_results_are_float32_only_if_both_inputs_are():
    assert fastwls.solve(X.astype("f4"), y.astype("f4"), w).dtype == np.float32
    assert fastwls.solve(X.astype("f4"), y, w.astype("f4")).dtype == np.float64
    assert fastwls.solve(X.astype("c8"), y.astype("f4")).dtype == np.complex64
    assert fastwls.fit(X.astype("f4"), y.astype("f4")).stderr.dtype == np.float32


def test_weights_sigma_and_scalars():
    assert_allclose(fastwls.solve(np.ones(8), y, w), [np.average(y, weights=w)])
    assert_allclose(fastwls.solve(X, y, 3), fastwls.solve(X, y))
    assert_allclose(fastwls.solve(X, y, w > 1), fastwls.solve(X[w > 1], y[w > 1]))
    for unit in (1, 1e-200, 1e200):
        assert_allclose(fastwls.solve(X, y, sigma=unit * w**-0.5), CLEAN)


def test_ways_for_a_row_to_be_absent():
    spoilt, row = changed(X, (3, 1), np.inf), np.arange(8) == 3
    answers = [
        fastwls.solve(spoilt, changed(y, 3, np.nan), changed(w, 3, 0)),
        fastwls.solve(spoilt, y, changed(w, 3, -0.0), method="lapack"),
        fastwls.solve(spoilt, y, sigma=changed(w**-0.5, 3, np.inf)),
        fastwls.solve(np.ma.masked_invalid(spoilt), y, w),
        fastwls.solve(spoilt, y, np.ma.array(w, mask=row)),
        fastwls.solve(spoilt, np.ma.array(y, mask=row), sigma=w**-0.5),
        fastwls.solve(spoilt, changed(y, 3, np.nan), w, missing="drop"),
        fastwls.solve(spoilt, y, changed(w, 3, np.nan), missing="drop"),
        fastwls.solve(spoilt, y, sigma=changed(w**-0.5, 3, np.nan), missing="drop"),
        fastwls.solve(X, changed(y + 0j, 3, complex(1, np.nan)), w, missing="drop"),
    ]
    assert_allclose(answers, np.tile(WITHOUT_ROW_3, (len(answers), 1)), rtol=1e-13)


def test_a_denormal_weight_makes_a_row_present():
    design, response, weights = ordinary(1000, 3)
    design[:, 2], weights[500] = np.arange(1000) == 500, 5e-324
    assert_allclose(design[500] @ fastwls.solve(design, response, weights), response[500])


@pytest.mark.parametrize("shape", [(30, 3), (3, 6), (400, 70)])
def test_ridge_adds_its_penalty(shape):
    design, response, weights = ordinary(*shape)
    for ridge in (2.5, np.arange(shape[1])):
        normal = design.T * weights @ design + ridge * np.eye(shape[1])
        assert_allclose(
            fastwls.solve(design, response, weights, ridge=ridge),
            np.linalg.solve(normal, design.T * weights @ response),
        )


def test_complex():
    (a, b, weights), (c, d, _) = ordinary(30, 4), ordinary(30, 4, seed=1)
    for design, response in (
        (a + 1j * c, b + 1j * d),
        (a, b + 1j * d),
        (a + 1j * c, np.column_stack([b, d])),
    ):
        assert_allclose(fastwls.solve(design, response, weights), by_numpy(design, response, weights))
    design = a + 1j * c
    assert_allclose(
        fastwls.solve(design, b, ridge=[1, 2, 3, 4]),
        np.linalg.solve(design.conj().T @ design + np.diag([1, 2, 3, 4]), design.conj().T @ b),
    )
    design[:, 3] = 2j * design[:, 0]
    with pytest.warns(fastwls.RankWarning, match="rank 3 but 4"):
        assert_allclose(fastwls.solve(design, b, weights), by_numpy(design, b, weights))


@pytest.mark.parametrize("function", [fastwls.solve, fastwls.fit])
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"weights": changed(w, 0, np.inf)}, ValueError, r"weights\[0\] is inf"),
        ({"weights": changed(w, [2, 5], -1)}, ValueError, r"weights\[2\] is -1.0.*non-negative"),
        ({"weights": changed(w, 2, -1), "missing": "drop"}, ValueError, r"weights\[2\]"),
        ({"weights": changed(w, 7, np.nan)}, ValueError, r"weights\[7\] is nan"),
        ({"weights": -1}, ValueError, "weights is -1"),
        ({"weights": 0 * w}, ValueError, "no rows"),
        ({"weights": w[:, None]}, ValueError, r"weights.ravel\(\)"),
        ({"weights": np.diag(w)}, ValueError, "np.diag"),
        ({"weights": w[:1]}, ValueError, "X has 8 rows but weights has 1"),
        ({"weights": w + 0j}, TypeError, "weights must be real"),
        ({"weights": w, "sigma": w}, ValueError, "not both"),
        ({"sigma": changed(w, 4, 0)}, ValueError, r"sigma\[4\] is 0.0.*positive"),
        ({"sigma": changed(w, [1, 2], [1e-300, 1e300])}, ValueError, r"sigma\[1\].*range"),
        ({"X": changed(X, (5, 1), np.nan)}, ValueError, r"X\[5, 1\] is nan"),
        ({"X": changed(X, (5, 1), -np.inf), "missing": "drop"}, ValueError, r"X\[5, 1\] is -inf"),
        ({"X": changed(X, (5, 1), np.nan), "y": np.column_stack([y, y])}, ValueError, r"X\[5, 1\]"),
        ({"X": X[:0], "y": y[:0]}, ValueError, "no rows"),
        ({"X": 3}, ValueError, "X is a scalar"),
        ({"X": pl.LazyFrame(X)}, TypeError, "lazy frame"),
        ({"X": None}, TypeError, "X must be an array"),
        ({"X": [[1, 2], [3]]}, ValueError, "X must be rectangular"),
        ({"X": X.astype(str)}, TypeError, "X must hold numbers"),
        ({"X": np.arange(8).astype("M8[D]")}, TypeError, "times"),
        ({"y": scipy.sparse.csr_array(X)}, TypeError, "sparse"),
        ({"X": pd.DataFrame({"x": y, "city": list("12345678")})}, TypeError, "column 'city' of X"),
        ({"X": pl.DataFrame({"x": y, "city": list("abcdefgh")})}, TypeError, "column 'city' of X"),
        ({"X": pd.DataFrame(X), "weights": pd.Series(w)[::-1]}, ValueError, "index of weights"),
        ({"y": changed(y, 6, np.inf)}, ValueError, r"y\[6\] is inf"),
        ({"y": np.column_stack([y, changed(y, 6, np.nan)])}, ValueError, r"y\[6, 1\] is nan \(row 6"),
        (
            {"y": np.column_stack([y, y]), "weights": changed(np.ones((8, 2)), (4, 1), -2)},
            ValueError,
            r"weights\[4, 1\]",
        ),
        ({"y": np.column_stack([y, y]), "weights": changed(w, 4, -2)}, ValueError, r"weights\[4\]"),
        ({"y": y[:7]}, ValueError, "X has 8 rows but y has 7"),
        ({"y": np.ones((3, 8))}, ValueError, r"X\[None\]"),
        ({"y": np.ones((3, 8, 1))}, ValueError, r"X\[None\]"),
        ({"X": np.stack([X, X]), "y": np.ones((3, 8))}, ValueError, "do not broadcast"),
        ({"X": np.stack([X, changed(X, (2, 0), np.nan)])}, ValueError, r"X\[1, 2, 0\]"),
        ({"missing": "skip"}, ValueError, "missing is 'skip'"),
        ({"rcond": "small"}, TypeError, "rcond"),
    ],
)
def test_errors(function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(**{"X": X, "y": y} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ridge": -1}, "ridge is -1"),
        ({"ridge": [0, np.nan]}, r"ridge\[1\]"),
        ({"ridge": [1, 2, 3]}, "each of the 2"),
        ({"method": "svd"}, "method"),
    ],
)
def test_errors_in_options(arguments, message):
    with pytest.raises(ValueError, match=message):
        fastwls.solve(X, y, **arguments)


@pytest.mark.parametrize("shape", [(50_000, 5), (900, 100), (600, 420), (5, 200)])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_values_are_found_on_every_path(shape, bad, capfd):
    design, response, weights = ordinary(*shape)
    last = shape[0] - 1
    for method in ("auto", "lapack"):
        with pytest.raises(ValueError, match=rf"X\[{last}, 2\]"):
            fastwls.solve(changed(design, (last, 2), bad), response, weights, method=method)
        with pytest.raises(ValueError, match=rf"y\[{last}\]"):
            fastwls.solve(design, changed(response, last, bad), weights, method=method)
    assert capfd.readouterr() == ("", "")


def test_warnings_point_at_the_caller():
    with pytest.warns(getattr(np, "RankWarning", None) or np.exceptions.RankWarning) as caught:
        fastwls.solve(X[:, [0, 0]].tolist(), y)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_dict_is_refused_with_the_remedy():
    with pytest.raises(TypeError, match=r"X is a dict; pass pandas.DataFrame\(X\)"):
        fastwls.solve({"a": [1, 2, 3]}, [1, 2, 3])
    with pytest.raises(TypeError, match=r"ridge is a dict; .*pandas.Series\(ridge\)"):
        fastwls.solve([1, 2, 3], [1, 2, 3], ridge={"a": 1})
