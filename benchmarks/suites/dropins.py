"""The replacements for NumPy's functions, and the cases where NumPy does best."""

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


def losses():
    """The cases that a search found to be slowest beside NumPy."""
    rng = np.random.default_rng(0)

    def both(name, a):
        b = rng.normal(size=len(a))
        return versus(
            name, lambda: fastwls.lstsq(a, b)[0], "numpy lstsq", lambda: np.linalg.lstsq(a, b, rcond=None)[0]
        )

    def halved(n, p):
        return rng.normal(size=(n, min(n, p) // 2)) @ rng.normal(size=(min(n, p) // 2, p))

    yield both("lstsq, complex 8 x 8", rng.normal(size=(8, 16)).view(complex))
    yield both("lstsq, complex 400 x 400", rng.normal(size=(400, 800)).view(complex))
    yield both("lstsq, 1,500 x 1,500 of half rank", halved(1500, 1500))
    yield both("lstsq, 800 x 1,000 of half rank", halved(800, 1000))
