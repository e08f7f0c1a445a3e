"""`Accumulator`: rows that arrive in chunks, or one at a time."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import RecentRows, add_recent, solve_recent
from .._errors import report_rank
from .._input.arrays import coerce
from .._input.coerced import unmasked
from .._input.companions import as_ridge
from .._input.problem import drops_missing, prepare
from .._input.row import coerce_row, prepare_row
from .._native import Array, Detail, SolveOptions
from .._results.fit import Fit
from .._solving.streams import (
    FactoredRows,
    Layout,
    StreamSolver,
    factor_recent,
    factor_rows,
    layout_of,
    no_recent_rows,
)
from .._storage.accumulators import load_accumulator, save_accumulator
from .arguments import Missing, Scale, known_scale, require_real
from .streamed import fit_stream

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._input.sparse import MatrixLike


# Like a binary counter: two parts of one depth merge into the next, so that rounding error grows only with
# the logarithm of the number of chunks. Under decay the deeper part has the earlier rows.
Parts = dict[int, FactoredRows]


def _with_part(parts: Parts, part: FactoredRows, depth: int = 0) -> Parts:
    parts = dict(parts)
    while depth in parts:
        part, depth = parts.pop(depth).merged(part), depth + 1
    return parts | {depth: part}


def _merged(parts: Parts) -> FactoredRows:
    if not parts:
        raise ValueError("no rows have been added to this Accumulator")
    return reduce(lambda later, earlier: earlier.merged(later), (parts[depth] for depth in sorted(parts)))


def _joined(earlier: Layout | None, later: Layout) -> Layout:
    return later if earlier is None else earlier.joined(later)


def _as_forget(forget: Any) -> float:
    value = unmasked(coerce(forget, "forget"), "forget")
    if value.ndim or not 0 < value <= 1:
        raise ValueError(f"forget is {forget}; it must be one number above 0 and at most 1")
    return float(value)


def _in_order(given: Any, name: str, names: tuple[Any, ...] | None) -> Any:
    """Put columns with the earlier chunks' names in their order. Other names are refused on merging."""
    if not names:
        return given
    array = coerce(given, name)
    if array.values.ndim == 2 and type(labels := array.labels_along(-1)) is not list and labels is not None:
        return array.matched(names, name, "columns") if set(labels) == set(names) else array
    return array


