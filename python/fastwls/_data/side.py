"""The penalties and equalities of a fit's members.

The extension takes arrays whose leading axes are the batch's first few, where NumPy would match the last.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._native import Array, SideConditions

# The axes that each array has after those of the members.
_OWN_AXES = {"ridge": 1, "matrix": 2, "target": 1}


def has_penalty(side: SideConditions | None) -> bool:
    return side is not None and (side.ridge is not None or side.penalty is not None)


def penalised_members(side: SideConditions) -> Any:
    """Whether each member's penalty is more than zero."""
    by_ridge = np.False_ if side.ridge is None else side.ridge.any(axis=-1)
    return by_ridge | (side.penalty is not None and side.penalty.any())


def _map_varying(
    side: SideConditions | None, function: Callable[[Array, int], Array]
) -> SideConditions | None:
    """Call `function` with each array that differs among the members, and its number of leading axes."""
    changed: dict[str, Any] = {
        name: function(array, array.ndim - own)
        for name, own in _OWN_AXES.items()
        if side and (array := getattr(side, name)) is not None and array.ndim > own
    }
    return side and side._replace(**changed)


def broadcastable(side: SideConditions | None, batch_axes: int) -> SideConditions | None:
    """For NumPy: the arrays broadcast with others over the members."""
    return _map_varying(side, lambda array, leading: np.expand_dims(array, tuple(range(leading, batch_axes))))


def lengthened(side: SideConditions | None, batch: tuple[int, ...]) -> SideConditions | None:
    """For a batch in which some axes of length one have grown."""
    return _map_varying(
        side, lambda array, leading: np.broadcast_to(array, batch[:leading] + array.shape[leading:]).copy()
    )


def repeated(side: SideConditions | None, count: int) -> SideConditions | None:
    """For a batch that has a new first axis."""
    return _map_varying(side, lambda array, _: np.repeat(array[None], count, axis=0))


def of_members(side: SideConditions | None, index: tuple[Any, ...]) -> SideConditions | None:
    """For the members at this index into the batch."""
    return _map_varying(side, lambda array, leading: np.ascontiguousarray(array[index[:leading]]))
