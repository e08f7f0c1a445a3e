"""One response to a kept factor, beside a stored pseudo-inverse times y."""

import warnings
from functools import partial

import fastwls
import numpy as np
from cases import data, versus


def _pseudo_inverse(X, w, ridge):
    root = np.sqrt(w)
    A = X * root[:, None]
    if ridge:
        return np.ascontiguousarray(np.linalg.solve(A @ A.T + ridge * np.eye(len(A)), A).T * root)
    return np.ascontiguousarray(np.linalg.pinv(A, 1e-14) * root)


def _designs():
    for n, p in [(2000, 20), (20_000, 100), (50, 4), (10**5, 3), (5000, 37), (3000, 500)]:
        yield f"{n:,} x {p}", *data(n, p), 0.0
    X, y, w = data(2000, 20)
    ones, levels = np.ones((2000, 1)), np.arange(2000)[:, None] % 7 == np.arange(7)
    yield "uncentred, 2,000 x 20", np.hstack([ones, X[:, 1:] + 100]), y + 1000, w, 0.0
    yield "time stamps, 2,000 x 20", np.c_[ones, 1.8e9 + 60 * np.arange(2000), X[:, 2:]], y, w, 0.0
    yield "correlated at 0.99, 2,000 x 20", 0.1 * X + X[:, ::-1].mean(axis=1)[:, None] * 4.5, y, w, 0.0
    yield "dummy trap, 2,000 x 20", np.hstack([ones, levels, X[:, 8:]]), y, w, 0.0
    yield "ridge, 200 x 2,000", *data(200, 2000), 1.0
    yield "minimum norm, 100 x 400", *data(100, 400), 0.0


def kept():
    for name, X, y, w, ridge in _designs():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", fastwls.RankWarning)
            factor = fastwls.factor(X, w, ridge=ridge)
        peer = partial(np.matmul, _pseudo_inverse(X, w, ridge), y)
        yield versus(name, partial(factor.solve, y), "pinv @ y", peer, "stamps" not in name)
