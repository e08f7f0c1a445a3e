"""LOESS: a local line through the nearest neighbours of every point, with no gathered copy of X or y."""

import fastwls
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def tricube(offset):
    """Return (1 - |offset|**3)**3. Working in place, with products for powers, is several times as fast."""
    u = np.abs(offset, out=offset)
    u *= u * u
    np.subtract(1, u, out=u)
    u *= u * u
    return u


def loess(x, y, neighbours):
    """Smooth y along x, which is sorted."""
    X = np.column_stack([np.ones(len(x)), x])
    # The nearest neighbours are a run of rows, which moves on once the point is past its middle.
    first = np.searchsorted((x[:-neighbours] + x[neighbours:]) / 2, x)
    radius = np.maximum(x - x[first], x[first + neighbours - 1] - x)
    runs, x_runs = (sliding_window_view(values, neighbours) for values in (np.arange(len(x)), x))
    lines = np.empty_like(X)
    block = max(8, 30_000 // neighbours)  # so many points' weights stay in the cache
    for start in range(0, len(x), block):
        here = slice(start, start + block)
        offset = x_runs[first[here]]
        offset -= x[here, None]
        offset /= radius[here, None]
        lines[here] = fastwls.solve(X, y, tricube(offset), rows=runs[first[here]])
    return (lines * X).sum(axis=1)


rng = np.random.default_rng(0)
x = np.sort(rng.uniform(0, 10, 4000))
y = np.sin(x) + 0.3 * rng.normal(size=4000)
smooth = loess(x, y, neighbours=400)
print(f"largest distance from the true curve: {np.abs(smooth - np.sin(x)).max():.2f}")
