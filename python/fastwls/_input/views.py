"""Operations on plain arrays that leave broadcast axes unexpanded."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .. import _core
from .._native import Array

_THREADED_COPY_BYTES = 2**20  # a smaller copy is over before another thread can help


def compact(array: Array) -> Array:
    """Return the view with each broadcast axis cut to length 1."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]


def without_expanding(array: Array, convert: Callable[[Array], Array]) -> Array:
    small = compact(array)
    return convert(array) if small is array else np.broadcast_to(convert(small), array.shape)


def own_copy(array: Array) -> Array:
    if 0 in array.strides:
        return without_expanding(array, np.array)
    if array.nbytes < _THREADED_COPY_BYTES or not array.flags.forc:
        return array.copy("K")
    copy = np.empty_like(array)
    _core.copy_bytes(array, copy)
    return copy
