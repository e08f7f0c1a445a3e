"""fastwls alone under pytest-benchmark, for comparing commits: pytest benchmarks --benchmark-autosave."""

import fastwls
import numpy as np
import pytest
from cases import SHAPES, data

CALLS = {
    "lstsq": lambda X, y, w: fastwls.lstsq(X, y, weights=w)[0],
    "fit": lambda X, y, w: fastwls.fit(X, y, w).stderr,
    "HC3": lambda X, y, w: fastwls.fit(X, y, w).robust("HC3").stderr,
    "stack": lambda X, y, w: fastwls.solve(X.reshape(-1, 20, 5), y.reshape(-1, 20), w.reshape(-1, 20)),
    "responses": lambda X, y, w: fastwls.solve(X[:50], y.reshape(50, -1), w[:50]),
    "groups": lambda X, y, w: fastwls.fit_groups(X, y, w, by=np.arange(len(y)) // 50).coef,
    "rolling": lambda X, y, w: fastwls.fit_rolling(X, y, w, window=50).coef[49:],
    "accumulator": lambda X, y, w: fastwls.Accumulator().add(X, y, w).solve(),
}


@pytest.mark.parametrize("method", ["auto", "lapack"])
@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_solve(benchmark, n, p, method):
    X, y, w = data(n, p)
    coef = benchmark(fastwls.solve, X, y, w, method=method)
    assert np.abs(X.T @ (w * (y - X @ coef))).max() < 1e-10 * n


@pytest.mark.parametrize("n", [100, 100_000])
@pytest.mark.parametrize("name", CALLS)
def test_interface(benchmark, name, n):
    assert np.isfinite(benchmark(CALLS[name], *data(n, 5))).all()
