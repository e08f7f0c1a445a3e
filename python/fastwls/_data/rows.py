"""The rows behind a Fit, and how they divide into members.

Arrays here are in the extension's layout. Per-member arrays have the batch, group or window axes and then
the response axis, if any. Per-row arrays end in the row axis.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._input.problem import Problem
from .._input.views import compact
from .._native import Array, Detail, SolveOptions, replace_options
from .._solving.members import Solved, solve_members

# Takes a stack with plain weights, and matrices aligned with its X. Returns per-member arrays.
MemberFunction = Callable[..., tuple[Array, ...]]


class Totals(NamedTuple):
    """What R-squared compares with: the weighted mean if the columns span a constant, or else zero."""

    has_constant: Any
    constant: Array  # the coefficients that give the constant
    residual_norm: Any
    exponent: Any


def with_intercept(X: Array) -> Array:
    return np.concatenate([np.ones((*X.shape[:-1], 1)), X], axis=-1)


def find_constant(regress_ones: Callable[[bool], Solved], epsilon: Array) -> tuple[Any, Array]:
    """Return whether the columns span a constant by the rank rule, and the coefficients that make it.

    `regress_ones(intercept)` regresses ones on X, unweighted.
    """
    ones = regress_ones(False)
    distance = ones.residual_norm / np.sqrt(ones.nobs)
    spanned: Any = distance <= _core.rank_tolerance(np.finfo(float).eps)
    if (doubtful := ~spanned & (distance <= _core.rank_tolerance(epsilon.max(initial=0)))).any():
        # That is near enough only if coarse columns are among those that make the constant.
        spanned = spanned | (doubtful & (regress_ones(True).rank == ones.rank))
    return spanned, ones.coef


def totals_of(
    columns: int, constant: tuple[Any, Array] | None, solve_null: Callable[[bool], Solved]
) -> Totals:
    """`constant` is from find_constant, and None given an intercept. `solve_null(centred)` fits y."""
    has_constant, coef = constant or (np.True_, np.eye(1, columns)[0])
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


class FitData:
    """One problem, or a batch of them."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem  # what is solved

    @property
    def observed(self) -> Problem:
        """What the caller gave."""
        return self.problem

    @cached_property
    def resolved(self) -> Problem:
        return self.problem.resolved()

    @property
    def weights(self) -> Array:
        return np.broadcast_to(self.resolved.weights, self.problem.row_shape)  # type: ignore[arg-type]

    def solve(self, detail: Detail, problem: Problem | None = None) -> Solved:
        """Solve this sample's problem, or another on the same rows."""
        return solve_members(problem or self.problem, detail)

    def by_row(self, values: Any, tail: int = 0) -> Array:
        """Spread per-member values, with `tail` more axes, so that they broadcast over the rows."""
        return np.expand_dims(values, -1 - tail)

    def sum_rows(self, values: Array) -> Array:
        sums: Array = np.sum(values, axis=-1)
        return sums

    def map_members(self, function: MemberFunction, *matrices: Array) -> tuple[Array, ...]:
        return function(self.resolved, *map(self.problem.align, matrices))

    def map_given(self, function: MemberFunction, chosen: Any) -> tuple[Array, ...]:
        """Apply `function` to the rows as the caller gave them.

        Members that are not `chosen` may get zeros.
        """
        return function(self.resolved)

    def solve_without(self, rows: tuple[Array, ...], one_copy: bool) -> Solved:
        """For each index into a per-row array, solve its member without that row, or one copy of it."""
        problem, (*member, row) = self.resolved, rows
        shape, count = problem.row_shape, len(row)
        X, p = problem.X, problem.X.shape[-1]
        is_shared = math.prod(X.shape[:-2]) == 1
        X = X.reshape(1, shape[-1], p) if is_shared else np.broadcast_to(X, (*shape, p))[tuple(member)]
        y, weights = (
            np.broadcast_to(np.broadcast_to(array, shape)[tuple(member)], (count, shape[-1]))
            for array in (problem.y, self.weights)
        )
        left_out = np.arange(shape[-1]) == row[:, None]
        weights = weights - left_out if one_copy else np.where(left_out, 0, weights)
        return solve_members(
            Problem(X, y, weights, replace_options(problem.options, unwhitened=None)), Detail.NORMS
        )

    def influence(self, covariance: Callable[[], Solved]) -> tuple[Array, Array]:
        """Return the residuals and 1 - leverage, both NaN in absent rows."""
        results = solve_members(self.problem, Detail.INFLUENCE)
        return results.residual, results.one_minus_leverage

    def log_weight_sum(self) -> Any:
        weights = self.weights
        return self.sum_rows(np.log(np.where(weights > 0, weights, 1)))

    def null_design(self) -> Array:
        return np.broadcast_to(1.0, (self.problem.y.shape[-1], 1))

    def totals(self) -> Totals:
        problem, n = self.resolved, self.problem.y.shape[-1]

        epsilon = self.observed.column_epsilon

        def regress_ones(intercept: bool) -> Solved:
            present = compact(self.weights) > 0
            return self.solve(
                Detail.NORMS,
                problem._replace(
                    X=self.observed.X,
                    y=np.broadcast_to(1.0, n),
                    weights=np.broadcast_to(present, (*present.shape[:-1], n)),
                    options=SolveOptions(intercept=intercept, epsilon=epsilon),
                ),
            )

        def solve_null(centred: bool) -> Solved:
            return self.solve(
                Detail.NORMS,
                problem._replace(X=self.null_design()[..., : int(centred)], options=SolveOptions()),
            )

        return totals_of(
            problem.columns,
            None if self.observed.options.intercept else find_constant(regress_ones, epsilon),
            solve_null,
        )
