"""The options and results that cross into the extension."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]


class Detail(enum.IntEnum):
    """How much of Results to compute. Each level includes those before it."""

    COEFFICIENTS = 0
    NORMS = 1
    COVARIANCE = 2
    INFLUENCE = 3
    BASIS = 4


class Results(NamedTuple):
    """Arrays over the members, as `Results` in cpp/kernel/kernel.hpp defines them."""

    coef: Array
    rank: Any
    nobs: Any
    norm: Any
    exponent: Any
    roundoff: Any
    inverse: Array
    spread: Array
    residual: Array
    slack: Array
    basis: Array
    score_error: Any


class Method(NamedTuple):
    sigma: bool = False  # the weights are standard deviations
    intercept: bool = False
    drop: bool = False
    lapack: bool = False
    rcond: float | None = None
    min_rows: int = 1
    stored_intercept: bool = False  # X's own first column is an intercept
    epsilon: Array | None = None  # of the type that stored each column of X, if X's own dtype does not tell
    unwhitened: Array | None = None  # X before whitening, in the same shape; the rank belongs to it
