"""`solve`: the coefficients, and on request how they were found."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._errors import report_rank
from .._input.messages import SIGMA_LIMIT, explain
from .._input.problem import Problem, as_rcond, drops_missing, prepare
from .._input.side_conditions import with_side_conditions
from .._input.sparse import MatrixLike
from .._input.taken import prepare_taken
from .._native import Array, Detail, Results, SideConditions, SolveOptions
from .members import solve_members
from .real_form import embed

Bounds = tuple["ArrayLike | None", "ArrayLike | None"]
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
    X: MatrixLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    penalty: Any = None,
    bounds: Bounds | None = None,
    constraints: tuple[Any, ArrayLike] | None = None,
    rows: ArrayLike | None = None,
    rcond: float | None = None,
    missing: Literal["raise", "drop"] = "raise",
    method: Literal["auto", "lapack"] = "auto",
    full: Literal[False] = False,
) -> Array: ...
@overload
def solve(
    X: MatrixLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    penalty: Any = None,
    bounds: Bounds | None = None,
    constraints: tuple[Any, ArrayLike] | None = None,
    rows: ArrayLike | None = None,
    rcond: float | None = None,
    missing: Literal["raise", "drop"] = "raise",
    method: Literal["auto", "lapack"] = "auto",
    full: Literal[True],
) -> Solution: ...
def solve(
    X: MatrixLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    penalty: Any = None,
    bounds: Bounds | None = None,
    constraints: tuple[Any, ArrayLike] | None = None,
    rows: ArrayLike | None = None,
    rcond: float | None = None,
    missing: Literal["raise", "drop"] = "raise",
    method: Literal["auto", "lapack"] = "auto",
    full: bool = False,
) -> Array | Solution:
    """Return the b that minimises ``sum(weights * (y - X @ b)**2) ``, plus any penalty.

    Parameters
    ----------
    X : (..., n, p), or (n,) for one column. Leading axes are a batch, and broadcast.
    y : (..., n) with fewer dimensions than X, or (..., n, k) with as many.
    weights : a scalar, (..., n), or (..., n, k) like y. A row of weight zero is absent.
    sigma : standard deviations, instead of ``weights = 1 / sigma**2``.
    ridge : non-negative; a scalar, or (..., p). Adds ``sum(ridge * b**2)``.
    penalty : L, an (m, p) matrix, dense or sparse. Adds ``sum((L @ b)**2)``.
    bounds : (low, high), each None, a scalar or (..., p). A coefficient at a bound equals it exactly.
    constraints : (C, d), for ``C @ b == d``. C is (p,) or (..., m, p), and d is a scalar, (..., m), or
        (..., m, k) like y. They may be redundant.
    rows : integers (..., m). Each member takes those rows of a 2-D X and of y, as X[rows] and y[rows] would,
        without the copy. `weights` or `sigma` then go with `rows`, (..., m).
    rcond : decide the rank by NumPy's cut-off on the singular values of ``sqrt(weights) * X``.
    missing : "drop" leaves out the rows that hold NaN.
    method : "lapack" uses LAPACK's Householder QR at any width.
    full : return a `Solution`, which adds the rank, the residual, a bound on the error and the path taken.

    Returns
    -------
    (..., p) or (..., p, k), to twelve digits. Dependent columns give the minimum-norm b and a RankWarning.
    """
    if not full:
        coef = _core.solve_plain(
            X,
            y,
            weights,
            sigma,
            rcond,
            missing,
            ridge,
            penalty,
            bounds,
            constraints,
            method,
            report_rank,
            rows,
        )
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
    if rows is None:
        problem = prepare(X, y, weights, sigma, options)
    else:
        problem = prepare_taken(X, y, weights, sigma, rows, options)
    return _solve_problem(with_side_conditions(problem, ridge, penalty, bounds, constraints), full)


def _solve_problem(problem: Problem, full: bool, sigma_exponent: int = 0) -> Array | Solution:
    """`sigma_exponent` is the power of two by which the problem's sigma has been divided."""
    side = problem.options.side or SideConditions()
    try:
        results = _solve_in_real_form(problem, Detail.COEFFICIENTS, report=full)
    except _core.InvalidValue:
        is_penalised = side.ridge is not None or side.penalty is not None
        if is_penalised or problem.weights is None or not (exponent := moderating_exponent(problem)):
            raise explain(problem) from None
        moderate = problem._replace(weights=np.asarray(np.ldexp(problem.weights, -exponent)))
        return _solve_problem(moderate, full, exponent)
    exact: Array = results.coef.view(complex) if problem.is_complex else results.coef
    rank = results.rank - results.rank * (results.rank > 0) // 2 if problem.is_complex else results.rank
    report_rank(rank, results.nobs, problem.columns, problem.is_batch, is_bounded=side.low is not None)
    coef = exact.astype(np.complex64 if problem.is_complex else np.float32) if problem.is_float32 else exact
    if problem.has_responses:
        coef = coef.swapaxes(-1, -2)
    if not full:
        return coef
    rounding = float(np.finfo(np.float32).eps) / 2 if problem.is_float32 else 0.0
    return Solution(
        coef=coef,
        rank=rank * (rank > 0),
        rss=_least_squares(problem, sigma_exponent),
        error_bound=results.error_bound + rounding,
        path=_PATH_NAMES[results.path] if np.ndim(rank) else _core.Path(results.path).name,
    )


def _solve_in_real_form(problem: Problem, detail: Detail, *, report: bool = False) -> Results:
    return solve_members(embed(problem) if problem.is_complex else problem, detail, report=report)


def _least_squares(problem: Problem, sigma_exponent: int) -> Any:
    """Return the certified minimum. It takes a solve of its own, since certifying it can change the path."""
    results = _solve_in_real_form(problem, Detail.NORMS)
    with np.errstate(over="ignore"):
        return np.square(np.ldexp(results.residual_norm, results.exponent - sigma_exponent))


def moderating_exponent(problem: Problem) -> int:
    """Return the power of two by which to divide sigma to bring its squares into range, or 0 if none does."""
    sigma = problem.weights
    if not problem.options.sigma or sigma is None or (sigma <= 0).any() or not np.isfinite(sigma).any():
        return 0
    finite = sigma[np.isfinite(sigma)].astype(float)
    low, high = np.log2(finite.min()), np.log2(finite.max())
    limit = np.log2(SIGMA_LIMIT)
    middle = int((low + high) / 2)
    return middle if max(-low, high) >= limit > max(middle - low, high - middle) else 0
