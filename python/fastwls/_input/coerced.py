"""`CoercedArray`: an argument's numbers, and all else that its container knew."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._errors import first_index, subscript
from .._native import Array
from .axes import DIMENSION, LABELS, Axis, as_tuple, match_labels


class CoercedArray(NamedTuple):
    values: Array
    mask: Array | None = None  # in the values' shape; None if nothing is masked
    axes: tuple[Axis, ...] = ()  # one for each dimension, or none
    epsilon: Array | None = None  # as stored, along the last axis; None if the values' dtype tells
    name: Any = None  # of a series
    units: tuple[str | None, ...] = ()  # noted for all of it, or for each entry of the last axis

    @property
    def labels(self) -> Any:
        """The labels down a vector or a matrix."""
        return self.labels_along(-min(self.values.ndim, 2))

    @property
    def names(self) -> tuple[Any, ...] | None:
        """The names of the columns, of which a series is one."""
        if self.values.ndim == 1:
            return None if self.name is None else (self.name,)
        labels = self.labels_along(-1)
        return None if labels is None else as_tuple(labels)

    @property
    def column_epsilon(self) -> Array | None:
        """`epsilon` for each column, of which a series is one."""
        if self.epsilon is None or self.values.ndim > 1:
            return self.epsilon
        return np.array([self.epsilon.max(initial=0)])

    def labels_along(self, axis: int) -> Any:
        return self.axes[axis].get(LABELS) if self.axes else None

    def by_position(self) -> CoercedArray:
        return self._replace(axes=()) if self.axes else self

    def take(self, order: list[int] | None) -> CoercedArray:
        """Return these entries of the last axis; None takes them all."""
        if order is None:
            return self
        last = {
            key: value if key == DIMENSION else tuple(value[j] for j in order)
            for key, value in (self.axes[-1] if self.axes else {}).items()
        }
        return self._replace(
            values=self.values[..., order],
            mask=None if self.mask is None else self.mask[..., order],
            axes=self.axes and (*self.axes[:-1], last),
            epsilon=None if self.epsilon is None else self.epsilon[order],
            units=self.units if len(self.units) < 2 else tuple(self.units[j] for j in order),
        )

    def matched(self, wanted: Any, name: str, noun: str) -> CoercedArray:
        """Return this with its last axis in the order of the `wanted` labels, if both sides have labels."""
        return self.take(match_labels(self.labels_along(-1), wanted, name, noun))


def blanked(array: CoercedArray) -> Array:
    """Return the values, with NaN for masked entries."""
    return array.values if array.mask is None else np.where(array.mask, np.nan, array.values)


def filled(array: CoercedArray, name: str) -> Array:
    """Return real values, with NaN for masked entries."""
    if array.values.dtype.kind == "c":
        raise TypeError(f"{name} must be real, but is complex")
    return blanked(array)


def refuse_mask(array: CoercedArray, name: str) -> None:
    if array.mask is not None:
        raise ValueError(f"{subscript(name, first_index(array.mask))} is masked; give it a value")


def unmasked(array: CoercedArray, name: str) -> Array:
    """Return the real values of an argument in which nothing may be absent."""
    refuse_mask(array, name)
    return filled(array, name)
