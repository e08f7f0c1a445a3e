"""`coerce`: from any container of numbers to a CoercedArray."""

from __future__ import annotations

from collections import UserList, deque
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from .._errors import reading
from .._native import Array
from . import frames
from .axes import LABELS, axes_of, find_labels, pandas_index, stacked_axis
from .coerced import CoercedArray
from .dtypes import READ_IN_PLACE, common_dtype, epsilon_of, readable
from .units import pure_number, unit_of

LISTS = (list, tuple, deque, UserList)
_NARROW_SCALARS = {np.float16, np.float32, np.complex64}


def coerce(value: Any, name: str, select: Sequence[Any] | None = None) -> CoercedArray:
    """Coerce one argument. If its columns have names, take only those in `select`, in that order."""
    if type(value) is np.ndarray and value.dtype in READ_IN_PLACE:
        return CoercedArray(value)
    if type(value) in (float, int):
        return CoercedArray(readable(np.array(value), name))
    if value is None:
        raise TypeError(f"{name} must be an array of numbers, not None")
    if type(value) is not CoercedArray:
        with reading(name):
            value = _read(value, name, select)
    array: CoercedArray = value
    if select is None or array.values.ndim < 2:
        return array
    return array.take(find_labels(array.labels_along(-1), select, name, "columns"))


def materialized(value: Any, name: str) -> tuple[Array, Array | None]:
    """Return an array-like's elements, of any dtype, and its mask if anything is masked."""
    if hasattr(value.__class__, "dims"):
        value = value.data
    value = pure_number(value, name)
    if hasattr(value.__class__, "__dask_graph__"):  # its __array__ drops the chunks' masks and units
        return materialized(value.compute(), name)
    if hasattr(value.__class__, "nnz"):
        raise TypeError(
            f"{name} is a sparse matrix, and fastwls solves dense problems only; pass {name}.toarray()"
        )
    array = np.asanyarray(value)
    if array is not value:
        array = pure_number(array, name)
    values, mask = np.asarray(getattr(array, "unmasked", array)), getattr(array, "mask", None)
    if mask is not None and mask.dtype.names:
        mask = np.any([mask[field] for field in mask.dtype.names], axis=0)
    return values, np.broadcast_to(mask, values.shape) if mask is not None and mask.any() else None


def _read(given: Any, name: str, select: Sequence[Any] | None) -> CoercedArray:
    if isinstance(given, LISTS):
        return _from_list(given, name)
    value = frames.unwrapped(given)
    frames.refuse_lazy(value, name)
    if frame := frames.as_frame(value):
        return _from_frame(value, frame, name, select)
    axes, unit, mask = axes_of(value), None, None
    if frames.is_pandas_column(value):
        values = frames.pandas_numbers(value, name)
    elif (series := frames.as_series(value)) is not None:
        values = frames.series_numbers(series, name)
    else:
        values, mask = materialized(value, name)
        unit = value.attrs.get("units") if axes else unit_of(value)
        if not axes and values.ndim == 2 and (terms := frames.formula_terms(given)):
            axes = ({}, {LABELS: terms}) if len(terms) == values.shape[1] else ()
    array = _from_array(values, name)
    if mask is not None:
        array = array._replace(mask=mask if array.mask is None else mask | array.mask)
    title = getattr(value, "name", None) if hasattr(value.__class__, "to_frame") or axes else None
    return array._replace(axes=axes, name=None if isinstance(title, str) and not title else title, unit=unit)


def _from_array(array: Array, name: str) -> CoercedArray:
    if array.dtype == object and not _are_bare(set(map(type, array.flat))):
        items = _stacked(list(array.flat), name)
        if items.values.ndim != 1:
            raise TypeError(f"{name} must hold one number in each entry, but holds sequences")
        epsilon = items.epsilon
        return CoercedArray(
            items.values.reshape(array.shape),
            None if items.mask is None else items.mask.reshape(array.shape),
            epsilon=None if epsilon is None else epsilon.reshape(-1, *array.shape[-1:]).max(axis=0),
        )
    values = readable(array, name)
    if array.dtype.char == "e":
        return CoercedArray(values, epsilon=np.full(array.shape[-1:], epsilon_of(array.dtype)))
    return CoercedArray(values)


