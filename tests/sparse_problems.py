"""Sparse designs, in the ways that SciPy may store them."""

import exact
import numpy as np
import pytest
from scipy import sparse

each_layout = pytest.mark.parametrize("layout", ["csr", "csc"])


def one_hot(codes, levels):
    return sparse.eye_array(levels, format="csr")[codes.astype(int)]


def with_response(X, decades=0.5):
    rng, (n, p) = np.random.default_rng(0), X.shape
    sizes = np.maximum(abs(X).max(axis=0).toarray().ravel(), 1)
    return X, X @ (rng.normal(size=p) / sizes) + rng.normal(size=n), 10 ** rng.uniform(-decades, decades, n)


def mixed(n=200):
    """As arrays: a constant, an uncentred column, and ten that are mostly zeros. Sums of parts are exact."""
    rng = np.random.default_rng(n)
    X = np.round(64 * rng.normal(size=(n, 12))) / 64 * (rng.random((n, 12)) < 0.15)
    X[:, 0], X[:, 1] = 1, rng.integers(40, 60, n)
    return X, *with_response(sparse.csr_array(X))[1:]


def frozen(matrix):
    """Anything that would sort or sum it in place now raises."""
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


def scrambled(X, layout):
    """Unsorted, with explicit zeros, and with duplicates that are far larger than their sums."""
    rng, lines = np.random.default_rng(0), X if layout == "csr" else X.T
    line, index = np.nonzero((lines != 0) | (rng.random(lines.shape) < 0.02))
    extra = 2.0**20 * rng.integers(2, size=len(line))
    data, line, index = np.append(lines[line, index] + extra, -extra), np.tile(line, 2), np.tile(index, 2)
    order = np.lexsort([rng.random(len(line)), line])
    indptr = np.searchsorted(line[order], np.arange(len(lines) + 1))
    kind = sparse.csr_array if layout == "csr" else sparse.csc_array
    return frozen(kind((data[order], index[order], indptr), shape=X.shape))


def assert_same(coef, expected, X, y, w):
    """Each has twelve digits."""
    assert exact.error(coef, expected, X, y, w) <= 2e-12
