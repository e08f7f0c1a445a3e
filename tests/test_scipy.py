"""`fastwls.scipy` follows SciPy, except where it is plainly wrong."""

import inspect

import exact
import fastwls
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.optimize
from fastwls.scipy import lstsq, nnls
from numpy.testing import assert_allclose, assert_array_equal
from problems import changed, each_hard_kind, hard, noise, ordinary

# Earlier releases differ in shapes, batches and signatures, and their tests ask for those.
SCIPY = np.lib.NumpyVersion(scipy.__version__)
follows_scipy = pytest.mark.skipif(SCIPY < "1.17.0", reason="this is the behaviour of SciPy 1.17")
# Later ones return the same numbers in other types, as docs/migrating.md says.
HAS_OUR_TYPES = SCIPY < "1.18.0"
A, B, _ = ordinary(8, 3)


def assert_same(ours, theirs):
    narrow = ours[0].dtype.char in "fF"
    for mine, reference in zip(ours, theirs, strict=True):
        assert np.shape(mine) == np.shape(reference)
        if HAS_OUR_TYPES:
            assert (type(mine), np.asarray(mine).dtype) == (type(reference), np.asarray(reference).dtype)
        if reference is not None:
            assert_allclose(mine, reference, rtol=1e-4 if narrow else 1e-10, atol=1e-5 if narrow else 1e-12)


@follows_scipy
def test_scipys_own_tests_pass_with_ours_swapped_in(run_python):
    output = run_python(
        """
import sys, pytest, fastwls, scipy.linalg, scipy.optimize
scipy.linalg.lstsq, scipy.optimize.nnls = fastwls.scipy.lstsq, fastwls.scipy.nnls
tests = ["linalg.tests.test_basic::TestLstsq", "optimize.tests.test_nnls::TestNNLS"]
# The last two came with SciPy 1.18.
differing = "maxiter or deprecation or test_overwrite or test_rank_deficient_residuals"
options = ["-q", "-p", "no:cacheprovider", "-k", f"not ({differing})", "--pyargs"]
status = pytest.main(options + ["scipy." + test for test in tests])
assert sys.modules["scipy.linalg.tests.test_basic"].lstsq is fastwls.scipy.lstsq
assert sys.modules["scipy.optimize.tests.test_nnls"].nnls is fastwls.scipy.nnls
sys.exit(status)
""",
        PYTEST_ADDOPTS="",  # ours may make errors of the warnings in SciPy's own conftest
    )
    assert " passed" in output


def test_it_loads_on_demand_and_without_scipy(run_python):
    code = """
import sys
sys.modules["scipy"] = None
import fastwls
print("fastwls.scipy" in sys.modules, fastwls.scipy.nnls([[1], [0]], [-3, 4])[1])
"""
    assert run_python(code).split() == ["False", "5.0"]


@follows_scipy
@pytest.mark.parametrize(("ours", "theirs"), [(lstsq, scipy.linalg.lstsq), (nnls, scipy.optimize.nnls)])
def test_signatures(ours, theirs):
    mine, reference = (
        [
            (p.name, p.kind, p.default)
            for p in inspect.signature(function).parameters.values()
            if p.name != "atol"
        ]
        for function in (ours, theirs)
    )
    assert mine == reference


@follows_scipy
@pytest.mark.parametrize("shape", [(9, 3), (3, 3), (2, 5), (4, 1), (0, 2), (4, 0)])
@pytest.mark.parametrize("k", [(), (1,), (3,)])
@pytest.mark.parametrize("driver", [None, "gelss", "gelsy"])
def test_lstsq_shapes(shape, k, driver):
    a, b = noise(*shape), np.cos(noise(shape[0], *k))
    assert_same(lstsq(a, b, lapack_driver=driver), scipy.linalg.lstsq(a, b, lapack_driver=driver))


@follows_scipy
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("first", "?BhiqefdgFDG")
def test_lstsq_dtypes(first):
    a = np.abs(noise(12, 3) * 2).round().astype(first)
    for second in "BqefdFD":
        b = np.abs(noise(12) * 9).astype(second)
        assert_same(lstsq(a, b), scipy.linalg.lstsq(a, b))


@follows_scipy
@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((2, 3, 6, 2), (6,)),
        ((4, 6, 2), (6, 3)),
        ((6, 2), (4, 6, 1)),
        ((2, 1, 6, 2), (3, 6, 2)),
        ((3, 2, 6), (2,)),
    ],
)
def test_lstsq_batches(a_shape, b_shape):
    a, b = noise(*a_shape), np.cos(noise(*b_shape))
    assert_same(lstsq(a, b), scipy.linalg.lstsq(a, b))
    assert_same(lstsq(a, b, lapack_driver="gelsy")[:3], scipy.linalg.lstsq(a, b, lapack_driver="gelsy")[:3])


def test_a_deficient_member_has_no_residue():
    x, residues, rank, _ = lstsq([A, A[:, [0, 1, 1]]], B)
    assert rank.tolist() == [3, 2]
    assert_allclose(residues, [((A @ x[0] - B) ** 2).sum(), np.nan])
    assert_allclose(x[1], exact.solve(A[:, [0, 1, 1]], B, np.ones(8)))


