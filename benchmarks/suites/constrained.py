"""Bounds beside SciPy, whose scaling by sqrt(w) is timed; equalities and penalties beside a plain solve."""

from functools import partial

import fastwls
import numpy as np
from cases import Case, data, versus
from peers import scaled


def _nnls(optimize, X, y, w):
    return optimize.nnls(*scaled(X, y, w))[0]


def _nnls_loop(optimize, X, pixels, w):
    root = np.sqrt(w)
    A = X * root[:, None]
    return np.array([optimize.nnls(A, pixel)[0] for pixel in pixels * root])


def _lsq_linear(optimize, X, y, w, bounds, method):
    return optimize.lsq_linear(*scaled(X, y, w), bounds, method).x


def _images(pixels, bands, materials):
    """Mixtures of independent columns, and of smooth spectra that correlate as real ones do."""
    rng = np.random.default_rng(0)
    t = np.linspace(0, 1, bands)[:, None]
    dips = np.exp(-(((t - rng.uniform(0, 1, materials)) / 0.15) ** 2))
    smooth = (0.3 + 0.5 * t) * (1 - rng.uniform(0.1, 0.4, materials) * dips)
    for name, X in (("design", rng.normal(size=(bands, materials))), ("of correlated spectra", smooth)):
        shares = rng.dirichlet(np.full(materials, 0.3), pixels)
        yield name, X, shares @ X.T + 0.01 * rng.normal(size=(pixels, bands)), rng.uniform(0.1, 2, bands)


def constrained():
    from scipy import optimize

    for n, p in [(50, 5), (200, 30), (10**5, 20), (2000, 500)]:
        X, y, w = data(n, p)
        yield versus(
            f"non-negative, {n:,} x {p}",
            partial(fastwls.solve, X, y, w, bounds=(0, None)),
            "nnls",
            partial(_nnls, optimize, X, y, w),
        )
        yield versus(
            f"fastwls.scipy.nnls, {n:,} x {p}",
            lambda X=X, y=y, nnls=fastwls.scipy.nnls: nnls(X, y)[0],
            "nnls",
            lambda X=X, y=y, nnls=optimize.nnls: nnls(X, y)[0],
        )
    for name, X, pixels, w in _images(20_000, 200, 6):
        yield versus(
            f"20,000 pixels on one 200 x 6 {name}",
            partial(fastwls.solve, X[None], pixels, w, bounds=(0, None)),
            "a loop of nnls",
            partial(_nnls_loop, optimize, X, pixels, w),
        )
    rows, bounds = data(10**5, 20), (-0.5, 0.5)
    methods = {f"lsq_linear, {m}": partial(_lsq_linear, optimize, *rows, bounds, m) for m in ("trf", "bvls")}
    yield Case(
        "bounds on both sides, 100,000 x 20", partial(fastwls.solve, *rows, bounds=bounds), {"peer": methods}
    )
    for n, p in [(1000, 5), (1000, 10), (1000, 30), (10**5, 20), (20_000, 300)]:
        plain = partial(fastwls.solve, *data(n, p))
        for name, side in (
            ("two equalities", {"constraints": data(2, p)[:2]}),
            ("a penalty on second differences", {"penalty": np.diff(np.eye(p), 2, axis=0)}),
        ):
            yield versus(
                f"{name}, {n:,} x {p}", partial(plain, **side), "plain solve", plain, comparable=False
            )
