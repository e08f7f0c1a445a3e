"""Sparse designs, beside SciPy's sparse normal equations."""

import warnings
from contextlib import suppress
from functools import partial

import fastwls
import numpy as np
from cases import Case

with suppress(ImportError):  # the suite is then left out
    import scipy.linalg
    import scipy.sparse
    import scipy.sparse.linalg


def one_hot(n, levels, dense, trap):
    """Factors and uncentred columns, of which the first is a constant. With `trap` no level is left out."""
    rng = np.random.default_rng([n, *levels])
    spare = 0 if trap else 1
    blocks = [
        scipy.sparse.eye_array(count + spare, format="csr")[rng.integers(count + spare, size=n)][:, spare:]
        for count in levels
    ]
    columns = rng.normal(size=(n, dense)) + 10 * np.arange(dense)
    columns[:, 0] = 1
    return scipy.sparse.hstack([columns, *blocks], format="csr")


def scattered(n, p, per_row):
    return scipy.sparse.random_array((n, p), density=per_row / p, format="csr", rng=np.random.default_rng(p))


def _normal_equations(solve, ridge, X, y, w):
    """A slight ridge lets them get through a dummy trap."""
    roots = np.sqrt(w)
    A = scipy.sparse.diags_array(roots) @ X
    gram = A.T @ A
    if ridge:
        gram = gram + ridge * scipy.sparse.eye_array(X.shape[1])
    return solve(gram, A.T @ (roots * y))


def _cholesky(gram, right):
    return scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram.toarray(), check_finite=False), right)


def _quiet_solve(*rows):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwls.RankWarning)
        return fastwls.solve(*rows)


def _case(name, X, trap=False, superlu=True, comparable=True):
    rng, (n, p) = np.random.default_rng(0), X.shape
    rows = X, X @ rng.normal(size=p) + rng.normal(size=n), rng.uniform(0.1, 2, n)
    solvers = {"Cholesky": _cholesky} | ({"spsolve": scipy.sparse.linalg.spsolve} if superlu else {})
    peers = {key: partial(_normal_equations, solve, 1e-6 * trap, *rows) for key, solve in solvers.items()}
    return Case(
        name,
        partial(_quiet_solve, *rows),
        {"SciPy's sparse normal equations": peers},
        comparable and not trap,
    )


def sparse():
    for trap in (False, True):
        X = one_hot(200_000, (500, 200, 50), 4, trap)
        for layout in ("csr", "csc"):
            name = f"200,000 x (750 one-hot + 4), {layout.upper()}" + ", dummy trap" * trap
            yield _case(name, X.asformat(layout), trap)
    yield _case("2,000,000 x (60 one-hot + 3)", one_hot(2_000_000, (40, 12, 8), 3, False))
    # The normal equations keep only five digits of these uncentred columns.
    yield _case("100,000 x (300 one-hot + 40)", one_hot(100_000, (300,), 40, False), comparable=False)
    yield _case(
        "200,000 x (4,000 one-hot + 4), dummy trap", one_hot(200_000, (3000, 1000), 4, True), True, False
    )
    yield _case("100,000 x 2,000, 20 entries a row", scattered(100_000, 2000, 20), superlu=False)
