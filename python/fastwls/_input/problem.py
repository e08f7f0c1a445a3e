"""The shape rules, and a problem in the layout that the extension takes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._native import Array, Method
from .arrays import Held, common_index, compact, hold, is_plain, is_single, own_copy


class Problem(NamedTuple):
    """X (..., n, p), y (..., n) and weights (..., n). Several responses make the last leading axis."""

    X: Array
    y: Array
    weights: Array | None
    method: Method = Method()
    has_responses: bool = False
    names: tuple[Any, ...] | None = None
    labels: Any = None  # the rows' pandas index

    @property
    def columns(self) -> int:
        return int(self.X.shape[-1]) + self.method.intercept

    @property
    def is_batch(self) -> bool:
        return len(self.X.shape) > 2 + self.has_responses

    @property
    def is_single(self) -> bool:
        return is_single(self.X) and is_single(self.y)

    @property
    def is_complex(self) -> bool:
        return "c" in (self.X.dtype.kind, self.y.dtype.kind)

    @property
    def row_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(
            self.X.shape[:-1], self.y.shape, () if self.weights is None else self.weights.shape
        )

    def copy(self) -> Problem:
        return Problem(
            own_copy(self.X),
            own_copy(self.y),
            None if self.weights is None else own_copy(self.weights),
            *self[3:],
        )

    def plain_weights(self) -> Array:
        """Return float64 weights that broadcast over the rows, zero in every absent row."""
        weights = np.ones(()) if self.weights is None else compact(self.weights).astype(float, copy=False)
        if self.method.sigma:
            with np.errstate(all="ignore"):
                weights = 1 / (weights * weights)
        if self.method.drop:
            missing = np.isnan(compact(self.X)).any(axis=-1) | np.isnan(compact(self.y)) | np.isnan(weights)
            weights = np.where(missing, 0.0, weights)
        return np.broadcast_to(weights, (*weights.shape[:-1], self.y.shape[-1]))

    def without(self, absent: Any) -> Problem:
        """Return the same problem with these rows absent too."""
        weights = 1.0 if self.weights is None else self.weights
        return self._replace(weights=np.where(absent, np.inf if self.method.sigma else 0, weights))

    def resolved(self) -> Problem:
        """Return the same problem with absence expressed by weights alone."""
        return self._replace(
            weights=self.plain_weights(), method=self.method._replace(sigma=False, drop=False)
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


def as_ridge(ridge: Any, columns: int, *, intercept: bool = False, name: str = "ridge") -> Array | None:
    """Return a penalty for each of `columns` and for the intercept, or None if all are zero."""
    if type(ridge) is float and 0 < ridge < np.inf:
        return np.array([0.0] * intercept + [ridge] * columns)
    values = hold(ridge, name).values
    if values.dtype.kind == "c" or values.shape not in ((), (columns,)):
        raise ValueError(
            f"{name} must be one real number, or one for each of the {columns} columns; "
            f"got shape {values.shape}"
        )
    listed = [float(values)] * columns if values.ndim == 0 else values.tolist()
    for j, value in enumerate(listed):
        if not 0 <= value < np.inf:
            raise ValueError(
                f"{name}{f'[{j}]' if values.ndim else ''} is {value}; it must be finite and non-negative"
            )
    return np.array([0.0] * intercept + listed) if any(listed) else None


def as_matrix(values: Array, name: str) -> Array:
    if values.ndim == 0:
        raise ValueError(f"{name} is a scalar; expected shape (n,), (n, p) or (..., n, p)")
    return values[:, None] if values.ndim == 1 else values


def prepare(X: Any, y: Any, weights: Any, sigma: Any, method: Method) -> Problem:
    """Coerce the arguments and check their shapes. `method.sigma` says which of the last two counts."""
    name = "sigma" if method.sigma else "weights"
    if method.sigma:
        if weights is not None:
            raise ValueError("give weights or sigma, not both: weights = 1 / sigma**2")
        weights = sigma
    if (
        is_plain(X, 2)
        and is_plain(y, 1)
        and len(X) == len(y)
        and (weights is None or (is_plain(weights, 1) and len(weights) == len(y)))
    ):
        return Problem(X, y, weights, method)
    design, response = hold(X, "X"), hold(y, "y")
    scales = _NO_WEIGHTS if weights is None else hold(weights, name)
    X, y, weights = as_matrix(design.values, "X"), response.values, scales.values
    if weights.dtype.kind == "c":
        raise TypeError(f"{name} must be real, but is complex")
    if not (X.ndim == 2 and y.shape == X.shape[:1] and weights.shape in (y.shape, ())):
        _check_shapes(X.shape, y.shape, weights.shape, name)
    labels = None
    if not (design.labels is response.labels is scales.labels is None):
        labels = common_index(X=design.labels, y=response.labels, **{name: scales.labels})

    ndim = X.ndim
    has_responses = y.ndim == ndim

    def rows_last(array: Array) -> Array:
        if not has_responses or array.ndim == 0:
            return array
        return array.swapaxes(-1, -2) if array.ndim == ndim else array[..., None, :]

    weights = None if scales is _NO_WEIGHTS else rows_last(weights)
    problem = Problem(
        X[..., None, :, :] if has_responses else X,
        rows_last(y),
        weights,
        method,
        has_responses,
        design.names,
        labels,
    )
    x_mask: Any = None if design.mask is None else as_matrix(design.mask, "X").any(axis=-1)
    for mask in (x_mask, response.mask, scales.mask):
        if mask is not None:
            problem = problem.without(rows_last(mask))
    return problem


_NO_WEIGHTS = Held(np.ones(()))


def _check_shapes(X: tuple[int, ...], y: tuple[int, ...], weights: tuple[int, ...], name: str) -> None:
    n, leading = X[-2], [X[:-2]]
    for label, shape in (("y", y), (name, weights)):
        if label == name and not shape:
            continue
        found = f"{label} has shape {shape} and X has shape {X}"
        if not shape:
            raise ValueError(f"y is a scalar; expected one value for each of the {n} rows of X")
        if len(shape) > len(X):
            raise ValueError(
                f"{found}: only X opens a batch axis, so pass X[None] for each axis that they do not share"
            )
        if label == name and len(shape) == len(X) and (len(y) < len(X) or shape[-2:] != y[-2:]):
            raise ValueError(
                f"{found}, y {y}: expected one value for each row, or the shape of a y with several "
                f"responses. Use {name}.ravel() for a column, np.diag({name}) for a diagonal matrix, "
                f"or X[None] for a batch of {name}"
            )
        row_axis = len(shape) - 1 - (len(shape) == len(X))
        if shape[row_axis] != n:
            remedy = "; for a batch with rows on the last axis, pass X[None]" if shape[-1] == n else ""
            raise ValueError(f"{found}: X has {n} rows but {label} has {shape[row_axis]}{remedy}")
        leading.append(shape[:row_axis])
    try:
        if any(leading):
            np.broadcast_shapes(*leading)
    except ValueError:
        shapes = f"X {X}, y {y}" + (f" and {name} {weights}" if weights else "")
        raise ValueError(
            f"the leading (batch) axes of {shapes} do not broadcast; each must match or be 1"
        ) from None
