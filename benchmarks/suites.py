"""What is timed. A suite yields Cases, making each one's data only when it is reached."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import fastwls
import numpy as np
import peers

warnings.simplefilter("ignore", fastwls.RankWarning)


class Case(NamedTuple):
    name: str
    ours: Callable
    rivals: dict  # column heading -> {peer's name: call}; each column shows its fastest
    comparable: bool = True  # the rivals' answers should equal ours


def data(n, p, batch=()):
    rng = np.random.default_rng([n, p])
    X = rng.normal(size=(*batch, n, p))
    return X, X @ rng.normal(size=p) + rng.normal(size=(*batch, n)), rng.uniform(0.1, 2, (*batch, n))


def versus(name, ours, peer, call, comparable=True):
    return Case(name, ours, {"peer": {peer: call}}, comparable)


SHAPES = [
    (10, 2),
    (100, 5),
    (1000, 10),
    (10_000, 20),
    (10**6, 5),
    (10**6, 20),
    (10**5, 50),
    (10**5, 100),
    (20_000, 300),
    (5000, 1000),
]


def solve():
    for n, p in SHAPES:
        rows = data(n, p)
        stable, normal = (
            {name: partial(peer, *rows) for name, peer in group.items()}
            for group in (peers.STABLE, peers.NORMAL_EQUATIONS)
        )
        rivals = {
            "NumPy's lstsq": {"": stable["numpy lstsq"]},
            "fastest stable peer": stable,
            "fastest normal equations": normal,
        }
        yield Case(f"{n:,} x {p:,}", partial(fastwls.solve, *rows), rivals)


def lapack():
    for n, p in SHAPES:
        rows = data(n, p)
        yield versus(
            f"{n:,} x {p:,}",
            partial(fastwls.solve, *rows, method="lapack"),
            "numpy lstsq",
            partial(peers.numpy_lstsq, *rows),
        )


def escalation():
    """The peer is our own time on plain data of the same shape."""
    for n, p in [(100, 5), (10**5, 5), (10**5, 20), (20_000, 100), (10_000, 300)]:
        X, y, w = data(n, p)
        dummies, pinned = X.copy(), w.copy()
        dummies[:, 0], dummies[:, 1:4], pinned[:2] = 1, np.arange(n)[:, None] % 3 == np.arange(3), 1e60
        variants = {
            "refined": (X + 1e3, y, w),
            "refined, condition 1e7": (X + 1e7, y, w),
            "full set of dummies": (dummies, y, w),
        }
        if p <= 20:
            variants["two weights of 1e60"] = X, y, pinned
            variants["a group 1e60 times lighter"] = dummies[:, 1:], y, w * 1e-60 ** dummies[:, 1]
        for name, rows in variants.items():
            yield versus(
                f"{n:,} x {p}, {name}",
                partial(fastwls.solve, *rows),
                "plain data",
                partial(fastwls.solve, X, y, w),
                False,
            )


def dropins():
    for n, p in [
        (10, 2),
        (100, 5),
        (10**5, 20),
        (5000, 300),
        (5, 5),
        (60, 60),
        (400, 400),
        (1000, 1000),
        (2000, 2000),
        (5, 50),
        (300, 3000),
    ]:
        a, b, _ = data(n, p)
        yield versus(
            f"lstsq, {n:,} x {p:,}",
            lambda a=a, b=b: fastwls.lstsq(a, b)[0],
            "numpy",
            lambda a=a, b=b: np.linalg.lstsq(a, b, rcond=None)[0],
        )
    for n in (20, 10**5):
        x, y, w = data(n, 1)
        yield versus(
            f"polyfit, {n:,} points, cubic",
            partial(fastwls.polyfit, x[:, 0], y, 3, w=w),
            "numpy",
            partial(np.polyfit, x[:, 0], y, 3, w=w),
        )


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
    for name, design in (("all refined", X + 1e4), ("all deficient", X[..., [0, 1, 1]])):
        yield versus(
            f"50,000 of 10 x 3, {name}",
            partial(fastwls.solve, design, y, w),
            "batched pinv",
            partial(_batched_pinv, design, y, w),
            name == "all refined",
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


def fits():
    import statsmodels.api as sm

    def ours(rows, copy=True, **robust):
        fit = fastwls.fit(*rows, copy=copy)
        return (fit.robust(**robust) if robust else fit).stderr

    def theirs(rows, **options):
        return sm.WLS(rows[1], rows[0], rows[2]).fit(**options).bse

    for n, p, copy in [
        (100, 5, True),
        (10**5, 10, True),
        (10**5, 10, False),
        (10**5, 50, True),
        (10**5, 50, False),
    ]:
        rows = data(n, p)
        yield versus(
            f"stderr, {n:,} x {p}{'' if copy else ', copy=False'}",
            partial(ours, rows, copy),
            "statsmodels",
            partial(theirs, rows),
        )
    rows, cluster = data(10**5, 10), np.random.default_rng(0).integers(0, 1000, 10**5)
    yield versus(
        "HC3, 100,000 x 10",
        partial(ours, rows, kind="HC3"),
        "statsmodels",
        partial(theirs, rows, cov_type="HC3"),
    )
    yield versus(
        "clustered, 100,000 x 10",
        partial(ours, rows, cluster=cluster),
        "statsmodels",
        partial(theirs, rows, cov_type="cluster", cov_kwds={"groups": cluster}),
    )


def partitions():
    import polars as pl
    import polars_ols  # noqa: F401  (registers the namespace)

    X, y, w = data(10**6, 5)
    by = np.random.default_rng(0).integers(0, 10_000, len(y))
    frame = pl.DataFrame(X).with_columns(y=y, w=w, by=by)
    model, options = pl.col("y").least_squares, {"sample_weights": pl.col("w"), "mode": "coefficients"}
    columns = [pl.col(name) for name in frame.columns[:5]]

    def coefficients(result):
        return result.to_series(-1).struct.unnest().to_numpy()

    yield versus(
        "1,000,000 x 5 in 10,000 shuffled groups",
        lambda: fastwls.fit_groups(X, y, w, by=by).coef,
        "polars-ols",
        lambda: coefficients(frame.group_by("by", maintain_order=True).agg(model.wls(*columns, **options))),
    )
    for window in (25, 250, 25_000):
        yield versus(
            f"1,000,000 x 5, window {window:,}",
            lambda window=window: fastwls.fit_rolling(X, y, w, window=window).coef[window:],
            "polars-ols",
            lambda window=window: coefficients(
                frame.select(model.rolling_ols(*columns, window_size=window, **options))
            )[window:],
        )


def _accumulate(X, y, w):
    accumulator = fastwls.Accumulator()
    for start in range(0, len(y), 10**5):
        rows = slice(start, start + 10**5)
        accumulator.add(X[rows], y[rows], w[rows])
    return accumulator.solve()


def ecosystem():
    import dask.array as da
    from sklearn.linear_model import LinearRegression

    for p in (5, 10, 20):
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
        da.from_array(array, chunks=(250_000, -1)[: array.ndim], name=False) for array in data(10**7, 20)
    )
    yield versus(
        "Dask, 10,000,000 x 20",
        lambda: fastwls.dask.fit(X, y, w).coef,
        "dask lstsq",
        lambda: da.linalg.lstsq(*peers.scaled(X, y, w))[0].compute(),
    )


def _input_forms(n, p):
    X, y, w = data(n, p)
    rng = np.random.default_rng(0)
    yield "C order", (X, y, w)
    yield "Fortran order", (np.asfortranarray(X), y, w)
    yield "every second row and column", (np.repeat(np.repeat(X, 2, 0), 2, 1)[::2, ::2], y, w)
    yield "float32", (X.astype("f4"), y.astype("f4"), w.astype("f4"))
    yield "integers", ((100 * X).astype(int), y, w)
    yield "complex", (X + 1j * X[::-1], y + 0j, w)
    yield "5% zero weights", (X, y, w * (rng.random(n) > 0.05))
    yield "90% zero weights", (X, y, w * (rng.random(n) > 0.9))
    yield "weights down to denormal", (X, y, np.exp(-(np.linspace(0, 27.3, n) ** 2)))
    yield "uncentred columns", (X * np.logspace(0, 3, p) + np.logspace(3, 4, p), y, w)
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
    for n, p in [(7, 1), (10**6, 1), (33, 31), (210, 200), (1100, 1000), (3, 8), (200, 3000)]:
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


def losses():
    """The cases that a search found to be slowest beside NumPy."""
    rng = np.random.default_rng(0)

    def both(name, a, function):
        b = rng.normal(size=len(a))
        return versus(
            name, partial(function, a, b), "numpy lstsq", lambda: np.linalg.lstsq(a, b, rcond=None)[0]
        )

    def lstsq(a, b):
        return fastwls.lstsq(a, b)[0]

    def halved(n, p):
        return rng.normal(size=(n, min(n, p) // 2)) @ rng.normal(size=(min(n, p) // 2, p))

    yield both("lstsq, complex 8 x 8", rng.normal(size=(8, 16)).view(complex), lstsq)
    yield both("lstsq, complex 400 x 400", rng.normal(size=(400, 800)).view(complex), lstsq)
    yield both("lstsq, 1,500 x 1,500 of half rank", halved(1500, 1500), lstsq)
    yield both("lstsq, 800 x 1,000 of half rank", halved(800, 1000), lstsq)
    yield both("solve, 50 x 5,000 of half rank", halved(50, 5000), fastwls.solve)
    yield both("solve, 4 x 100,000 of half rank", halved(4, 10**5), fastwls.solve)


_NEEDS = {fits: ["statsmodels"], partitions: ["polars_ols"], ecosystem: ["dask", "sklearn"]}
SUITES = {
    suite.__name__: suite
    for suite in (solve, lapack, escalation, dropins, batches, fits, partitions, ecosystem, inputs, losses)
    if all(map(find_spec, _NEEDS.get(suite, [])))
}
