"""Removes a known error covariance: with error_cov = L D L', the rows are multiplied by L^-1."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _core
from .._errors import first_index, subscript
from .._input.coerced import CoercedArray, filled
from .._input.messages import explain
from .._input.problem import Problem
from .._native import Array
from .rows import with_intercept
from .whitened import Whitened

# How far mirror entries may differ, as correlations: a covariance that was computed, such as A B A', is
# symmetric only to the rounding of its products, which is at most a few digits of its type.
_FLOAT32_ASYMMETRY, _FLOAT64_ASYMMETRY = 1e-5, 1e-10
# A root of D may be 2^-25 of its row's deviation, and the row's weight, 1 / D, must stay finite.
_LEAST_DEVIATION = 2.0**-480


def whiten(observed: Problem, error_cov: CoercedArray) -> Whitened:
    covariance = _aligned_covariance(observed, error_cov)
    present = _present_rows(observed, covariance, error_cov)
    design = _own_columns(with_intercept(observed.X).swapaxes(-1, -2), present)
    response = _own_columns(observed.y[..., None, :], present)
    deviation = np.full(present.shape, np.inf)
    covariance = np.broadcast_to(covariance, (*present.shape, present.shape[-1]))
    for member in np.ndindex(present.shape[:-1]):
        rows, sharing = np.flatnonzero(present[member]), _members_sharing(member, present.shape[:-1])
        deviation[member][rows] = _whiten_in_place(
            covariance[member], rows, design[sharing], response[sharing]
        )

    design = design.swapaxes(-1, -2)
    X = design if observed.options.intercept else design[..., 1:]
    problem = observed._replace(X=X, y=response[..., 0, :], weights=deviation**-2.0)
    return Whitened(problem, observed, design[..., :1])


def _aligned_covariance(observed: Problem, error_cov: CoercedArray) -> Array:
    covariance, n = filled(error_cov, "error_cov"), observed.y.shape[-1]
    if covariance.shape[-2:] != (n, n) or covariance.ndim > observed.X.ndim - observed.has_responses:
        raise ValueError(
            f"error_cov has shape {covariance.shape}; expected ({n}, {n}). For standard deviations, use sigma"
        )
    return observed.align(covariance)


def _present_rows(observed: Problem, covariance: Array, error_cov: CoercedArray) -> Array:
    """Return which rows count, with a batch axis of length 1 wherever one factorisation can serve all."""
    present: Array = (observed.plain_weights() > 0) & _usable_rows(covariance, error_cov.mask, observed)
    try:
        np.broadcast_shapes(present.shape, observed.row_shape)
    except ValueError:
        raise ValueError(
            f"the leading axes of error_cov {error_cov.values.shape} do not broadcast with those of X"
        ) from None
    if present.size and (present == (first := present[(0,) * (present.ndim - 1)])).all():
        present = np.broadcast_to(first, covariance.shape[:-1])
    if not ((np.isfinite(observed.X).all(axis=-1) & np.isfinite(observed.y)) | ~present).all():
        raise explain(observed._replace(weights=present))
    return present


def _usable_rows(covariance: Array, mask: Array | None, observed: Problem) -> Array:
    """Rows leave through an infinite variance, a masked entry, or NaN under missing="drop"."""
    usable: Array = np.diagonal(covariance, axis1=-2, axis2=-1) != np.inf
    if observed.options.drop_missing:
        missing = np.isnan(covariance)
    elif mask is not None:
        missing = observed.align(mask)
    else:
        return usable
    usable = usable & ~np.diagonal(missing, axis1=-2, axis2=-1) & (observed.plain_weights() > 0)
    complete: Array = usable & ~(missing & usable[..., None, :]).any(axis=-1)
    return complete


def _own_columns(columns: Array, present: Array) -> Array:
    """Return a float64 copy of columns (..., c, n) for each factorisation that will act on them."""
    batch = np.broadcast_shapes(columns.shape[:-2], present.shape[:-1])
    return np.array(np.broadcast_to(columns, (*batch, *columns.shape[-2:])), dtype=float)


def _members_sharing(member: tuple[int, ...], batch: tuple[int, ...]) -> Any:
    """Return the index into columns (..., c, n) of all that broadcast with this member of `batch`."""
    along = (slice(None) if size == 1 else slice(i, i + 1) for i, size in zip(member, batch, strict=True))
    return (..., *along, slice(None), slice(None))


def _whiten_in_place(covariance: Array, rows: Array, design: Array, response: Array) -> Array:
    """Whiten these rows of all the columns in one call, and return sqrt(D)."""
    matrix = covariance if len(rows) == len(covariance) else covariance[np.ix_(rows, rows)]
    columns = [part[..., rows].reshape(math.prod(part.shape[:-1]), len(rows)) for part in (design, response)]
    whitened, deviation = _factor_and_solve(matrix, np.concatenate(columns), rows)
    pieces = np.split(whitened, [math.prod(design.shape[:-1])])
    for part, values in zip((design, response), pieces, strict=True):
        part[..., rows] = values.reshape(*part.shape[:-1], len(rows))
    return deviation


def _factor_and_solve(matrix: Array, columns: Array, rows: Array) -> tuple[Array, Array]:
    size = np.sqrt(np.abs(matrix.diagonal(), dtype=float))
    _check_entries(matrix, size, rows)
    solved = _core.whiten(matrix, columns)
    # Cholesky's rounding moves a pivot by up to about n eps of its diagonal entry. One that is within four
    # times that of zero means a singular matrix, whatever its computed sign.
    if solved and not (solved.sigma <= size * np.sqrt(4 * len(size) * np.finfo(float).eps)).any():
        return solved.columns, solved.sigma
    raise ValueError("error_cov is not positive definite; a covariance needs variance in every direction")


def _check_entries(matrix: Array, size: Array, rows: Array) -> None:
    """`size` is the root of the diagonal, and `rows` are the caller's numbers for the rows."""

    def entry(flags: Array) -> str:
        index = first_index(flags)
        return f"{subscript('error_cov', tuple(int(rows[i]) for i in index))} is {matrix[index]}"

    if not np.isfinite(matrix).all():
        raise ValueError(f"{entry(~np.isfinite(matrix))}: it must be finite")
    tolerance = _FLOAT32_ASYMMETRY if matrix.dtype.char == "f" else _FLOAT64_ASYMMETRY
    asymmetry = np.abs(np.subtract(matrix, matrix.T, dtype=float)) > np.outer(size * tolerance, size)
    if asymmetry.any():
        raise ValueError(f"error_cov is not symmetric: {entry(asymmetry)}, unlike its mirror image")
    if (tiny := np.diag((size > 0) & (size < _LEAST_DEVIATION))).any():
        raise ValueError(f"{entry(tiny)}: that is too small to invert; rescale y and error_cov")
