"""LOESS: a local line through the nearest neighbours of every point, none of which is copied."""

import fastwls
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def loess(x, y, neighbours):
    """Smooth y along the sorted x, with tricube weights."""
    X = np.column_stack([np.ones(len(x)), x])
    # The nearest neighbours are a run of rows, which moves on once the point is past its middle.
    first = np.searchsorted((x[:-neighbours] + x[neighbours:]) / 2, x)
    radius = np.maximum(x - x[first], x[first + neighbours - 1] - x)
    runs = sliding_window_view(np.arange(len(x)), neighbours)
    smooth = np.empty(len(x))
    block = max(8, 30_000 // neighbours)  # so many points' weights stay in the cache
    for start in range(0, len(x), block):
        here = slice(start, start + block)
        rows = runs[first[here]]
        distance = np.abs(x[rows] - x[here, None]) / radius[here, None]
        nearness = 1 - distance * distance * distance
        lines = fastwls.solve(X, y, nearness * nearness * nearness, rows=rows)
        smooth[here] = (lines * X[here]).sum(axis=1)
    return smooth


rng = np.random.default_rng(0)
x = np.sort(rng.uniform(0, 10, 4000))
y = np.sin(x) + 0.3 * rng.normal(size=4000)
smooth = loess(x, y, neighbours=400)
print(f"largest distance from the true curve: {np.abs(smooth - np.sin(x)).max():.2f}")
