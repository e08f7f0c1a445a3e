"""`coerce`: from any container of numbers to a CoercedArray."""

from __future__ import annotations

import operator
from collections import UserList, deque
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from .._errors import unreadable
from .._native import Array
from . import frames
from .axes import LABELS, Axis, axes_of, find_labels, is_pandas, stacked_axis
from .coerced import CoercedArray
from .dtypes import READ_IN_PLACE, common_dtype, epsilon_of, readable
from .shuffles import computed
from .sparse import is_scipy_sparse, read_sparse, require_narrow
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
        try:
            value = _read(value, name, select)
        except Exception as error:
            unreadable(name, error)
    array: CoercedArray = value
    if select is None or array.values.ndim < 2:
        return array
    return array.take(find_labels(array.labels_along(-1), select, name, "columns"))


def coerce_design(X: Any, select: Sequence[Any] | None = None, *, any_width: bool = False) -> CoercedArray:
    """Coerce an X that may be sparse. Its `values` are then a SparseDesign. New rows may have any width."""
    if not is_scipy_sparse(X):
        return coerce(X, "X", select)
    if not any_width:
        require_narrow(X)  # before a conversion that could take long
    design: Any = read_sparse(X)
    return CoercedArray(design)


def materialized(value: Any, name: str) -> tuple[Array, Array | None]:
    """Return an array-like's elements, of any dtype, and its mask if anything is masked."""
    if hasattr(value.__class__, "dims"):
        value = value.data
    value = pure_number(value, name)
    if hasattr(value.__class__, "__dask_graph__"):  # its __array__ drops the chunks' masks and units
        return materialized(computed(value, name), name)
    if hasattr(value.__class__, "nnz"):
        raise TypeError(
            f"{name} is a sparse matrix, which is not taken here; pass {name}.toarray(). Only the X of "
            "solve, factor, fit, predict, Accumulator and the estimator may be one, and it must be SciPy's"
        )
    array = np.asanyarray(value)
    if array is not value:
        array = pure_number(array, name)
    values, mask = np.asarray(getattr(array, "unmasked", array)), getattr(array, "mask", None)
    if mask is None:
        return values, None
    if mask.dtype.names:
        mask = np.any([mask[field] for field in mask.dtype.names], axis=0)
    if not np.count_nonzero(mask):
        return values, None
    return values, mask if mask.shape == values.shape else np.broadcast_to(mask, values.shape)


def _read(given: Any, name: str, select: Sequence[Any] | None) -> CoercedArray:
    """The commonest containers come first, since probing for the others takes longer than a small solve."""
    if issubclass(type(given), np.ndarray) and not given.dtype.names:
        return _from_array_like(given, given, name, ())
    if isinstance(given, LISTS):
        return _from_list(given, name)
    value = frames.unwrapped(given)
    frames.refuse_lazy(value, name)
    frames.refuse_dataset(value, name)
    frames.refuse_dict(value, name)
    if is_pandas(value):
        if value.ndim == 2:
            return _from_frame(frames.pandas_frame(value), name, select)
        return _from_series(value, frames.pandas_numbers(value, name), name, ({LABELS: value.index},))
    if frame := frames.as_frame(value):
        return _from_frame(frame, name, select)
    if frames.is_pandas_column(value):
        return _from_series(value, frames.pandas_numbers(value, name), name, ())
    if (series := frames.as_series(value)) is not None:
        return _from_series(value, frames.series_numbers(series, name), name, ())
    return _from_array_like(given, value, name, axes_of(value))


def _from_series(series: Any, values: Array, name: str, axes: tuple[Axis, ...]) -> CoercedArray:
    array = _from_array(values, name)
    return CoercedArray(array.values, array.mask, axes, array.epsilon, _title_of(series))


def _from_array_like(given: Any, value: Any, name: str, axes: tuple[Axis, ...]) -> CoercedArray:
    """`value` is `given` without its proxy, and only an xarray object has `axes`."""
    if axes and frames.is_pandas_column(value.data):  # xarray keeps pandas' own dtypes
        values, mask = frames.pandas_numbers(value.data, name), None
    else:
        values, mask = materialized(value, name)
    title, unit = (_title_of(value), value.attrs.get("units")) if axes else (None, unit_of(value))
    if not axes and values.ndim == 2 and (terms := frames.formula_terms(given)):
        axes = ({}, {LABELS: terms}) if len(terms) == values.shape[1] else ()
    array = _from_array(values, name)
    if array.mask is not None:
        mask = array.mask if mask is None else mask | array.mask
    return CoercedArray(array.values, mask, axes, array.epsilon, title, () if unit is None else (str(unit),))


def _title_of(series: Any) -> Any:
    title = getattr(series, "name", None)
    return None if isinstance(title, str) and not title else title


