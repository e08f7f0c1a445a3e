"""Members that are rolling windows of the rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _native
from .._input.problem import Problem
from .._native import Array, Detail, Results, SolveOptions
from .partitions import Partition
from .rows import Influence


class Windows(Partition):
    def __init__(self, problem: Problem, window: int) -> None:
        super().__init__(problem)
        self.members = problem.y.shape[-1]
        self.window = min(window, self.members)

    def solve_response(
        self, X: Array, y: Array, weights: Array | None, options: SolveOptions, detail: Detail
    ) -> Results:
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

    def influence(self) -> Influence:
        """Each row's results come from the window that ends at it."""
        each = self.solve_each(Detail.INFLUENCE, self.problem)
        shape = self.problem.y.shape
        return Influence(
            np.stack([results.residual for results in each]).reshape(shape),
            np.stack([results.one_minus_leverage for results in each]).reshape(shape),
        )
