"""Windows by unit and by time, expanding and fading, beside our own fixed window on one series."""

from functools import partial

import fastwls
import numpy as np
from cases import data, versus


def _rolling(member, X, y, w, **rule):
    return getattr(fastwls.fit_rolling(X, y, w, intercept=True, **rule), member)


def windows():
    """Units may take twice the fixed window's time, and expanding or fading windows 1.25 times."""
    for n in (1000, 10**6):
        X, y, w = data(n, 5)
        rng, rows = np.random.default_rng(0), np.arange(n)
        stamps = np.datetime64("2020", "s") + rng.exponential(3600, n).cumsum().astype(int)
        units = n // 500
        rules = {
            f"{units:,} interleaved units": {"window": 60, "by": rows % units},
            f"{units:,} shuffled units": {"window": 60, "by": rng.integers(0, units, n)},
            "3 interleaved units": {"window": 60, "by": rows % 3},
            "expanding in units of 20 rows": {"by": rows // 20},
            "expanding": {},
            "half-life 60": {"halflife": 60},
            "half-life 20 in a window of 60": {"halflife": 20, "window": 60},
            "60 hours of irregular stamps": {"window": "60h", "time": stamps},
            "half-life 60 hours, irregular": {"halflife": "60h", "time": stamps},
        }
        cases = [(name, "coef", X, rule) for name, rule in rules.items()]
        cases += [(name, "stderr", X, rules[name]) for name in ("expanding", "half-life 60")]
        cases += [
            (f"{name}, random walks", "coef", X.cumsum(axis=0), rules[name])
            for name in ("expanding", "half-life 60")
        ]
        for name, member, design, rule in cases:
            call = partial(_rolling, member, design, y, w)
            yield versus(
                f"{n:,} x 5, {member}, {name}",
                partial(call, **rule),
                "window=60",
                partial(call, window=60),
                False,
            )
