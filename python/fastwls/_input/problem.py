"""`prepare`: from X, y and weights to a problem in the layout that the extension takes."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .._native import Array, SolveOptions
from .arrays import coerce, coerce_design
from .axes import DIMENSION, LABELS, Known, KnownAxes, Role, labels_in, meet, meet_units, roles_of
from .coerced import CoercedArray, blanked
from .dtypes import epsilon_of, is_float32, is_plain
from .indices import at_rows, require_in_range
from .shapes import as_matrix, check_shapes
from .sparse import SparseDesign, require_narrow
from .views import compact, own_copy


class Problem(NamedTuple):
    """X (..., n, p), y (..., n) and weights (..., n). Several responses make the last leading axis.

    X may be a SparseDesign. If there are `rows` (..., m), each member takes those of X and y, and the weights
    are (..., m).
    """

    X: Array
    y: Array
    weights: Array | None
    options: SolveOptions = SolveOptions()
    has_responses: bool = False
    names: tuple[Any, ...] | None = None
    labels: Any = None  # the rows' pandas index
    axes: KnownAxes | None = None
    rows: Array | None = None  # int64 or int32, and not yet known to be in range

    @property
    def known_axes(self) -> KnownAxes:
        """What a further argument's labels must agree with."""
        return self.axes or ({} if self.labels is None else {("rows", LABELS): Known("X", self.labels)})

    @property
    def response_names(self) -> tuple[Any, ...] | None:
        labels = labels_in(self.known_axes, "responses")
        return None if labels is None else tuple(labels)

    @property
    def columns(self) -> int:
        return int(self.X.shape[-1]) + self.options.intercept

    @property
    def is_batch(self) -> bool:
        return len(self.X.shape) > 2 + self.has_responses

    @property
    def is_float32(self) -> bool:
        return is_float32(self.X) and is_float32(self.y)

    @property
    def is_complex(self) -> bool:
        return "c" in (self.X.dtype.kind, self.y.dtype.kind)

    @property
    def row_shape(self) -> tuple[int, ...]:
        weights = () if self.weights is None else self.weights.shape
        if self.rows is not None:
            return np.broadcast_shapes((*self.y.shape[:-1], 1), self.rows.shape, weights)
        return np.broadcast_shapes(self.X.shape[:-1], self.y.shape, weights)

    def check_rows(self) -> None:
        """Raise at the first of `rows` that is out of range."""
        if self.rows is not None:
            require_in_range(self.rows[..., 0, :] if self.has_responses else self.rows, self.y.shape[-1])

    def for_members(self, values: Array) -> Array:
        """Turn a value for each row of X into one for each row of a member."""
        return values if self.rows is None else at_rows(values, self.rows, self.y.shape[-1])

    def copy(self) -> Problem:
        return Problem(
            self.X.with_arrays(own_copy) if isinstance(self.X, SparseDesign) else own_copy(self.X),
            own_copy(self.y),
            None if self.weights is None else own_copy(self.weights),
            self.options,
            self.has_responses,
            self.names,
            self.labels,
            self.axes,
            None if self.rows is None else own_copy(self.rows),
        )

    def rows_with(self, test: Callable[[Array], Array]) -> Array:
        """Return whether each row of X has a value that passes a test which no finite value does."""
        X = self.X
        return X.rows_with(test) if isinstance(X, SparseDesign) else np.asarray(test(compact(X)).any(axis=-1))

    def plain_weights(self) -> Array:
        """Return float64 weights that broadcast over the rows, zero in every absent row."""
        weights = np.ones(()) if self.weights is None else compact(self.weights).astype(float, copy=False)
        if self.options.sigma:
            with np.errstate(all="ignore"):
                weights = 1 / (weights * weights)
        if self.options.drop_missing:
            missing = self.for_members(self.rows_with(np.isnan) | np.isnan(compact(self.y))) | np.isnan(
                weights
            )
            weights = np.where(missing, 0.0, weights)
        return np.broadcast_to(
            weights, (*weights.shape[:-1], (self.y if self.rows is None else self.rows).shape[-1])
        )

    @property
    def column_epsilon(self) -> Array:
        """The machine epsilon of the type that stored each column of X."""
        if self.options.epsilon is not None:
            return self.options.epsilon
        return np.full(self.X.shape[-1], epsilon_of(self.X.dtype))

    def with_options(self, **changes: Any) -> Problem:
        return self._replace(options=self.options._replace(**changes))

    def without(self, absent: Any) -> Problem:
        """Return the same problem with these rows absent too."""
        return self._replace(weights=_with_absent(self.weights, absent, self.options))

    def resolved(self) -> Problem:
        """Return the same problem with absence expressed by weights alone."""
        return self._replace(
            weights=self.plain_weights(),
            options=self.options._replace(sigma=False, drop_missing=False),
        )

    def align(self, matrix: Array) -> Array:
        """Give a matrix (..., n, z) the response axis that X has."""
        return matrix[..., None, :, :] if self.has_responses else matrix


def drops_missing(missing: str) -> bool:
    if missing not in ("raise", "drop"):
        raise ValueError(f"missing is {missing!r}; expected 'raise' or 'drop'")
    return missing == "drop"


