"""The functions that return a Fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core, _native
from .._data.groups import Groups
from .._data.rows import FitData
from .._data.whitening import whiten
from .._errors import report_rank
from .._inference.feasible import estimate_weights
from .._inference.heteroscedasticity import require_finite
from .._inference.state import FitState, Model
from .._input.companions import as_error_cov, as_regressors
from .._input.dtypes import is_float32
from .._input.labels import number_labels
from .._input.messages import explain
from .._input.problem import Problem
from .._input.side_conditions import with_side_conditions
from .._input.sparse import refuse_sparse
from .._input.views import own_copy
from .._native import Results, SolveOptions
from .._results.fit import Fit
from .absorbing import check_absorbable, fit_absorbed
from .arguments import Missing, Scale, known_scale, model_of, plain_settings
from .steps import first_results, for_partition, prepare_fit, without_unlabelled

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._input.sparse import MatrixLike

    Constraints = tuple[ArrayLike, ArrayLike] | None


def fit(
    X: MatrixLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sigma: ArrayLike | None = None,
    error_cov: ArrayLike | None = None,
    frequency: bool = False,
    scale: Scale = None,
    intercept: bool = False,
    absorb: Any = None,
    ridge: ArrayLike = 0.0,
    penalty: MatrixLike | None = None,
    constraints: Constraints = None,
    rcond: float | None = None,
    missing: Missing = "raise",
    copy: bool = True,
) -> Fit:
    """Fit by weighted least squares, with standard errors, tests and diagnostics.

    `X`, `y`, `weights`, `sigma`, `ridge`, `penalty`, `constraints`, `rcond` and `missing` are as in `solve`,
    but must be real. A penalised fit has the sandwich covariance and effective degrees of freedom.

    Parameters
    ----------
    error_cov : (n, n), the errors' known covariance (GLS), instead of weights or sigma.
    frequency : the weights are whole numbers that count repeats of each row.
    scale : the variance of a row of weight one. By default "estimate", or 1 with sigma or error_cov.
    intercept : put a constant column first. It is neither penalised nor constrained, unless that argument
        has a first entry for it.
    absorb : labels, in one column or several, whose fixed effects are fitted but not reported. They hold the
        constant, so `intercept` adds nothing. A row that is alone in its level is absent.
    copy : False borrows the arrays, which must then stay unchanged while the Fit is in use.
    """
    intercept = bool(intercept) and absorb is None
    if (
        error_cov is None
        and absorb is None
        and not frequency
        and penalty is None
        and constraints is None
        and type(ridge) in (float, int)
        and ridge == 0
        and (results := _native.fit_plain(X, y, weights, sigma, rcond, missing, intercept))
    ):
        # The extension has solved straight from the caller's arrays.
        has_sigma = sigma is not None
        given = sigma if has_sigma else weights
        model, options = plain_settings(
            intercept,
            given is not None,
            has_sigma,
            missing,
            rcond,
            known_scale(scale, 1.0 if has_sigma else None),
            is_float32(X) and is_float32(y),  # type: ignore[arg-type]
        )
        return _plain_fit(model, X, y, given, options, copy, results)
    if error_cov is not None and (weights is not None or sigma is not None):
        raise ValueError("give at most one of weights, sigma and error_cov")
    if absorb is not None:
        check_absorbable(X, error_cov)
    if error_cov is not None:
        refuse_sparse(X, "a fit with error_cov")
    problem = prepare_fit(X, y, weights, sigma, intercept, rcond, missing, copy)
    problem = with_side_conditions(problem, ridge, penalty, constraints=constraints)
    model = model_of(
        problem, weights is not None, sigma is not None or error_cov is not None, scale, frequency
    )
    if absorb is not None:
        return fit_absorbed(model, problem, absorb)
    return _fit(
        model, FitData(problem) if error_cov is None else whiten(problem, as_error_cov(error_cov, problem))
    )


def fit_groups(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    by: Any,
    sort: bool = False,
    min_rows: int | None = None,
    sigma: ArrayLike | None = None,
    frequency: bool = False,
    scale: Scale = None,
    intercept: bool = False,
    ridge: ArrayLike = 0.0,
    penalty: MatrixLike | None = None,
    constraints: Constraints = None,
    rcond: float | None = None,
    missing: Missing = "raise",
    copy: bool = True,
) -> Fit:
    """Fit each group of rows that share a label in `by`, in order of first appearance unless `sort`.

    Several columns name their intersection. A group with fewer than `min_rows` present rows (by default, one
    for each coefficient) is NaN. The other arguments are as in `fit`, with a 2-D X.
    """
    refuse_sparse(X, "fit_groups")
    problem = prepare_fit(X, y, weights, sigma, intercept, rcond, missing, copy)
    problem = for_partition(with_side_conditions(problem, ridge, penalty, constraints=constraints), min_rows)
    codes, labels, mask, titles = number_labels(by, "by", problem, sort=bool(sort))
    problem = without_unlabelled(problem, codes < 0, mask, "by", "a label")
    return _fit(
        model_of(problem, weights is not None, sigma is not None, scale, frequency),
        Groups(problem, codes, labels, titles),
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
    refuse_sparse(X, "fit_feasible")
    problem = prepare_fit(X, y, None, None, intercept, None, missing, True)
    Z, epsilon = problem.X, problem.options.epsilon
    if variance_on is not None:
        given = as_regressors(variance_on, "variance_on", problem)
        Z, epsilon = problem.align(given.values), given.epsilon
        absent = np.isnan(given.values) if problem.options.drop_missing else given.mask
        if absent is not None:
            problem = problem.without(problem.align(absent).any(axis=-1))
        require_finite(Z, "variance_on", problem.plain_weights())
    try:
        problem = problem._replace(weights=estimate_weights(problem, Z, epsilon))
    except _core.InvalidValue:
        raise explain(problem) from None
    return _fit(model_of(problem, True, False, None, False), FitData(problem))


def _plain_fit(
    model: Model, X: Any, y: Any, weights: Any, options: SolveOptions, copy: bool, results: Results
) -> Fit:
    report_rank(results.rank, results.nobs, len(results.coef))
    if copy:
        X, y, weights = own_copy(X), own_copy(y), None if weights is None else own_copy(weights)
    return Fit(FitState(model, FitData(Problem(X, y, weights, options)), results))


def _fit(model: Model, data: FitData) -> Fit:
    return Fit(FitState(model, data, first_results(data)))
