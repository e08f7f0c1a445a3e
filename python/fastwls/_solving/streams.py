"""Rows folded in parts: what an Accumulator holds and what Dask passes between workers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core, _native
from .._errors import AccuracyWarning, report_rank, warn
from .._input.messages import explain
from .._input.problem import Problem
from .._native import Array, Detail
from .members import Solved, joined

# Runs a request over all the rows. Its arguments: the request, whether to put a constant first, whether X
# takes part, and which responses do.
Reread = Callable[[_core.Request, bool, bool, Sequence[int]], Array]


class Layout(NamedTuple):
    """What all the parts must agree on."""

    columns: int  # of X
    responses: int | None  # None for a 1-D y
    names: tuple[Any, ...] | None
    is_float32: bool
    is_weighted: bool
    epsilon: tuple[float, ...]  # of the coarsest type that stored each column of X, and then y
    response_names: tuple[Any, ...] | None

    def joined(self, other: Layout) -> Layout:
        if self.columns != other.columns:
            raise ValueError(f"X has {other.columns} columns, but the earlier rows have {self.columns}")
        if self.responses != other.responses:
            shapes = [
                "1-D" if k is None else f"2-D with {k} responses" for k in (other.responses, self.responses)
            ]
            raise ValueError(f"y is {shapes[0]}, but the earlier rows' is {shapes[1]}")
        for name, ours, theirs in (
            ("X", self.names, other.names),
            ("y", self.response_names, other.response_names),
        ):
            if ours and theirs and ours != theirs:
                raise ValueError(
                    f"{name} has the columns {list(theirs)}, but the earlier rows have {list(ours)}"
                )
        return Layout(
            self.columns,
            self.responses,
            self.names or other.names,
            self.is_float32 and other.is_float32,
            self.is_weighted or other.is_weighted,
            tuple(map(max, self.epsilon, other.epsilon)),
            self.response_names or other.response_names,
        )


class FactoredRows(NamedTuple):
    """One stream for all the responses while they share their rows and weights, and then one for each."""

    layout: Layout
    streams: tuple[_core.Stream, ...]

    def separated(self) -> tuple[_core.Stream, ...]:
        first = self.streams[0]
        return (
            self.streams if first.responses == 1 else tuple(map(first.with_response, range(first.responses)))
        )

    def without_weights(self) -> FactoredRows:
        return FactoredRows(self.layout, tuple(stream.without_weights() for stream in self.streams))

    def merged(self, other: FactoredRows) -> FactoredRows:
        layout = self.layout.joined(other.layout)
        pairs = (
            (self.streams, other.streams)
            if len(self.streams) == len(other.streams)
            else (self.separated(), other.separated())
        )
        return FactoredRows(layout, tuple(map(_core.Stream.merged, *pairs)))


def responses_of(problem: Problem, chosen: Sequence[int] | None = None) -> tuple[Array, Array, Array | None]:
    """Return X (n, p), y (k, n) and weights (n,) for responses that share their weights."""
    X, y, weights = problem.X, problem.y, problem.weights
    if not problem.has_responses:
        return X, y[None], weights
    if weights is not None and weights.ndim:
        weights = weights[chosen[0] if chosen and len(weights) > 1 else 0]
    return X[0], y if chosen is None else y[chosen[0] : chosen[-1] + 1], weights


def fold(problem: Problem, is_weighted: bool) -> FactoredRows:
    if problem.is_batch:
        raise ValueError("a chunk takes a 2-D X, of shape (n, p)")
    k = len(problem.y) if problem.has_responses else None
    if k == 0:
        raise ValueError("y has no responses")
    epsilon = (*problem.column_epsilon.tolist(), 2.0**-23 if problem.y.dtype.char == "f" else 2.0**-52)
    layout, drop = (
        Layout(
            problem.X.shape[-1],
            k,
            problem.names,
            problem.is_float32,
            is_weighted,
            epsilon,
            problem.response_names,
        ),
        problem.options.drop_missing,
    )
    own_weights = problem.weights is not None and problem.weights.shape[:-1] == (k,)
    apart = k and k > 1 and (own_weights or (drop and np.isnan(problem.y).any()))
    try:
        parts: Sequence[Sequence[int] | None] = [[c] for c in range(k or 1)] if apart else [None]
        return FactoredRows(
            layout, tuple(_core.Stream.fold(*responses_of(problem, chosen), drop) for chosen in parts)
        )
    except _core.InvalidValue:
        raise explain(problem) from None


class StreamSolver:
    """Solves regressions among the columns of folded rows."""

    def __init__(self, folded: FactoredRows, intercept: bool, reread: Reread | None = None) -> None:
        self.folded, self.intercept, self.reread = folded, intercept, reread
        self.uncertainty = 0.0

    def regress(
        self,
        detail: Detail,
        constant: bool,
        with_x: bool,
        ridge: Array | None = None,
        *,
        of_ones: bool = False,
    ) -> Solved:
        """Regress the responses, or else a column of ones, on the chosen columns."""
        parts, first = [], 0
        *epsilon, response_epsilon = self.folded.layout.epsilon
        for stream in self.folded.streams:
            chosen = range(first, first := first + stream.responses)

            def run_pass(request: _core.Request, chosen: range = chosen) -> Array:
                return self.reread(request, constant, with_x, chosen)  # type: ignore[misc]

            solved = _native.solve_stream(
                stream,
                detail,
                intercept=constant,
                with_x=with_x,
                of_ones=of_ones,
                ridge=ridge,
                column_epsilon=np.array(epsilon),
                response_epsilon=response_epsilon,
                run_pass=run_pass if self.reread else None,
            )
            self.uncertainty = max(self.uncertainty, solved.error_bound)
            parts.append(solved.results)
        if self.folded.layout.responses:
            return joined(parts, np.concatenate)
        return joined(parts, lambda values: np.concatenate(values)[0])

    def solve(self, detail: Detail, ridge: Array | None = None, *, quiet_rank: bool = False) -> Solved:
        """Solve the model itself, and give its warnings."""
        results = self.regress(detail, self.intercept, True, ridge)
        if not quiet_rank:
            report_rank(results.rank, results.nobs, self.folded.layout.columns + self.intercept)
        if self.uncertainty > 1e-8:
            digits = int(max(0, -np.log10(self.uncertainty)))
            warn(
                f"only {digits} digits of the coefficients are certain, "
                "since an Accumulator cannot reread its rows; "
                "centre a variable before taking its powers, or use fastwls.solve or fastwls.dask.fit",
                AccuracyWarning,
            )
        return results
