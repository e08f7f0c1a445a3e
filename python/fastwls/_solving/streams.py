"""Rows factored in parts (TSQR): what an Accumulator keeps, and what Dask passes between workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core, _native
from .._errors import AccuracyWarning, report_rank, warn
from .._input.axes import KnownAxes, lasting, meet_known
from .._input.dtypes import epsilon_of
from .._input.messages import explain
from .._input.problem import Problem
from .._native import Array, Detail, SolveOptions
from .members import Solved, joined

# Runs a request over all the rows. Its arguments: the request, whether to put a constant first, whether X
# takes part, and which responses do.
Reread = Callable[[_core.Pass, bool, bool, Sequence[int]], Array]


_MOST_SILENT_ERROR = 1e-8  # relative; see AccuracyWarning
_SAMPLED_ROWS = 32  # of a chunk, which is plenty for an order of magnitude


class Layout(NamedTuple):
    """What all the parts must agree on."""

    responses: int | None  # None for a 1-D y
    names: tuple[Any, ...] | None
    is_float32: bool
    is_weighted: bool
    column_epsilon: Array  # of the coarsest type that stored each column of X
    response_epsilon: float
    response_names: tuple[Any, ...] | None
    axes: KnownAxes | None = None  # the other coordinates, and the units, of the columns and responses

    @property
    def columns(self) -> int:
        """Of X."""
        return len(self.column_epsilon)

    def is_like(self, other: Layout) -> bool:
        """Whether nothing differs but which argument first gave an axis."""

        def plain(layout: Layout) -> tuple[Any, ...]:
            axes = {key: known.value for key, known in (layout.axes or {}).items()}
            return (*layout._replace(column_epsilon=layout.column_epsilon.tolist(), axes=None), axes)

        return self is other or plain(self) == plain(other)

    def joined(self, other: Layout) -> Layout:
        if other is self:
            return self
        if self.columns != other.columns:
            raise ValueError(f"X has {other.columns} columns, but the earlier rows have {self.columns}")
        if self.responses != other.responses:
            new, earlier = (
                "1-D" if k is None else f"2-D with {k} responses" for k in (other.responses, self.responses)
            )
            raise ValueError(f"y is {new}, but the earlier rows' is {earlier}")
        for name, ours, theirs in (
            ("X", self.names, other.names),
            ("y", self.response_names, other.response_names),
        ):
            if ours and theirs and ours != theirs:
                raise ValueError(
                    f"{name} has the columns {list(theirs)}, but the earlier rows have {list(ours)}"
                )
        axes = self.axes
        if other.axes:
            axes = meet_known(lasting(axes or {}, "an earlier chunk"), other.axes)
        return Layout(
            responses=self.responses,
            names=self.names or other.names,
            is_float32=self.is_float32 and other.is_float32,
            is_weighted=self.is_weighted or other.is_weighted,
            column_epsilon=np.maximum(self.column_epsilon, other.column_epsilon),
            response_epsilon=max(self.response_epsilon, other.response_epsilon),
            response_names=self.response_names or other.response_names,
            axes=axes,
        )


class FactoredRows(NamedTuple):
    """One stream for all the responses while they share their rows and weights, and then one for each."""

    layout: Layout
    streams: tuple[_core.Stream, ...]
    # The sum of each response's binary exponents, and how many were summed; zero if unknown. The ratio
    # gives its typical size, which a factor does not hold.
    exponent_sums: Any = 0

    def separated(self) -> tuple[_core.Stream, ...]:
        first = self.streams[0]
        return (
            self.streams if first.responses == 1 else tuple(map(first.with_response, range(first.responses)))
        )

    def regressions(self, intercept: bool) -> Iterator[tuple[Problem, Array]]:
        """For each response, yield a few rows that have the same slopes as all, and the means of [X y].

        With an intercept the rows are centred, and otherwise the means are zero.
        """
        options = SolveOptions(epsilon=self.layout.column_epsilon)
        for stream in self.separated():
            factor = stream.factor.fields()
            r = np.ldexp(factor["r"], factor["exponents"])  # of [1 X y], less the origin
            means = r[0] / r[0, 0] + (0 if stream.origin is None else stream.origin)
            r[0] = r[0, 0] * means
            rows, weight = r[int(intercept) :, 1:], np.ldexp(1.0, 2 * factor["root_exponent"])
            yield Problem(rows[:, :-1], rows[:, -1], np.asarray(weight), options), means[1:] * intercept

    def without_weights(self) -> FactoredRows:
        return self._replace(streams=tuple(stream.without_weights() for stream in self.streams))

    def merged(self, other: FactoredRows) -> FactoredRows:
        """Under decay, the other's rows are the later ones."""
        layout = self.layout.joined(other.layout)
        pairs = (
            (self.streams, other.streams)
            if len(self.streams) == len(other.streams)
            else (self.separated(), other.separated())
        )
        return FactoredRows(
            layout, tuple(map(_core.Stream.merged, *pairs)), self.exponent_sums + other.exponent_sums
        )


