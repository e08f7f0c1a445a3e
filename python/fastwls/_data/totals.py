"""The null model, which R-squared and the overall F test compare a fit with."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._input.views import compact
from .._native import Array, Detail, SolveOptions
from .._solving.members import Solved
from .rows import FitData


class Totals(NamedTuple):
    """What R-squared compares with: the weighted mean if the columns span a constant, or else zero."""

    has_constant: Any
    constant: Array  # the coefficients that give the constant
    residual_norm: Any
    exponent: Any


class Constant(NamedTuple):
    is_spanned: Any  # by the columns, under the rank rule
    coef: Array  # that make it


def find_constant(regress_ones: Callable[[bool], Solved], epsilon: Array) -> Constant:
    """`regress_ones(intercept)` regresses ones on X, unweighted."""
    ones = regress_ones(False)
    distance = ones.residual_norm / np.sqrt(ones.nobs)
    spanned: Any = distance <= _core.rank_tolerance(np.finfo(float).eps)
    if (doubtful := ~spanned & (distance <= _core.rank_tolerance(epsilon.max(initial=0)))).any():
        # That is near enough only if coarse columns are among those that make the constant.
        spanned = spanned | (doubtful & (regress_ones(True).rank == ones.rank))
    return Constant(spanned, ones.coef)


def totals_of(columns: int, constant: Constant | None, solve_null: Callable[[bool], Solved]) -> Totals:
    """`constant` is from find_constant, and None given an intercept. `solve_null(centred)` fits y."""
    has_constant, coef = constant or Constant(np.True_, np.eye(1, columns)[0])
    if has_constant.all() or not has_constant.any():
        null = solve_null(bool(has_constant.all()))
        return Totals(has_constant, coef, null.residual_norm, null.exponent)
    centred, raw = solve_null(True), solve_null(False)
    return Totals(
        has_constant,
        coef,
        np.where(has_constant, centred.residual_norm, raw.residual_norm),
        np.where(has_constant, centred.exponent, raw.exponent),
    )


def totals_of_rows(data: FitData) -> Totals:
    problem, n = data.resolved, data.problem.y.shape[-1]

    epsilon = data.observed.column_epsilon

    def regress_ones(intercept: bool) -> Solved:
        present = compact(data.weights) > 0
        return data.solve(
            Detail.NORMS,
            problem._replace(
                X=data.observed.X,
                y=np.broadcast_to(1.0, n),
                weights=np.broadcast_to(present, (*present.shape[:-1], n)),
                options=SolveOptions(intercept=intercept, epsilon=epsilon),
            ),
        )

    def solve_null(centred: bool) -> Solved:
        return data.solve(
            Detail.NORMS,
            problem._replace(X=data.null_design()[..., : int(centred)], options=SolveOptions()),
        )

    return totals_of(
        problem.columns,
        None if data.observed.options.intercept else find_constant(regress_ones, epsilon),
        solve_null,
    )
