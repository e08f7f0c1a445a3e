"""The options and results that cross into the extension, and the calls that take and give them."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _core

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
    residual_norm: Any
    exponent: Any
    roundoff: Any
    cov_factor: Array
    unit_stderr: Array
    residual: Array
    one_minus_leverage: Array
    basis: Array
    score_error: Any


class SolveOptions(NamedTuple):
    sigma: bool = False  # the weights are standard deviations
    intercept: bool = False
    drop_missing: bool = False
    lapack: bool = False
    rcond: float | None = None
    min_rows: int = 1
    stored_intercept: bool = False  # X's own first column is an intercept
    epsilon: Array | None = None  # of the type that stored each column of X, if X's own dtype does not tell
    unwhitened: Array | None = None  # X before whitening, in the same shape; the rank belongs to it


class NumPyResults(NamedTuple):
    results: Results
    singular: Array
    cut_tiny_column: bool


class StreamResults(NamedTuple):
    results: Results
    error_bound: float  # relative; zero if the rows could be read again


def replace_options(options: SolveOptions, **changes: Any) -> SolveOptions:
    return options._replace(**changes)


def solve(
    X: Array,
    y: Array,
    weights: Array | None,
    options: SolveOptions,
    detail: Detail,
    ridge: Array | None = None,
) -> Results:
    return Results._make(_core.solve(X, y, weights, options, detail, ridge))


def solve_groups(
    X: Array,
    y: Array,
    weights: Array | None,
    options: SolveOptions,
    detail: Detail,
    codes: Array,
    groups: int,
) -> Results:
    return Results._make(_core.solve_groups(X, y, weights, options, detail, codes, groups))


def solve_rolling(
    X: Array, y: Array, weights: Array | None, options: SolveOptions, detail: Detail, window: int
) -> Results:
    return Results._make(_core.solve_rolling(X, y, weights, options, detail, window))


def solve_like_numpy(
    X: Array,
    y: Array,
    weights: Array | None,
    rcond: float | None,
    detail: Detail,
    *,
    unit_columns: bool,
    embedded: bool,
) -> NumPyResults:
    fields, singular, cut = _core.solve_like_numpy(X, y, weights, rcond, unit_columns, embedded, detail)
    return NumPyResults(Results._make(fields), singular, cut)


def fit_plain(X: object, y: object, weights: object, intercept: bool) -> Results | None:
    """Return float64 results with the covariance, or None unless the call is plain and valid."""
    fields = _core.fit_plain(X, y, weights, intercept)
    return None if fields is None else Results._make(fields)


def solve_stream(
    stream: _core.Stream,
    detail: Detail,
    *,
    intercept: bool,
    with_x: bool,
    of_ones: bool,
    ridge: Array | None,
    column_epsilon: Array,
    response_epsilon: float,
    run_pass: Callable[[_core.Request], Array] | None,
) -> StreamResults:
    fields, error_bound = stream.solve(
        intercept, with_x, of_ones, detail, ridge, column_epsilon, response_epsilon, run_pass
    )
    return StreamResults(Results._make(fields), error_bound)
