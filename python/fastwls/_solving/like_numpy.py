"""What `lstsq` and `polyfit` share: NumPy's conventions for rank, residuals and invalid values."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from .. import _core, _native
from .._errors import RankWarning, warn
from .._input.arrays import coerce
from .._input.messages import ArgumentNames, explain
from .._input.problem import Problem
from .._input.units import is_quantity
from .._native import Array, Detail, NumPyResults, Results, SolveOptions
from .real_form import embed


class Answer(NamedTuple):
    coef: Array  # (k, p)
    squares: Array  # (k,), or empty where NumPy's are
    rank: np.intc
    singular: Array
    nobs: int
    results: Results


def warn_of_cut_column() -> None:
    warn(
        "a column of a is so small beside the largest that it may be round-off, and explains nothing, so "
        "it was cut as NumPy cuts it; "
        "if it is real, rescale it or use fastwls.solve",
        RankWarning,
    )


def is_for_numpy(**arguments: Any) -> bool:
    """Whether an argument is a quantity, whose own library gives NumPy's result its units.

    NumPy would drop a mask, so a call with one stays here, where its units are refused.
    """
    given = {name: value for name, value in arguments.items() if value is not None}
    return any(map(is_quantity, given.values())) and not any(
        np.any(getattr(value, "mask", False)) if is_quantity(value) else coerce(value, name).mask is not None
        for name, value in given.items()
    )


def solve_like_numpy(
    problem: Problem,
    rcond: float | None,
    names: ArgumentNames,
    detail: Detail = Detail.NORMS,
    *,
    unit_columns: bool = False,
) -> Answer:
    """Solve with a leading response axis. A response that is not finite gives NaN, as in NumPy."""
    X, y, weights = problem.X, problem.y, problem.weights
    is_complex, k = problem.is_complex, len(y) if problem.has_responses else 1
    # The rank and the singular values need some response, and are returned once. So a row that is masked in
    # one response leaves them all.
    y = y.reshape(k, X.shape[-2]) if k else np.zeros((1, X.shape[-2]))
    anywhere = None
    if weights is not None and weights.ndim == 2:
        weights, anywhere = weights.min(axis=0), weights.max(axis=0)

    def attempt(responses: Array, weights: Array | None) -> NumPyResults:
        given = Problem(X, responses, weights)
        real = embed(given) if is_complex else given
        return _native.solve_like_numpy(
            real.X,
            real.y,
            real.weights,
            SolveOptions(rcond=rcond),
            detail,
            unit_columns=unit_columns,
            embedded=is_complex,
        )

    try:
        solved = attempt(y, weights)
    except _core.InvalidValue:
        spoilt = (~np.isfinite(y) & (Problem(X, y, weights).plain_weights() != 0)).any(axis=-1)
        try:
            solved = attempt(np.where(spoilt[:, None], 0, y), weights)
        except _core.InvalidValue:
            error = explain(problem._replace(y=np.zeros(problem.y.shape)), names, can_drop=False)
            raise LinAlgError(str(error)) from None
        solved.results.coef[spoilt] = np.nan
        if detail >= Detail.NORMS:
            solved.results.residual_norm[spoilt] = np.nan
    rank = solved.results.rank.item(0)
    if anywhere is not None and rank < X.shape[-1] * (1 + is_complex):
        usable = np.isfinite(X).all(axis=-1).ravel() & (anywhere > 0) & (anywhere < np.inf)
        if rank < attempt(np.zeros(y.shape), np.where(usable, anywhere, 0)).results.rank.item(0):
            raise LinAlgError(
                f"the rows that are masked in no column of {names.y} do not determine the coefficients; "
                "fastwls.solve gives each response its own rows"
            )
    if solved.cut_tiny_column:
        warn_of_cut_column()

    return _answer_of(solved, k, X.shape[-1], is_complex)


def _answer_of(solved: NumPyResults, k: int, columns: int, is_complex: bool) -> Answer:
    """Keep the first k responses. The real form of a complex problem has everything twice."""
    results, singular = solved.results, solved.singular
    coef, rank, nobs = results.coef[:k], results.rank.item(0), results.nobs.item(0)
    if nobs == 0:
        coef[...] = 0
    if is_complex:
        coef, rank, nobs, singular = coef.view(complex), (rank + 1) // 2, nobs // 2, singular[::2].copy()
    squares = np.empty(0)
    if results.residual_norm is not None and nobs > rank == columns:
        with np.errstate(over="ignore"):
            squares = np.ldexp(results.residual_norm[:k], results.exponent[:k]) ** 2
    return Answer(coef, squares, np.intc(rank), singular, nobs, results)
