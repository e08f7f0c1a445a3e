"""From data as people hold it to arrays that the extension reads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._errors import first_index, require, subscript
from .._native import Array

_READ_IN_PLACE = frozenset(map(np.dtype, ("<f8", "<f4", ">f8", ">f4", "i8", "i4", "u1", "?")))


class Held(NamedTuple):
    """An argument's numbers, and what its container knew about them."""

    values: Array
    mask: Array | None = None
    names: tuple[Any, ...] | None = None
    labels: Any = None  # a pandas index


def compact(array: Array) -> Array:
    """Return the view with each broadcast axis cut to length 1."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]


def without_expanding(array: Array, convert: Callable[[Array], Array]) -> Array:
    small = compact(array)
    return convert(array) if small is array else np.broadcast_to(convert(small), array.shape)


def own_copy(array: Array) -> Array:
    return without_expanding(array, np.array) if 0 in array.strides else array.copy("K")


def normalized(values: Array, axis: int = -1) -> tuple[Array, Array]:
    """Return the values over their largest magnitude along `axis`, safe to square, and that magnitude."""
    size = np.abs(values).max(axis=axis, initial=0)
    return values / np.expand_dims(np.where(size > 0, size, 1), axis), size


def is_plain(value: Any, ndim: int) -> bool:
    return type(value) is np.ndarray and value.ndim == ndim and value.dtype in _READ_IN_PLACE


def is_single(array: Array) -> bool:
    return array.dtype.char in "fF"


def readable(array: Array, name: str) -> Array:
    """Return `array` itself if it is complex or the extension reads it in place, or else a converted copy."""
    kind = array.dtype.kind
    if array.dtype in _READ_IN_PLACE or kind == "c":
        return array
    if kind in "iuf":
        return without_expanding(
            array, lambda part: part.astype(np.int32 if kind != "f" and part.itemsize < 4 else float)
        )
    if kind != "O":
        remedy = "convert times to numbers first" if kind in "mM" else "encode it as numbers first"
        raise TypeError(
            f"{name} must hold numbers, but holds {'text' if kind in 'SUT' else array.dtype}; {remedy}"
        )
    types = set(map(type, array.flat))
    if any(issubclass(found, str | bytes) for found in types):
        index = first_index(np.frompyfunc(lambda value: isinstance(value, str | bytes), 1, 1)(array))
        raise TypeError(
            f"{name} must hold numbers, but {subscript('item', index)} is the text {array[index]!r}; "
            "encode it as numbers first"
        )
    if any(found.__name__ == "NAType" for found in types):  # pandas.NA, which float() refuses
        array = np.where(
            np.frompyfunc(lambda value: type(value).__name__, 1, 1)(array) == "NAType", np.nan, array
        )
    try:
        return array.astype(
            complex if any(issubclass(found, complex | np.complexfloating) for found in types) else float
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold numbers: {error}") from None


def pandas_index(value: Any) -> Any:
    return value.index if hasattr(value, "iloc") else None


def hold(value: Any, name: str, select: Sequence[Any] | None = None) -> Held:
    """Coerce one argument. From a data frame, take only the `select` columns if given."""
    if type(value) is np.ndarray:
        return Held(readable(value, name))
    if type(value) is Held:
        return value
    if isinstance(value, np.ndarray):
        mask = getattr(value, "mask", None)
        return Held(readable(np.asarray(value), name), mask if mask is not None and mask.any() else None)
    if not isinstance(value, list | tuple | float | int):
        if hasattr(type(value), "nnz"):
            raise TypeError(
                f"{name} is a sparse matrix, and fastwls solves dense problems only; pass {name}.toarray()"
            )
        if hasattr(type(value), "columns"):
            return _hold_frame(value, name, select)
        if hasattr(type(value), "to_frame"):
            return Held(
                _series_values(value, name),
                None,
                None if value.name in (None, "") else (value.name,),
                pandas_index(value),
            )
        if value is None:
            raise TypeError(f"{name} must be an array of numbers, not None")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular: {error}") from None
    return Held(readable(array, name))


def _series_values(series: Any, name: str) -> Array:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return readable(series.to_numpy(), name)
    narwhals = require("narwhals", "frames")
    column = narwhals.from_native(series, series_only=True)
    if (column.dtype.is_numeric() or column.dtype == narwhals.Boolean) and column.null_count():
        column = column.cast(narwhals.Float32 if column.dtype == narwhals.Float32 else narwhals.Float64)
    return readable(column.to_numpy(), name)


def _hold_frame(native: Any, name: str, select: Sequence[Any] | None) -> Held:
    if hasattr(type(native), "collect") or hasattr(type(native), "compute"):
        raise TypeError(f"{name} is a lazy frame; collect or compute it first, or use fastwls.dask.fit")
    # Asking a small pandas frame for its dtypes takes longer than trying it. Only numbers give floats.
    if (
        hasattr(native, "iloc")
        and select is None
        and native.size < 20_000
        and (plain := native.to_numpy()).dtype.kind == "f"
    ):
        return Held(readable(plain, name), None, tuple(native.columns.tolist()), native.index)
    narwhals = require("narwhals", "frames")
    frame = narwhals.from_native(native, eager_only=True)
    names = tuple(frame.columns)
    if select is not None and tuple(select) != names:
        if absent := [column for column in select if column not in names]:
            raise ValueError(f"{name} lacks the columns {absent}, which the fit used")
        frame, names = frame[:, [names.index(column) for column in select]], tuple(select)
    # Uniform floats may be a view of the frame's own memory.
    values = (
        frame.to_numpy()
        if set(frame.schema.dtypes()) in ({narwhals.Float64()}, {narwhals.Float32()})
        else None
    )
    if values is None or values.dtype.kind != "f":
        columns = [
            _series_values(frame.get_column(column).to_native(), f"column {column!r} of {name}")
            for column in names
        ]
        if nested := [column for column, held in zip(names, columns, strict=True) if held.ndim != 1]:
            raise TypeError(f"column {nested[0]!r} of {name} must hold one number in each row")
        dtype = (
            np.float32
            if all(column.dtype == np.float32 for column in columns)
            else np.result_type(float, *{c.dtype for c in columns})
        )
        values = np.array(columns, dtype=dtype).reshape(len(names), len(frame)).T
    return Held(values, None, names, pandas_index(native))


def common_index(**indexes: Any) -> Any:
    """Return the pandas index that the arguments share, if any has one."""
    found = [(name, index) for name, index in indexes.items() if index is not None]
    for name, index in found[1:]:
        if not index.equals(found[0][1]):
            raise ValueError(
                f"the pandas index of {name} differs from that of {found[0][0]}; align them with reindex, "
                "or pass .to_numpy() to match rows by position"
            )
    return found[0][1] if found else None


def filled(held: Held, name: str) -> Array:
    """Return real values, with NaN for masked entries."""
    if held.values.dtype.kind == "c":
        raise TypeError(f"{name} must be real, but is complex")
    return held.values if held.mask is None else np.where(held.mask, np.nan, held.values)