def _from_array(array: Array, name: str) -> CoercedArray:
    if array.dtype in READ_IN_PLACE:
        return CoercedArray(array)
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
    leaves, lengths = items, [{len(items)}]
    while (types := set(map(type, leaves))) and types <= {list, tuple}:
        lengths.append(set(map(len, leaves)))
        leaves = reduce(operator.iadd, leaves, [])
    if types == {float} and all(len(found) == 1 for found in lengths):
        # NumPy need not find out the type and the shape again.
        return CoercedArray(np.fromiter(leaves, float, len(leaves)).reshape([*map(set.pop, lengths)]))
    if types == {np.ndarray}:
        is_uniform = len({leaf.dtype for leaf in leaves}) == 1
    else:
        is_uniform = _are_bare(types) or (len(types) == 1 and types <= _NARROW_SCALARS)
    if not is_uniform:
        return _with_field_names(_stacked(items, name), items)
    try:
        array = np.asarray(items)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular: {error}") from None
    return _from_array(array, name)


def _with_field_names(stack: CoercedArray, rows: Sequence[Any]) -> CoercedArray:
    """Named tuples name the columns, unless a name such as _1 stands in for one that is no identifier."""
    fields = [getattr(row, "_fields", None) for row in rows]
    if stack.values.ndim != 2 or None in fields or any(field.startswith("_") for field in fields[0] or ()):
        return stack
    return stack._replace(axes=({}, {LABELS: fields[0] if len(set(fields)) == 1 else fields}))


def _stacked(items: Sequence[Any], name: str) -> CoercedArray:
    """Coerce each item on its own, and join them along a new first axis."""
    parts = [coerce(np.nan if item is None else item, f"{name}[{i}]") for i, item in enumerate(items)]
    if len(shapes := {part.values.shape for part in parts}) > 1:
        raise ValueError(f"{name} must be rectangular, but its items have the shapes {sorted(shapes)}")
    if len(units := {part.units for part in parts} - {()}) > 1:
        found = sorted({unit for each in units for unit in each if unit})
        raise ValueError(f"{name} must have one unit, but its items have the units {found}")
    stack, ndim = _joined(parts), parts[0].values.ndim
    if stack.epsilon is not None and ndim:
        stack = stack._replace(epsilon=np.max([_epsilon(part) for part in parts], axis=0))
    if any(part.axes for part in parts):
        along = zip(*(part.axes or ({},) * ndim for part in parts), strict=True)
        stack = stack._replace(axes=({}, *(stacked_axis(axes, name) for axes in along)))
    return stack._replace(units=units.pop() if units else ())


def _epsilon(array: CoercedArray) -> Array:
    if array.epsilon is not None:
        return array.epsilon
    return np.broadcast_to(epsilon_of(array.values.dtype), array.values.shape[-1:])


def _joined(parts: list[CoercedArray]) -> CoercedArray:
    """Stack parts of one shape. The result's `epsilon` has an entry for each part."""
    values = np.array([part.values for part in parts], common_dtype({part.values.dtype for part in parts}))
    mask = None
    if any(part.mask is not None for part in parts):
        mask = np.array([np.zeros(values.shape[1:], bool) if p.mask is None else p.mask for p in parts])
    stored = [epsilon_of(p.values.dtype) if p.epsilon is None else p.epsilon.max(initial=0) for p in parts]
    return CoercedArray(values, mask, epsilon=_unless_told(stored, values))


def _unless_told(epsilon: list[float], values: Array) -> Array | None:
    return None if set(epsilon) <= {epsilon_of(values.dtype)} else np.array(epsilon)


def _from_frame(frame: frames.Frame, name: str, select: Sequence[Any] | None) -> CoercedArray:
    order = None if select is None else find_labels(frame.names, select, name, "columns")
    names = frame.names if order is None else tuple(frame.names[j] for j in order)
    axes = ({} if frame.row_labels is None else {LABELS: frame.row_labels}, {LABELS: names})
    if not len(names):
        return CoercedArray(np.empty((len(frame.native), 0)), None, axes)
    if order is None and (view := frames.view_of(frame)) is not None:
        return CoercedArray(view, None, axes)
    if order is None and (dtypes := frame.dtypes()):
        # Uniform columns may be a view of the frame's own memory.
        native, distinct = frame.native, set(dtypes)
        values = readable(
            native.to_numpy(common_dtype(distinct)) if len(distinct) > 1 else native.to_numpy(), name
        )
        return CoercedArray(values, None, axes, _unless_told(list(map(epsilon_of, dtypes)), values))
    columns = []
    for label, j in zip(names, order or range(len(names)), strict=True):
        columns.append(coerce(frame.column(j), f"column {label!r} of {name}"))
        if columns[-1].values.ndim != 1:
            raise TypeError(f"column {label!r} of {name} must hold one number in each row")
    stack = _joined(columns)
    mask, units = (
        None if stack.mask is None else stack.mask.T,
        tuple(column.units[0] if column.units else None for column in columns),
    )
    return CoercedArray(stack.values.T, mask, axes, stack.epsilon, units=units if any(units) else ())
