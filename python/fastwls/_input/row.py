"""From one row's x, y and weight to a problem."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._errors import first_index, subscript
from .._native import SolveOptions
from .arrays import coerce
from .axes import LABELS
from .coerced import CoercedArray, filled
from .problem import Problem, prepare

Names = tuple[Any, ...] | None


class Row(NamedTuple):
    x: CoercedArray
    y: CoercedArray
    weight: CoercedArray

    def plain(self) -> list[Any] | None:
        """The three values, unless their containers have more to say of them."""
        if any(
            part.mask is not None or part.epsilon is not None or part.units or any(part.axes) for part in self
        ):
            return None
        return [part.values[()] for part in self]


def coerce_row(x: Any, y: Any, weight: Any, names: Names, response_names: Names) -> Row:
    """Labels are matched to the names of the earlier rows' columns and responses, if they have any."""
    return Row(
        _entries(x, "x", names, "columns"),
        _entries(y, "y", response_names, "responses"),
        _entries(weight, "weight", response_names, "responses"),
    )


def prepare_row(row: Row) -> Problem:
    """Return a problem of this one row, or name the value that is invalid."""
    design, response, scale = row
    if scale.values.shape not in ((), response.values.shape):
        raise ValueError(
            f"weight has shape {scale.values.shape}; expected one number, or one for each entry of y"
        )
    weights = filled(scale, "weight")
    counted = np.ones((), bool) if scale.mask is None else ~scale.mask
    _require(~counted | ((weights >= 0) & (weights < np.inf)), weights, "weight", "finite and non-negative")
    counted = counted & (weights > 0) & (design.mask is None)
    if response.mask is not None:
        counted = counted & ~response.mask
    rule = "finite in a row that counts; give the row weight 0 to leave it out"
    _require(np.isfinite(filled(design, "x")) | ~counted.any(), design.values, "x", rule, design)
    _require(np.isfinite(filled(response, "y")) | ~counted, response.values, "y", rule, response)
    given = None if (weights == 1).all() else _as_row(scale)
    return prepare(_as_row(design), _as_row(response), given, None, SolveOptions())


def _entries(given: Any, name: str, names: Names, noun: str) -> CoercedArray:
    """Coerce a number or a vector, and put the vector in the order of `names`."""
    if isinstance(given, tuple) and hasattr(
        given, "_fields"
    ):  # only as one of several rows does it name them
        rows = coerce([given], name)
        array = coerce(tuple(given), name)._replace(axes=rows.axes[1:])
    else:
        array = coerce(given, name)
    if array.values.ndim > 1:
        raise ValueError(
            f"{name} has shape {array.values.shape}, but add_row takes one row; use add for more"
        )
    if not (array.values.ndim and array.axes and names):
        return array
    array = array.matched(names, name, noun)
    return array._replace(axes=({key: value for key, value in array.axes[0].items() if key != LABELS},))


def _as_row(array: CoercedArray) -> CoercedArray:
    return array._replace(
        values=array.values[None],
        mask=None if array.mask is None else array.mask[None],
        axes=array.axes and ({}, *array.axes),
        name=None,
    )


def _require(valid: Any, values: Any, name: str, rule: str, array: CoercedArray | None = None) -> None:
    if valid.all():
        return
    index = first_index(~valid)
    labels = array and array.labels_along(-1)
    label = "" if labels is None else f" ({labels[index[0]]!r})"
    raise ValueError(f"{subscript(name, index)}{label} is {values[index]}; it must be {rule}")
