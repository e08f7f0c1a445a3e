"""SciPy's sparse matrices as X, through solve and the passes beneath it."""

import subprocess
import sys
import tracemalloc
import warnings

import exact
import fastwls
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal
from problems import changed, deficient, each_hard_kind, hard, shared_file
from scipy import sparse
from sparse_problems import assert_same, each_layout, frozen, mixed, one_hot, scrambled, with_response

GRAM_PATHS = ("cholesky", "cholesky_refined")


def solve_deficient(*args, **keywords):
    with pytest.warns(fastwls.RankWarning):
        return fastwls.solve(*args, full=True, **keywords)


@each_layout
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4", "i2", "i1", "u1", "u8", "?", "g"])
def test_every_type(layout, index_type, dtype):
    X, y, w = mixed()
    dense = np.ceil(np.abs(X)).astype(dtype)
    given = sparse.csr_array(dense).asformat(layout)
    given.indices, given.indptr = given.indices.astype(index_type), given.indptr.astype(index_type)
    dense = dense.astype(float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwls.RankWarning)  # as booleans, two columns are equal
        exact.assert_twelve_digits(fastwls.solve(frozen(given), y, w), dense, y, w)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "lil", "dok"])
def test_every_format(kind, layout):
    X, y, w = mixed()
    exact.assert_twelve_digits(fastwls.solve(kind(X).asformat(layout), y, w), X, y, w)


@each_layout
@pytest.mark.parametrize("method", ["auto", "lapack"])
def test_duplicates_unsorted_indices_and_explicit_zeros(layout, method):
    X, y, w = mixed(3000)
    given = scrambled(X, layout)
    assert_array_equal(given.toarray(), X)
    exact.assert_twelve_digits(fastwls.solve(given, y, w, method=method), X, y, w)


@each_layout
@each_hard_kind
@pytest.mark.parametrize("seed", range(4))
def test_hard_problems(layout, kind, seed):
    X, y, w = hard(kind, seed)
    exact.assert_twelve_digits(fastwls.solve(sparse.csr_array(X).asformat(layout), y, w), X, y, w)


@each_hard_kind
def test_hard_problems_in_sparse_columns(kind):
    """Beside many other rows, every column is mostly zeros."""
    X, y, w = hard(kind, 0)
    more = 5 * len(y)
    X = sparse.block_diag([X, np.ones((more, 1))], format="csc")
    y, w = np.append(y, np.full(more, y[0])), np.append(w, np.full(more, w.max()))
    exact.assert_twelve_digits(fastwls.solve(X, y, w), X.toarray(), y, w)


@pytest.mark.parametrize("seed", range(20))
def test_rank_rule(seed):
    X, y, w, rank = deficient(seed)
    found = solve_deficient(sparse.csc_array(X), y, w)
    assert found.rank == rank
    assert_same(found.coef, solve_deficient(X, y, w).coef, X, y, w)


