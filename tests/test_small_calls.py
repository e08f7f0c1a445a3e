"""The shortcuts for small calls give what the general code does."""

import fastwls
import numpy as np
import pytest
from fastwls import _core
from numpy.testing import assert_allclose, assert_array_equal
from problems import changed, ordinary

X, y, w = ordinary(50, 4)
DEFAULTS = {"X": X, "y": y, "weights": None, "sigma": None, "rcond": None, "missing": "raise"}


@pytest.mark.parametrize(
    "given",
    [
        {"rcond": 1e-9},
        {"penalty": np.diff(np.eye(4, dtype=int), axis=0)},
        {"weights": 2, "ridge": np.float32(0.5)},
        {"sigma": np.float64(3), "ridge": [0, 1, 2.5, 3]},
        {"X": X[:, 1], "weights": w},
        {"X": X[:, 1], "y": X[:, 2:]},
        {"X": X.tolist(), "y": tuple(y), "weights": list(range(50))},
        {"X": X.astype("f"), "y": y.tolist()},
    ],
    ids="-".join,
)
def test_solve_takes_options_natively(given):
    arguments = (
        DEFAULTS
        | {"ridge": 0.0, "penalty": None, "bounds": None, "constraints": None, "method": "auto"}
        | given
    )
    native = _core.solve_plain(*arguments.values(), None, None)
    assert_array_equal(native, fastwls.solve(**arguments, full=True).coef, strict=True)


@pytest.mark.parametrize(
    "rows", [[[1.0, 2.0], [3.0]], [[1.0], 2.0], [1.0, [2.0]], [[1.0], ["2"]], [[2**70], [1]]]
)
def test_odd_lists_are_left_to_the_general_code(rows):
    assert _core.lstsq_plain(rows, [1.0, 2.0], None, None, None) is None


def test_lstsq_takes_lists_natively():
    native = _core.lstsq_plain(X.tolist(), y.tolist(), None, None, None)
    for ours, theirs in zip(native, fastwls.lstsq(X, y), strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    "given",
    [
        {"weights": w},
        {"sigma": w, "intercept": True},
        {"sigma": w, "scale": "estimate"},
        {"scale": 2, "rcond": 1e-9},
        {"y": changed(y, 3, np.nan), "missing": "drop"},
        {"X": X.astype("f"), "y": y.astype("f")},
        {"X": changed(X, np.s_[:, 2], 7.0), "y": y + 100},
        {"y": X[:, 0] * 2},
        {"X": X[:4], "y": y[:4]},
        {"X": X[:4], "y": np.full(4, 0.1), "weights": w[:4]},
        {"y": y * 1e200, "scale": 3.0},
    ],
    ids="-".join,
)
def test_one_fit_is_a_stack_of_one(given):
    arguments = DEFAULTS | given
    assert _core.fit_plain(*(arguments[name] for name in DEFAULTS), False) is not None
    alone, stack = fastwls.fit(**arguments), fastwls.fit(**arguments | {"X": arguments["X"][None]})
    for name in ("coef", "rank", "stderr", "cov", "tvalues", "pvalues", "r2", "resid"):
        ours, theirs = getattr(alone, name), getattr(stack, name)[0]
        assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)
        assert_allclose(ours, theirs, rtol=1e-13)
    assert_allclose(alone.conf_int(), stack.conf_int()[0], rtol=1e-13)
    assert_array_equal(alone.cov, alone.cov.T)
