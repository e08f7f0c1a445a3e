"""The arguments that go with a problem or a fit, matched to its rows, columns or coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._native import Array
from .arrays import coerce, coerce_design
from .axes import DIMENSION, LABELS, KnownAxes, axes_of, find_labels, is_default, labels_in, meet, roles_of
from .coerced import CoercedArray, filled, unmasked
from .frames import unwrapped
from .problem import Problem
from .shapes import as_matrix


def as_ridge(
    ridge: Any,
    columns: int,
    names: Sequence[Any] | None,
    *,
    intercept: bool = False,
    known: KnownAxes | None = None,
) -> Array | None:
    """Return a penalty for the intercept and for each of `columns`, or None if all are zero."""
    if type(ridge) is float and 0 < ridge < np.inf:
        return np.array([0.0] * intercept + [ridge] * columns)
    given = coerce(ridge, "ridge")
    listed = as_penalties(given, "ridge", columns, names, "columns")
    if known and given.axes:
        (axis,) = given.matched(names, "ridge", "columns").axes
        meet(known, [{key: axis[key] for key in axis.keys() - {LABELS, DIMENSION}}], ["columns"], "ridge")
    return np.array([0.0] * intercept + listed) if any(listed) else None


def as_penalties(given: Any, name: str, count: int, labels: Sequence[Any] | None, noun: str) -> list[float]:
    """Return `count` non-negative numbers, from one for all or one for each."""
    array = coerce(given, name)
    if array.values.dtype.kind == "c" or array.values.shape not in ((), (count,)):
        raise ValueError(
            f"{name} must be one real number, or one for each of the {count} {noun}; "
            f"got shape {array.values.shape}"
        )
    values = unmasked(array, name)
    for j, value in enumerate(values.ravel().tolist()):
        if not 0 <= value < np.inf:
            raise ValueError(
                f"{name}{f'[{j}]' if values.ndim else ''} is {value}; it must be finite and non-negative"
            )
    if not values.ndim:
        return [float(values)] * count
    return list(map(float, array.matched(labels, name, noun).values.tolist()))


def as_regressors(Z: Any, name: str, problem: Problem, *, allow_batch: bool = True) -> CoercedArray:
    """Return the variables that the variance may depend on, (..., n, z), with NaN where masked."""
    array = coerce(Z, name)
    values, n = as_matrix(filled(array, name), name), problem.y.shape[-1]
    batch = problem.row_shape[: -1 - problem.has_responses] if allow_batch else ()
    leading = values.shape[:-2]
    fits = len(leading) <= len(batch) and all(
        a in (1, b) for a, b in zip(leading[::-1], batch[::-1], strict=False)
    )
    if values.shape[-2] != n or not fits:
        raise ValueError(f"{name} has shape {values.shape}; expected one row for each of the {n} rows of X")
    meet(problem.known_axes, array.axes, roles_of(values.ndim - 1, "rows"), name)
    return CoercedArray(
        values, None if array.mask is None else as_matrix(array.mask, name), epsilon=array.column_epsilon
    )


def as_error_cov(error_cov: Any, problem: Problem) -> CoercedArray:
    """Return the covariance with its rows checked against the problem's, and its columns matched to them."""
    array = coerce(error_cov, "error_cov")
    if len(array.axes) < 2:
        return array.by_position()
    # Two axes cannot share a dimension name, so either may bear the rows'.
    *batch, down, across = array.axes
    down = {key: value for key, value in down.items() if key != DIMENSION}
    known = meet(problem.known_axes, [*batch, down], roles_of(len(batch) + 1, "rows"), "error_cov")
    rows, columns = labels_in(known, "rows"), across.get(LABELS)
    # A polars or Arrow frame must name its columns, whether or not the names mean anything.
    if type(columns) is tuple and (rows is None or set(columns).isdisjoint(rows)):
        return array.by_position()
    return array.matched(rows, "error_cov", "columns for the rows").by_position()


def as_restrictions(L: Any, value: Any, names: tuple[str, ...]) -> tuple[Array, Array]:
    """Return L (m, p) in the order of the coefficients' `names`, and its target, a scalar or (m,)."""
    left, right = coerce(L, "L"), coerce(value, "value")
    labels = left.labels_along(-1)
    if labels is not None and set(map(str, labels)) == set(names):  # a Fit shows any label as text
        left = left.take(find_labels(tuple(map(str, labels)), names, "L", "coefficients"))
    else:
        left = left.matched(names, "L", "coefficients")
    matrix = np.atleast_2d(unmasked(left, "L")).astype(float)
    if matrix.shape[1:] != (len(names),) or not matrix.size:
        raise ValueError(f"L has shape {matrix.shape}; expected rows with one entry for each of {names}")
    if right.values.shape not in ((), matrix.shape[:1]):
        raise ValueError(
            f"value has shape {right.values.shape}; expected a scalar, "
            f"or one entry for each of the {len(matrix)} rows of L"
        )
    if left.values.ndim == 2:
        labels = _restriction_labels(left.labels, matrix, right.labels_along(-1), names)
        right = right.matched(labels, "value", "restrictions")
    target = unmasked(right, "value")
    if not (np.isfinite(matrix).all() and np.isfinite(target).all()):
        raise ValueError("L and value must be finite")
    return matrix, target


def _restriction_labels(labels: Any, matrix: Array, of_value: Any, names: tuple[str, ...]) -> Any:
    """If `value` is labelled by coefficients, a row of L that picks out one of them goes by its name."""
    picks_one = (np.count_nonzero(matrix, axis=1) == 1).all()
    if of_value is None or not picks_one or not set(of_value) <= set(names):
        return labels
    if labels is not None and not is_default(labels):
        return labels
    return tuple(names[j] for j in np.nonzero(matrix)[1])


def as_new_rows(X: Any, names: tuple[Any, ...] | None) -> CoercedArray:
    """Return rows to predict, with the columns `names`. A series indexed by those names is one row."""
    if type(X) is np.ndarray and not names:
        return coerce(X, "X")
    series = unwrapped(X)
    axes = axes_of(series) if names and getattr(series, "ndim", None) == 1 else ()
    if names and axes and _is_row(index := axes[0].get(LABELS), names):
        order = find_labels(index, names, "X", "columns") or slice(None)
        row = coerce(getattr(series, "iloc", series)[order], "X")
        return CoercedArray(row.values[None], None if row.mask is None else row.mask[None], units=row.units)
    array = coerce_design(X, names, any_width=True)
    if names and len(names) == 1 and array.values.ndim == 1:
        find_labels(array.names, names, "X", "columns")
    return array


def _is_row(index: Any, names: tuple[Any, ...]) -> bool:
    if index is None or not all(name in index for name in names):
        return False
    # Numbers label rows as often as columns, so they must be exactly the columns.
    return all(isinstance(name, str) for name in names) or len(index) == len(names)