@each_layout
@pytest.mark.parametrize("constant", ["first", "last", None])
@pytest.mark.parametrize("decades", [0.5, 6])
def test_full_sets_of_dummies(layout, constant, decades):
    """With a dominant level, levels that never occur, a nested factor, years and Unix time."""
    rng, n = np.random.default_rng(1), 1500
    town = rng.integers(12, size=n)
    blocks = [one_hot(rng.random(n) < 0.8, 2), one_hot(town, 14), one_hot(town // 4, 3)]
    blocks += [rng.integers(1990, 2020, (n, 1)), 1.7e9 + rng.integers(10**8, size=(n, 1))]
    blocks = [np.ones((n, 1))] * (constant == "first") + blocks + [np.ones((n, 1))] * (constant == "last")
    X, y, w = with_response(sparse.hstack(blocks, format=layout), decades)
    found = solve_deficient(X, y, w)
    assert found.rank == 15
    exact.assert_twelve_digits(found.coef, X.toarray(), y, w)


@each_layout
@pytest.mark.parametrize("levels", [(300, 40, 3), (1400, 200, 7)])
def test_thousands_of_dummies(layout, levels):
    """Whole effects that sum to the intercept in each factor are the minimum norm, and fit exactly."""
    rng, n = np.random.default_rng(2), 40_000
    blocks = [one_hot(rng.permutation(n) % count, count) for count in levels]
    X = sparse.hstack([np.ones((n, 1)), *blocks, rng.integers(1990, 2020, (n, 1))], format="csr")
    effects = [rng.integers(-9, 10, count) for count in levels]
    for each in effects:
        each[0] += 5 - each.sum()
    truth = np.concatenate([[5], *effects, [2]]).astype(float)
    # Each row comes twice, with opposite residuals.
    noise, w = rng.integers(-9, 10, n), np.tile(10 ** rng.uniform(-4, 4, n), 2)
    y = np.append(X @ truth + noise, X @ truth - noise)
    found = solve_deficient(sparse.vstack([X, X], format=layout), y, w)
    assert found.rank == X.shape[1] - 3
    assert np.abs(found.coef - truth).max() <= 1e-12 * 2 * 2019
    assert_allclose(found.rss, w @ np.tile(noise, 2) ** 2, rtol=1e-10)


@each_layout
@pytest.mark.parametrize("seed", range(4))
def test_bound_holds_when_rows_repeat(layout, seed):
    """Their rounding errors line up, and must not grow with their number."""
    rng, copies = np.random.default_rng(seed), 20_000
    X = np.kron(np.eye(5), rng.uniform(1, 2, (3, 2)) + np.array([[1, -1], [-1, 1], [0, 0]]))
    y, w = rng.normal(size=15), rng.uniform(0.5, 2, 15)
    rows = np.repeat(np.arange(15), copies)
    found = fastwls.solve(sparse.csr_array(X)[rows].asformat(layout), y[rows], w[rows], full=True)
    assert found.path in GRAM_PATHS
    assert exact.error(found.coef, exact.solve(X, y, w), X, y, w) <= max(found.error_bound / 2, 2**-52)


@each_layout
@pytest.mark.parametrize("name", ["well1033", "illc1033", "well1850", "illc1850"])
def test_harwell_boeing(layout, name):
    X = sparse.csr_array(scipy.io.mmread(shared_file(f"reference/harwell_boeing/{name}.mtx.gz")))
    y = scipy.io.mmread(shared_file(f"reference/harwell_boeing/{name}_rhs1.mtx.gz")).ravel()
    dense = X.toarray()
    truth = np.linalg.lstsq(dense, y)[0]
    gradient = X.T.astype("g") @ (y - X.astype("g") @ truth.astype("g"))
    truth += np.linalg.solve(dense.T @ dense, gradient.astype(float))
    assert_same(fastwls.solve(X.asformat(layout), y), truth, dense, y, np.ones(len(y)))


@each_layout
@pytest.mark.parametrize(
    "options",
    [
        {"ridge": 0.5},
        {"ridge": np.arange(12.0)},
        {"penalty": sparse.csr_array(np.diff(np.eye(12), axis=0))},
        {"bounds": (0, None)},
        {"bounds": (-0.3, 0.3), "ridge": 2.0},
        {"constraints": (np.ones(12), 1)},
        {"constraints": (np.ones(12), 1), "bounds": (0, None)},
        {"rcond": 1e-12},
    ],
    ids=lambda options: "+".join(options),
)
def test_options(layout, options):
    X, y, w = mixed(3000)
    found, expected = (fastwls.solve(each, y, w, full=True, **options) for each in (scrambled(X, layout), X))
    assert_same(found.coef, expected.coef, X, y, w)
    assert_allclose(found.rss, expected.rss, rtol=1e-10)


@each_layout
@pytest.mark.parametrize(
    "options",
    [
        {"bounds": (0, None)},
        {"bounds": (-0.3, 0.3), "penalty": np.diff(np.eye(12), axis=0)},
        {"constraints": (np.ones(12), np.linspace(0, 1, 300)[None])},
        {"constraints": (np.ones(12), 1), "bounds": (0, None), "ridge": 2.0},
    ],
    ids=lambda options: "+".join(options),
)
def test_many_constrained_responses(layout, options):
    X, _, w = mixed()
    rng = np.random.default_rng(3)
    Y = changed(X @ rng.normal(size=(12, 300)) / 4 + rng.normal(size=(len(X), 300)), (7, 200), np.nan)
    found, expected = (
        fastwls.solve(each, Y, w, missing="drop", full=True, **options) for each in (scrambled(X, layout), X)
    )
    assert_allclose(found.coef, expected.coef, rtol=0, atol=1e-11)
    assert_array_equal(found.coef == 0, expected.coef == 0)
    assert_allclose(found.rss, expected.rss, rtol=1e-10)


@each_layout
@pytest.mark.parametrize(("value", "weight"), [(2, 1e-9), (0, 1e-9), (1 + 2**-20, 1), (1 + 2**-26, 1)])
def test_one_row_breaks_a_set_of_dummies(layout, value, weight):
    """The Gram matrix can hardly see it, for its light weight or its small excess."""
    n = 3000
    X = np.column_stack([np.ones(n), one_hot(np.arange(n) % 8, 8).toarray()])
    X, y, w = with_response(sparse.csr_array(changed(X, (n - 8, 1), value)).asformat(layout))
    w = changed(w, n - 8, weight)
    found = fastwls.solve(X, y, w, full=True)
    assert found.rank == 9
    exact.assert_twelve_digits(found.coef, X.toarray(), y, w)


@each_layout
@pytest.mark.parametrize("present", [1, 0.6])
def test_dense_columns_with_gaps_among_dummies(layout, present):
    """Over several blocks of rows. The dummies are sorted, so each fills some blocks."""
    rng, n = np.random.default_rng(0), 30_000
    dense = rng.normal(size=(n, 5)) * (rng.random((n, 5)) < [1, 1, 0.9, 1, 0.5])
    blocks = [
        dense[:, :1],
        one_hot(np.arange(n) // 5000, 6),
        dense[:, 1:],
        one_hot(np.arange(n) % 9, 9)[:, 1:],
    ]
    X, y, w = with_response(sparse.hstack(blocks, format=layout))
    w *= rng.random(n) < present
    found, expected = (fastwls.solve(each, y, w, full=True) for each in (X, X.toarray()))
    assert_same(found.coef, expected.coef, X.toarray(), y, w)
    assert_allclose(found.rss, expected.rss, rtol=1e-10)


@each_layout
def test_millions_of_absent_rows(layout):
    X, y, w = mixed()
    rows = np.append(np.arange(100), 3_000_000 + np.arange(100))
    spread = one_hot(rows, rows[-1] + 1).T
    coef = fastwls.solve((spread @ sparse.csr_array(X)).asformat(layout), spread @ y, spread @ w)
    exact.assert_twelve_digits(coef, X, y, w)


@each_layout
@pytest.mark.parametrize("responses", [1, 3, 70])
@pytest.mark.parametrize("own_weights", [False, True])
def test_responses(layout, responses, own_weights):
    X, _, w = mixed()
    rng = np.random.default_rng(3)
    Y = rng.normal(size=(len(X), responses))
    sigma = rng.uniform(1, 2, Y.shape) if own_weights else w**-0.5
    found = fastwls.solve(scrambled(X, layout), Y, sigma=sigma)
    assert_allclose(found, fastwls.solve(X, Y, sigma=sigma), atol=1e-11)


@each_layout
@pytest.mark.parametrize("present", [0.9, 0.02])
def test_absent_and_missing_rows(layout, present):
    X, y, w = mixed(20_000)
    w = w * (np.random.default_rng(4).random(len(w)) < present)
    rows, absent = np.flatnonzero(w), np.flatnonzero(w == 0)
    X[absent[:9], 5], X[rows[0], 1], X[rows[1], 7], y[rows[2]] = np.inf, np.nan, np.nan, np.nan
    given, kept = frozen(sparse.csr_array(X).asformat(layout)), rows[3:]
    exact.assert_twelve_digits(fastwls.solve(given, y, w, missing="drop"), X[kept], y[kept], w[kept])
    both = fastwls.solve(given, np.column_stack([y, np.nan_to_num(y)]), w, missing="drop", method="lapack")
    exact.assert_twelve_digits(both[:, 0], X[kept], y[kept], w[kept])
    exact.assert_twelve_digits(both[:, 1], X[rows[2:]], np.nan_to_num(y)[rows[2:]], w[rows[2:]])


@each_layout
@pytest.mark.parametrize("column", [1, 7])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_invalid_value_is_located(layout, column, value):
    X, y, w = mixed()
    with pytest.raises(ValueError, match=rf"X\[17, {column}\] is {value}"):
        fastwls.solve(sparse.csr_array(changed(X, (17, column), value)).asformat(layout), y[:, None], w)


@each_layout
def test_fewer_rows_than_columns(layout):
    X, y, w = with_response(sparse.random_array((30, 300), density=0.1, format=layout, rng=5))
    dense = X.toarray()
    assert_same(solve_deficient(X, y, w).coef, solve_deficient(dense, y, w).coef, dense, y, w)
    found = fastwls.solve(X, y, w, ridge=0.1, full=True)
    assert found.path == "dual_ridge"
    assert_same(found.coef, fastwls.solve(dense, y, w, ridge=0.1), dense, y, w)


@each_layout
def test_nothing_stored(layout):
    assert_array_equal(solve_deficient(sparse.csr_array((9, 3)).asformat(layout), np.ones(9)).coef, [0, 0, 0])
    assert fastwls.solve(sparse.csr_array((9, 0)).asformat(layout), np.ones(9)).shape == (0,)
    with pytest.raises(ValueError, match="row"):
        fastwls.solve(sparse.csr_array((0, 3)).asformat(layout), np.ones(0))


@pytest.mark.parametrize("factor", [1, 1 + 2j])
def test_complex(factor):
    X, y, w = mixed()
    X, y = X * factor, y + 1j * y[::-1]
    assert_allclose(fastwls.solve(scrambled(X, "csc"), y, w), fastwls.solve(X, y, w), atol=1e-11)


@each_layout
@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("indices", lambda a: changed(a, 5, -1)),
        ("indices", lambda a: changed(a, 0, 10**6)),
        ("indices", lambda a: changed(a, -1, 10**6)),
        ("indices", lambda a: changed(a.astype(np.int64), 9, 2**32)),
        ("indices", lambda a: a[:-1]),
        ("indices", lambda a: a.astype(float)),
        ("indptr", lambda a: changed(a, 0, 1)),
        ("indptr", lambda a: changed(a, 3, 10**6)),
        ("indptr", lambda a: changed(a, -1, 10**6)),
        ("indptr", lambda a: a[:-1]),
        ("data", lambda a: a[:-1]),
    ],
)
def test_malformed(layout, name, spoil):
    X, y, w = mixed()
    given = sparse.csr_array(X).asformat(layout)
    setattr(given, name, spoil(getattr(given, name)))
    for call in (lambda: fastwls.solve(given, y), lambda: fastwls.fit(X, y, w).predict(given)):
        with pytest.raises(ValueError, match="X is a malformed sparse matrix"):
            call()


def test_malformed_coordinates():
    X, y, _ = mixed()
    given = sparse.coo_array(X)
    given.row[3] = 10**6
    with pytest.raises(ValueError, match="X is a malformed sparse matrix"):
        fastwls.solve(given, y)


def test_refusals():
    X, y, _ = mixed()
    with pytest.raises(ValueError, match=r"20,001 columns.*lsmr"):
        fastwls.solve(sparse.csr_array((len(y), 20_001)), y)
    with pytest.raises(ValueError, match="must be 2-D"):
        fastwls.solve(sparse.coo_array(y), y)
    with pytest.raises(TypeError, match="y is a sparse matrix"):
        fastwls.solve(X, sparse.csr_array(y[:, None]))
    with pytest.raises(TypeError, match="a is a sparse matrix"):
        fastwls.lstsq(sparse.csr_array(X), y)


@each_layout
def test_read_in_place(layout):
    X, y, w = with_response(one_hot(np.arange(200_000) % 50, 50).asformat(layout))
    fastwls.solve(X, y, w)
    tracemalloc.start()
    fastwls.solve(X, y, w)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.indices.nbytes / 10


def test_accumulator():
    X, y, w = mixed()
    total = fastwls.Accumulator().add(scrambled(X[:99], "csc"), y[:99], w[:99])
    assert_same(total.add(scrambled(X[99:], "csr"), y[99:], w[99:]).solve(), exact.solve(X, y, w), X, y, w)


def test_scipy_is_not_imported():
    code = "import sys, fastwls; fastwls.fit([[1.0], [2.0]], [1, 3]); sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
