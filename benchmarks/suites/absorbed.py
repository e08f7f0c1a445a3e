"""Fixed effects with clustered errors, beside pyfixest."""

import warnings
from functools import partial

import fastwls
import numpy as np
from cases import versus


def balanced(units, periods):
    return np.indices((units, periods)).reshape(2, -1).T


def workers(count, firms, years, moving):
    """Firms differ widely in size, and a share of the workers moves each year."""
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 1, firms)
    firm = rng.choice(firms, (count, years), p=sizes / sizes.sum())
    for year in range(1, years):
        firm[:, year] = np.where(rng.random(count) < moving, firm[:, year], firm[:, year - 1])
    return np.c_[balanced(count, years), firm.ravel()]


def trades(count, traders):
    return np.random.default_rng(0).integers(traders, size=(count, 2))


def table(levels, p, shuffled=False):
    import pandas as pd

    rng = np.random.default_rng(p)
    levels = rng.permutation(levels) if shuffled else levels
    effects = sum(rng.normal(size=column.max() + 1)[column] for column in levels.T)
    X = rng.normal(size=(len(levels), p)) + effects[:, None]
    columns = {f"x{j}": X[:, j] for j in range(p)} | {f"f{j}": f for j, f in enumerate(levels.T)}
    return pd.DataFrame(columns | {"y": X.sum(axis=1) + effects + rng.normal(size=len(X))})


def named(frame, letter):
    return [name for name in frame if name[0] == letter]


def ours(frame):
    fit = fastwls.fit(frame[named(frame, "x")], frame["y"], absorb=frame[named(frame, "f")])
    return fit.robust(cluster=frame["f0"]).stderr


def theirs(frame):
    import pyfixest

    formula = f"y ~ {' + '.join(named(frame, 'x'))} | {' + '.join(named(frame, 'f'))}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of singletons
        return pyfixest.feols(formula, frame, vcov={"CRV1": "f0"}).se().to_numpy()


def absorbed():
    for name, levels, p, shuffled in [
        ("1,000,000 x 5, 20,000 units and 20 years", million(), 5, False),
        ("the same, shuffled", million(), 5, True),
        ("3,000 counties and 20 years", balanced(3000, 20), 3, False),
        ("1,000 stocks and 1,000 days", balanced(1000, 1000), 2, False),
        ("30,000 workers, 1,000 firms and 8 years", workers(30_000, 1000, 8, 0.05), 4, False),
        ("300,000 trades of 3,000 buyers and 3,000 sellers", trades(300_000, 3000), 3, False),
        ("10 firms and 20 years", balanced(10, 20), 2, False),
    ]:
        frame = table(levels, p, shuffled)
        # pyfixest iterates to a tolerance, so its errors differ from the fifth digit on.
        yield versus(name, partial(ours, frame), "pyfixest", partial(theirs, frame), comparable=False)


def million():
    row = np.arange(10**6)
    return np.c_[row // 50, np.random.default_rng(0).integers(0, 20, len(row))]
