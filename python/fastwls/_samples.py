"""The rows behind a Fit, and how they divide into members.

Arrays here are in the extension's layout. Per-member arrays have the batch, group or window axes and then
the response axis, if any. Per-row arrays end in the row axis.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._input.arrays import compact
from ._input.problem import Problem
from ._native import Array, Detail, Method, Results

# Takes a stack with plain weights, and matrices aligned with its X. Returns per-member arrays.
MemberFunction = Callable[..., tuple[Array, ...]]


class Totals(NamedTuple):
    """What R-squared compares with: the weighted mean if the columns span a constant, or else zero."""

    has_constant: Any
    constant: Array  # the coefficients that give the constant
    norm: Any
    exponent: Any


def solve_stack(problem: Problem, detail: Detail) -> Results:
    return Results._make(_core.solve(problem.X, problem.y, problem.weights, problem.method, detail, None))


def with_intercept(X: Array) -> Array:
    return np.concatenate([np.ones((*X.shape[:-1], 1)), X], axis=-1)


def totals_of(
    columns: int, solve_constant: Callable[[], Results] | None, solve_null: Callable[[bool], Results]
) -> Totals:
    """`solve_constant` regresses ones on X, and is None given an intercept. `solve_null(centred)` fits y."""
    has_constant: Any = np.True_
    constant = np.eye(1, columns)[0]
    if solve_constant:
        ones = solve_constant()
        # The rank rule's tolerance; in these units the constant has length 1.
        has_constant, constant = np.less(ones.norm, 2.0**-42), ones.coef
    if has_constant.all() or not has_constant.any():
        null = solve_null(bool(has_constant.all()))
        return Totals(has_constant, constant, null.norm, null.exponent)
    centred, raw = solve_null(True), solve_null(False)
    return Totals(
        has_constant,
        constant,
        *(np.where(has_constant, a, b) for a, b in zip(centred[3:5], raw[3:5], strict=True)),
    )


class Stack:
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

    def solve(self, detail: Detail, problem: Problem | None = None) -> Results:
        """Solve this sample's problem, or another on the same rows."""
        return solve_stack(problem or self.problem, detail)

    def by_row(self, values: Any, tail: int = 0) -> Array:
        """Spread per-member values, with `tail` more axes, so that they broadcast over the rows."""
        return np.expand_dims(values, -1 - tail)

    def sum_rows(self, values: Array) -> Array:
        sums: Array = np.sum(values, axis=-1)
        return sums

    def map_members(self, function: MemberFunction, *matrices: Array) -> tuple[Array, ...]:
        return function(self.resolved, *map(self.problem.align, matrices))

    def influence(self, covariance: Callable[[], Results]) -> tuple[Array, Array]:
        """Return the residuals and 1 - leverage, both NaN in absent rows."""
        results = self.solve(Detail.INFLUENCE)
        return results.residual, results.slack

    def log_weight_sum(self) -> Any:
        weights = self.weights
        return self.sum_rows(np.log(np.where(weights > 0, weights, 1)))

    def null_design(self) -> Array:
        return np.broadcast_to(1.0, (self.problem.y.shape[-1], 1))

    def totals(self) -> Totals:
        problem, n = self.resolved, self.problem.y.shape[-1]

        def solve_constant() -> Results:
            present = compact(self.weights) > 0
            present = np.broadcast_to(present, (*present.shape[:-1], n))
            ones = self.solve(
                Detail.NORMS,
                problem._replace(
                    X=self.observed.X, y=np.broadcast_to(1.0, n), weights=present, method=Method()
                ),
            )
            return ones._replace(norm=ones.norm / np.sqrt(ones.nobs))

        def solve_null(centred: bool) -> Results:
            return self.solve(
                Detail.NORMS, problem._replace(X=self.null_design()[..., : int(centred)], method=Method())
            )

        return totals_of(
            problem.columns, None if self.observed.method.intercept else solve_constant, solve_null
        )
