"""Groups and rolling windows: members that are sets of the rows of one 2-D X.

The extension solves them in place. Whatever else needs a member's rows gathers blocks of members into
ordinary stacks, so it is written once, for stacks.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _native
from .._input.problem import Problem
from .._native import Array, Detail, SolveOptions
from .._solving.members import Solved, joined, solve_members
from .rows import FitData, MemberFunction, with_intercept

_BLOCK_VALUES = 2**22


class Partition(FitData):
    members: int

    def solve_response(
        self, X: Array, y: Array, weights: Array | None, options: SolveOptions, detail: Detail
    ) -> Solved:
        raise NotImplementedError

    def blocks(self, chosen: Array) -> Iterator[tuple[Array, Array]]:
        """Yield blocks of positions in `chosen`, and for each such member its row numbers, padded with -1."""
        raise NotImplementedError

    def member_of(self, rows: Array) -> Array:
        """Return the member whose results describe each row."""
        raise NotImplementedError

    def solve(self, detail: Detail, problem: Problem | None = None) -> Solved:
        problem = problem or self.problem
        X, y, weights, options = problem.X, problem.y, problem.weights, problem.options
        if not self.problem.has_responses:
            return self.solve_response(X, y, weights, options, detail)
        shape = self.problem.y.shape
        X, y, weights = (
            X.reshape(X.shape[-2:]),
            np.broadcast_to(y, shape),
            np.broadcast_to(1.0 if weights is None else weights, shape),
        )
        each = [self.solve_response(X, y[c], weights[c], options, detail) for c in range(len(y))]
        return joined(each, lambda values: np.stack(values, axis=1))

    def gather(self, rows: Array) -> Problem:
        """Return the stack whose members hold these rows."""
        problem = self.resolved
        y, weights = (np.moveaxis(array[..., rows], -2, 0) for array in (problem.y, self.weights))
        padding = rows < 0
        weights = np.where(padding[:, None] if problem.has_responses else padding, 0, weights)
        return problem._replace(
            X=problem.align(problem.X.reshape(problem.X.shape[-2:])[rows]), y=y, weights=weights
        )

    def map_members(self, function: MemberFunction, *matrices: Array) -> tuple[Array, ...]:
        return self._map(function, np.arange(self.members), matrices)

    def map_given(self, function: MemberFunction, chosen: Any) -> tuple[Array, ...]:
        return self._map(function, np.flatnonzero(chosen.reshape(self.members, -1).any(axis=1)), ())

    def _map(self, function: MemberFunction, chosen: Array, matrices: tuple[Array, ...]) -> tuple[Array, ...]:
        outputs: list[Array] = []
        for block, rows in self.blocks(chosen):
            parts = function(self.gather(rows), *(self.problem.align(matrix[rows]) for matrix in matrices))
            outputs = outputs or [np.zeros((self.members, *part.shape[1:]), part.dtype) for part in parts]
            for output, part in zip(outputs, parts, strict=True):
                output[chosen[block]] = part
        return tuple(outputs)

    def solve_without(self, rows: tuple[Array, ...], one_copy: bool) -> Solved:
        *response, row = rows
        order, parts = [], []
        for block, held in self.blocks(self.member_of(row)):
            inside = (
                np.arange(len(block)),
                *(axis[block] for axis in response),
                (held == row[block, None]).argmax(axis=1),
            )
            order.append(block)
            parts.append(FitData(self.gather(held)).solve_without(inside, one_copy))
        places = np.argsort(np.concatenate(order))
        return joined(parts, lambda values: np.concatenate(values)[places])

    def sum_rows(self, values: Array) -> Array:
        return np.moveaxis(np.apply_along_axis(self.sum_response, -1, values), -1, 0)

    def sum_response(self, values: Array) -> Array:
        raise NotImplementedError

    def split(self, members: Array, length: int) -> list[Array]:
        """Cut members of `length` rows into blocks of bounded size."""
        member_values = length * (self.problem.columns + 1) * math.prod(self.problem.y.shape[:-1])
        size = max(1, _BLOCK_VALUES // member_values)
        return [members[start : start + size] for start in range(0, len(members), size)]


class Groups(Partition):
    def __init__(self, problem: Problem, codes: Array, labels: Array) -> None:
        super().__init__(problem)
        self.codes, self.labels, self.members = codes, labels, len(labels)

    def solve_response(
        self, X: Array, y: Array, weights: Array | None, options: SolveOptions, detail: Detail
    ) -> Solved:
        return _native.solve_groups(X, y, weights, options, detail, self.codes, self.members)

    def by_row(self, values: Any, tail: int = 0) -> Array:
        spread: Array = np.asarray(values)[self.codes]
        if (self.codes < 0).any():
            spread = spread.astype(float)
            spread[self.codes < 0] = np.nan
        return np.moveaxis(spread, 0, -1 - tail)

    def sum_response(self, values: Array) -> Array:
        return np.bincount(self.codes + 1, values, self.members + 1)[1:]

    def member_of(self, rows: Array) -> Array:
        members: Array = self.codes[rows]
        return members

    def blocks(self, chosen: Array) -> Iterator[tuple[Array, Array]]:
        order = np.argsort(self.codes, kind="stable")
        counts = np.bincount(self.codes + 1)
        starts, sizes = np.cumsum(counts)[chosen], counts[chosen + 1]
        classes = np.frexp(sizes)[1]  # padding at most doubles a member
        for size_class in np.unique(classes):
            alike = np.flatnonzero(classes == size_class)
            offsets = np.arange(sizes[alike].max())
            for members in self.split(alike, len(offsets)):
                inside = offsets < sizes[members, None]
                yield members, np.where(inside, order[(starts[members, None] + offsets) * inside], -1)

    def influence(self, covariance: Callable[[], Solved]) -> tuple[Array, Array]:
        outputs = np.full((2, *self.problem.row_shape), np.nan)
        for _, rows in self.blocks(np.arange(self.members)):
            results = solve_members(self.gather(rows), Detail.INFLUENCE)
            for output, part in zip(outputs, (results.residual, results.one_minus_leverage), strict=True):
                output[..., rows[rows >= 0]] = np.moveaxis(part, 0, -2)[..., rows >= 0]
        return outputs[0], outputs[1]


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
        spread: Array = np.moveaxis(values, 0, -1 - tail)
        return spread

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

    def influence(self, covariance: Callable[[], Solved]) -> tuple[Array, Array]:
        """Use each window's own results for its last row, and reread the window where they would cancel."""
        results, problem = covariance(), self.resolved
        X = with_intercept(problem.X) if problem.options.intercept else problem.X
        root = np.ldexp(
            np.sqrt(np.where(self.weights > 0, self.weights, np.nan)), -self.by_row(results.exponent)
        )
        terms = X * self.by_row(results.coef, 1)
        residual = problem.y - terms.sum(axis=-1) + 0 * root
        slack = 1 - np.square(
            root[..., None] * np.einsum("...j,...jk->...k", X, self.by_row(results.cov_factor, 2))
        ).sum(axis=-1)
        sound = (
            (slack > 1e-4)
            & (root * (np.abs(X) * self.by_row(results.unit_stderr, 1)).sum(axis=-1) < 1e6)
            & (root * np.abs(terms).sum(axis=-1) < 1e5 * self.by_row(results.residual_norm))
        )
        doubtful = np.flatnonzero((~sound & ~np.isnan(residual)).reshape(-1, self.members).any(axis=0))
        for block, rows in self.blocks(doubtful):
            members, again = doubtful[block], solve_members(self.gather(rows), Detail.INFLUENCE)
            residual[..., members], slack[..., members] = (
                again.residual[..., -1].T,
                again.one_minus_leverage[..., -1].T,
            )
        return residual, slack
