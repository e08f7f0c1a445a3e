"""The `rows` argument: indices from any container, and what they pick out of an array."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import first_index, subscript, unreadable
from .._native import Array
from . import frames
from .arrays import LISTS, materialized
from .axes import axes_of
from .coerced import CoercedArray
from .views import compact, without_expanding

_READ_IN_PLACE = (np.dtype(np.int64), np.dtype(np.int32))


class RowIndexError(IndexError, ValueError):
    """An entry of `rows` names a row that X does not have."""


def coerce_indices(rows: Any, count: int) -> CoercedArray:
    """Return int64 or int32 indices into `count` rows, with 0 for masked ones.

    Those that need no conversion are left for the extension to check, as it reads them.
    """
    try:
        rows = frames.unwrapped(rows)
        values, mask = _integers(rows, "rows")
    except Exception as error:
        unreadable("rows", error)
    if values.ndim == 0:
        raise ValueError("rows is a scalar; expected the indices of each member's rows, (m,) or (..., m)")
    if mask is not None:
        values = np.where(mask, np.zeros((), values.dtype), values)
    if values.dtype not in _READ_IN_PLACE:
        require_in_range(values, count)  # before a huge one can wrap around
        narrowest = np.int32 if count <= np.iinfo(np.int32).max else np.int64
        values = without_expanding(values, lambda part: part.astype(narrowest))
    return CoercedArray(values, mask, axes_of(rows))


def _integers(given: Any, name: str) -> tuple[Array, Array | None]:
    """Return integers of any type, Python's own included, and their mask."""
    if isinstance(given, LISTS):
        return _from_list(given, name)
    if given is np.ma.masked:
        return np.zeros((), int), np.ones((), bool)
    frames.refuse_lazy(given, name)
    values, mask = materialized(given, name)
    if values.dtype == object and values.ndim and values.size:
        return _from_list((values if mask is None else np.where(mask, 0, values)).tolist(), name)[0], mask
    if values.dtype.kind == "b":
        raise TypeError(f"{name} must hold integers, but holds booleans; np.flatnonzero gives their indices")
    if values.dtype.kind not in "iu":
        found = repr(given) if values.ndim == 0 else f"{values.dtype} values"
        raise TypeError(f"{name} must hold integers, but holds {found}; mask an index to leave it out")
    return values, mask


def _from_list(items: Any, name: str) -> tuple[Array, Array | None]:
    if all(issubclass(kind, int | np.integer) and kind is not bool for kind in set(map(type, items))):
        values = np.array(items)
        return values if values.dtype.kind in "iu" else np.array(list(map(int, items)), object), None
    parts = [_integers(item, f"{name}[{i}]") for i, item in enumerate(items)]
    if len(shapes := {values.shape for values, _ in parts}) > 1:
        raise ValueError(
            f"{name} must be rectangular, but its items have the shapes {sorted(shapes)[:10]}; "
            "pad the shorter ones with indices that are masked or have weight 0"
        )
    # NumPy would join signed and unsigned integers as floats.
    is_mixed = len({values.dtype.kind for values, _ in parts}) > 1
    stack = np.array([values.astype(object) if is_mixed else values for values, _ in parts])
    if all(mask is None for _, mask in parts):
        return stack, None
    return stack, np.array([np.zeros(stack.shape[1:], bool) if mask is None else mask for _, mask in parts])


def require_in_range(rows: Array, count: int) -> None:
    """Raise at the first index that is not in [-count, count)."""
    rows = compact(rows)
    if rows.size and not -count <= int(rows.min()) <= int(rows.max()) < count:
        index = first_index((rows < -count) | (rows >= count))
        raise RowIndexError(
            f"{subscript('rows', index)} is {rows[index]}, but X has {count} row" + "s" * (count != 1)
        ) from None


def at_rows(values: Array, rows: Array, count: int) -> Array:
    """Return the entries of values (..., count) that `rows` lists. The leading axes broadcast."""
    values = np.broadcast_to(values, (*values.shape[:-1], count))
    ndim = max(values.ndim, rows.ndim)
    return np.take_along_axis(values[(None,) * (ndim - values.ndim)], rows[(None,) * (ndim - rows.ndim)], -1)
