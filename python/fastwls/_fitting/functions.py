"""The functions that return a Fit."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .. import _core, _native
from .._data.partitions import Groups, Partition, Windows
from .._data.rows import FitData
from .._data.whitened import whiten
from .._errors import first_index, report_rank
from .._inference.heteroscedasticity import estimate_weights, require_finite
from .._inference.state import FitState, Model
from .._input.arrays import coerce
from .._input.coerced import unmasked
from .._input.companions import as_error_cov, as_regressors
from .._input.labels import number_labels
from .._input.messages import explain
from .._input.problem import Problem, as_rcond, drops_missing, prepare
from .._input.views import compact, own_copy
from .._native import Detail, Results, SolveOptions
from .._results.fit import Fit

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Scale = float | Literal["estimate"] | None
Missing = Literal["raise", "drop"]

_EAGER_COVARIANCE_VALUES = 2**23


def fit(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sigma: ArrayLike | None = None,
    error_cov: ArrayLike | None = None,
    frequency: bool = False,
    scale: Scale = None,
    intercept: bool = False,
    rcond: float | None = None,
    missing: Missing = "raise",
    copy: bool = True,
) -> Fit:
    """Fit by weighted least squares, with standard errors, tests and diagnostics.

    `X`, `y`, `weights`, `sigma`, `rcond` and `missing` are as in `solve`, but must be real.

    Parameters
    ----------
    error_cov : (n, n), the errors' known covariance (GLS), instead of weights or sigma.
    frequency : the weights are whole numbers that count repeats of each row.
    scale : the variance of a row of weight one. By default "estimate", or 1 with sigma or error_cov.
    intercept : put a constant column first.
    copy : False borrows the arrays, which must then stay unchanged while the Fit is in use.
    """
    plain = sigma is error_cov is scale is rcond is None and missing == "raise" and not frequency
    if plain and (results := _native.fit_plain(X, y, weights, intercept := bool(intercept))):
        return _plain_fit(X, y, weights, intercept, copy, results)
    if error_cov is not None and (weights is not None or sigma is not None):
        raise ValueError("give at most one of weights, sigma and error_cov")
    problem = _prepare(X, y, weights, sigma, intercept, rcond, missing, copy)
    model = _model_of(
        problem, weights is not None, sigma is not None or error_cov is not None, scale, frequency
    )
    return _fit(
        model, FitData(problem) if error_cov is None else whiten(problem, as_error_cov(error_cov, problem))
    )


def fit_groups(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    by: Any,
    min_rows: int | None = None,
    sigma: ArrayLike | None = None,
    frequency: bool = False,
    scale: Scale = None,
    intercept: bool = False,
    rcond: float | None = None,
    missing: Missing = "raise",
    copy: bool = True,
) -> Fit:
    """Fit each group of rows that share a label in `by`, in order of first appearance.

    A group with fewer than `min_rows` present rows (by default, one for each coefficient) is NaN. The other
    arguments are as in `fit`, with a 2-D X.
    """
    problem = _for_partition(_prepare(X, y, weights, sigma, intercept, rcond, missing, copy), min_rows)
    codes, labels, mask = number_labels(by, "by", problem)
    if (null := codes < 0).any():
        unlabelled = null if mask is None else null & ~mask
        if not problem.options.drop_missing and (bad := unlabelled & (problem.plain_weights() != 0)).any():
            raise ValueError(
                f"by[{first_index(bad)[-1]}] is null; give the row a label, or pass missing='drop'"
            )
        problem = problem.without(null)
        if not len(labels):
            report_rank(0, 0, problem.columns)
    return _fit(
        _model_of(problem, weights is not None, sigma is not None, scale, frequency),
        Groups(problem, codes, labels),
    )


def fit_rolling(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    window: int,
    min_rows: int | None = None,
    sigma: ArrayLike | None = None,
    frequency: bool = False,
    scale: Scale = None,
    intercept: bool = False,
    rcond: float | None = None,
    missing: Missing = "raise",
    copy: bool = True,
) -> Fit:
    """Fit every window of rows: member i holds rows ``i - window + 1`` to i.

    A window with fewer than `min_rows` present rows (by default, `window`) is NaN. The other arguments are
    as in `fit`, with a 2-D X.
    """
    window = _whole_number(window, "window")
    problem = _for_partition(
        _prepare(X, y, weights, sigma, intercept, rcond, missing, copy),
        window if min_rows is None else min_rows,
    )
    if problem.options.min_rows > window:
        raise ValueError(f"min_rows is {min_rows}, which no window of {window} rows can reach")
    return _fit(
        _model_of(problem, weights is not None, sigma is not None, scale, frequency), Windows(problem, window)
    )


def fit_feasible(
    X: ArrayLike,
    y: ArrayLike,
    *,
    variance_on: ArrayLike | None = None,
    intercept: bool = False,
    missing: Missing = "raise",
) -> Fit:
    """Fit with weights estimated from the data (feasible GLS).

    The log squared OLS residuals are regressed on a constant and `variance_on` (by default X), and the
    weights are ``exp(-fitted)``.
    """
    problem = _prepare(X, y, None, None, intercept, None, missing, True)
    Z = problem.X
    if variance_on is not None:
        regressors, mask = as_regressors(variance_on, "variance_on", problem)
        Z = problem.align(regressors)
        absent = np.isnan(regressors) if problem.options.drop_missing else mask
        if absent is not None:
            problem = problem.without(problem.align(absent).any(axis=-1))
        require_finite(Z, "variance_on", problem.plain_weights())
    try:
        problem = problem._replace(weights=estimate_weights(problem, Z))
    except _core.InvalidValue:
        raise explain(problem) from None
    return _fit(_model_of(problem, True, False, None, False), FitData(problem))


def known_scale(scale: Scale, default: float | None) -> float | None:
    """Return the scale, or None if it is to be estimated."""
    if scale is None:
        return default
    if isinstance(scale, str):
        if scale == "estimate":
            return None
    elif (value := unmasked(coerce(scale, "scale"), "scale")).ndim == 0 and 0 < value < math.inf:
        return float(value)
    raise ValueError(f"scale is {scale!r}; expected a positive number or 'estimate'")


def require_real(problem: Problem) -> Problem:
    if problem.is_complex:
        raise TypeError(
            "fits take real data, but X or y is complex; solve, lstsq and polyfit accept complex data"
        )
    return problem


def _prepare(
    X: Any, y: Any, weights: Any, sigma: Any, intercept: bool, rcond: float | None, missing: str, copy: bool
) -> Problem:
    options = SolveOptions(
        sigma=sigma is not None,
        intercept=bool(intercept),
        drop_missing=drops_missing(missing),
        rcond=as_rcond(rcond),
    )
    problem = require_real(prepare(X, y, weights, sigma, options))
    return problem.copy() if copy else problem


def _plain_fit(X: Any, y: Any, weights: Any, intercept: bool, copy: bool, results: Results) -> Fit:
    """Wrap what the extension solved straight from the caller's arrays."""
    report_rank(results.rank, results.nobs, len(results.coef))
    if copy:
        X, y, weights = own_copy(X), own_copy(y), None if weights is None else own_copy(weights)
    problem = Problem(X, y, weights, SolveOptions(intercept=intercept))
    return Fit(
        FitState(Model(intercept=intercept, is_weighted=weights is not None), FitData(problem), results)
    )


