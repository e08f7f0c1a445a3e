"""Times and durations: numbers, or the datetimes and timedeltas of any library, kept exact."""

from __future__ import annotations

import datetime
import math
import numbers
import re
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .._errors import first_index, unreadable
from .._native import Array
from . import frames
from .arrays import LISTS, materialized
from .labels import is_null, require_one_for_each_row
from .problem import Problem

_SECONDS = {"W": Fraction(604800), "D": Fraction(86400), "h": Fraction(3600), "m": Fraction(60)} | {
    unit: Fraction(1, 1000**power) for power, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])
}
# What pandas and polars call NumPy's units.
_SPELLINGS = {
    spelling: unit
    for unit, spellings in {
        "W": "W w week weeks",
        "D": "D d day days",
        "h": "h H hr hour hours",
        "m": "m min minute minutes",
        "s": "s sec second seconds",
        "ms": "ms millisecond milliseconds",
        "us": "us microsecond microseconds",
        "ns": "ns nanosecond nanoseconds",
    }.items()
    for spelling in spellings.split()
}
_TERM = re.compile(r"(\d+(?:\.\d*)?|\.\d+)?\s*([A-Za-z]+)\s*")


class Times(NamedTuple):
    values: Array  # contiguous int64 or float64
    tick: Fraction | None  # the seconds in one unit of the values, or None if they are plain numbers
    null: Array
    mask: Array | None
    given: Array  # for messages


def read_times(time: Any, name: str, problem: Problem) -> Times:
    time = frames.unwrapped(time)
    frames.refuse_lazy(time, name)
    try:
        given, null, mask = _elements(time, name)
    except Exception as error:
        unreadable(name, error)
    require_one_for_each_row(given, time, name, "time", problem)
    null = np.zeros(len(given), bool) if null is None else null
    null = null if mask is None else null | mask
    if given.dtype == object:
        given, null = _from_objects(given, null, name)

    kind, tick = given.dtype.kind, None
    if kind in "mM":
        if kind == "M" and np.datetime_data(given.dtype)[0] not in _SECONDS:
            given = given.astype("M8[D]")  # months and years begin on a day
        tick, null = _tick_of(given.dtype, name), null | np.isnat(given)
        values = given.astype(np.int64)
    elif kind == "f":
        values, null = given.astype(float), null | np.isnan(given)
        if (infinite := np.isinf(values) & ~null).any():
            raise ValueError(f"{name}[{first_index(infinite)[0]}] is infinite")
    elif kind in "iu":
        values = given.astype(np.int64)
        if kind == "u":  # only differences matter
            values ^= np.int64(-(2**63))
    else:
        raise _not_times(name, "text" if kind in "SUT" else given.dtype.name)
    return Times(values, tick, null, mask, given)


def read_duration(duration: Any, name: str, tick: Fraction | None) -> Fraction:
    """Return it in ticks, or as it is if the times are plain numbers."""
    seconds = _seconds_in(duration, name)
    if seconds is None and (isinstance(duration, bool) or not isinstance(duration, numbers.Real)):
        raise TypeError(f"{name} must be a number or a duration, not {duration!r}")
    if seconds is None and tick is not None:
        raise TypeError(
            f"{name} is the number {duration}, but time holds dates or durations; give it a unit, as in '30D'"
        )
    if seconds is not None and tick is None:
        raise TypeError(f"{name} is {duration!r}, but time holds plain numbers; give {name} as a number too")
    if seconds is not None and tick is not None:
        value = seconds / tick
    elif isinstance(duration, numbers.Integral):
        value = Fraction(int(duration))
    else:
        value = Fraction(float(duration) if math.isfinite(duration) else 0)
    if value <= 0:
        raise ValueError(f"{name} is {duration!r}; it must be positive and finite")
    return value


def is_duration(value: Any) -> bool:
    return isinstance(value, str | datetime.timedelta | np.timedelta64) or hasattr(type(value), "nanos")


