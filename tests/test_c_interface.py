"""A C extension and a Cython loop, compiled against the installed package, get what `solve` returns."""

import ctypes
import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fastwls
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from test_fuzz import arrays as any_arrays
from test_fuzz import fuzz, problems

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="compiles with Linux's options")

SOURCES = Path(__file__).parent / "extensions"
HEADER = Path(fastwls.get_include(), "fastwls.h")
INCLUDES = ["-I", fastwls.get_include(), "-isystem", sysconfig.get_path("include")]
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
TYPES = {"float64": 1, "float32": 2, "int64": 3, "int32": 4, "uint8": 5, "bool": 5}
OK, NOT_IMPORTED, ARGUMENT, WEIGHT, BAD_X, BAD_Y, NO_ROWS, NO_MEMORY, FAILED = range(9)


def build(folder, name, *arguments):
    library = folder / f"{name}.so"
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-shared", "-fPIC", *INCLUDES, *arguments, "-o", library], check=True)
    spec = importlib.util.spec_from_file_location(name, library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def build_cython(folder, name, source):
    (folder / f"{name}.pyx").write_text(source)
    subprocess.run([sys.executable, "-m", "cython", "-3", folder / f"{name}.pyx"], check=True)
    return build(folder, name, "-fopenmp", folder / f"{name}.c")


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    module = build(tmp_path_factory.mktemp("c"), "caller", "-std=c99", *STRICT, *SOURCES.glob("*.c"))
    assert module.solve(0, 0, 1, None, None, None, 0) == (NOT_IMPORTED, -1, "call import_fastwls() first")
    module.load()
    return module


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    return build_cython(tmp_path_factory.mktemp("cython"), "loop", (SOURCES / "loop.pyx").read_text())


def described(array):
    return None if array is None else (array.ctypes.data, TYPES[array.dtype.name], *(*array.strides, 0)[:2])


def solve(caller, X, y, w=None):
    """Return the coefficients, the status, the rank and the last error."""
    coef = np.full((*y.shape[1:], X.shape[1]), 7.0)
    responses = y.shape[1] if y.ndim == 2 else 1
    return coef.T, *caller.solve(*X.shape, responses, *map(described, (X, y, w)), coef.ctypes.data)


def assert_as_python(caller, X, y, w=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwls.RankWarning)
        expected, full = fastwls.solve(X, y, w), fastwls.solve(X, y, w, full=True)
    coef, status, rank, _ = solve(caller, X, y, w)
    assert (status, rank) == (OK, np.min(full.rank))
    assert_array_equal(coef.astype(expected.dtype), expected)
    return full


def draw(*shape):
    rng = np.random.default_rng(shape)
    return rng.normal(size=shape), rng.normal(size=shape[:-1]), rng.uniform(0.1, 2, shape[:-1])


def hard_problems():
    X, y, w = draw(60, 5)
    t = np.linspace(1, 2, 60)
    yield from (draw(*shape) for shape in [(1, 1), (30, 4), (3, 9), (40, 150), (500, 220), (30_000, 12)])
    yield from ((np.vander(t, p), y, w) for p in (4, 6, 9, 12, 16))
    yield np.column_stack([X, X @ np.arange(5) / 3]), y, w
    yield X, y, np.logspace(-150, 150, 60)
    yield np.vander(t, 8), y, np.logspace(-100, 0, 60) ** 2
    X, y, w = draw(300, 220)
    yield np.column_stack([X, X[:, :30] / 3 + X[:, 30:60]]), y, w


def test_every_kind_of_problem_from_many_threads(caller):
    cases = list(hard_problems())
    expected = [assert_as_python(caller, *problem) for problem in cases]
    assert {"cholesky", "cholesky_refined", "minimum_norm", "multiprecision"} <= {s.path for s in expected}
    alone = [solve(caller, *problem)[0] for problem in cases]
    with ThreadPoolExecutor(6) as pool:
        together = pool.map(lambda problem: solve(caller, *problem)[0], cases * 3)
        for found, coef in zip(together, alone * 3, strict=True):
            assert_array_equal(found, coef)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("which", [(0,), (1,), (2,), (0, 1, 2)])
def test_element_types(caller, dtype, which):
    arrays = [np.maximum(9 * array, 0) for array in draw(50, 4)]
    assert_as_python(caller, *(a.astype(dtype) if i in which else a for i, a in enumerate(arrays)))


def test_strides(caller):
    X, y, w = draw(90, 6)
    unaligned = np.zeros(X.nbytes + 1, np.uint8)[1:].view(float).reshape(X.shape)
    unaligned[:] = X
    assert_as_python(caller, X, y)
    assert_as_python(caller, unaligned, y, np.broadcast_to(2.5, 90))
    assert_as_python(caller, np.asfortranarray(X), y, w)
    assert_as_python(caller, X[::-3, ::-2], y[::3], w[::-3])
    assert_as_python(caller, np.broadcast_to(X[:, :1], (90, 3)), y, w)


@pytest.mark.parametrize("responses", [1, 3, 400])
def test_responses(caller, responses):
    X, _, w = draw(40, 5)
    assert_as_python(caller, X, draw(40, responses)[0], w)


def test_float32_has_its_own_rank_rule(caller):
    X, y, _ = draw(100, 3)
    X = np.column_stack([X, X @ [0.3, 0.7, 0.1]]).astype(np.float32)
    assert assert_as_python(caller, X, y).rank == 3
    assert assert_as_python(caller, X.astype(float), y).rank == 4


def test_no_columns_and_absent_rows(caller):
    X, y, w = draw(20, 3)
    assert solve(caller, X[:, :0], y, w)[1:3] == (OK, 0)
    X[4, 1], y[4], w[4] = np.nan, np.inf, 0
    assert_as_python(caller, X, y, w)


def test_coefficients_may_overwrite_the_input(caller):
    X, y, w = np.vander(np.linspace(1, 2, 60), 6), *draw(60, 6)[1:]
    expected = fastwls.solve(X, y, w)
    assert caller.solve(60, 6, 1, *map(described, (X, y, w)), y.ctypes.data)[0] == OK
    assert_array_equal(y[:6], expected)


@pytest.mark.parametrize("shape", [(20, 3), (8, 30), (5000, 40)])
@pytest.mark.parametrize(
    ("which", "index", "value", "status", "message"),
    [
        (0, (5, 2), -np.nan, BAD_X, "X[5, 2] is nan: X must be finite"),
        (1, 7, -np.inf, BAD_Y, "y[7] is -inf: y must be finite"),
        (2, 3, -1.5, WEIGHT, "weights[3] is -1.5: weights must be finite and non-negative"),
        (2, 3, np.nan, WEIGHT, "weights[3] is nan"),
        (2, 3, np.inf, WEIGHT, "weights[3] is inf"),
        (2, ..., 0, NO_ROWS, "no rows are left"),
    ],
)
def test_bad_values(caller, shape, which, index, value, status, message):
    arrays = draw(*shape)
    arrays[0][0, 0], arrays[2][0] = np.nan, 0  # an absent row, which is not to blame
    arrays[which][index] = value
    coef, *report, error = solve(caller, *arrays)
    assert report == [status, 0]
    assert np.isnan(coef).all()
    assert error.startswith(message)
    assert error.endswith(caller.message(status))


def test_bad_arguments_write_nothing(caller):
    arrays, coef = draw(20, 3), np.zeros(3)
    sound = [20, 3, 1, *map(described, arrays), coef.ctypes.data]
    for position, value, message in [
        (0, -1, "-1 rows"),
        (0, 2**62, "rows"),
        (1, -3, "-3 columns"),
        (2, 0, "0 responses"),
        (3, (0, 1, 24, 8), "X is NULL"),
        (4, (arrays[1].ctypes.data, 0, 8, 0), "y has the unknown type 0"),
        (5, (arrays[2].ctypes.data, 6, 8, 0), "weights has the unknown type 6"),
        (6, 0, "coef is NULL"),
    ]:
        status, rank, error = caller.solve(*sound[:position], value, *sound[position + 1 :])
        assert (status, rank) == (ARGUMENT, -1)
        assert message in error
    assert not coef.any()
    assert caller.solve(0, 3, 1, (0, 1, 0, 0), (0, 1, 0, 0), None, coef.ctypes.data)[0] == NO_ROWS


@pytest.mark.process
def test_a_lack_of_memory_is_a_status(caller):
    X = np.broadcast_to(1.0, (2**23, 2**23))  # no address space holds its factor
    assert solve(caller, X, X[0])[1:] == (NO_MEMORY, 0, caller.message(NO_MEMORY))


def test_every_status_has_its_own_message(caller):
    assert len({caller.message(status) for status in range(FAILED + 2)}) == FAILED + 2


@pytest.mark.parametrize(("versions", "is_accepted"), [((2, 1), False), ((1, 0), False), ((1, 9), True)])
def test_versions(caller, monkeypatch, versions, is_accepted):
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    table, name = np.array(versions, np.int32), b"fastwls._core.c_api"
    with monkeypatch.context() as patch:
        capsule = signature(("PyCapsule_New", ctypes.pythonapi))(table.ctypes.data, name, None)
        patch.setattr(fastwls._core, "c_api", capsule)
        if is_accepted:
            caller.load()
        else:
            with pytest.raises(ImportError, match=r"version 1\.1 .* has {}\.{}; rebuild".format(*versions)):
                caller.load()
    caller.load()


def test_a_release_without_the_interface(caller, monkeypatch):
    monkeypatch.delattr(fastwls._core, "c_api")
    with pytest.raises(ImportError, match="no C interface"):
        caller.load()


def test_the_header_is_also_cpp():
    command = [os.environ.get("CXX", "c++"), "-std=c++11", *STRICT, *INCLUDES, "-fsyntax-only", "-xc++", "-"]
    subprocess.run(command, input=b"#include <fastwls.h>", check=True)


def test_cython_declares_all_of_the_header():
    header = HEADER.read_text()
    public = re.findall(r"static inline [^(]* (\w+)\(", header)
    public += re.findall(r"FASTWLS_\w+", " ".join(re.findall(r"enum \{.*?\}", header, re.DOTALL)))
    assert len(public) > 20
    assert set(public) <= set(re.findall(r"\w+", HEADER.with_name("__init__.pxd").read_text()))


@pytest.mark.parametrize("shape", [(400, 30, 4), (8, 300, 220)])
def test_cython_prange(loop, shape):
    X, y, w = draw(*shape)
    X = X[:, ::-1]
    X[2, :, 1], w[-1, 5] = X[2, :, 0] / 3 + X[2, :, 2], -1
    coef, report = np.empty(shape[::2]), np.empty((shape[0], 3), np.int64)
    loop.solve_all(X, y, w, coef, report)
    with pytest.warns(fastwls.RankWarning):
        assert_array_equal(coef[:-1], list(map(fastwls.solve, X[:-1], y, w)))
    status, rank, thread = report.T
    assert list(status) == [loop.STATUSES["ok"]] * (shape[0] - 1) + [loop.STATUSES["weight"]]
    assert list(rank[:4]) == [shape[2], shape[2], shape[2] - 1, shape[2]]
    assert np.isnan(coef[-1]).all()
    assert len(set(thread)) > 1


def test_the_examples_in_the_docs(tmp_path):
    page = (SOURCES.parents[1] / "docs/c-interface.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    command = [os.environ.get("CC", "cc"), "-std=c99", *STRICT, *INCLUDES, "-fsyntax-only", "-xc", "-"]
    subprocess.run(command, input=blocks["c"], text=True, check=True)

    X, y, _ = draw(5, 20, 3)
    coef, status = np.empty((5, 3)), np.ones(5, np.intc)
    build_cython(tmp_path, "example", blocks["cython"]).solve_all(X, y, coef, status)
    assert not status.any()
    assert_array_equal(coef, list(map(fastwls.solve, X, y)))


@fuzz
@given(problems(), st.integers(0, 3), st.booleans(), st.data())
def test_any_values_get_pythons_answer_or_its_refusal(caller, problem, responses, is_weighted, data):
    X, y, w = problem
    y = data.draw(any_arrays((len(y), responses))) if responses else y
    problem = [
        array if array.dtype.name in TYPES and array.dtype.isnative else array.real.astype(float)
        for array in (X, y, w)[: 2 + is_weighted]
    ]
    coef, status, rank, _ = solve(caller, *problem)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected, full = fastwls.solve(*problem), fastwls.solve(*problem, full=True)
    except ValueError:
        assert status in (WEIGHT, BAD_X, BAD_Y, NO_ROWS)
        assert rank == 0
        assert np.isnan(coef).all()
    else:
        assert (status, rank) == (OK, np.min(full.rank))
        assert_array_equal(coef.astype(expected.dtype), expected)
