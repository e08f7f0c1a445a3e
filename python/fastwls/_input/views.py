"""Operations on plain arrays that leave broadcast axes unexpanded."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._native import Array


def compact(array: Array) -> Array:
    """Return the view with each broadcast axis cut to length 1."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]


def without_expanding(array: Array, convert: Callable[[Array], Array]) -> Array:
    small = compact(array)
    return convert(array) if small is array else np.broadcast_to(convert(small), array.shape)


def own_copy(array: Array) -> Array:
    return without_expanding(array, np.array) if 0 in array.strides else array.copy("K")