def _whole_number(value: Any, name: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < 1:
        raise ValueError(f"{name} is {number}; it must be at least 1")
    return min(number, 2**62)


def _for_partition(problem: Problem, min_rows: int | None) -> Problem:
    if problem.is_batch:
        raise ValueError("groups and windows take a 2-D X, of shape (n, p)")
    if problem.y.size == 0:
        report_rank(0, 0, problem.columns)
    least = max(1, problem.columns) if min_rows is None else _whole_number(min_rows, "min_rows")
    return problem.with_options(min_rows=least)


def _model_of(
    problem: Problem, has_weights: bool, has_variances: bool, scale: Scale, frequency: bool
) -> Model:
    if frequency:
        if has_variances:
            raise ValueError("frequency=True takes weights that count rows, not sigma or error_cov")
        counts = compact(problem.plain_weights())
        if (fractional := np.isfinite(counts) & (counts != np.floor(counts))).any():
            index = first_index(fractional)
            raise ValueError(
                f"frequency=True needs whole-number weights, but row {index[-1]} has weight {counts[index]}"
            )
        if counts.max(initial=0, where=np.isfinite(counts)) > 2**62 / max(1, problem.y.shape[-1]):
            raise ValueError("frequency=True counts rows in 64-bit integers, and these weights are too large")
    scale = known_scale(scale, 1.0 if has_variances else None)
    return Model(
        problem.names,
        problem.options.intercept,
        problem.has_responses,
        problem.is_float32,
        has_weights or has_variances,
        scale,
        bool(frequency),
    )


def _has_cheap_covariance(sample: FitData) -> bool:
    """It costs little more than the coefficients, unless there are very many members."""
    if isinstance(sample, Windows):
        return False
    members = math.prod(sample.problem.row_shape[:-1]) * (sample.members if isinstance(sample, Groups) else 1)
    return members == 1 or members * sample.problem.columns**2 <= _EAGER_COVARIANCE_VALUES


def _fit(model: Model, sample: FitData) -> Fit:
    problem, is_partition = sample.problem, isinstance(sample, Partition)
    try:
        results = sample.solve(Detail.COVARIANCE if _has_cheap_covariance(sample) else Detail.COEFFICIENTS)
    except _core.InvalidValue:
        raise explain(problem) from None
    min_rows = problem.options.min_rows if is_partition else 0
    report_rank(results.rank, results.nobs, problem.columns, is_partition or problem.is_batch, min_rows)
    return Fit(FitState(model, sample, results))
