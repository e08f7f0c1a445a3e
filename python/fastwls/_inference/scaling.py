"""Lengths and squares of values of any magnitude."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._native import Array


class Normalized(NamedTuple):
    direction: Array  # at most 1 in magnitude, and so safe to square
    size: Array


def normalized(values: Array, axis: int = -1) -> Normalized:
    """Divide the values by their largest magnitude along `axis`."""
    size = np.abs(values).max(axis=axis, initial=0)
    return Normalized(values / np.expand_dims(np.where(size > 0, size, 1), axis), size)


def row_lengths(values: Array) -> Array:
    direction, size = normalized(values)
    lengths: Array = size * np.linalg.norm(direction, axis=-1)
    return lengths
