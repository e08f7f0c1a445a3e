"""`solve`: the coefficients, and on request how they were found."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._errors import report_rank
from .._input.companions import as_ridge
from .._input.messages import SIGMA_LIMIT, explain
from .._input.problem import Problem, as_rcond, drops_missing, prepare
from .._native import Array, Detail, Results, SolveOptions
from .real_form import embed

_PATH_NAMES = np.array([path.name for path in _core.Path])


class Solution(NamedTuple):
    """What ``solve(..., full=True)`` returns. All but `coef` hold one value for each member and response."""

    coef: Array
    rank: Any
    rss: Any  # the weighted residual sum of squares, without any penalty
    error_bound: Any  # on coef, in the measure of the twelve-digit promise; infinite if the rank is deficient
    path: Any  # the name of the method that gave the answer


Solution.__module__ = "fastwls"


@overload
def solve(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    rcond: float | None = None,
    missing: Literal["raise", "drop"] = "raise",
    method: Literal["auto", "lapack"] = "auto",
    full: Literal[False] = False,
) -> Array: ...
@overload
def solve(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    rcond: float | None = None,
    missing: Literal["raise", "drop"] = "raise",
    method: Literal["auto", "lapack"] = "auto",
    full: Literal[True],
) -> Solution: ...
def solve(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    rcond: float | None = None,
    missing: Literal["raise", "drop"] = "raise",
    method: Literal["auto", "lapack"] = "auto",
    full: bool = False,
) -> Array | Solution:
    """Return the b that minimises ``sum(weights * (y - X @ b)**2) + sum(ridge * b**2)``.

    Parameters
    ----------
    X : (..., n, p), or (n,) for one column. Leading axes are a batch, and broadcast.
    y : (..., n) with fewer dimensions than X, or (..., n, k) with as many.
    weights : a scalar, (..., n), or (..., n, k) like y. A row of weight zero is absent.
    sigma : standard deviations, instead of ``weights = 1 / sigma**2``.
    ridge : non-negative; a scalar, or one for each column.
    rcond : decide the rank by NumPy's cut-off on the singular values of ``sqrt(weights) * X``.
    missing : "drop" leaves out the rows that hold NaN.
    method : "lapack" uses LAPACK's Householder QR at any width.
    full : return a `Solution`, which adds the rank, the residual, a bound on the error and the path taken.

    Returns
    -------
    (..., p) or (..., p, k), to twelve digits. Dependent columns give the minimum-norm b and a RankWarning.
    """
    if not full:
        coef = _core.solve_plain(X, y, weights, sigma, rcond, missing, ridge, method, report_rank)
        if coef is not None:
            return coef
    if method not in ("auto", "lapack"):
        raise ValueError(f"method is {method!r}; expected 'auto' or 'lapack'")
    options = SolveOptions(
        sigma=sigma is not None,
        drop_missing=drops_missing(missing),
        lapack=method == "lapack",
        rcond=as_rcond(rcond),
    )
    problem = prepare(X, y, weights, sigma, options)
    no_ridge = type(ridge) is float and ridge == 0
    return _solve_problem(
        problem,
        None if no_ridge else as_ridge(ridge, problem.columns, problem.names, known=problem.axes),
        full,
    )


def _solve_problem(
    problem: Problem, ridge: Array | None, full: bool, sigma_exponent: int = 0
) -> Array | Solution:
    """`sigma_exponent` is the power of two by which the problem's sigma has been divided."""
    try:
        results = _solve_in_real_form(problem, Detail.COEFFICIENTS, ridge, report=full)
    except _core.InvalidValue:
        if ridge is not None or problem.weights is None or not (exponent := _moderating_exponent(problem)):
            raise explain(problem) from None
        moderate = problem._replace(weights=np.asarray(np.ldexp(problem.weights, -exponent)))
        return _solve_problem(moderate, None, full, exponent)
    exact: Array = results.coef.view(complex) if problem.is_complex else results.coef
    rank = results.rank // 2 if problem.is_complex else results.rank
    report_rank(rank, results.nobs, problem.columns, is_batch=problem.is_batch)
    coef = exact.astype(np.complex64 if problem.is_complex else np.float32) if problem.is_float32 else exact
    if problem.has_responses:
        coef = coef.swapaxes(-1, -2)
    if not full:
        return coef
    rounding = float(np.finfo(np.float32).eps) / 2 if problem.is_float32 else 0.0
    return Solution(
        coef=coef,
        rank=rank,
        rss=_least_squares(problem, sigma_exponent) if ridge is None else _squares_at(problem, exact),
        error_bound=results.error_bound + rounding,
        path=_PATH_NAMES[results.path] if np.ndim(rank) else _core.Path(results.path).name,
    )


def _solve_in_real_form(
    problem: Problem, detail: Detail, ridge: Array | None = None, *, report: bool = False
) -> Results:
    if problem.is_complex:
        problem, ridge = embed(problem), None if ridge is None else np.repeat(ridge, 2)
    return _core.solve(problem.X, problem.y, problem.weights, problem.options, detail, ridge, report)


def _least_squares(problem: Problem, sigma_exponent: int) -> Any:
    """Return the certified minimum. It takes a solve of its own, since certifying it can change the path."""
    results = _solve_in_real_form(problem, Detail.NORMS)
    with np.errstate(over="ignore"):
        return np.square(np.ldexp(results.residual_norm, results.exponent - sigma_exponent))


def _squares_at(problem: Problem, coef: Array) -> Any:
    weights = problem.plain_weights()
    with np.errstate(all="ignore"):  # absent rows may hold anything
        residual = problem.y - (problem.X @ coef[..., None])[..., 0]
        squares = np.where(weights > 0, weights * np.abs(residual) ** 2, 0).sum(axis=-1)
    return np.where(np.isnan(coef).any(axis=-1), np.nan, squares)[()]


def _moderating_exponent(problem: Problem) -> int:
    """Return the power of two by which to divide sigma to bring its squares into range, or 0 if none does."""
    sigma = problem.weights
    if not problem.options.sigma or sigma is None or (sigma <= 0).any() or not np.isfinite(sigma).any():
        return 0
    finite = sigma[np.isfinite(sigma)].astype(float)
    low, high = np.log2(finite.min()), np.log2(finite.max())
    limit = np.log2(SIGMA_LIMIT)
    middle = int((low + high) / 2)
    return middle if max(-low, high) >= limit > max(middle - low, high - middle) else 0
