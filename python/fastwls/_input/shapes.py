"""The shape rules: only the number of dimensions decides what an argument means."""

from __future__ import annotations

import numpy as np

from .._native import Array


def as_matrix(values: Array, name: str) -> Array:
    if values.ndim == 0:
        raise ValueError(f"{name} is a scalar; expected shape (n,), (n, p) or (..., n, p)")
    return values[:, None] if values.ndim == 1 else values


def check_shapes(X: tuple[int, ...], y: tuple[int, ...], weights: tuple[int, ...], name: str) -> None:
    n, leading = X[-2], [X[:-2]]
    for label, shape in (("y", y), (name, weights)):
        if label == name and not shape:
            continue
        found = f"{label} has shape {shape} and X has shape {X}"
        if not shape:
            raise ValueError(f"y is a scalar; expected one value for each of the {n} rows of X")
        if len(shape) > len(X):
            raise ValueError(
                f"{found}: only X opens a batch axis, so pass X[None] for each axis that they do not share"
            )
        if label == name and len(shape) == len(X) and (len(y) < len(X) or shape[-2:] != y[-2:]):
            raise ValueError(
                f"{found}, y {y}: expected one value for each row, or the shape of a y with several "
                f"responses. Use {name}.ravel() for a column, np.diag({name}) for a diagonal matrix, "
                f"or X[None] for a batch of {name}"
            )
        row_axis = len(shape) - 1 - (len(shape) == len(X))
        if shape[row_axis] != n:
            remedy = "; for a batch with rows on the last axis, pass X[None]" if shape[-1] == n else ""
            raise ValueError(f"{found}: X has {n} rows but {label} has {shape[row_axis]}{remedy}")
        leading.append(shape[:row_axis])
    try:
        if any(leading):
            np.broadcast_shapes(*leading)
    except ValueError:
        shapes = f"X {X}, y {y}" + (f" and {name} {weights}" if weights else "")
        raise ValueError(
            f"the leading (batch) axes of {shapes} do not broadcast; each must match or be 1"
        ) from None
