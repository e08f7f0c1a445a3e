"""Problems that the first stage cannot certify, beside our own time on Gaussian data of their shape."""

from functools import partial

import fastwls
import numpy as np
from cases import data, versus


def _hard_variants(X, y, w):
    n, p = X.shape
    dummies, heavy = X.copy(), w.copy()
    dummies[:, 0], dummies[:, 1:4] = 1, np.arange(n)[:, None] % 3 == np.arange(3)
    heavy[:2] = 1e60
    yield "columns parallel to 1e-3", (X + 1e3, y, w)
    yield "columns parallel to 1e-9", (X + 1e9, y, w)
    yield "a constant and every dummy", (dummies, y, w)
    if p <= 20:
        yield "two weights of 1e60", (X, y, heavy)


def escalation():
    """Each name ends with the path that solved the problem."""
    for n, p in [(100, 5), (10**5, 20), (10_000, 300)]:
        gaussian = data(n, p)
        for name, rows in _hard_variants(*gaussian):
            yield versus(
                f"{n:,} x {p}, {name}: `{fastwls.solve(*rows, full=True).path}`",
                partial(fastwls.solve, *rows),
                "Gaussian",
                partial(fastwls.solve, *gaussian),
                comparable=False,
            )
