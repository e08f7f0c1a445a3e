"""Which elements are numbers, how the extension reads them, and how precisely they were stored."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np

from .._errors import first_index, subscript
from .._native import Array
from .views import without_expanding

READ_IN_PLACE = frozenset(map(np.dtype, ("<f8", "<f4", ">f8", ">f4", "i8", "i4", "u1", "?")))

_NARROW_EPSILON = {"e": 2.0**-10, "f": 2.0**-23, "F": 2.0**-23}
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def is_plain(value: Any, ndim: int) -> bool:
    return type(value) is np.ndarray and value.ndim == ndim and value.dtype in READ_IN_PLACE


def is_float32(array: Array) -> bool:
    return array.dtype.char in "fF"


def epsilon_of(dtype: np.dtype[Any]) -> float:
    """Return the machine epsilon, which is float64's for integers and for long doubles."""
    return _NARROW_EPSILON.get(dtype.char, 2.0**-52)


def common_dtype(dtypes: set[np.dtype[Any]]) -> np.dtype[Any]:
    """Return the type that can represent all of these, in float32's precision only if they all are."""
    return np.result_type(np.float32 if all(dtype.char in "fF" for dtype in dtypes) else float, *dtypes)


def not_numbers(name: str, found: str) -> TypeError:
    remedy = ", or let fastwls.formula.fit encode them as dummies" * ("text" in found and "X" in name)
    return TypeError(f"{name} must hold numbers, but holds {found}; convert them to numbers first{remedy}")


def readable(array: Array, name: str) -> Array:
    """Return `array` itself if it is complex or the extension reads it in place, or else a converted copy."""
    kind = array.dtype.kind
    if array.dtype in READ_IN_PLACE or kind == "c":
        return array
    if kind in "iuf":
        return without_expanding(
            array, lambda part: part.astype(np.int32 if kind != "f" and part.itemsize < 4 else float)
        )
    if kind == "O":
        return _from_objects(array, name)
    raise not_numbers(name, "times" if kind in "mM" else "text values" if kind in "SUT" else "records")


def _from_objects(array: Array, name: str) -> Array:
    types = set(map(type, array.flat))
    # NumPy would parse text, and count a time in its own unit.
    for refused, noun in (((str, bytes), "text"), (_TIMES, "time")):
        if any(issubclass(found, refused) for found in types):
            flags = np.reshape([isinstance(value, refused) for value in array.flat], array.shape)
            index = first_index(flags)
            raise not_numbers(name, f"{noun}s ({subscript('item', index)} is the {noun} {array[index]!r})")
    if any(found.__name__ == "NAType" for found in types):  # pandas.NA, which float() refuses
        is_null = np.reshape([type(value).__name__ == "NAType" for value in array.flat], array.shape)
        array = np.where(is_null, np.nan, array)
    try:
        return array.astype(
            complex if any(issubclass(found, complex | np.complexfloating) for found in types) else float
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold numbers: {error}") from None