class Accumulator:
    """Reduces rows to a few triangles by QR updates, and keeps nothing else of all but the latest.

    Every new row, even an absent one, multiplies the weights of the earlier rows by `forget`.

    It cannot reread the rows, so rank and accuracy come from the triangular factor alone, and an
    AccuracyWarning tells when fewer than eight digits are certain.
    """

    __module__ = "fastwls"

    def __init__(self, *, intercept: bool = False, forget: float = 1.0) -> None:
        self._intercept, self._forget = bool(intercept), _as_forget(forget)
        self._parts: Parts = {}
        self._layout: Layout | None = None  # of all the rows
        self._recent: RecentRows | None = None  # from add_row, and later than the parts

    def add(
        self, X: MatrixLike, y: ArrayLike, weights: ArrayLike | None = None, *, missing: Missing = "raise"
    ) -> Accumulator:
        """Add rows, given as to `solve` with a 2-D X, and return self. A refused chunk changes nothing."""
        names, response_names = self._names()
        y = _in_order(y, "y", response_names)
        options = SolveOptions(drop_missing=drops_missing(missing))
        problem = require_real(prepare(_in_order(X, "X", names), y, weights, None, options))
        return self._absorb({0: factor_rows(problem, weights is not None, self._forget)})

    def add_row(self, x: ArrayLike, y: ArrayLike, weight: ArrayLike = 1.0) -> Accumulator:
        """Add one row, and return self. A refused row changes nothing.

        `x` has a value for each column, and `y` is a number or has one for each response. Labels are matched
        to the earlier rows' names. A row of weight 0, or with a masked value, is absent.
        """
        if (recent := self._recent) is None or not add_recent(recent, x, y, weight):
            self._add_any_row(x, y, weight)
        return self

    def merge(self, other: Accumulator) -> Accumulator:
        """Add all the rows of `other`, which is left as it was, as the later ones, and return self."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"can only merge another Accumulator, not {type(other).__name__}")
        if other._intercept != self._intercept:
            raise ValueError("cannot merge an Accumulator that has an intercept with one that has none")
        if other._forget != self._forget:
            raise ValueError(
                f"cannot merge an Accumulator that has forget={other._forget} "
                f"into one that has forget={self._forget}"
            )
        parts = other._all_parts()
        return self._absorb({0: _merged(parts)} if parts and self._forget < 1 else parts)

    def solve(self, *, ridge: ArrayLike = 0.0) -> Array:
        """Return the coefficients. `ridge`, as in `fastwls.solve`, spares the intercept and never fades."""
        if (recent := self._recent) is not None and (coef := solve_recent(recent, ridge)) is not None:
            return coef
        if recent is not None and (deficient := recent.solve_deficient(ridge)):
            coef, rank = deficient
            report_rank(rank, rank, len(coef))
            return coef
        return self._solve_any(ridge)

    def fit(self, *, scale: Scale = None) -> Fit:
        """Return a Fit with everything but the per-row results."""
        return fit_stream(self._solver(), known_scale(scale, None))

    def __getstate__(self) -> dict[str, Any]:
        return save_accumulator(self._intercept, self._forget, self._all_parts())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._intercept, self._forget, parts = load_accumulator(state)
        self._parts, self._layout, self._recent = {}, None, None
        self._absorb(parts)

    def _names(self) -> tuple[tuple[Any, ...] | None, tuple[Any, ...] | None]:
        return (self._layout.names, self._layout.response_names) if self._layout else (None, None)

    def _all_parts(self) -> Parts:
        if self._recent is None or self._layout is None or not len(rows := self._recent.rows()):
            return self._parts
        return _with_part(self._parts, factor_recent(rows, self._layout, self._forget))

    def _absorb(self, new: Parts) -> Accumulator:
        layout, parts = self._layout, self._all_parts()
        for depth, part in new.items():
            layout, parts = _joined(layout, part.layout), _with_part(parts, part, depth)
        self._parts, self._layout, self._recent = parts, layout, None
        return self

    def _restart(self, layout: Layout) -> RecentRows:
        """Move the recent rows to the parts."""
        recent = no_recent_rows(layout, self._intercept)
        self._parts, self._recent = self._all_parts(), recent
        return recent

    def _add_any_row(self, x: Any, y: Any, weight: Any) -> None:
        """For the first row, one that needs coercing or explaining, and one for which there is no room."""
        row = coerce_row(x, y, weight, *self._names())
        if self._recent is not None and (plain := row.plain()) and add_recent(self._recent, *plain):
            return
        problem = prepare_row(row)
        weights, earlier = problem.weights, self._layout
        layout = _joined(earlier, layout_of(problem, weights is not None))
        if earlier and layout.is_like(earlier) and (weights is None or weights.size == 1):
            plain = [problem.X.ravel(), problem.y.T[0], 1.0 if weights is None else weights.item()]
            if self._recent is not None and add_recent(self._recent, *plain):
                return
            if add_recent(self._restart(earlier), *plain):
                return
        self._absorb({0: factor_rows(problem, weights is not None, self._forget)})
        self._restart(layout)

    def _solve_any(self, ridge: Any) -> Array:
        recent, factored = self._recent, None
        layout = self._layout or _merged(self._parts).layout
        penalties = as_ridge(
            ridge, layout.columns, layout.names, intercept=self._intercept, known=layout.axes
        )
        if recent is not None:
            if not recent.is_following:
                recent.follow(_merged(self._parts).streams)
            plain = 0.0 if penalties is None else penalties[self._intercept :]
            if (coef := solve_recent(recent, plain)) is not None:
                return coef
            recent = self._restart(layout)
            recent.follow((factored := _merged(self._parts)).streams)
        solver = StreamSolver(factored or _merged(self._parts), self._intercept)
        solved = solver.solve(Detail.COEFFICIENTS, penalties)
        coef = solved.coef.T
        # While each row raises the rank, no relation lasts.
        may_last = penalties is None and solved.rank.max() < min(len(coef), solved.nobs.max())
        if may_last and recent and factored and len(factored.streams) == 1:
            recent.follow_deficient(*factored.streams)
        return coef.astype(np.float32) if layout.is_float32 else coef

    def _solver(self) -> StreamSolver:
        return StreamSolver(_merged(self._all_parts()), self._intercept)
