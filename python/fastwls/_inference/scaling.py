"""Lengths and squares of values of any magnitude."""

from __future__ import annotations

import numpy as np

from .._native import Array


def normalized(values: Array, axis: int = -1) -> tuple[Array, Array]:
    """Return the values over their largest magnitude along `axis`, safe to square, and that magnitude."""
    size = np.abs(values).max(axis=axis, initial=0)
    return values / np.expand_dims(np.where(size > 0, size, 1), axis), size


def row_lengths(values: Array) -> Array:
    direction, size = normalized(values)
    lengths: Array = size * np.linalg.norm(direction, axis=-1)
    return lengths
