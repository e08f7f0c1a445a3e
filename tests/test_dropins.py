"""lstsq and polyfit follow NumPy, except where it is plainly wrong."""

import warnings

import exact
import fastwls
import numpy as np
import pytest
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose
from problems import (
    HARD_KINDS,
    LINE_COEF,
    LINE_W,
    LINE_X,
    LINE_Y,
    changed,
    extreme_magnitudes,
    hard,
    ordinary,
    wild_units,
)


def assert_same(ours, theirs, tolerance=1e-9):
    assert type(ours) is tuple
    for mine, reference in zip(ours, theirs, strict=True):
        assert (type(mine), np.shape(mine), np.asarray(mine).dtype) == (
            type(reference),
            np.shape(reference),
            np.asarray(reference).dtype,
        )
        assert_allclose(mine, reference, rtol=tolerance, atol=tolerance)


@pytest.mark.skipif(np.__version__ < "2", reason="these are NumPy 2's tests")
def test_numpys_own_tests_pass_with_ours_swapped_in(run_python):
    output = run_python(
        """
import sys, numpy, pytest, fastwls
numpy.linalg.lstsq, numpy.polyfit = fastwls.lstsq, fastwls.polyfit
modules = ["linalg.tests.test_linalg", "linalg.tests.test_regression"]
modules += ["lib.tests.test_polynomial", "lib.tests.test_regression"]
options = ["-q", "-p", "no:cacheprovider", "-k", "(lstsq or polyfit) and not test_rcond", "--pyargs"]
sys.exit(pytest.main(options + ["numpy." + module for module in modules]))
"""
    )
    assert " passed" in output


@pytest.mark.parametrize(
    "shape", [(9, 3), (4, 4), (3, 7), (1, 1), (0, 3), (3, 0), (0, 0), (300, 140), (135, 150)]
)
@pytest.mark.parametrize("responses", [(), (0,), (1,), (3,), (70,)])
@pytest.mark.parametrize("dtype", ["f8", "f4", "c16", "c8", "i8"])
def test_lstsq_shapes_and_dtypes(shape, responses, dtype):
    rng = np.random.default_rng(0)
    a, b = (
        5 * rng.normal(size=size) + (1j * rng.normal(size=size) if "c" in dtype else 0)
        for size in (shape, (shape[0], *responses))
    )
    a, b = a.astype(dtype), b.astype(dtype)
    assert_same(
        fastwls.lstsq(a, b), np.linalg.lstsq(a, b, rcond=None), 1e-5 if dtype in ("f4", "c8") else 1e-9
    )


@pytest.mark.parametrize("shape", [(30, 6), (6, 6), (5, 9), (200, 150)])
@pytest.mark.parametrize("rcond", [None, 1e-8, 0.3])
@pytest.mark.parametrize("rank", [0, 3])
def test_lstsq_truncates_silently_as_numpy_does(shape, rcond, rank):
    rng = np.random.default_rng(1)
    a = rng.integers(-4, 5, (shape[0], rank)) @ rng.integers(-4, 5, (rank, shape[1])) * 1.0
    for b in (rng.normal(size=shape[0]), rng.normal(size=(shape[0], 60))):
        assert_same(fastwls.lstsq(a, b, rcond), np.linalg.lstsq(a, b, rcond=rcond))


@pytest.mark.parametrize("rcond", [-1, 0, 1, 5])
def test_lstsq_rcond_out_of_range_means_machine_precision(rcond):
    a, b = np.diag([1, 3e-16, 5e-17]), np.ones(3)
    assert_same(fastwls.lstsq(a, b, rcond), np.linalg.lstsq(a, b, rcond=rcond))
    x, _, rank, _ = fastwls.lstsq(np.outer(np.arange(1, 30), [3, 7]), np.arange(1, 30), rcond)
    assert rank == 1
    assert_allclose(x, np.array([3, 7]) / 58)


@pytest.mark.filterwarnings("ignore:the matrix subclass:PendingDeprecationWarning")
def test_lstsq_weights_masks_and_matrices():
    a, b, w = ordinary(20, 3)
    w[4], s = 0, np.sqrt(changed(w, 4, 0))
    expected = np.linalg.lstsq(a * s[:, None], b * s, rcond=None)
    assert_same(fastwls.lstsq(a, changed(b, 4, np.nan), weights=w), expected)
    assert_same(fastwls.lstsq(a, np.ma.array(b, mask=w == 0), weights=changed(w, 4, 1)), expected)
    assert_same(fastwls.lstsq(a, np.matrix(b).T), np.linalg.lstsq(a, np.matrix(b).T, rcond=None))
    assert fastwls.lstsq(a[:5], b[:5], weights=[1, 1, 1, 0, 0])[1].shape == (0,)
    masked = np.ma.array(np.column_stack([b, b]), mask=np.column_stack([w == 0, w < 0]))
    assert_allclose(fastwls.lstsq(a, masked, weights=changed(w, 4, 1))[0][:, 1], expected[0])


