"""Many problems at once: stacks, a shared design, many responses, and reweighting."""

from functools import partial

import fastwls
import numpy as np
import peers
from cases import data, versus


def _batched_normal(X, y, w):
    weighted = X.swapaxes(1, 2) * w[:, None]
    return np.linalg.solve(weighted @ X, weighted @ y[..., None])[..., 0]


def _batched_pinv(X, y, w):
    s = np.sqrt(w)
    return (np.linalg.pinv(X * s[..., None]) @ (y * s)[..., None])[..., 0]


def _shared_normal(X, y, w):
    p = X.shape[1]
    grams = w @ (X[:, :, None] * X[:, None]).reshape(-1, p * p)
    return np.linalg.solve(grams.reshape(-1, p, p), ((w * y) @ X)[..., None])[..., 0]


def _qr_then_product(X, Y, w):
    s = np.sqrt(w)[:, None]
    q, r = np.linalg.qr(X * s)
    return np.linalg.solve(r, (q * s).T) @ Y


def _irls(solver, X, outcome):
    coef = np.zeros(X.shape[1])
    for _ in range(6):
        eta = X @ coef
        mean = 1 / (1 + np.exp(-eta))
        w = mean * (1 - mean)
        coef = solver(X, eta + (outcome - mean) / w, w)
    return coef


def batches():
    for members, n, p in [(10**5, 10, 3), (10**5, 30, 4), (20_000, 64, 7), (2000, 500, 10)]:
        rows = data(n, p, (members,))
        yield versus(
            f"{members:,} of {n} x {p}",
            partial(fastwls.solve, *rows),
            "batched normal equations",
            partial(_batched_normal, *rows),
        )
    X, y, w = data(10, 3, (50_000,))
    for name, design in (("nearly parallel columns", X + 1e4), ("dependent columns", X[..., [0, 1, 1]])):
        yield versus(
            f"50,000 of 10 x 3, {name}",
            partial(fastwls.solve, design, y, w),
            "batched pinv",
            partial(_batched_pinv, design, y, w),
            name == "nearly parallel columns",
        )
    X, (_, y, w) = data(64, 7)[0], data(64, 1, (10**5,))
    yield versus(
        "one 64 x 7; 100,000 y and weights",
        partial(fastwls.solve, X[None], y, w),
        "one product for all X'WX",
        partial(_shared_normal, X, y, w),
    )
    (X, _, w), Y = data(2000, 20), data(2000, 5000)[0]
    yield versus(
        "one 2,000 x 20; 5,000 responses",
        partial(fastwls.solve, X, Y, w),
        "qr, then one product",
        partial(_qr_then_product, X, Y, w),
    )
    for n in (1000, 200_000):
        X, y, _ = data(n, 10)
        outcome = (y + 4 * np.random.default_rng(0).normal(size=n) > 0) * 1.0
        yield versus(
            f"logistic IRLS, {n:,} x 10",
            partial(_irls, fastwls.solve, X, outcome),
            "on numpy lstsq",
            partial(_irls, peers.numpy_lstsq, X, outcome),
        )
