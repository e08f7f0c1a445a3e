"""Members that are rolling windows of the rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._input.problem import Problem
from .._native import Array, Detail, Results
from .._solving.members import Solved
from .partitions import Partition
from .rows import MOST_ROWS, Influence
from .side import has_penalty


class WindowRule(NamedTuple):
    """Which rows a window holds, and how they fade."""

    length: int = MOST_ROWS  # the most rows
    duration: Any = None  # an int or a float, like the times
    halflife: float | None = None  # in the times' units, or else in rows
    units: Array | None = None  # each row's number, or -1 if it is in no window
    times: Array | None = None  # int64 or float64
    description: str | None = None


class TimeRunsBackwardsError(ValueError):
    """Its argument is the first such row."""


class Filling(NamedTuple):
    """Under decay or a penalty. cpp/support/windows.hpp defines the arrays."""

    results: Solved
    spread: Array
    root: Any  # None unless it was asked for
    trace: Array
    leverage_sum: Array


class _Clock(NamedTuple):
    layout: _core.WindowLayout
    idle: Any  # for each row, the decay since the last present one, which the layout leaves out


class Windows(Partition):
    def __init__(self, problem: Problem, rule: WindowRule) -> None:
        super().__init__(problem)
        self.members, self.rule = problem.y.shape[-1], rule
        self.layout = _core.WindowLayout(self.members, rule.units, rule.length, rule.halflife or 0.0)
        if rule.times is not None and (row := self.layout.set_times(rule.times, rule.duration)) is not None:
            raise TimeRunsBackwardsError(row)

    @cached_property
    def clocks(self) -> list[_Clock]:
        """One for each response. A penalty does not fade, so beside one the clock never stops."""
        problem, running = self.problem, _Clock(self.layout, 1.0)
        has_gaps = problem.weights is not None or problem.options.drop_missing
        if not (self.rule.halflife and has_gaps) or has_penalty(problem.options.side):
            return [running] * (len(problem.y) if problem.has_responses else 1)
        present = np.atleast_2d(self.weights > 0)
        return [running if own.all() else _Clock(*self.layout.held(own)) for own in present]

    @cached_property
    def without_decay(self) -> Windows:
        return Windows(self.problem, self.rule._replace(halflife=None)) if self.rule.halflife else self

    def solve_each(self, detail: Detail, problem: Problem) -> list[Results]:
        if problem.columns == 0 < self.problem.columns:
            # The lanes need a column, and one of zeros leaves the null model's residual as it is.
            problem = problem._replace(X=np.broadcast_to(0.0, (self.members, 1)))
        return [
            _core.solve_rolling(*arguments, detail, clock.layout)
            for arguments, clock in zip(self.responses(problem), self.clocks, strict=True)
        ]

    def fill(self, with_root: bool) -> Filling:
        results, *arrays = zip(
            *(
                _core.fill_windows(*arguments, clock.layout, with_root)
                for arguments, clock in zip(self.responses(self.problem), self.clocks, strict=True)
            ),
            strict=True,
        )
        stacked: list[Any] = [None if each[0] is None else self.stack(each) for each in arrays]
        return Filling(self.join(results), *stacked)

    def stack(self, each: Any) -> Any:
        """Join per-member values, of which each response has its own."""
        return np.stack(np.broadcast_arrays(*each), axis=1) if self.problem.has_responses else each[0]

    def faded_sums(self, values: Any, power: int) -> Any:
        """Sum per-row values over each window, times this power of their decay."""
        rows = np.atleast_2d(np.broadcast_to(values, self.problem.y.shape))
        return self.stack(
            [clock.layout.sum(own, power) for clock, own in zip(self.clocks, rows, strict=True)]
        )

    @property
    def idle(self) -> Any:
        return self.stack([np.broadcast_to(clock.idle, self.members) for clock in self.clocks])

    def by_row(self, values: Any, tail: int = 0) -> Array:
        per_row: Array = np.moveaxis(values, 0, -1 - tail)
        return per_row

    def sum_response(self, values: Array) -> Array:
        return self.layout.sum(values, 0)

    def member_of(self, rows: Array) -> Array:
        return rows

    @cached_property
    def _extents(self) -> tuple[Array, Array, Array]:
        """The positions of each window's first and last rows, and the row at each position."""
        starts, ends, rows = zip(
            *(layout.extents() for layout in {clock.layout for clock in self.clocks}), strict=True
        )
        return np.min(starts, axis=0), ends[0], rows[0]

    def blocks(self, chosen: Array) -> Iterator[tuple[Array, Array]]:
        """The padding comes first, so that each window ends with its own row."""
        starts, ends, rows = self._extents
        starts, ends = starts[chosen], ends[chosen]
        for members, length in self.split_by_size(ends + 1 - starts):
            positions = ends[members, None] + np.arange(1 - length, 1)
            yield members, np.where(positions >= starts[members, None], rows[np.maximum(positions, 0)], -1)

    def gather(self, rows: Array) -> Problem:
        batch = super().gather(rows)
        if not self.rule.halflife:
            return batch
        positions = self._extents[1][np.where(rows < 0, rows[:, -1:], rows)]
        decay = self.stack([clock.layout.decay(positions, positions[:, -1:]) for clock in self.clocks])
        return batch._replace(weights=batch.weights * decay)

    def influence(self) -> Influence:
        """Each row's results come from the window that ends at it."""
        each = self.solve_each(Detail.INFLUENCE, self.problem)
        shape = self.problem.y.shape
        return Influence(
            np.stack([results.residual for results in each]).reshape(shape),
            np.stack([results.one_minus_leverage for results in each]).reshape(shape),
        )

    def notes(self) -> list[str]:
        return [self.rule.description] if self.rule.description else []