def as_rcond(rcond: Any) -> float | None:
    if rcond is None:
        return None
    try:
        value = float(rcond)
    except (TypeError, ValueError):
        raise TypeError(f"rcond must be a number or None, not {rcond!r}") from None
    if value != value:
        raise ValueError("rcond must be a number or None, not NaN")
    return value


def weights_or_sigma(weights: Any, sigma: Any, options: SolveOptions) -> tuple[str, Any]:
    """Return the name and the value of the one that `options.sigma` picks."""
    if not options.sigma:
        return "weights", weights
    if weights is not None:
        raise ValueError("give weights or sigma, not both: weights = 1 / sigma**2")
    return "sigma", sigma


def coerce_weights(weights: Any, name: str) -> CoercedArray:
    scales = coerce(weights, name)
    if scales.values.dtype.kind == "c":
        raise TypeError(f"{name} must be real, but is complex")
    return scales


def prepare(X: Any, y: Any, weights: Any, sigma: Any, options: SolveOptions) -> Problem:
    """Coerce the arguments, and check their shapes and labels. `options.sigma` picks one of the last two."""
    name, weights = weights_or_sigma(weights, sigma, options)
    if (
        is_plain(X, 2)
        and is_plain(y, 1)
        and len(X) == len(y)
        and (weights is None or (is_plain(weights, 1) and len(weights) == len(y)))
    ):
        return Problem(X, y, weights, options)
    design = coerce_design(X)
    if isinstance(design.values, SparseDesign):
        require_narrow(design.values)
    response = coerce(y, "y")
    scales = _NO_WEIGHTS if weights is None else coerce_weights(weights, name)
    X, y, weights = as_matrix(design.values, "X"), response.values, scales.values
    if not (X.ndim == 2 and y.shape == X.shape[:1] and weights.shape in (y.shape, ())):
        check_shapes(X.shape, y.shape, weights.shape, name)
    if design.epsilon is not None:
        options = options._replace(epsilon=design.column_epsilon)

    axes: KnownAxes = {}
    if design.axes:
        axes = meet(axes, design.axes, roles_of(design.values.ndim, "rows", "columns"), "X")
    if response.axes:
        axes = meet(axes, response.axes, row_roles(y.ndim, y.ndim == X.ndim), "y")
    if scales.axes:
        scales, axes = meet_weights(axes, scales, name, per_response=weights.ndim == X.ndim)
    axes = meet_units(axes, design.units, "columns", "X")
    axes = meet_units(axes, response.units, "responses", "y")
    if options.sigma:
        axes = meet_units(axes, scales.units, "responses", "sigma")
    return _laid_out(design, response, scales, options, axes)


def _laid_out(
    design: CoercedArray, response: CoercedArray, scales: CoercedArray, options: SolveOptions, axes: KnownAxes
) -> Problem:
    """Put the rows last, after any response axis, and leave out the masked ones."""
    X, y = as_matrix(blanked(design), "X"), blanked(response)
    weights = None if scales is _NO_WEIGHTS else scales.values
    x_mask: Any = None if design.mask is None else as_matrix(design.mask, "X").any(axis=-1)
    masks = [mask for mask in (x_mask, response.mask, scales.mask) if mask is not None]
    if has_responses := y.ndim == X.ndim:
        y, *masks = (_rows_last(array, X.ndim) for array in (y, *masks))
        weights = None if weights is None else _rows_last(weights, X.ndim)
        X = X[..., None, :, :]
    if masks:
        weights = _with_absent(weights, reduce(np.logical_or, masks), options)
    return Problem(X, y, weights, options, has_responses, design.names, labels_in(axes, "rows"), axes or None)


def _rows_last(array: Array, ndim: int) -> Array:
    """An array with X's `ndim` has a column for each response, and any other serves them all."""
    if array.ndim == 0:
        return array
    return array.swapaxes(-1, -2) if array.ndim == ndim else array[..., None, :]


def _with_absent(weights: Array | None, absent: Any, options: SolveOptions) -> Array:
    return np.where(absent, np.inf if options.sigma else 0, 1.0 if weights is None else weights)


def row_roles(ndim: int, per_response: bool) -> tuple[Role, ...]:
    return roles_of(ndim, "rows", "responses") if per_response else roles_of(ndim, "rows")


def meet_weights(
    known: KnownAxes, weights: CoercedArray, name: str, *, per_response: bool
) -> tuple[CoercedArray, KnownAxes]:
    """Return the weights in the order of the responses, and the known axes with theirs."""
    axes, responses = weights.axes, labels_in(known, "responses")
    if axes and per_response and responses is not None:
        last = dict(axes[-1])
        labels = last.pop(LABELS, ())
        # A frame's columns w1 and w2 are variables of their own, which say nothing about y1 and y2.
        if DIMENSION in last or type(labels) is list or not set(labels).isdisjoint(responses):
            weights = weights.matched(responses, name, "responses")
            last = {key: value for key, value in weights.axes[-1].items() if key != LABELS}
        axes = (*axes[:-1], last)
    return weights, meet(known, axes, row_roles(weights.values.ndim, per_response), name)


_NO_WEIGHTS = CoercedArray(np.ones(()))
