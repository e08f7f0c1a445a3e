"""Panels of several kinds, and the regression with dummies that absorbing them must equal."""

import fastwls
import numpy as np


def balanced(units=30, years=6):
    return np.indices((units, years)).reshape(2, -1).T


def _disconnected(rng):
    unit, year = balanced(24, 4).T
    return np.c_[unit, year + 4 * (unit % 3)]


def _cohorts(rng):
    age, period = rng.integers(0, 12, 300), rng.integers(0, 9, 300)
    return np.c_[age, period, period - age]


def _nested(rng):
    county, year = balanced(24, 5).T
    return np.c_[county // 4, year, county, county // 4 * 5 + year, year, county // 8]


def workers(rng, count=48, firms=14, years=3, moving=0.2):
    """Few workers move, so the firms are weakly connected."""
    firm = np.repeat(rng.integers(0, firms, (count, 1)), years, axis=1)
    for year in range(1, years):
        moves = rng.random(count) < moving
        firm[moves, year:] = rng.integers(0, firms, (moves.sum(), 1))
    return np.c_[balanced(count, years)[:, 0], firm.ravel()]


def chain(rng, firms=16):
    worker = np.arange(8 * firms) // 4
    return np.c_[worker, worker // 2 + np.arange(8 * firms) % 2]


KINDS = {
    "one factor": lambda rng: rng.integers(0, 40, (150, 1)),
    "balanced": lambda rng: balanced(),
    "long": lambda rng: balanced(14, 12)[:, ::-1],
    "unbalanced": lambda rng: balanced(50, 6)[rng.random(300) < 0.5],
    "disconnected": _disconnected,
    "age, period, cohort": _cohorts,
    "nested and repeated": _nested,
    "workers": workers,
    "workers and years": lambda rng: np.c_[workers(rng), np.tile(np.arange(3), 48)],
    "chain": chain,
    "four sparse factors": lambda rng: rng.integers(0, [25, 15, 15, 10], (110, 4)),
}


def panel(kind, seed=0, columns=3):
    """Return X, y and the levels, with the rows shuffled and X correlated with the effects."""
    rng = np.random.default_rng(seed)
    levels = rng.permutation(KINDS[kind](rng))
    D = dummies(levels)
    X = rng.normal(size=(len(D), columns)) + D @ rng.normal(size=(D.shape[1], columns))
    y = X @ rng.normal(size=columns) + D @ rng.normal(size=D.shape[1]) + rng.normal(size=len(D))
    return X, y, levels


def dummies(levels):
    return np.hstack([column[:, None] == np.unique(column) for column in levels.T]).astype(float)


def without_singletons(levels, copies):
    while True:
        D = dummies(levels)
        alone = (D @ (copies @ D == 1) > 0) & (copies > 0)
        if not alone.any():
            return copies > 0
        copies = copies * ~alone


def independent_columns(D):
    """Flag a basis, without which the reference takes many times as long."""
    gram, flags = D.T @ D, []
    for j in range(len(gram)):
        flags.append(gram[j, j] > 1e-7)
        if flags[-1]:
            gram[j:, j:] -= np.outer(gram[j, j:], gram[j, j:] / gram[j, j])
    return np.array(flags)


def with_dummies(X, y, levels, weights=None, *, frequency=False, **options):
    """The slopes come first."""
    weights = np.ones(len(X)) if weights is None else weights
    present = without_singletons(levels, weights if frequency else 1.0 * (weights > 0))
    D = dummies(levels)
    design = np.c_[X, D[:, independent_columns(D[present])]]
    return fastwls.fit(design, y, weights * present, frequency=frequency, **options)
