"""Everyday data and options, each beside the same call without them, or beside NumPy or scikit-learn."""

from functools import partial

import fastwls
import numpy as np
from cases import data, versus


def _twins(name, call, ordinary, twin_name, twin):
    """The same call on two inputs of one shape."""
    return versus(name, partial(call, ordinary), twin_name, partial(call, twin), comparable=False)


def _windows():
    X, y, _ = data(5000, 5)
    tick = np.arange(len(y))

    def rolling(member, design, **options):
        return getattr(fastwls.fit_rolling(design, y, intercept=True, **options), member)

    seconds, minutes, late = 1.7e9 + tick, 1.7e9 + 60 * tick, tick > len(y) // 2
    for name, column, window, member in [
        ("Unix time by the second", seconds, 250, "resid"),
        ("Unix time by the second", seconds, 250, "stderr"),
        ("Unix time by the minute", minutes, 2000, "coef"),
        ("a dummy for the second half", late, 1000, "coef"),
    ]:
        call, design = partial(rolling, member, window=window), np.column_stack([X[:, :-1], column])
        yield _twins(f"window {window:,}, {name}, `{member}`", call, design, "Gaussian", X)
    expanding = partial(rolling, "coef", window=len(y), min_rows=9)
    quadratic = (2000 + tick[:, None] / 365) ** [1, 2]
    yield _twins("expanding window, a year and its square", expanding, quadratic, "Gaussian", X[:, :2].copy())


def _panels():
    firm, age = np.divmod(np.arange(2000), 20)
    y = data(2000, 1)[1]
    raw, centred = (
        np.column_stack([(first + age[:, None]) ** [1, 2, 3], firm[:, None] == np.arange(1, 100)])
        for first in (2000.0, -10.0)
    )

    def residuals(design):
        return fastwls.fit(design, y, intercept=True).resid

    yield _twins("100 fixed effects and a cubic in the year", residuals, raw, "centred years", centred)

    x, outcome, _ = data(3000, 1)
    population = np.random.default_rng(0).lognormal(10, 1.5, len(x))

    def panel(sizes):
        town = np.repeat(np.arange(len(sizes)), sizes)
        return np.column_stack([x, town[:, None] == np.arange(len(sizes))]), town

    def clustered(design_and_town):
        design, town = design_and_town
        return fastwls.fit(design, outcome, population).robust(cluster=town).stderr

    singleton, even = panel([10] * 298 + [19, 1]), panel([10] * 300)
    yield _twins("300 clustered fixed effects, one of one row", clustered, singleton, "equal groups", even)


def _local_regressions():
    X, y, _ = data(2000, 3)
    sites = np.random.default_rng(0).random((len(y), 2))
    design = np.column_stack([np.ones(len(y)), X, sites > 0.8])
    distances = np.linalg.norm(sites[:500, None] - sites, axis=-1)
    narrow, broad = (np.exp(-0.5 * (distances / bandwidth) ** 2) for bandwidth in (0.04, 0.5))
    local = partial(fastwls.solve, design[None], y)
    yield _twins("500 local fits, regional dummies in a kernel's tails", local, narrow, "broad kernel", broad)


def _few_rows():
    from sklearn.linear_model import Ridge

    def coefficients(estimator, X, y):
        return estimator(alpha=1).fit(X, y).coef_

    for p in (3000, 20_000):
        X, y, _ = data(100, p)
        ours = partial(coefficients, fastwls.sklearn.WeightedLinearRegression, X, y)
        yield versus(f"ridge estimator, 100 x {p:,}", ours, "Ridge", partial(coefficients, Ridge, X, y))
    X, y, _ = data(100, 3000)
    yield versus("`fit`, 100 x 3,000", lambda: fastwls.fit(X, y).coef, "`solve`", lambda: fastwls.solve(X, y))


def _beside_numpy(name, a, b):
    return versus(
        name, lambda: fastwls.lstsq(a, b)[0], "numpy lstsq", lambda: np.linalg.lstsq(a, b, rcond=None)[0]
    )


def _responses():
    X, Y = data(2000, 10)[0], data(2000, 1000)[0]
    uncentred = np.column_stack([np.ones(len(X)), X[:, 1:] + 2000])
    plain = partial(fastwls.solve, X, Y)
    for name, call, twin_name in [
        ("uncentred", partial(fastwls.solve, uncentred, Y + 2000), "Gaussian"),
        ("ridge", partial(plain, ridge=1), "no ridge"),
    ]:
        yield versus(f"1,000 responses, {name}", call, twin_name, plain, comparable=False)
    offsets = np.subtract.outer(np.linspace(0, 20, 500), np.linspace(0, 20, 60))
    basis = np.exp(-(offsets**2))
    yield _beside_numpy("500 responses, 60 overlapping radial basis functions", basis, data(500, 500)[0])


def _options():
    X, y, w = data(50, 4)
    pair, (stack, responses, _) = np.column_stack([y, y[::-1]]), data(50, 4, (4,))
    for name, call in [
        ('`missing="drop"`', lambda: fastwls.solve(X, y, w, missing="drop")),
        ("ridge", lambda: fastwls.solve(X, y, w, ridge=0.1)),
        ("two responses", lambda: fastwls.solve(X, pair, w)),
        ("a stack of four", lambda: fastwls.solve(stack, responses, w)),
    ]:
        yield versus(
            f"50 x 4, {name}", call, "one plain call", lambda: fastwls.solve(X, y, w), comparable=False
        )
    yield _twins(
        "50 x 4, `cov`", lambda member: getattr(fastwls.fit(X, y, w), member), "cov", "`stderr`", "stderr"
    )
    yield _beside_numpy("50 x 4, lists", X.tolist(), y.tolist())
    many = partial(fastwls.solve, *data(30, 4, (20_000,))[:2])
    yield versus("20,000 of 30 x 4, ridge", partial(many, ridge=0.1), "no ridge", many, comparable=False)


def ordinary():
    for kind in (_windows, _panels, _local_regressions, _few_rows, _responses, _options):
        yield from kind()
