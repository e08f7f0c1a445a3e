"""`solve` inside numba's compiled functions, which find it through the installed package's entry point."""

import pickle
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import fastwls
import numba
import numpy as np
import pytest
from fastwls import solve
from numba.core.errors import TypingError
from numpy.testing import assert_array_equal

rng = np.random.default_rng(14)
X, y, w = rng.normal(size=(40, 4)), rng.normal(size=40), rng.uniform(0.1, 2, 40)
X32, y32, w32 = (array.astype(np.float32) for array in (X, y, w))


@numba.njit(nogil=True)
def compiled(X, y, weights=None):
    return fastwls.solve(X, y, weights)


@numba.njit(parallel=True)
def in_parallel(X, y, w):
    direct, indirect = np.zeros((len(X), X.shape[2])), np.zeros((len(X), X.shape[2]))
    for i in numba.prange(len(X)):
        direct[i] = fastwls.solve(X[i], y[i], w[i])
        indirect[i] = compiled(X[i], y[i], w[i])
    return direct, indirect


def assert_same(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert_array_equal(found, expected)


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


CASES = {
    "plain": (X, y, w),
    "omitted weights": (X, y),
    "None": (np.asfortranarray(X), y, None),
    "strided": (X[::-2, ::-1], y[::2], w[::-2]),
    "read-only": (np.broadcast_to(X, X.shape), np.broadcast_to(y, 40), np.broadcast_to(2.0, 40)),
    "float32": (X32, y32, w),
    "mixed": (X32, y, w32),
    "integers": ((9 * X).astype(np.int64), (9 * y).astype(np.int32), w > 0.5),
    "converted": ((9 * X).astype(np.int16), y32, np.uint16(3)),
    "one column": (X[:, 1], y, 3),
    "no axes": (X32[:, 0].copy(), y32, np.array(0.3)),
    "responses": (X32, X32[:, ::-1] ** 2, True),
    "one response": (X, y[:, None].copy(), w),
    "no response": (X, np.empty((40, 0)), w),
    "tuples": (((1, 0), (1, 1), (1, 2)), (1.0, 2.0, 4.0), None),
    "absent row": (changed(X, 3, np.nan), y, changed(w, 3, 0)),
    "no columns": (np.empty((40, 0)), y, w),
}


@pytest.mark.parametrize("name", CASES)
def test_as_python(name):
    assert_same(compiled(*CASES[name]), solve(*CASES[name]))


def test_ways_to_call():
    @numba.njit
    def ways(X, y, w, is_weighted):
        optional = w if is_weighted else None
        return solve(X, y), solve(X, y, weights=w), solve(y=y, weights=2, X=X), solve(X, y, optional)

    for is_weighted in (True, False):
        for found, expected in zip(
            ways(X, y, w, is_weighted), ways.py_func(X, y, w, is_weighted), strict=True
        ):
            assert_same(found, expected)


@pytest.mark.parametrize(
    "problem",
    [
        (changed(X, (..., 3), X[:, 0] / 3), y, w),
        (changed(X32, (..., 3), X32[:, 0] / 3), y32, w),
        (X[:2], y[:2], w[:2]),
    ],
)
def test_minimum_norm(problem):
    with pytest.warns(fastwls.RankWarning):
        expected = solve(*problem)
    assert_same(compiled(*problem), expected)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ((X, y[1:], w), "X has 40 rows, but y has 39"),
        ((X, y, w[:1]), "X has 40 rows, but weights has 1"),
        ((X, y, changed(w, 3, -2)), "weights[3] is -2: weights must be finite and non-negative"),
        ((changed(X, (5, 1), np.nan), y, w), "X[5, 1] is nan"),
        ((X, changed(y, 6, np.inf), w), "y[6] is inf"),
        ((X, y, 0 * w), "no rows"),
        ((X[:0], y[:0], w[:0]), "no rows"),
    ],
)
def test_bad_input(problem, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        compiled(*problem)
    with ThreadPoolExecutor(1) as pool:
        error = pool.submit(compiled, *problem).exception()
    assert isinstance(error, ValueError)
    assert message in str(pickle.loads(pickle.dumps(error)))


def test_compiled_code_can_catch_the_error():
    @numba.njit
    def succeeds(X, y, w):
        try:
            solve(X, y, w)
        except Exception:
            return False
        return True

    assert [succeeds(X, y, -w), succeeds(X, y, w)] == [False, True]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X, y: solve(X, y, ridge=1.0), "takes only X, y and weights, not ridge"),
        (lambda X, y: solve(X[None], y), "X must have 1 or 2 dimensions, but has 3"),
        (lambda X, y: solve(X, y, X), "weights must have 0 or 1 dimensions, but has 2"),
        (lambda X, y: solve(X, y, 1j), "weights must be an array of real numbers"),
    ],
)
def test_unsupported_calls(function, message):
    with pytest.raises(TypingError, match=message):
        numba.njit(function)(X, y)


def test_prange():
    stack = rng.normal(size=(64, 30, 4)), rng.normal(size=(64, 30)), rng.uniform(0.1, 2, (64, 30))
    expected = np.array(list(map(solve, *stack)))
    assert_array_equal(in_parallel(*stack), [expected] * 2)

    # An exception would skip the rest of a thread's share, and on any thread but the first be lost.
    bad = [1, 33, 60]
    stack[2][bad, 0], expected[bad] = -1, np.nan
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_array_equal(in_parallel(*stack), [expected] * 2)
        assert np.isnan(in_parallel(stack[0], stack[1][:, 1:].copy(), stack[2])).all()
    assert {warning.category for warning in caught} == {RuntimeWarning}
    assert "NaN in a parallel loop, which cannot raise: weights must be" in str(caught[0].message)
    assert "y has 29" in str(caught[-1].message)


CACHED = """
import numba
import numpy as np
from numba.core.runtime import rtsys

import fastwls

@numba.njit(cache=True)
def slope(x, y, w):
    return fastwls.solve(x, y, w)[0]

x = np.arange(1.0, 9)
print(round(slope(x, 2 * x, x), 9))
allocated = rtsys.get_allocation_stats()
try:
    slope(x, x, -x)
except ValueError as error:
    print(str(error).partition(":")[0])
print("kept", allocated.alloc - allocated.free, "hits", sum(slope.stats.cache_hits.values()))
"""


def test_cache(run_python, tmp_path):
    (tmp_path / "cached.py").write_text(CACHED)
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import cached"
    for hits in (0, 1):
        printed = run_python(code, NUMBA_NRT_STATS="1", PYTHONWARNINGS="error")
        assert printed == f"2.0\nweights[0] is -1\nkept 0 hits {hits}\n"


def test_neither_package_imports_the_other(run_python):
    assert run_python("import sys, fastwls; print('numba' in sys.modules)") == "False\n"
    assert run_python("import sys, numba; print('fastwls' in sys.modules)") == "False\n"
