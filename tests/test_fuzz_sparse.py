"""Any sparse structure gives the answer of the same matrix made dense, or a clear error."""

import re

import fastwls
import numpy as np
import pytest
from fastwls.sklearn import WeightedLinearRegression
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from test_fuzz import SPECIAL, assert_twelve_digits_or_out_of_range, fuzz
from test_fuzz_options import assert_minimum_norm, tables, whole

pytestmark = pytest.mark.filterwarnings("ignore::fastwls.RankWarning", "ignore::fastwls.AccuracyWarning")

FORMATS = ("csr", "csc", "coo", "bsr", "lil", "dok", "dia")


@st.composite
def matrices(draw, shape, formats=FORMATS, dtypes=("f8", "f8", "f4", "i8", "i4", "i2", "u1")):
    """Entries come unsorted, repeated and as explicit zeros."""
    layout, dtype = draw(st.sampled_from(formats)), draw(st.sampled_from(dtypes))
    lines, length = shape[::-1] if layout == "csc" else shape
    indptr = np.append(0, draw(whole(lines, 0)).cumsum()).astype(int)
    indices = draw(whole(int(indptr[-1]), 0, length - 1)).astype(int)
    data = draw(whole(len(indices), 0 if dtype == "u1" else -3)).astype(dtype)
    kinds = (
        (sparse.csc_array, sparse.csc_matrix) if layout == "csc" else (sparse.csr_array, sparse.csr_matrix)
    )
    matrix = draw(st.sampled_from(kinds))((data, indices, indptr), shape)
    for name in ("indices", "indptr"):
        if layout in ("csr", "csc"):
            setattr(matrix, name, getattr(matrix, name).astype(draw(st.sampled_from(["i4", "i8"]))))
    return matrix.asformat(layout)


def uses(X, y, w):
    """Every place that takes a sparse matrix, each as a function of it."""
    p, rows = X.shape[1], np.arange(6).reshape(2, 3) % len(y)
    dense = fastwls.fit(np.r_[X, np.eye(p), np.ones((1, p))], np.r_[y, np.arange(p + 1)])

    def described(fit):
        return np.r_[fit.coef, fit.stderr, fit.resid, fit.leverage, fit.rank, fit.r2]

    return [
        lambda M: fastwls.solve(M, np.c_[y, w], w),
        lambda M: fastwls.solve(M, y, w, ridge=1, bounds=(0, 1), constraints=(np.ones(p), 1)),
        lambda M: fastwls.solve(M, y, rows=rows),
        lambda M: fastwls.solve(M, y * (1 + 2j), w),
        lambda M: fastwls.factor(M, w).solve(y),
        lambda M: described(fastwls.fit(M, y, w, intercept=True)),
        lambda M: described(fastwls.fit(M, y, w, ridge=1)),
        lambda M: fastwls.fit(M, y, w).robust("HC3").stderr,
        lambda M: fastwls.fit(M, y, w).robust(lags=1).stderr,
        lambda M: fastwls.Accumulator(intercept=True).add(M, y, w).solve(),
        lambda M: WeightedLinearRegression().fit(M, y, w).predict(M),
        lambda M: dense.predict(M),
        lambda M: dense.predict_interval(M),
        lambda M: fastwls.solve(X, y, w, penalty=M),
        lambda M: fastwls.solve(X, y, w, constraints=(M, 0)),
    ]


@fuzz
@given(tables(), st.data())
def test_any_structure_gets_the_dense_answer(table, data):
    X, y, w = table
    matrix, use = data.draw(matrices(X.shape)), data.draw(st.sampled_from(uses(*table)))
    dense = matrix.copy().toarray()
    assert_minimum_norm(fastwls.solve(matrix, y, w), dense.astype(float), y, w)
    assert_allclose(use(matrix), use(dense), atol=1e-9)


@fuzz
@given(tables(), SPECIAL, st.sampled_from(["raise", "drop"]), st.data())
def test_special_values_are_treated_as_in_a_dense_matrix(table, value, missing, data):
    X, y, w = table
    matrix = data.draw(matrices(X.shape, ("csr", "csc", "coo"), ("f8",)))
    matrix.data[:1] = value
    dense = matrix.toarray()
    try:
        expected = fastwls.solve(dense, y, w, missing=missing, full=True)
    except ValueError as error:
        with pytest.raises(ValueError, match=re.escape(str(error))):
            fastwls.solve(matrix, y, w, missing=missing)
        return
    found = fastwls.solve(matrix, y, w, missing=missing, full=True)
    assert found.rank == expected.rank
    if found.rank == X.shape[1]:
        assert_twelve_digits_or_out_of_range(found.coef, dense, y, w * ~np.isnan(dense).any(axis=1))


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("share", [0.01, 1])
@pytest.mark.parametrize("method", ["auto", "lapack"])
def test_a_column_of_denormals_is_not_a_column_of_zeros(layout, share, method):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 9, (3000, 2)) * (rng.random((3000, 2)) < share) * [1, 2.0**-1060]
    y = X[:, 0] * 2.0**-100 + X[:, 1] * 2.0**960
    stored = sparse.coo_array(X).asformat(layout)
    halves = type(stored)((stored.data.repeat(2) / 2, stored.indices.repeat(2), 2 * stored.indptr), X.shape)
    for matrix in (X, stored, halves):
        assert_allclose(fastwls.solve(matrix, y, method=method), [2.0**-100, 2.0**960], rtol=1e-12)


@fuzz
@given(tables(), st.integers(-2, 12) | st.sampled_from([-(2**31), 2**31 - 1]), st.data())
def test_a_spoilt_structure_is_answered_or_refused(table, value, data):
    """One of its arrays has an entry set to anything, or loses its last."""
    matrix = data.draw(matrices(table[0].shape, ("csr", "csc", "coo", "bsr", "lil", "dia")))
    names = {"coo": ["row", "col"], "lil": ["rows"], "dia": ["offsets"]}.get(
        matrix.format, ["indices", "indptr"]
    )
    name = data.draw(st.sampled_from([*names, "data"]))
    target = getattr(matrix, name)
    if matrix.format == "lil":
        target = target[0]
    if matrix.format == "lil" and name == "data":
        target.extend([1] * data.draw(st.integers(1, 50)))
    elif len(target) and name != "data" and data.draw(st.booleans()):
        target[data.draw(st.integers(0, len(target) - 1))] = value
    elif matrix.format == "lil":
        del target[-1:]
    else:
        setattr(matrix, name, target[:-1])
    use = data.draw(st.sampled_from(uses(*table)))
    try:
        found = use(matrix)
    except ValueError as error:
        assert re.match(r"(X|penalty|constraints\[0\]) is a malformed sparse matrix", str(error))  # noqa: PT017
    else:
        assert_allclose(found, use(matrix.toarray()), atol=1e-9)
