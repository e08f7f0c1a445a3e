"""The replacements for NumPy's functions."""

from functools import partial

import fastwls
import numpy as np
from cases import data, versus


def dropins():
    for n, p in [
        (10, 2),
        (100, 5),
        (10**5, 20),
        (5000, 300),
        (5, 5),
        (60, 60),
        (1000, 1000),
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
