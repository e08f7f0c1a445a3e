"""Groups and rolling windows: members that are sets of the rows of one 2-D X.

The extension solves them in place. Whatever else needs a member's rows gathers blocks of members into
ordinary batches, so it is written once, for batches.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._input.problem import Problem
from .._native import Array, Detail, Results, SolveOptions
from .._solving.members import Solved, joined
from .rows import FitData, Record, with_intercept
from .side import of_members, repeated

_BLOCK_VALUES = 2**22  # gathered at a time: 32 MB, which hides the overhead of a call


class Partition(FitData):
    members: int

    def solve_response(
        self, X: Array, y: Array, weights: Array | None, options: SolveOptions, detail: Detail
    ) -> Results:
        raise NotImplementedError

    def blocks(self, chosen: Array) -> Iterator[tuple[Array, Array]]:
        """Yield blocks of positions in `chosen`, and for each such member its row numbers, padded with -1."""
        raise NotImplementedError

    def member_of(self, rows: Array) -> Array:
        """Return the member whose results describe each row."""
        raise NotImplementedError

    def solve(self, detail: Detail, problem: Problem | None = None) -> Solved:
        return self.join(self.solve_each(detail, problem or self.problem))

    def join(self, each: Sequence[Results]) -> Solved:
        return (
            joined(each, lambda values: np.stack(values, axis=1)) if self.problem.has_responses else each[0]
        )

    def solve_each(self, detail: Detail, problem: Problem) -> list[Results]:
        """Return the results of each response."""
        return [self.solve_response(*arguments, detail) for arguments in self.responses(problem)]

    def responses(self, problem: Problem) -> list[tuple[Array, Array, Array | None, SolveOptions]]:
        """Return the extension's arguments for each response."""
        X, y, weights, options = problem.X, problem.y, problem.weights, problem.options
        if not self.problem.has_responses:
            return [(X, y, weights, options)]
        shape = self.problem.y.shape
        X, y, weights = (
            X.reshape(X.shape[-2:]),
            np.broadcast_to(y, shape),
            np.broadcast_to(1.0 if weights is None else weights, shape),
        )
        each = (options._replace(side=of_members(options.side, (c,))) for c in range(len(y)))
        return [(X, y[c], weights[c], own) for c, own in enumerate(each)]

    def gather(self, rows: Array) -> Problem:
        """Return the batch whose members have these rows."""
        problem = self.resolved
        y, weights = (np.moveaxis(array[..., rows], -2, 0) for array in (problem.y, self.weights))
        padding = rows < 0
        weights = np.where(padding[:, None] if problem.has_responses else padding, 0, weights)
        return problem._replace(
            X=problem.align(problem.X.reshape(problem.X.shape[-2:])[rows]), y=y, weights=weights
        ).with_options(side=repeated(problem.options.side, len(rows)))

    def map_members(self, function: Callable[..., Record], *matrices: Array) -> Record:
        return self._map(function, np.arange(self.members), matrices)

    def map_given(self, function: Callable[..., Record], chosen: Any) -> Record:
        return self._map(function, np.flatnonzero(chosen.reshape(self.members, -1).any(axis=1)), ())

    def _map(self, function: Callable[..., Record], chosen: Array, matrices: tuple[Array, ...]) -> Record:
        outputs: list[Array] = []
        for block, rows in self.blocks(chosen):
            parts = function(self.gather(rows), *(self.problem.align(matrix[rows]) for matrix in matrices))
            outputs = outputs or [np.zeros((self.members, *part.shape[1:]), part.dtype) for part in parts]
            for output, part in zip(outputs, parts, strict=True):
                output[chosen[block]] = part
        return parts._make(outputs)

    def times_rows(self, matrices: Array) -> Array:
        X = self.problem.X
        design = with_intercept(X) if self.problem.options.intercept else X
        # A column at a time, since a whole matrix for each row would take p times the memory.
        columns = (self.by_row(column, 1) for column in np.moveaxis(matrices, -1, 0))
        return np.stack([np.einsum("...j,...j->...", design, column) for column in columns], axis=-1)

    def map_without(
        self, function: Callable[[Problem], Record], rows: tuple[Array, ...], one_copy: bool
    ) -> Record:
        *response, row = rows
        order, parts = [], []
        for block, member_rows in self.blocks(self.member_of(row)):
            inside = (
                np.arange(len(block)),
                *(axis[block] for axis in response),
                (member_rows == row[block, None]).argmax(axis=1),
            )
            order.append(block)
            parts.append(FitData(self.gather(member_rows)).map_without(function, inside, one_copy))
        places = np.argsort(np.concatenate(order))
        return parts[0]._make(np.concatenate(values)[places] for values in zip(*parts, strict=True))

    def sum_rows(self, values: Array) -> Array:
        return np.moveaxis(np.apply_along_axis(self.sum_response, -1, values), -1, 0)

    def sum_response(self, values: Array) -> Array:
        raise NotImplementedError

    def split_by_size(self, sizes: Array) -> Iterator[tuple[Array, int]]:
        """Yield blocks of positions in `sizes`, each with the number of rows to pad its members to."""
        _, classes = np.frexp(sizes)  # padding at most doubles a member
        for size_class in np.unique(classes):
            alike = np.flatnonzero(classes == size_class)
            length = max(1, sizes[alike].max())
            for members in self.split(alike, length):
                yield members, length

    def split(self, members: Array, length: int) -> list[Array]:
        """Cut members of `length` rows into blocks of bounded size."""
        member_values = length * (self.problem.columns + 1) * math.prod(self.problem.y.shape[:-1])
        size = max(1, _BLOCK_VALUES // member_values)
        return [members[start : start + size] for start in range(0, len(members), size)]
