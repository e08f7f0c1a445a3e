"""The rows behind a Fit, and how they divide into members.

Arrays here are in the extension's layout. Per-member arrays have the batch, group or window axes and then
the response axis, if any. Per-row arrays end in the row axis.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._input.problem import Problem
from .._native import Array, Detail
from .._solving.members import Solved, solve_members
from .side import of_members

MOST_ROWS = 2**62  # that can be counted: the sum of two such counts must fit in an int64

# A named tuple of per-member arrays.
Record = TypeVar("Record", bound=NamedTuple)


class Influence(NamedTuple):
    """Per-row arrays, NaN in absent rows."""

    residual: Array
    one_minus_leverage: Array


def for_one_copy(one_minus_leverage: Array, copies: Array) -> Array:
    """Under frequency weights the copies of a row share its leverage equally."""
    of_one_copy: Array = 1 - (1 - one_minus_leverage) / copies
    return of_one_copy


def with_intercept(X: Array) -> Array:
    return np.concatenate([np.ones((*X.shape[:-1], 1)), X], axis=-1)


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
        """Solve this data's problem, or another on the same rows."""
        return solve_members(problem or self.problem, detail)

    def by_row(self, values: Any, tail: int = 0) -> Array:
        """Arrange per-member values, with `tail` more axes, so that they broadcast over the rows."""
        return np.expand_dims(values, -1 - tail)

    def sum_rows(self, values: Array) -> Array:
        sums: Array = np.sum(values, axis=-1)
        return sums

    def map_members(self, function: Callable[..., Record], *matrices: Array) -> Record:
        """Call `function` with a batch that has plain weights, and with `matrices` aligned to its X."""
        return function(self.resolved, *map(self.problem.align, matrices))

    def map_given(self, function: Callable[..., Record], chosen: Any) -> Record:
        """Apply `function` to the rows as the caller gave them.

        Members that are not `chosen` may get zeros.
        """
        return function(self.resolved)

    def times_rows(self, matrices: Array) -> Array:
        """Multiply each row that was solved by its member's matrix (p, s), which gives (..., n, s)."""
        intercept = self.problem.options.intercept
        products: Array = self.problem.X @ matrices[..., intercept:, :]
        return products + matrices[..., :1, :] if intercept else products

    def map_without(
        self, function: Callable[[Problem], Record], rows: tuple[Array, ...], one_copy: bool
    ) -> Record:
        """Call `function` with a batch that has a member for each index into a per-row array.

        That is the row's own member, without the row or one copy of it.
        """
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
        side = of_members(problem.options.side, tuple(member))
        return function(
            Problem(X, y, weights, problem.options._replace(unwhitened=None, min_rows=1, side=side))
        )

    def influence(self) -> Influence:
        results = solve_members(self.problem, Detail.INFLUENCE)
        return Influence(results.residual, results.one_minus_leverage)

    def log_weight_sum(self) -> Any:
        weights = self.weights
        return self.sum_rows(np.log(np.where(weights > 0, weights, 1)))

    def nested_parameters(self, clusters: Sequence[Array]) -> int:
        """Count the absorbed parameters that cost no degrees of freedom under these clusters."""
        return 0

    def absorbed_leverage(self) -> Array | None:
        """Return each row's leverage from absorbed effects, which the solved problem does not show."""
        return None

    def notes(self) -> list[str]:
        """Return lines for the summary."""
        return []

    def null_design(self) -> Array:
        return np.broadcast_to(1.0, (self.problem.y.shape[-1], 1))
