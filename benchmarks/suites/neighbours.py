"""Members that take their rows from one table, beside gathering them first; and the LOESS example."""

import io
import runpy
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path

import fastwls
import numpy as np
from cases import data, versus

with suppress(ImportError):  # the suite is then left out
    from scipy.spatial import KDTree
    from statsmodels.nonparametric.smoothers_lowess import lowess


def nearest_rows(n, members, m):
    """The neighbours of points in a plane, which are stored in no order."""
    points = np.random.default_rng(n).uniform(size=(n, 2))
    return KDTree(points).query(points[:members], m)[1]


def random_rows(n, members, m):
    return np.random.default_rng(n).integers(n, size=(members, m))


def _gathered(X, y, weights, rows):
    return fastwls.solve(X.take(rows, axis=0), y.take(rows, axis=0), weights)


def _case(name, X, y, rows):
    weights = np.random.default_rng(0).uniform(0.1, 2, rows.shape)
    ours = partial(fastwls.solve, X, y, weights, rows=rows)
    return versus(name, ours, "take, then solve", partial(_gathered, X, y, weights, rows))


def _lowess(x, y, frac):
    return lowess(y, x, frac, it=0, is_sorted=True, return_sorted=False)


def neighbours():
    for pick, n, p, members, m in [
        (nearest_rows, 20_000, 5, 20_000, 100),
        (random_rows, 2_000_000, 5, 20_000, 100),
        (nearest_rows, 100_000, 3, 100_000, 15),
        (random_rows, 200_000, 12, 3000, 300),
        (random_rows, 1_000_000, 8, 200, 5000),
    ]:
        name = f"{members:,} of {m:,} x {p}, {pick.__name__.replace('_', ' ')} of {n:,}"
        yield _case(name, *data(n, p)[:2], pick(n, members, m))
    for n, p, m in [(5000, 4, 30), (2_000_000, 10, 500_000)]:
        yield _case(f"one of {m:,} x {p}, random rows of {n:,}", *data(n, p)[:2], random_rows(n, 1, m)[0])

    with redirect_stdout(io.StringIO()):
        example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "loess.py"))
    x, y = example["x"], example["y"]
    for frac in (0.1, 0.02, 2 / 3):
        count = int(frac * len(x))
        yield versus(
            f"LOESS, {count:,} neighbours of {len(x):,} points",
            partial(example["loess"], x, y, count),
            "statsmodels' lowess",
            partial(_lowess, x, y, frac),
        )
