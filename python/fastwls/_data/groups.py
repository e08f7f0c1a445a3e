"""Members that are the rows which share a label."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _native
from .._input.problem import Problem
from .._native import Array, Detail, Results, SolveOptions
from .._solving.members import solve_members
from .partitions import Partition
from .rows import Influence


class Groups(Partition):
    def __init__(
        self, problem: Problem, codes: Array, labels: Array, titles: tuple[Any, ...] = (None,)
    ) -> None:
        super().__init__(problem)
        self.codes, self.labels, self.members = codes, labels, len(labels)
        self.titles = titles  # of the columns of `by`

    def solve_response(
        self, X: Array, y: Array, weights: Array | None, options: SolveOptions, detail: Detail
    ) -> Results:
        return _native.solve_groups(X, y, weights, options, detail, self.codes, self.members)

    def by_row(self, values: Any, tail: int = 0) -> Array:
        per_row: Array = np.asarray(values)[self.codes]
        if (self.codes < 0).any():
            per_row = per_row.astype(float)
            per_row[self.codes < 0] = np.nan
        return np.moveaxis(per_row, 0, -1 - tail)

    def sum_response(self, values: Array) -> Array:
        return np.bincount(self.codes + 1, values, self.members + 1)[1:]

    def member_of(self, rows: Array) -> Array:
        members: Array = self.codes[rows]
        return members

    def blocks(self, chosen: Array) -> Iterator[tuple[Array, Array]]:
        order = np.argsort(self.codes, kind="stable")
        counts = np.bincount(self.codes + 1)
        starts, sizes = np.cumsum(counts)[chosen], counts[chosen + 1]
        for members, length in self.split_by_size(sizes):
            offsets = np.arange(length)
            inside = offsets < sizes[members, None]
            yield members, np.where(inside, order[(starts[members, None] + offsets) * inside], -1)

    def influence(self) -> Influence:
        shape = self.problem.row_shape
        influence = Influence(np.full(shape, np.nan), np.full(shape, np.nan))
        for _, rows in self.blocks(np.arange(self.members)):
            results, real = solve_members(self.gather(rows), Detail.INFLUENCE), rows >= 0
            for output, part in (
                (influence.residual, results.residual),
                (influence.one_minus_leverage, results.one_minus_leverage),
            ):
                output[..., rows[real]] = np.moveaxis(part, 0, -2)[..., real]
        return influence
