"""Members that are rolling windows of the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _native
from .._input.problem import Problem
from .._native import Array, Detail, SolveOptions
from .._solving.members import Solved, solve_members
from .partitions import Partition
from .rows import Influence, with_intercept

# A row's residual and leverage follow from its window's coefficients and covariance by two subtractions.
# Each limit is on the factor by which one of them magnifies rounding, and leaves about ten digits.
_LEAST_ONE_MINUS_LEVERAGE = 1e-4
_MOST_LEVERAGE_CANCELLATION = 1e6  # the terms of x F, whose length is at most 1
_MOST_RESIDUAL_CANCELLATION = 1e5  # the terms of x b, over the window's residual norm


class Windows(Partition):
    def __init__(self, problem: Problem, window: int) -> None:
        super().__init__(problem)
        self.members = problem.y.shape[-1]
        self.window = min(window, self.members)

    def solve_response(
        self, X: Array, y: Array, weights: Array | None, options: SolveOptions, detail: Detail
    ) -> Solved:
        return _native.solve_rolling(X, y, weights, options, detail, self.window)

    def by_row(self, values: Any, tail: int = 0) -> Array:
        per_row: Array = np.moveaxis(values, 0, -1 - tail)
        return per_row

    def sum_response(self, values: Array) -> Array:
        # A window is the end of one block of rows and the start of the next, so nothing is subtracted.
        blocks = np.pad(values, (self.window, -len(values) % self.window)).reshape(-1, self.window)
        sums = np.cumsum(blocks[1:], axis=1)
        sums[:, :-1] += np.cumsum(blocks[:-1, :0:-1], axis=1)[:, ::-1]
        return sums.ravel()[: len(values)]

    def member_of(self, rows: Array) -> Array:
        return rows

    def blocks(self, chosen: Array) -> Iterator[tuple[Array, Array]]:
        for block in self.split(np.arange(len(chosen)), self.window):
            yield block, np.maximum(chosen[block, None] + np.arange(1 - self.window, 1), -1)

    def influence(self, covariance: Callable[[], Solved]) -> Influence:
        """Use each window's own results for its last row, and reread the window where they would cancel."""
        results, problem = covariance(), self.resolved
        X = with_intercept(problem.X) if problem.options.intercept else problem.X
        root = np.ldexp(
            np.sqrt(np.where(self.weights > 0, self.weights, np.nan)), -self.by_row(results.exponent)
        )
        terms = X * self.by_row(results.coef, 1)
        residual = problem.y - terms.sum(axis=-1) + 0 * root
        q_row = root[..., None] * np.einsum("...j,...jk->...k", X, self.by_row(results.cov_factor, 2))
        one_minus_leverage = 1 - np.square(q_row).sum(axis=-1)
        leverage_terms = root * (np.abs(X) * self.by_row(results.unit_stderr, 1)).sum(axis=-1)
        residual_terms = root * np.abs(terms).sum(axis=-1)
        sound = (
            (one_minus_leverage > _LEAST_ONE_MINUS_LEVERAGE)
            & (leverage_terms < _MOST_LEVERAGE_CANCELLATION)
            & (residual_terms < _MOST_RESIDUAL_CANCELLATION * self.by_row(results.residual_norm))
        )
        doubtful = np.flatnonzero((~sound & ~np.isnan(residual)).reshape(-1, self.members).any(axis=0))
        for block, rows in self.blocks(doubtful):
            members, again = doubtful[block], solve_members(self.gather(rows), Detail.INFLUENCE)
            residual[..., members] = again.residual[..., -1].T
            one_minus_leverage[..., members] = again.one_minus_leverage[..., -1].T
        return Influence(residual, one_minus_leverage)