def _are_bare(types: set[type]) -> bool:
    """Whether these are scalars with no mask, unit or precision of their own for NumPy to lose."""
    return types.isdisjoint(_NARROW_SCALARS) and not any(map(_is_container, types))


def _is_container(kind: type) -> bool:
    if issubclass(kind, np.generic | float | int):
        return False
    return issubclass(kind, LISTS) or hasattr(kind, "__array__") or hasattr(kind, "columns")


def _from_list(items: Sequence[Any], name: str) -> CoercedArray:
    leaves = items
    while (types := set(map(type, leaves))) and types <= {list, tuple}:
        leaves = list(chain.from_iterable(leaves))
    if types == {np.ndarray}:
        is_uniform = len({leaf.dtype for leaf in leaves}) == 1
    else:
        is_uniform = _are_bare(types) or (len(types) == 1 and types <= _NARROW_SCALARS)
    if not is_uniform:
        return _stacked(items, name)
    try:
        array = np.asarray(items)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular: {error}") from None
    return _from_array(array, name)


def _stacked(items: Sequence[Any], name: str) -> CoercedArray:
    """Coerce each item on its own, and join them along a new first axis."""
    parts = [coerce(np.nan if item is None else item, f"{name}[{i}]") for i, item in enumerate(items)]
    if len(shapes := {part.values.shape for part in parts}) > 1:
        raise ValueError(f"{name} must be rectangular, but its items have the shapes {sorted(shapes)}")
    if len(units := {part.unit for part in parts} - {None}) > 1:
        raise ValueError(f"{name} must have one unit, but its items have the units {sorted(map(str, units))}")
    stack, ndim = _joined(parts), parts[0].values.ndim
    if stack.epsilon is not None and ndim:
        stack = stack._replace(epsilon=np.max([_epsilon(part) for part in parts], axis=0))
    if any(part.axes for part in parts):
        along = zip(*(part.axes or ({},) * ndim for part in parts), strict=True)
        stack = stack._replace(axes=({}, *(stacked_axis(axes, name) for axes in along)))
    return stack._replace(unit=units.pop() if units else None)


def _epsilon(array: CoercedArray) -> Array:
    if array.epsilon is not None:
        return array.epsilon
    return np.broadcast_to(epsilon_of(array.values.dtype), array.values.shape[-1:])


def _joined(parts: list[CoercedArray]) -> CoercedArray:
    """FitData parts of one shape. The result's `epsilon` has an entry for each part."""
    values = np.array([part.values for part in parts], common_dtype({part.values.dtype for part in parts}))
    mask = None
    if any(part.mask is not None for part in parts):
        mask = np.array([np.zeros(values.shape[1:], bool) if p.mask is None else p.mask for p in parts])
    stored = [epsilon_of(p.values.dtype) if p.epsilon is None else p.epsilon.max(initial=0) for p in parts]
    return CoercedArray(values, mask, epsilon=_unless_told(stored, values))


def _unless_told(epsilon: list[float], values: Array) -> Array | None:
    return None if set(epsilon) <= {epsilon_of(values.dtype)} else np.array(epsilon)


def _from_frame(native: Any, frame: frames.Frame, name: str, select: Sequence[Any] | None) -> CoercedArray:
    order = None if select is None else find_labels(frame.names, select, name, "columns")
    names = frame.names if order is None else tuple(frame.names[j] for j in order)
    index = pandas_index(native)
    axes = ({} if index is None else {LABELS: index}, {LABELS: names})
    if not len(names):
        return CoercedArray(np.empty((len(native), 0)), None, axes)
    if frame.dtypes and order is None:
        # Uniform columns may be a view of the frame's own memory.
        dtypes = set(frame.dtypes)
        values = readable(
            native.to_numpy(common_dtype(dtypes)) if len(dtypes) > 1 else native.to_numpy(), name
        )
        return CoercedArray(values, None, axes, _unless_told(list(map(epsilon_of, frame.dtypes)), values))
    columns = []
    for label, j in zip(names, order or range(len(names)), strict=True):
        columns.append(coerce(frame.column(j), f"column {label!r} of {name}"))
        if columns[-1].values.ndim != 1:
            raise TypeError(f"column {label!r} of {name} must hold one number in each row")
    stack = _joined(columns)
    return CoercedArray(stack.values.T, None if stack.mask is None else stack.mask.T, axes, stack.epsilon)
