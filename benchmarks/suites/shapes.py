"""One tall problem at each shape, beside other solvers."""

from functools import partial

import fastwls
import fused
import numpy as np
import peers
from cases import SHAPES, Case, data, versus


def _bound(group, rows):
    return {name: partial(peer, *rows) for name, peer in group.items()}


def solve():
    for n, p in SHAPES:
        rows = data(n, p)
        stable = _bound(peers.STABLE, rows)
        rivals = {
            "NumPy's lstsq": {"": stable["numpy lstsq"]},
            "fastest stable peer": stable,
            "fastest normal equations": _bound(peers.NORMAL_EQUATIONS, rows),
        }
        yield Case(f"{n:,} x {p:,}", partial(fastwls.solve, *rows), rivals)


def _uncentred(X, y, w):
    """A constant, a dummy, and columns whose means are 3 to 30 standard deviations from zero."""
    p = X.shape[1]
    design = (X + np.geomspace(3, 30, p)) * np.geomspace(1, 100, p)
    design[:, 0], design[:, 1] = 1, X[:, 1] > 0.5
    return design, y + 50, w


def yardstick():
    for n, p in [(1000, 10), (10_000, 20), (10**6, 5), (10**6, 20), (10**5, 50), (50_000, 90)]:
        gaussian = data(n, p)
        uncentred = _uncentred(*gaussian)
        typical_row = np.r_[0, uncentred[0][0, 1:]]
        for name, rows, shift in [("Gaussian", gaussian, np.zeros(p)), ("uncentred", uncentred, typical_row)]:
            rivals = {
                "fused normal equations": {"": fused.bind(*rows, shift)},
                "fastest library's normal equations": _bound(peers.NORMAL_EQUATIONS, rows),
            }
            yield Case(f"{n:,} x {p}, {name}", partial(fastwls.solve, *rows), rivals)


def lapack():
    for n, p in [(10, 2), (1000, 10), (10**6, 20), (50_000, 90), (5000, 1000)]:
        rows = data(n, p)
        yield versus(
            f"{n:,} x {p:,}",
            partial(fastwls.solve, *rows, method="lapack"),
            "numpy lstsq",
            partial(peers.numpy_lstsq, *rows),
        )
