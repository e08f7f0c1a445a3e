"""`solve`: coefficients alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypeVar

import numpy as np

from .. import _core
from .._errors import report_rank
from .._input.companions import as_ridge
from .._input.messages import SIGMA_LIMIT, explain
from .._input.problem import Problem, as_rcond, drops_missing, prepare
from .._native import Array, Detail, SolveOptions
from .members import solve_members
from .real_form import embed

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_NO_RIDGE = 0.0
_Function = TypeVar("_Function")


def _with_native_shortcut(general: _Function) -> _Function:
    signature = (
        "solve(X, y, weights=None, *, sigma=None, ridge=0.0, rcond=None, missing='raise', method='auto')"
    )
    return _core.wrap_solve(general, report_rank, f"{signature}\n--\n\n{general.__doc__}")


@_with_native_shortcut
def solve(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = _NO_RIDGE,
    rcond: float | None = None,
    missing: Literal["raise", "drop"] = "raise",
    method: Literal["auto", "lapack"] = "auto",
) -> Array:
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

    Returns
    -------
    (..., p) or (..., p, k), to twelve digits. Dependent columns give the minimum-norm b and a RankWarning.
    """
    if method not in ("auto", "lapack"):
        raise ValueError(f"method is {method!r}; expected 'auto' or 'lapack'")
    options = SolveOptions(
        sigma=sigma is not None,
        drop_missing=drops_missing(missing),
        lapack=method == "lapack",
        rcond=as_rcond(rcond),
    )
    problem = prepare(X, y, weights, sigma, options)
    return solve_problem(
        problem, None if ridge is _NO_RIDGE else as_ridge(ridge, problem.columns, problem.names)
    )


def solve_problem(problem: Problem, ridge: Array | None) -> Array:
    is_complex, columns = problem.is_complex, problem.columns
    real = embed(problem) if is_complex else problem
    try:
        penalties = np.repeat(ridge, 2) if is_complex and ridge is not None else ridge
        results = solve_members(real, Detail.COEFFICIENTS, penalties)
    except _core.InvalidValue:
        if ridge is None and (rescaled := _with_moderate_sigma(problem)):
            return solve_problem(rescaled, None)
        raise explain(problem) from None
    coef, rank = results.coef, results.rank
    if is_complex:
        coef, rank = coef.view(complex), rank // 2
    report_rank(rank, results.nobs, columns, is_batch=problem.is_batch)
    if problem.is_float32:
        coef = coef.astype(np.complex64 if is_complex else np.float32)
    arranged: Array = coef.swapaxes(-1, -2) if problem.has_responses else coef
    return arranged


def _with_moderate_sigma(problem: Problem) -> Problem | None:
    """Return the problem with sigma scaled by a power of two, if that brings its squares into range."""
    sigma = problem.weights
    if not problem.options.sigma or sigma is None or (sigma <= 0).any() or not np.isfinite(sigma).any():
        return None
    finite = sigma[np.isfinite(sigma)].astype(float)
    low, high = np.log2(finite.min()), np.log2(finite.max())
    limit = np.log2(SIGMA_LIMIT)
    if max(-low, high) < limit or high - low > 2 * limit - 4:
        return None
    return problem._replace(weights=np.asarray(np.ldexp(sigma, -int((low + high) / 2))))
