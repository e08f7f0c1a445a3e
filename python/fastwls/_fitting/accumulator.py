"""`Accumulator`: rows that arrive in chunks."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.arrays import coerce
from .._input.companions import as_ridge
from .._input.problem import drops_missing, prepare
from .._native import Array, Detail, SolveOptions
from .._results.fit import Fit
from .._solving.streams import FactoredRows, StreamSolver, factor_rows
from .._storage.accumulators import load_accumulator, save_accumulator
from .arguments import Missing, Scale, known_scale, require_real
from .streamed import fit_stream

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._input.sparse import MatrixLike


def _in_order(given: Any, name: str, names: tuple[Any, ...] | None) -> Any:
    """Put columns with the earlier chunks' names in their order. Other names are refused on merging."""
    if not names:
        return given
    array = coerce(given, name)
    if array.values.ndim == 2 and type(labels := array.labels_along(-1)) is not list and labels is not None:
        return array.matched(names, name, "columns") if set(labels) == set(names) else array
    return array


class Accumulator:
    """Reduces chunks of rows to a few triangles by QR updates, and keeps nothing else of them.

    It cannot reread the rows, so rank and accuracy come from the triangular factor alone, and an
    AccuracyWarning tells when fewer than eight digits are certain.
    """

    __module__ = "fastwls"

    def __init__(self, *, intercept: bool = False) -> None:
        self._intercept = bool(intercept)
        # Like a binary counter: two parts of one depth merge into the next, so that rounding error grows
        # only with the logarithm of the number of chunks.
        self._parts: dict[int, FactoredRows] = {}

    def add(
        self, X: MatrixLike, y: ArrayLike, weights: ArrayLike | None = None, *, missing: Missing = "raise"
    ) -> Accumulator:
        """Add rows, given as to `solve` with a 2-D X, and return self. A refused chunk changes nothing."""
        names = next((part.layout.names for part in self._parts.values() if part.layout.names), None)
        layouts = (part.layout for part in self._parts.values())
        y = _in_order(y, "y", next((each.response_names for each in layouts if each.response_names), None))
        options = SolveOptions(drop_missing=drops_missing(missing))
        problem = require_real(prepare(_in_order(X, "X", names), y, weights, None, options))
        return self._absorb({0: factor_rows(problem, weights is not None)})

    def merge(self, other: Accumulator) -> Accumulator:
        """Add all the rows of `other`, which is left as it was, and return self."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"can only merge another Accumulator, not {type(other).__name__}")
        if other._intercept != self._intercept:
            raise ValueError("cannot merge an Accumulator that has an intercept with one that has none")
        return self._absorb(other._parts)

    def solve(self, *, ridge: ArrayLike = 0.0) -> Array:
        """Return the coefficients. `ridge` is as in `fastwls.solve`, and spares the intercept."""
        solver = self._solver()
        layout = solver.factored.layout
        penalties = as_ridge(
            ridge, layout.columns, layout.names, intercept=self._intercept, known=layout.axes
        )
        coef = solver.solve(Detail.COEFFICIENTS, penalties).coef.T
        return coef.astype(np.float32) if layout.is_float32 else coef

    def fit(self, *, scale: Scale = None) -> Fit:
        """Return a Fit with everything but the per-row results."""
        return fit_stream(self._solver(), known_scale(scale, None))

    def __getstate__(self) -> dict[str, Any]:
        return save_accumulator(self._intercept, self._parts)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._intercept, self._parts = load_accumulator(state)

    def _absorb(self, new: dict[int, FactoredRows]) -> Accumulator:
        parts = dict(self._parts)
        for depth, part in new.items():
            for earlier in parts.values():
                earlier.layout.joined(part.layout)
            while depth in parts:
                part, depth = parts.pop(depth).merged(part), depth + 1
            parts[depth] = part
        self._parts = parts
        return self

    def _solver(self) -> StreamSolver:
        if not self._parts:
            raise ValueError("no rows have been added to this Accumulator")
        return StreamSolver(
            reduce(FactoredRows.merged, (part for _, part in sorted(self._parts.items()))), self._intercept
        )