def responses_of(problem: Problem, chosen: Sequence[int] | None = None) -> tuple[Array, Array, Array | None]:
    """Return X (n, p), y (k, n) and weights (n,) for responses that share their weights."""
    X, y, weights = problem.X, problem.y, problem.weights
    if not problem.has_responses:
        return X, y[None], weights
    if weights is not None and weights.ndim:
        weights = weights[chosen[0] if chosen and len(weights) > 1 else 0]
    return X[0], y if chosen is None else y[chosen[0] : chosen[-1] + 1], weights


def layout_of(problem: Problem, is_weighted: bool) -> Layout:
    if problem.is_batch:
        raise ValueError("a chunk takes a 2-D X, of shape (n, p)")
    k = len(problem.y) if problem.has_responses else None
    if k == 0:
        raise ValueError("y has no responses")
    return Layout(
        responses=k,
        names=problem.names,
        is_float32=problem.is_float32,
        is_weighted=is_weighted,
        column_epsilon=problem.column_epsilon,
        response_epsilon=epsilon_of(problem.y.dtype),
        response_names=problem.response_names,
        axes=problem.axes and lasting(problem.axes),
    )


def factor_rows(problem: Problem, is_weighted: bool, forget: float = 1.0) -> FactoredRows:
    layout = layout_of(problem, is_weighted)
    k, drop_missing = layout.responses, problem.options.drop_missing
    parts: Sequence[Sequence[int] | None] = [None]
    if k and k > 1:
        own_weights = problem.weights is not None and problem.weights.shape[:-1] == (k,)
        if own_weights or (drop_missing and np.isnan(problem.y).any()):
            parts = [[response] for response in range(k)]
    try:
        streams = tuple(
            _core.Stream.from_rows(*responses_of(problem, chosen), drop_missing, forget) for chosen in parts
        )
    except _core.InvalidValue:
        raise explain(problem) from None
    return FactoredRows(layout, streams, _exponent_sums(problem) if forget == 1 else 0)


def no_recent_rows(layout: Layout, intercept: bool) -> _core.RecentRows:
    """Return room for single rows that leave this layout as it is."""
    epsilon = layout.column_epsilon.tolist() or [layout.response_epsilon]
    return _core.RecentRows(
        layout.columns,
        layout.responses,
        layout.is_float32,
        layout.is_weighted,
        min(epsilon),
        max(epsilon),
        layout.response_epsilon,
        intercept,
        _MOST_SILENT_ERROR,
    )


def factor_recent(rows: Array, layout: Layout, forget: float) -> FactoredRows:
    """`rows` is the valid [X y weights] that RecentRows kept."""
    X, y, weights = rows[:, : layout.columns], rows[:, layout.columns : -1].T, rows[:, -1]
    sums = _exponent_sums(Problem(X, y if layout.responses else y[0], weights)) if forget == 1 else 0
    return FactoredRows(layout, (_core.Stream.from_rows(X, y, weights, False, forget),), sums)


def _exponent_sums(problem: Problem) -> Array:
    """Estimate them from a few rows, leaving out zeros."""
    y, weights = problem.y, problem.weights
    step = max(1, y.shape[-1] // _SAMPLED_ROWS)
    fraction, exponent = np.frexp(y[..., ::step])
    counted = np.isfinite(fraction) & (fraction != 0)
    if weights is not None:
        counted &= (weights[..., ::step] if weights.ndim else weights) > 0
    sums: Array = step * np.array([exponent * counted, counted]).sum(axis=-1, dtype=np.int64)
    return sums


class StreamSolver:
    """Solves regressions among the columns of factored rows."""

    def __init__(self, factored: FactoredRows, intercept: bool, reread: Reread | None = None) -> None:
        self.factored, self.intercept, self.reread = factored, intercept, reread
        self.error_bound = 0.0
        self.decayed_q: list[Array] = []  # of each stream's latest regression; see StreamResults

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
        parts, first, self.decayed_q = [], 0, []
        layout = self.factored.layout
        for stream in self.factored.streams:
            chosen = range(first, first := first + stream.responses)

            def run_pass(request: _core.Pass, chosen: range = chosen) -> Array:
                return self.reread(request, constant, with_x, chosen)  # type: ignore[misc]

            solved = _native.solve_stream(
                stream,
                detail,
                intercept=constant,
                with_x=with_x,
                of_ones=of_ones,
                ridge=ridge,
                column_epsilon=layout.column_epsilon,
                response_epsilon=layout.response_epsilon,
                run_pass=run_pass if self.reread else None,
            )
            self.error_bound = max(self.error_bound, solved.error_bound)
            parts.append(solved.results)
            self.decayed_q.append(solved.decayed_q)
        if layout.responses:
            return joined(parts, np.concatenate)
        return joined(parts, lambda values: np.concatenate(values)[0])

    def solve(self, detail: Detail, ridge: Array | None = None, *, quiet_rank: bool = False) -> Solved:
        """Solve the model itself, and give its warnings."""
        results = self.regress(detail, self.intercept, True, ridge)
        if not quiet_rank:
            report_rank(results.rank, results.nobs, self.factored.layout.columns + self.intercept)
        if self.error_bound > _MOST_SILENT_ERROR:
            digits = int(max(0, -np.log10(self.error_bound)))
            warn(
                f"only {digits} digits of the coefficients are certain, "
                "since an Accumulator cannot reread its rows; "
                "centre a variable before taking its powers, or use fastwls.solve or fastwls.dask.fit",
                AccuracyWarning,
            )
        return results
