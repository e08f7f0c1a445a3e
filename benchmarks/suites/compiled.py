"""`solve` in a loop that numba has compiled, beside normal equations written by hand in the same loop."""

from functools import partial
from importlib.util import find_spec

import fastwls
import numpy as np
import peers
from cases import Case, data

PROBLEMS = 100


def _loop_of(solver):
    import numba

    @numba.njit
    def loop(X, y, w):
        coef = np.empty((len(X), X.shape[2]), X.dtype)
        for i in range(len(X)):
            coef[i] = solver(X[i], y[i], w[i])
        return coef

    return loop


def _with_constant(n, p):
    X, y, w = data(n, p, (PROBLEMS,))
    X += 3
    X[..., 0] = 1
    return X, y, w


def _diabetes(n, p):
    """Random rows of a real table, in its own units."""
    from sklearn.datasets import load_diabetes

    X, y = load_diabetes(return_X_y=True, scaled=False)
    rng = np.random.default_rng(n)
    rows = rng.integers(len(y), size=(PROBLEMS, n))
    return np.column_stack([np.ones(len(y)), X[:, : p - 1]])[rows], y[rows], rng.uniform(0.1, 2, rows.shape)


def _stacks():
    for n, p in [(30, 4), (200, 10), (8, 2), (75, 7), (1000, 24)]:
        yield f"{n:,} x {p}", data(n, p, (PROBLEMS,))
    for n, p in [(30, 4), (200, 10)]:
        yield f"{n} x {p}, uncentred with a constant", _with_constant(n, p)
        if find_spec("sklearn"):
            yield f"{n} x {p}, from the diabetes table", _diabetes(n, p)


def compiled():
    ours = _loop_of(fastwls.solve)
    columns = {
        "normal equations, np.linalg.solve": {"BLAS": peers.numba_normal, "loops": peers.numba_loops},
        "normal equations, Cholesky by hand": {"": peers.numba_cholesky},
    }
    loops = {
        heading: {name: _loop_of(peer) for name, peer in rivals.items()}
        for heading, rivals in columns.items()
    }
    for name, stack in _stacks():
        rivals = {
            heading: {peer: partial(loop, *stack) for peer, loop in column.items()}
            for heading, column in loops.items()
        }
        yield Case(f"{PROBLEMS} of {name}", partial(ours, *stack), rivals)
