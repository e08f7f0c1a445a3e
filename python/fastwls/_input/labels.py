"""Group and cluster labels, of any hashable type."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._native import Array
from .arrays import common_index, pandas_index
from .problem import Problem


def number_labels(labels: Any, name: str, problem: Problem) -> tuple[Array, Array]:
    """Return each row's number, counting labels by first appearance and -1 for a null, and the labels."""
    common_index(X=problem.labels, **{name: pandas_index(labels)})
    numbered = labels.factorize() if hasattr(labels, "factorize") else None  # pandas knows its own dtypes
    values, nulls = (numbered[0], None) if numbered else _as_array(labels)
    if values.shape != problem.y.shape[-1:]:
        raise ValueError(
            f"{name} has shape {values.shape}; expected one label for each of the {problem.y.shape[-1]} rows"
        )
    if numbered:
        return values.astype(np.int64), np.asarray(numbered[1])
    if nulls is not None and nulls.any():
        codes = np.full(len(values), -1)
        codes[~nulls], distinct = _number(values[~nulls], name)
    else:
        codes, distinct = _number(values, name)
    null = (
        np.array([_is_null(label) for label in distinct], bool)
        if distinct.dtype == object
        else distinct != distinct
    )
    if null.any():
        codes, distinct = np.append(np.where(null, -1, np.cumsum(~null) - 1), -1)[codes], distinct[~null]
    return codes, distinct


def _as_array(labels: Any) -> tuple[Array, Array | None]:
    if isinstance(labels, np.ndarray):
        return np.asarray(labels), np.ma.getmaskarray(labels) if hasattr(labels, "mask") else None
    if isinstance(labels, list | tuple):
        # NumPy would turn mixed labels into text, and tuples into rows.
        uniform = set(map(type, labels)) in ({int}, {float}, {str}, {bool})
        return np.array(labels) if uniform else np.fromiter(labels, object, len(labels)), None
    values = np.asarray(labels)
    if (
        values.dtype.kind == "f"
        and hasattr(labels, "to_list")
        and "int" in str(getattr(labels, "dtype", "")).lower()
    ):
        # Nulls forced integers into floats, which cannot tell large ones apart.
        return np.fromiter(labels.to_list(), object, len(labels)), None
    return values, None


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
    words = -(-keys.itemsize // 8)
    if keys.itemsize % 8:
        keys = (
            keys.view(f"S{keys.itemsize}").astype(f"S{8 * words}")
            if keys.dtype.kind in "SU"
            else keys.view(f"u{keys.itemsize}").astype(np.uint64)
        )
    codes, first = _core.number_labels(keys.view(np.uint64).reshape(len(keys), words))
    return codes, values[first].astype(values.dtype.newbyteorder("="))


def _is_null(label: Any) -> bool:
    # pandas.NA compares to itself as NA, which has no truth value.
    differs = label != label
    return label is None or not isinstance(differs, bool | np.bool_) or bool(differs)
