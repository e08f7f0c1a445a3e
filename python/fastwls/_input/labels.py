"""Group and cluster labels, of any hashable type."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import unreadable
from .._native import Array
from . import frames
from .arrays import LISTS, materialized
from .axes import axes_of, meet
from .problem import Problem


class Numbering(NamedTuple):
    codes: Array  # each row's label, counted by first appearance; -1 if it is null or masked
    labels: Array
    mask: Array | None


def number_labels(labels: Any, name: str, problem: Problem) -> Numbering:
    labels = frames.unwrapped(labels)
    frames.refuse_lazy(labels, name)
    try:
        # pandas knows its own dtypes.
        is_pandas = frames.is_pandas_column(labels) and not _holds_arrays(labels)
        if is_pandas:
            (values, uniques), mask = labels.factorize(), None
        else:
            values, mask = _as_array(labels, name)
    except Exception as error:
        unreadable(name, error)
    if values.shape != problem.y.shape[-1:]:
        raise ValueError(
            f"{name} has shape {values.shape}; expected one label for each of the {problem.y.shape[-1]} rows"
        )
    meet(problem.known_axes, axes_of(labels), ["rows"], name)
    if is_pandas:
        codes, distinct = values.astype(np.int64), np.asarray(uniques)
    elif mask is not None:
        codes = np.full(len(values), -1)
        codes[~mask], distinct = _number(values[~mask], name)
    else:
        codes, distinct = _number(values, name)
    null = (
        np.array([_is_null(label) for label in distinct], bool)
        if distinct.dtype == object
        else distinct != distinct
    )
    if null.any():
        codes, distinct = np.append(np.where(null, -1, np.cumsum(~null) - 1), -1)[codes], distinct[~null]
    return Numbering(codes, distinct, mask)


def _as_array(labels: Any, name: str) -> tuple[Array, Array | None]:
    if (series := frames.as_series(labels)) is not None:
        return frames.series_labels(series), None
    if isinstance(labels, LISTS):
        # NumPy would turn mixed labels into text, tuples into rows, and huge integers into floats.
        types = set(map(type, labels))
        if types in ({int}, {float}, {str}, {bool}):
            values = np.array(labels)
            if types != {int} or values.dtype.kind != "f":
                return values, None
        labels = np.fromiter(labels, object, len(labels))
    values, mask = materialized(labels, name)
    if not _holds_arrays(values):
        return values, mask
    # Iterating over an array subclass gives 0-d arrays, with its mask or its units.
    values, mask = values.copy(), np.zeros(len(values), bool) if mask is None else mask.copy()
    for i, label in enumerate(values):
        if _is_array(type(label)):
            item, hidden = materialized(label, name)
            values[i], mask[i] = item[()], mask[i] or hidden is not None
    return values, mask


def _holds_arrays(labels: Any) -> bool:
    if labels.dtype != object or labels.ndim != 1:
        return False
    return any(map(_is_array, set(map(type, np.asarray(labels)))))


def _is_array(kind: type) -> bool:
    return hasattr(kind, "__array__") and not issubclass(kind, np.generic)


def _number(values: Array, name: str) -> tuple[Array, Array]:
    if values.dtype.kind not in "biufmMSU" or values.dtype.char == "g":
        items = values.tolist()
        try:
            numbers = {label: number for number, label in enumerate(dict.fromkeys(items))}
        except TypeError as error:
            raise TypeError(f"the labels in {name} must be hashable: {error}") from None
        return np.fromiter(map(numbers.__getitem__, items), np.int64, len(items)), np.fromiter(
            numbers, object, len(numbers)
        )
    keys = np.ascontiguousarray(values + 0.0 if values.dtype.kind == "f" else values)  # -0.0 equals 0.0
    words = -(-keys.itemsize // 8)  # the extension compares labels as rows of 8-byte words
    if keys.itemsize % 8:
        keys = (
            keys.view(f"S{keys.itemsize}").astype(f"S{8 * words}")
            if keys.dtype.kind in "SU"
            else keys.view(f"u{keys.itemsize}").astype(np.uint64)
        )
    numbering = _core.number_labels(keys.view(np.uint64).reshape(len(keys), words))
    return numbering.codes, values[numbering.first].astype(values.dtype.newbyteorder("="))


def _is_null(label: Any) -> bool:
    # pandas.NA compares to itself as NA, which has no truth value.
    differs = label != label
    return label is None or not isinstance(differs, bool | np.bool_) or bool(differs)
