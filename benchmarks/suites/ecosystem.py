"""Streams, the scikit-learn estimator and Dask."""

from functools import partial

import fastwls
import peers
from cases import data, versus


def _accumulate(X, y, w):
    accumulator = fastwls.Accumulator()
    for start in range(0, len(y), 10**5):
        rows = slice(start, start + 10**5)
        accumulator.add(X[rows], y[rows], w[rows])
    return accumulator.solve()


def ecosystem():
    import dask.array as da
    from sklearn.linear_model import LinearRegression

    for p in (5, 20):
        rows = data(2 * 10**6, p)
        yield versus(
            f"Accumulator, 20 chunks of 100,000 x {p}",
            partial(_accumulate, *rows),
            "one solve",
            partial(fastwls.solve, *rows),
        )
    rows = data(10**5, 10)
    ours, theirs = fastwls.sklearn.WeightedLinearRegression(), LinearRegression()
    yield versus(
        "estimator, 100,000 x 10",
        lambda: ours.fit(*rows).coef_,
        "LinearRegression",
        lambda: theirs.fit(*rows).coef_,
    )
    X, y, w = (
        da.from_array(array, chunks=(250_000, -1)[: array.ndim], name=False) for array in data(4 * 10**6, 20)
    )
    yield versus(
        "Dask, 4,000,000 x 20",
        lambda: fastwls.dask.fit(X, y, w).coef,
        "dask lstsq",
        lambda: da.linalg.lstsq(*peers.scaled(X, y, w))[0].compute(),
    )