@pytest.mark.parametrize("cond", [-1, 0, 1e-9, 1e-3, 0.5])
def test_lstsq_cond(cond):
    a = A * [1, 1e-2, 1e-5]
    ours, theirs = lstsq(a, B, cond), scipy.linalg.lstsq(a, B, cond if HAS_OUR_TYPES else max(cond, 0))
    assert ours[2] == theirs[2]
    assert_allclose(ours[0], theirs[0], rtol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lstsq_sees_dependence_at_the_precision_of_the_type(dtype):
    celsius = (10 * noise(30)).astype(dtype)
    a = np.column_stack([np.ones(30, dtype), celsius, celsius * dtype(1.8) + dtype(32)])
    for design in (a, a * np.complex64(1j)):
        x, _, rank, _ = lstsq(design, np.cos(celsius))
        assert rank == 2
        assert_allclose(x, scipy.linalg.lstsq(design, np.cos(celsius), 1e-6)[0], rtol=1e-3)
    assert lstsq(A.astype(dtype) * np.array([1, 1, 1e9], dtype), B.astype(dtype))[2] == 3


def test_lstsq_keeps_time_stamps():
    t = 1.8e9 + np.arange(10.0)
    assert_allclose(lstsq(np.column_stack([t, np.ones(10)]), 0.5 * np.arange(10))[0], [0.5, -9e8], rtol=1e-12)


def test_nothing_is_overwritten():
    a, b = np.asfortranarray(A), B.copy()
    lstsq(a, b, overwrite_a=True, overwrite_b=True)
    nnls(a, b)
    assert_array_equal(a, A)
    assert_array_equal(b, B)


@pytest.mark.parametrize("function", [lstsq, nnls])
def test_masks_are_honoured_and_labels_go_by_position(function):
    assert_same(function(A, np.ma.masked_invalid(changed(B, 0, np.nan))), function(A[1:], B[1:]))
    assert_same(function(pd.DataFrame(A), pd.Series(B, index=range(8, 0, -1))), function(A, B))
    assert_same(function(A.tolist(), B.tolist()), function(A, B))


def test_each_member_has_its_own_mask():
    x = lstsq(np.ma.masked_invalid([A, changed(A, (0, 1), np.nan)]), B)[0]
    assert_allclose(x, [lstsq(A, B)[0], lstsq(A[1:], B[1:])[0]])


@pytest.mark.parametrize(("function", "name"), [(lstsq, "a"), (nnls, "A")])
def test_bad_input(function, name):
    units = pytest.importorskip("astropy.units")
    for a, b, error, message in [
        (changed(A, (2, 1), np.inf), B, ValueError, rf"{name}\[2, 1\] is inf"),
        (A, changed(B, 3, np.nan), ValueError, r"b\[3\] is nan"),
        (A[:, :0], changed(B, 3, np.nan), ValueError, r"b\[3\] is nan"),
        (A[:, 0], B, ValueError, "2D"),
        (A, B[1:], ValueError, "rows"),
        (A, 1.0, ValueError, "shape"),
        (A, B * units.m, TypeError, "b has units"),
        (A.astype(str), B, TypeError, f"{name} must hold numbers"),
    ]:
        with pytest.raises(error, match=message):
            function(a, b)


def test_what_lstsq_alone_refuses():
    with pytest.raises(ValueError, match="driver"):
        lstsq(A, B, lapack_driver="gels")
    with pytest.raises(ValueError, match=r"member \(1,\).*b\[3, 0\] is inf"):
        lstsq(A, np.array([B, changed(B, 3, np.inf)])[..., None])
    with pytest.raises(ValueError, match="zero-size"):
        lstsq(np.empty((0, 8, 3)), B)
    assert np.isnan(lstsq(A, changed(B, 3, np.nan), check_finite=False)[0]).all()


@pytest.mark.parametrize("shape", [(1, 1), (50, 5), (7, 7), (200, 30), (500, 140)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, int])
def test_nnls_agrees(shape, dtype):
    a, b = ((9 * part).astype(dtype) for part in ordinary(*shape)[:2])
    x, norm = scipy.optimize.nnls(a, b)
    for given in (b, b[:, None]):
        assert_same(nnls(a, given, maxiter=1), (x, float(norm)))
    assert_array_equal(nnls(a, b)[0] == 0, x == 0)


@each_hard_kind
def test_nnls_on_hard_problems(kind):
    a, b, _ = hard(kind, 0)
    x, norm = nnls(a, b)
    ones = np.ones(len(b))
    exact.assert_minimiser(x, a, b, ones, bounds=(0, None))
    residual = exact.rational(a) @ exact.rational(x) - exact.rational(b)
    assert norm == pytest.approx(exact.root(residual @ residual), rel=1e-9, abs=1e-14 * np.abs(b).max())


def test_nnls_is_silent_about_deficiency():
    for a, b in ((A[:, [0, 1, 1, 2]], B), (A.T, B[:3]), (0 * A, B)):
        x, norm = nnls(a, b)
        exact.assert_minimiser(x, a, b, np.ones(len(b)), unique=False, bounds=(0, None))
        assert norm == pytest.approx(np.linalg.norm(a @ x - b), abs=1e-14)


def test_nnls_of_nothing():
    assert_same(nnls(A[:0], B[:0]), (np.zeros(3), 0.0))
    assert_same(nnls(A[:, :0], B), (np.zeros(0), float(np.linalg.norm(B))))


def test_nnls_refuses_complex_numbers():
    with pytest.raises(TypeError, match="real"):
        fastwls.scipy.nnls(A * 1j, B)
