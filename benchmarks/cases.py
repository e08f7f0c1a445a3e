"""What a suite yields, and the Gaussian problems that most suites start from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SHAPES = [
    (10, 2),
    (100, 5),
    (1000, 10),
    (10_000, 20),
    (10**6, 5),
    (10**6, 20),
    (10**5, 50),
    (50_000, 90),
    (20_000, 300),
    (5000, 1000),
]


class Case(NamedTuple):
    name: str
    ours: Callable
    rivals: dict  # column heading -> {peer's name: call}; each column shows its fastest
    comparable: bool = True  # the rivals' answers should equal ours


def versus(name, ours, peer, call, comparable=True):
    return Case(name, ours, {"peer": {peer: call}}, comparable)


def data(n, p, batch=()):
    rng = np.random.default_rng([n, p])
    X = rng.normal(size=(*batch, n, p))
    return X, X @ rng.normal(size=p) + rng.normal(size=(*batch, n)), rng.uniform(0.1, 2, (*batch, n))
