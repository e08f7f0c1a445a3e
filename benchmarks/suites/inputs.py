"""Layouts, types, weights and odd shapes, beside NumPy's lstsq."""

from functools import partial
from importlib.util import find_spec

import fastwls
import numpy as np
import peers
from cases import data, versus


def _input_forms(n, p):
    X, y, w = data(n, p)
    rng = np.random.default_rng(0)
    yield "C order", (X, y, w)
    yield "Fortran order", (np.asfortranarray(X), y, w)
    yield "every second row and column", (np.repeat(np.repeat(X, 2, 0), 2, 1)[::2, ::2], y, w)
    yield "float32", (X.astype("f4"), y.astype("f4"), w.astype("f4"))
    yield "integers", ((100 * X).astype(int), y, w)
    yield "complex", (X + 1j * X[::-1], y + 0j, w)
    yield "90% zero weights", (X, y, w * (rng.random(n) > 0.9))
    yield "weights down to denormal", (X, y, np.exp(-(np.linspace(0, 27.3, n) ** 2)))
    if find_spec("pandas"):
        import pandas as pd

        yield "pandas", (pd.DataFrame(X), pd.Series(y), pd.Series(w))


def _as_a_user_would(X, y, w):
    return peers.numpy_lstsq(np.asarray(X), np.asarray(y), np.asarray(w))


def inputs():
    for n, p in [(613, 3), (77_777, 13)]:
        for name, rows in _input_forms(n, p):
            yield versus(
                f"{n:,} x {p}, {name}",
                partial(fastwls.solve, *rows),
                "numpy lstsq",
                partial(_as_a_user_would, *rows),
            )
    for n, p in [(7, 1), (10**6, 1), (33, 31), (1100, 1000), (3, 8), (200, 3000)]:
        rows = data(n, p)
        yield versus(
            f"{n:,} x {p:,}", partial(fastwls.solve, *rows), "numpy lstsq", partial(peers.numpy_lstsq, *rows)
        )
    rows, square = data(77_777, 13), data(200, 200)[0]
    ours, theirs = (
        lambda solver=solver: (square @ square, solver(*rows))[1]
        for solver in (fastwls.solve, peers.numpy_lstsq)
    )
    yield versus("77,777 x 13, after a NumPy product", ours, "numpy lstsq", theirs)
