"""Labels of groups, clusters and absorbed levels: one column or several, of any hashable type."""

from __future__ import annotations

import datetime
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import first_index, unreadable
from .._native import Array
from . import frames
from .arrays import LISTS, materialized
from .axes import axes_of, is_pandas, meet
from .problem import Problem


class Numbering(NamedTuple):
    codes: Array  # each row's label, counted by first appearance; -1 if it is null or masked
    labels: Array
    mask: Array | None
    titles: tuple[Any, ...] = (None,)  # the name of each column. With several, each label is a tuple


def number_labels(labels: Any, name: str, problem: Problem, *, sort: bool = False) -> Numbering:
    """Number the intersection of the columns. A row is null if any of its labels is."""
    columns = _columns_of(labels, name, problem, splits_levels=True)
    each = [_number_column(column, own_name, problem, title, sort) for title, own_name, column in columns]
    return each[0] if len(each) == 1 else intersection(each, sort=sort)


def number_each(labels: Any, name: str, problem: Problem) -> list[Numbering]:
    """Number each column by itself."""
    columns = _columns_of(labels, name, problem, splits_levels=False)
    return [_number_column(column, own_name, problem, title, False) for title, own_name, column in columns]


def intersection(each: list[Numbering], *, sort: bool = False) -> Numbering:
    """With `sort`, order the combinations as the columns order their own labels."""
    keys = np.stack([column.codes for column in each], axis=1)
    found = _core.number_labels(keys.view(np.uint64))
    combinations = keys[found.first]
    order = np.lexsort(combinations.T[::-1]) if sort else np.arange(len(combinations))
    order = order[(combinations[order] >= 0).all(axis=1)]
    parts = (_items(column.labels[combinations[order, j]]) for j, column in enumerate(each))
    masks = [column.mask for column in each if column.mask is not None]
    return Numbering(
        renumbered(found.codes, order, len(combinations)),
        np.fromiter(zip(*parts, strict=True), object, len(order)),
        np.any(masks, axis=0) if masks else None,
        tuple(title for column in each for title in column.titles),
    )


def require_one_for_each_row(values: Array, given: Any, name: str, noun: str, problem: Problem) -> None:
    """Check the shape of `values`, and the row labels of the argument that they were read from."""
    if values.shape != problem.y.shape[-1:]:
        raise ValueError(
            f"{name} has shape {values.shape}; expected one {noun} for each of the {problem.y.shape[-1]} rows"
        )
    meet(problem.known_axes, axes_of(given), ["rows"], name)


def first_unlabelled(null: Array, mask: Array | None, problem: Problem) -> int | None:
    """Return the first row that counts, and whose label is null but neither masked nor to be dropped."""
    if problem.options.drop_missing or not null.any():
        return None
    bad = (null if mask is None else null & ~mask) & (problem.plain_weights() != 0)
    return first_index(bad)[-1] if bad.any() else None


def positions_among(known: Array, labels: Array) -> Array:
    """Return where each of the `labels` is among the `known` ones, or -1."""
    places = {label: place for place, label in enumerate(_comparable(known))}
    return np.fromiter((places.get(label, -1) for label in _comparable(labels)), np.int64, len(labels))


def find_known(new: Numbering, known: Array, titles: tuple[Any, ...], name: str) -> Array:
    """Return each row's place among the `known` labels, or -1 if it is null. Named columns go by name."""
    labels = new.labels
    if len(titles) > 1 and new.titles != titles and None not in titles and set(new.titles) == set(titles):
        order = list(map(new.titles.index, titles))
        labels = np.fromiter((tuple(label[j] for j in order) for label in labels), object, len(labels))
    places = positions_among(known, labels)
    if (places < 0).any():
        raise ValueError(f"{name} has the label {_items(labels[places < 0])[0]!r}, which the fit did not see")
    found: Array = np.append(places, -1)[new.codes]
    return found


def _items(labels: Array) -> list[Any]:
    """As Python's own values, but for times, which would become integers."""
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()


def _comparable(labels: Array) -> list[Any]:
    """One instant may come in any unit, or as Python's or pandas' own object."""

    def key(label: Any) -> Any:
        if isinstance(label, tuple):
            return tuple(map(key, label))
        if isinstance(label, np.datetime64 | datetime.date) and not getattr(label, "tzinfo", None):
            label = np.datetime64(getattr(label, "asm8", label))
            return "time", np.datetime_as_string(label, "auto")
        return label

    return list(map(key, _items(labels))) if labels.dtype.kind in "OM" else _items(labels)


def renumbered(codes: Array, order: Array, count: int) -> Array:
    """Give label order[i] the number i, and -1 to the others."""
    numbers = np.full(count + 1, -1)
    numbers[order] = np.arange(len(order))
    renumbered: Array = numbers[codes]
    return renumbered