def _seconds_in(duration: Any, name: str) -> Fraction | None:
    if not is_duration(duration):
        return None
    if isinstance(duration, str):
        return _parse(duration, name)
    if hasattr(type(duration), "nanos"):  # a pandas offset
        try:
            return Fraction(duration.nanos, 10**9)
        except ValueError:
            raise _not_fixed(name, duration) from None
    exact = np.timedelta64(_as_numpy(duration))
    return Fraction(0) if np.isnat(exact) else int(exact.astype(np.int64)) * _tick_of(exact.dtype, name)


def _parse(text: str, name: str) -> Fraction:
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text).strip() or any(unit not in _SPELLINGS for _, unit in terms):
        raise _not_fixed(name, text)
    return sum((Fraction(count or 1) * _SECONDS[_SPELLINGS[unit]] for count, unit in terms), Fraction(0))


def _tick_of(dtype: np.dtype[Any], name: str) -> Fraction:
    unit, count = np.datetime_data(dtype)
    if unit not in _SECONDS:
        raise _not_fixed(name, dtype)
    return count * _SECONDS[unit]


def _not_fixed(name: str, value: Any) -> ValueError:
    return ValueError(
        f"{name} is {value!r}, which is not a fixed length of time; use weeks or shorter units, as in '4W', "
        "'30D', '1h30min' or '500ms'"
    )


def _not_times(name: str, what: str) -> TypeError:
    return TypeError(f"{name} must hold numbers, dates or durations, but holds {what}")


def _elements(time: Any, name: str) -> tuple[Array, Array | None, Array | None]:
    """Return the elements in UTC, any nulls that they do not show, and any mask."""
    if frames.is_pandas_column(time):
        if hasattr(time.dtype, "pyarrow_dtype"):
            return _elements(getattr(time, "array", time).__arrow_array__(), name)
        if isinstance(time.dtype, np.dtype):
            return np.asarray(time), None, None
        array = getattr(time, "array", time)
        if hasattr(array, "tz_convert"):
            return np.asarray(array.tz_convert(None)), None, None
        if hasattr(array, "to_timestamp"):  # a period counts from its start
            return np.asarray(array.to_timestamp()), None, None
        if hasattr(time.dtype, "numpy_dtype"):
            return array.to_numpy(time.dtype.numpy_dtype, na_value=0), np.asarray(array.isna()), None
        return np.asarray(array.astype(object)), None, None
    if (series := frames.as_series(time)) is not None:
        return frames.series_labels(series), None, None
    if isinstance(time, LISTS):
        time = np.fromiter(time, object, len(time))
    values, mask = materialized(time, name)
    return values, None, mask


def _from_objects(items: Array, null: Array, name: str) -> tuple[Array, Array]:
    null = null | np.fromiter(map(is_null, items), bool, len(items))
    present = items[~null].tolist()
    kinds = sorted(set(map(_kind_of, present)))
    if len(kinds) > 1:
        raise TypeError(f"{name} mixes {' with '.join(kinds)}")
    known = np.array(list(map(_as_numpy, present)))
    if known.dtype == object or known.ndim != 1:
        raise _not_times(name, "integers beyond 64 bits" if kinds == ["numbers"] else kinds[0])
    values = np.zeros(len(items), known.dtype)
    values[~null] = known
    return values, null


def _kind_of(item: Any) -> str:
    if isinstance(item, datetime.date | np.datetime64):
        return "dates that have a time zone" if getattr(item, "tzinfo", None) else "dates"
    if isinstance(item, datetime.timedelta | np.timedelta64):
        return "durations"
    return "numbers" if isinstance(item, numbers.Real) else f"values of type {type(item).__name__}"


def _as_numpy(item: Any) -> Any:
    if hasattr(item, "asm8"):  # pandas' own, which have nanoseconds
        return item.asm8
    if isinstance(item, datetime.datetime) and item.tzinfo:
        item = item.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    if isinstance(item, datetime.date):
        return np.datetime64(item)
    return np.timedelta64(item) if isinstance(item, datetime.timedelta) else item
