"""Problems for the tests: ordinary ones, and seeded kinds that defeat the usual solvers."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest

LINE_X = np.column_stack([np.ones(8), np.arange(8.0)])
LINE_Y = np.array([1.2, 2.9, 5.4, 6.8, 9.3, 10.6, 13.5, 14.7])
LINE_W = np.array([1.0, 2, 4, 1, 3, 2, 5, 2])
LINE_COEF = [1.1973612, 1.9930731]


def changed(array, index, value):
    array = np.array(array)
    array[index] = value
    return array


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def ordinary(n, p, seed=0, batch=()):
    rng = np.random.default_rng([seed, n, p])
    X = rng.normal(size=(*batch, n, p))
    return X, X @ rng.normal(size=p) + rng.normal(size=(*batch, n)), rng.uniform(0.1, 2, (*batch, n))


def by_numpy(X, y, w, rcond=None):
    s = np.sqrt(w)
    return np.linalg.lstsq(X * s[:, None], (y.T * s).T, rcond=rcond)[0]


def shared_file(name):
    """The two reasons differ, since CI accepts only the first."""
    shared = Path(__file__).parents[2] / "shared"
    if not shared.is_dir():
        pytest.skip(f"the outside reference file ../shared/{name} is not beside this checkout")
    if not (shared / name).exists():
        pytest.skip(f"../shared lacks the reference file {name}")
    return shared / name


def _base(rng):
    p = int(rng.integers(2, 8))
    return ordinary(int(rng.integers(p + 4, 70)), p, int(rng.integers(2**30)))


def wild_units(rng):
    X, y, w = _base(rng)
    return X * 10.0 ** rng.uniform(-100, 100, X.shape[1]), y * 10.0 ** rng.uniform(-100, 100), w


def extreme_magnitudes(rng):
    X, y, w = _base(rng)
    size = 10.0 ** (rng.choice([-1, 1]) * rng.uniform(150, 300))
    return X * size, y * size, w * 10.0 ** rng.uniform(-300, 300)


def unix_time(rng):
    _, y, w = _base(rng)
    return np.vander(1.8e9 + 10 ** rng.uniform(0, 3) * np.arange(len(y)), 2), y, w


def cubic_in_the_year(rng):
    year = np.arange(1960.0, 1960 + rng.integers(30, 70))
    return np.vander(year, 4), np.cos(year / 7) + rng.normal(size=len(year)), rng.uniform(0.1, 2, len(year))


def high_degree(rng):
    t = rng.uniform(0, 1, 60)
    return (
        np.vander(t, rng.integers(7, 13)),
        np.exp(t) + 10 ** rng.uniform(-15, 0) * rng.normal(size=60),
        rng.uniform(0.1, 2, 60),
    )


def ill_conditioned(rng):
    X, _, w = _base(rng)
    n, p = X.shape
    left, right = np.linalg.qr(rng.normal(size=(n, p + 1)))[0], np.linalg.qr(rng.normal(size=(p, p)))[0]
    X = left[:, :p] * np.logspace(0, -rng.uniform(1, 11), p) @ right / np.sqrt(w)[:, None]
    return X, X @ rng.normal(size=p) + 10 ** rng.uniform(-12, 3) * left[:, p] / np.sqrt(w), w


def pinned_rows(rng):
    X, y, w = _base(rng)
    heavy = rng.choice(len(y), rng.integers(1, X.shape[1] + 2), replace=False)
    w[heavy] *= 10 ** rng.uniform(4, rng.choice([40, 250]))
    X[heavy] *= rng.random((len(heavy), X.shape[1])) < rng.choice([0.6, 1])
    return X, y, w


def dependent_heavy_rows(rng):
    X, y, w = _base(rng)
    X[1], X[2] = X[0], -4 * X[0]
    w[:3] *= 10 ** rng.uniform(6, 60)
    return X, y, w


def wild_weights(rng):
    X, y, w = _base(rng)
    return X, y, 10 ** (rng.uniform(-1, 1, len(w)) * rng.choice([5, 20, 60, 250]))


def narrow_kernel(rng):
    t = np.linspace(0, 10, 101) - rng.uniform(2, 8)
    return np.vander(t, 4), np.sin(t + 1), np.exp(-((t / rng.uniform(0.015, 0.3)) ** 2) / 2)


def light_groups(rng):
    group = np.repeat(np.arange(4), 12)
    X = np.column_stack([np.ones(48), group[:, None] == [1, 2, 3], rng.normal(size=48)])
    return X, rng.normal(size=48), (10 ** (rng.uniform(-1, 1, 4) * rng.choice([4, 12, 40])))[group]


def sorted_panel(rng):
    firm = np.repeat(np.arange(5), rng.integers(40, 120))
    year = 2000.0 + np.arange(len(firm)) % 20
    X = np.column_stack([firm[:, None] == np.arange(5), year, 0.1 * firm * year])
    return X, firm + rng.normal(size=len(firm)), (10 ** rng.uniform(-6, 6, 5))[firm]


def shapley_kernel(rng):
    players = np.array(list(itertools.product([0.0, 1.0], repeat=6)))
    w = [
        10 ** rng.uniform(6, 20) if s in (0, 6) else 5 / (math.comb(6, s) * s * (6 - s))
        for s in map(int, players.sum(axis=1))
    ]
    return np.column_stack([np.ones(64), players]), rng.normal(size=64), np.array(w)


def response_in_light_rows(rng):
    X, y, w = _base(rng)
    light = rng.random(len(y)) < 0.4
    return (
        X,
        y * np.where(light, 10 ** rng.uniform(0, 40), rng.integers(2)),
        w * np.where(light, 10 ** rng.uniform(-280, -5), 1),
    )


HARD_KINDS = [
    wild_units, extreme_magnitudes, unix_time, cubic_in_the_year, high_degree, ill_conditioned, pinned_rows,
    dependent_heavy_rows, wild_weights, narrow_kernel, light_groups, sorted_panel, shapley_kernel,
    response_in_light_rows,
]  # fmt: skip

each_hard_kind = pytest.mark.parametrize("kind", HARD_KINDS, ids=lambda kind: kind.__name__)


def hard(kind, seed):
    """Odd seeds shuffle the rows."""
    rng = np.random.default_rng(seed)
    X, y, w = kind(rng)
    order = rng.permutation(len(y)) if seed % 2 else slice(None)
    return X[order], y[order], w[order]


def deficient(seed):
    """Exactly dependent columns in wild units, under weights of any range."""
    rng = np.random.default_rng(seed)
    rank, extra = rng.integers(1, 5), rng.integers(1, 4)
    base = np.vstack([np.eye(rank), rng.integers(-9, 10, (rng.integers(0, 30), rank))])
    mix = np.column_stack([np.eye(rank), rng.integers(-2, 3, (rank, extra))])[
        :, rng.permutation(rank + extra)
    ]
    X = base @ mix * 2.0 ** np.round(rng.uniform(-1, 1, rank + extra) * rng.choice([0, 10, 60, 200]))
    return X, rng.normal(size=len(X)), 10 ** (rng.uniform(-1, 1, len(X)) * rng.choice([0.5, 8, 40])), rank


def spectra(bands, materials, seed=0):
    """Reflectances: smooth, positive and strongly correlated, as those of minerals are."""
    rng = np.random.default_rng([seed, bands, materials])
    t = np.linspace(0, 1, bands)[:, None, None]
    centre, width, depth = rng.uniform([0, 0.03, 0], [1, 0.2, 0.25], (materials, 4, 3)).transpose(2, 0, 1)
    dips = (depth * np.exp(-(((t - centre) / width) ** 2))).sum(axis=-1)
    return (0.4 + rng.uniform(0, 0.4, materials) * t[..., 0]) * np.exp(-dips)


def box_around(coef, rng):
    """Bounds of every kind, on the scale of each coefficient, of which some cut it off."""
    size = np.abs(coef) * 10 ** rng.uniform(-3, 0.5, len(coef))
    low, high = coef + np.sort(rng.normal(size=(2, len(coef))), axis=0) * size
    return np.where(rng.random(len(coef)) < 0.3, -np.inf, low), np.where(
        rng.random(len(coef)) < 0.3, np.inf, high
    )