@pytest.mark.parametrize(
    "kind",
    [kind for kind in HARD_KINDS if kind not in (wild_units, extreme_magnitudes)],
    ids=lambda kind: kind.__name__,
)
def test_lstsq_does_not_truncate_for_units_or_weights(kind):
    for seed in range(4):
        X, y, w = hard(kind, seed)
        coef, _, rank, _ = fastwls.lstsq(X, y, weights=w)
        assert rank == X.shape[1]
        exact.assert_twelve_digits(coef, X, y, w)


def test_lstsq_keeps_light_rows_of_a_wide_matrix():
    a, b, _ = ordinary(3, 5)
    assert_allclose(fastwls.lstsq(a, b, weights=[1e50, 1, 1e-50])[0], np.linalg.pinv(a) @ b)


def test_lstsq_cuts_a_column_that_may_be_round_off():
    with pytest.warns(fastwls.RankWarning, match="round-off"):
        ours = fastwls.lstsq(LINE_X * [1, 1e-17], LINE_W)
    assert_same(ours, np.linalg.lstsq(LINE_X * [1, 1e-17], LINE_W, rcond=None))
    assert_allclose(fastwls.lstsq(LINE_X * [1, 1e-17], LINE_Y)[0], [1.15, 1.9714286e17])


def test_lstsq_errors_and_nan():
    for a, b in (
        (LINE_X[:, 0], LINE_Y),
        (LINE_X[None], LINE_Y),
        (LINE_X, LINE_Y[:5]),
        (changed(LINE_X, 2, np.nan), LINE_Y),
        (changed(LINE_X, 2, np.inf), LINE_Y),
    ):
        with pytest.raises(LinAlgError):
            fastwls.lstsq(a, b)
    for dtype in ("f2", "g")[
        : 1 + (np.dtype("g").itemsize > 8)
    ]:  # on Windows and Apple silicon it is float64
        with pytest.raises(TypeError, match="unsupported"):
            fastwls.lstsq(LINE_X.astype(dtype), LINE_Y)
    with pytest.raises(ValueError, match=r"weights\[1\]"):
        fastwls.lstsq(LINE_X, LINE_Y, weights=changed(LINE_W, 1, -1))
    x, residuals, rank, _ = fastwls.lstsq(
        LINE_X, np.column_stack([LINE_Y, changed(LINE_Y, 0, np.nan)]), weights=LINE_W
    )
    assert_allclose(x, np.column_stack([LINE_COEF, [np.nan] * 2]), rtol=1e-7)
    assert (rank, np.isnan(residuals).tolist()) == (2, [False, True])


@pytest.mark.parametrize(
    "options", [{"full": True}, {"cov": True}, {"cov": "unscaled"}, {"full": True, "rcond": 0.1}]
)
@pytest.mark.parametrize("responses", [(), (2,)])
@pytest.mark.parametrize("weighted", [False, True])
def test_polyfit_follows_numpy(options, responses, weighted):
    rng = np.random.default_rng(0)
    x, y, w = (
        rng.uniform(0, 3, 30),
        rng.normal(size=(30, *responses)),
        rng.normal(size=30) if weighted else None,
    )
    assert_same(fastwls.polyfit(x, y, 3, w=w, **options), np.polyfit(x, y, 3, w=w, **options))


def test_polyfit_warns_of_deficiency_and_takes_complex_data():
    with pytest.warns(fastwls.RankWarning, match="poorly conditioned"):
        ours = fastwls.polyfit([1, 2, 3], [2, 1, 4], 4)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert_allclose(ours, np.polyfit([1, 2, 3], [2, 1, 4], 4))
    x = LINE_X[:, 1] + 1j * LINE_W
    assert_allclose(fastwls.polyfit(x, LINE_Y, 2), np.polyfit(x, LINE_Y, 2))
    (coef, cov), vander = fastwls.polyfit(x, LINE_Y, 1, cov="unscaled"), np.vander(x, 2)
    assert coef.dtype == complex
    assert_allclose(cov, np.linalg.inv(vander.conj().T @ vander), atol=1e-14)


def test_polyfit_counts_only_present_points():
    x, keep = LINE_X[:, 1], LINE_W != 2
    expected = np.polyfit(x[keep], LINE_Y[keep], 1, w=LINE_W[keep], cov=True)
    assert_same(fastwls.polyfit(x, LINE_Y, 1, w=LINE_W * keep, cov=True), expected)
    assert_same(fastwls.polyfit(np.ma.array(x, mask=~keep), LINE_Y, 1, w=1e200 * LINE_W, cov=True), expected)


@pytest.mark.parametrize(
    "arguments",
    [
        ([], [], 1),
        ([[1]], [1], 1),
        ([1, 2], [1], 1),
        ([1], [[[1]]], 0),
        ([1, 2], [1, 2], -1),
        ([1, 2], [1, 2], 1, None, False, [1]),
    ],
)
def test_polyfit_raises_what_numpy_raises(arguments):
    with pytest.raises((TypeError, ValueError)) as theirs:
        np.polyfit(*arguments)
    with pytest.raises(theirs.type, match=str(theirs.value)):
        fastwls.polyfit(*arguments)