def _columns_of(
    labels: Any, name: str, problem: Problem, *, splits_levels: bool
) -> list[tuple[Any, str, Any]]:
    """Return each column's title, its name in messages, and its values. A tuple in a list is one label."""
    labels = frames.unwrapped(labels)
    frames.refuse_lazy(labels, name)
    titles: Any = None
    if isinstance(labels, str):
        raise TypeError(f"{name} must hold a label for each row; a column's name needs fastwls.formula.fit")
    if hasattr(labels, "nlevels") and labels.nlevels > 1:
        if not splits_levels:
            raise TypeError(
                f"{name} is a MultiIndex, which could mean its levels or their intersection; pass "
                f"{name}.to_frame() for the levels, or {name}.to_flat_index() for the intersection"
            )
        titles, columns = labels.names, list(map(labels.get_level_values, range(labels.nlevels)))
    elif isinstance(labels, LISTS) and len(labels) and _is_column(labels[0]):
        columns = _listed_columns(labels, name, problem.y.shape[-1])
    elif isinstance(labels, np.ndarray) or hasattr(type(labels), "dims"):
        if labels.ndim != 2:
            return [(getattr(labels, "name", None), name, labels)]
        columns = [labels[:, j] for j in range(labels.shape[1])]
    elif (
        frame := frames.pandas_frame(labels)
        if is_pandas(labels) and labels.ndim == 2
        else frames.as_frame(labels)
    ):
        titles, columns = frame.names, list(map(frame.column, range(len(frame.names))))
    else:
        return [(getattr(labels, "name", None), name, labels)]
    if not columns:
        raise ValueError(f"{name} has no columns")
    titles = [getattr(column, "name", None) for column in columns] if titles is None else titles
    return [
        (title, f"column {j if title is None else title!r} of {name}", column)
        for j, (title, column) in enumerate(zip(titles, columns, strict=True))
    ]


def _listed_columns(items: Any, name: str, rows: int) -> list[Any]:
    """A list may hold columns or rows. If it is square, arrays and series are taken for columns."""
    if len(items) != rows or (len(items[0]) == rows and (rows == 1 or not isinstance(items[0], list))):
        return list(items)
    if len(items[0]) == rows:
        raise ValueError(
            f"{name} is a square list of lists, which could be rows or columns; pass an array or a frame"
        )
    if len(set(map(len, items))) > 1:
        raise ValueError(f"the rows of {name} differ in length")
    return list(map(list, zip(*items, strict=True)))


def _is_column(item: Any) -> bool:
    return isinstance(item, list) or (_is_array(type(item)) and np.ndim(item) == 1)


def _number_column(labels: Any, name: str, problem: Problem, title: Any, sort: bool) -> Numbering:
    labels = frames.unwrapped(labels)
    try:
        # A library knows its own dtypes.
        uniques = mask = None
        if frames.is_pandas_column(labels) and _holds_plain_integers(labels):
            values = labels.to_numpy()
        elif frames.is_pandas_column(labels) and not _holds_arrays(labels):
            values, uniques = labels.factorize()
        elif (series := frames.as_series(labels)) is not None and frames.holds_text(series):
            values, uniques = frames.series_codes(series)
        else:
            values, mask = _as_array(labels, name)
    except Exception as error:
        unreadable(name, error)
    require_one_for_each_row(values, labels, name, "label", problem)
    if uniques is not None:
        codes, distinct = values.astype(np.int64), np.asarray(uniques)
    elif mask is not None:
        codes = np.full(len(values), -1)
        codes[~mask], distinct = _number(values[~mask], name)
    else:
        codes, distinct = _number(values, name)
    # The libraries have left out their own nulls, though not Arrow's NaN. Asking each object again is slow.
    is_checked = uniques is not None and distinct.dtype == object
    null = np.zeros(len(distinct), bool) if is_checked else _are_null(distinct)
    if sort or null.any():
        order = np.flatnonzero(~null)
        if sort:
            order = order[_sorting_order(distinct if uniques is None else uniques, order, labels, name)]
        codes, distinct = renumbered(codes, order, len(distinct)), distinct[order]
    return Numbering(codes, distinct, mask, (None if isinstance(title, str) and not title else title,))


def _sorting_order(distinct: Any, chosen: Array, column: Any, name: str) -> Any:
    """Categories go in their own order."""
    if (categories := frames.enumeration_of(column)) is not None:
        distinct = positions_among(np.array(categories, object), distinct)
    try:
        return distinct[chosen].argsort()
    except TypeError as error:
        raise TypeError(f"the labels in {name} cannot be sorted: {error}") from None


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


def _holds_plain_integers(labels: Any) -> bool:
    """The extension numbers these several times faster than pandas does."""
    return isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "iu"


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


def _are_null(labels: Array) -> Array:
    return np.array(list(map(is_null, labels)), bool) if labels.dtype == object else labels != labels


def is_null(label: Any) -> bool:
    # pandas.NA compares to itself as NA, which has no truth value.
    differs = label != label
    return label is None or not isinstance(differs, bool | np.bool_) or bool(differs)
