"""Generalised least squares: a known error covariance, removed by Cholesky whitening."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._errors import first_index, subscript
from .._input.coerced import CoercedArray, filled
from .._input.messages import explain
from .._input.problem import Problem
from .._native import Array, SolveOptions
from .rows import FitData, MemberFunction, with_intercept


class Whitened(FitData):
    """With error_cov = L D L', `problem` holds L^-1 X, L^-1 y and the weights 1 / D."""

    def __init__(self, problem: Problem, observed: Problem, constant: Array) -> None:
        design = with_intercept(observed.X) if observed.options.intercept else observed.X
        options = SolveOptions(
            rcond=observed.options.rcond,
            stored_intercept=observed.options.intercept,
            epsilon=np.append([np.finfo(float).eps] * observed.options.intercept, observed.column_epsilon),
            unwhitened=np.broadcast_to(design, problem.X.shape),
        )
        super().__init__(problem._replace(options=options))
        self._observed = observed
        self.constant = constant  # L^-1 times a column of ones

    @property
    def observed(self) -> Problem:
        return self._observed

    def null_design(self) -> Array:
        return self.constant

    def map_given(self, function: MemberFunction, chosen: Any) -> tuple[Array, ...]:
        return function(self.observed.resolved()._replace(weights=self.weights))


def whiten(observed: Problem, held: CoercedArray) -> Whitened:
    covariance, n = filled(held, "error_cov"), observed.y.shape[-1]
    if covariance.shape[-2:] != (n, n) or covariance.ndim > observed.X.ndim - observed.has_responses:
        raise ValueError(
            f"error_cov has shape {covariance.shape}; expected ({n}, {n}). For standard deviations, use sigma"
        )
    covariance = observed.align(covariance)
    present = (observed.plain_weights() > 0) & _usable_rows(covariance, held.mask, observed)
    try:
        np.broadcast_shapes(present.shape, observed.row_shape)
    except ValueError:
        raise ValueError(
            f"the leading axes of error_cov {held.values.shape} do not broadcast with those of X"
        ) from None
    if present.size and (present == present[(0,) * (present.ndim - 1)]).all():
        present = np.broadcast_to(present[(0,) * (present.ndim - 1)], covariance.shape[:-1])
    if not ((np.isfinite(observed.X).all(axis=-1) & np.isfinite(observed.y)) | ~present).all():
        raise explain(observed._replace(weights=present))

    # Members that share a covariance and their present rows are whitened in one call.
    def columns_of(rows_last: Array) -> Array:
        lead = np.broadcast_shapes(rows_last.shape[:-2], present.shape[:-1])
        return np.array(np.broadcast_to(rows_last, (*lead, *rows_last.shape[-2:])), dtype=float)

    design, response = (
        columns_of(with_intercept(observed.X).swapaxes(-1, -2)),
        columns_of(observed.y[..., None, :]),
    )
    deviation = np.full(present.shape, np.inf)
    covariance = np.broadcast_to(covariance, (*present.shape, n))
    for member in np.ndindex(present.shape[:-1]):
        rows = np.flatnonzero(present[member])
        shared: Any = tuple(
            slice(None) if size == 1 else slice(i, i + 1)
            for i, size in zip(member, present.shape, strict=False)
        )
        targets = [array[(..., *shared, slice(None), slice(None))] for array in (design, response)]
        parts = [target[..., rows] for target in targets]
        flat = [part.reshape(int(np.prod(part.shape[:-1])), len(rows)) for part in parts]
        matrix = covariance[member] if len(rows) == n else covariance[member][np.ix_(rows, rows)]
        whitened, deviation[member][rows] = _factor_and_solve(matrix, np.concatenate(flat), rows)
        for target, part, values in zip(targets, parts, np.split(whitened, [len(flat[0])]), strict=True):
            target[..., rows] = values.reshape(part.shape)

    design, intercept = design.swapaxes(-1, -2), observed.options.intercept
    problem = observed._replace(
        X=design[..., 1 - intercept :], y=response[..., 0, :], weights=deviation**-2.0
    )
    return Whitened(problem, observed, design[..., :1])


def _usable_rows(covariance: Array, mask: Array | None, observed: Problem) -> Array:
    """Rows leave through an infinite variance, a masked entry, or NaN under missing="drop"."""
    usable: Array = np.diagonal(covariance, axis1=-2, axis2=-1) != np.inf
    missing = (
        np.isnan(covariance)
        if observed.options.drop_missing
        else None
        if mask is None
        else observed.align(mask)
    )
    if missing is not None:
        usable = usable & ~np.diagonal(missing, axis1=-2, axis2=-1) & (observed.plain_weights() > 0)
        usable = usable & ~(missing & usable[..., None, :]).any(axis=-1)
    return usable


def _factor_and_solve(matrix: Array, columns: Array, rows: Array) -> tuple[Array, Array]:
    def entry(flags: Array) -> str:
        index = first_index(flags)
        return f"{subscript('error_cov', tuple(int(rows[i]) for i in index))} is {matrix[index]}"

    if not np.isfinite(matrix).all():
        raise ValueError(f"{entry(~np.isfinite(matrix))}: it must be finite")
    size = np.sqrt(np.abs(matrix.diagonal(), dtype=float))
    asymmetry = np.abs(np.subtract(matrix, matrix.T, dtype=float)) > np.outer(
        size * (1e-5 if matrix.dtype.char == "f" else 1e-10), size
    )
    if asymmetry.any():
        raise ValueError(f"error_cov is not symmetric: {entry(asymmetry)}, unlike its mirror image")
    if (tiny := np.diag((size > 0) & (size < 2.0**-480))).any():
        raise ValueError(f"{entry(tiny)}: that is too small to invert; rescale y and error_cov")
    result = _core.whiten(matrix, columns)
    # A pivot lost in rounding means that the matrix is singular, whatever its computed sign.
    if result is None or (result[1] <= size * np.sqrt(4 * len(size) * np.finfo(float).eps)).any():
        raise ValueError("error_cov is not positive definite; a covariance needs variance in every direction")
    return result
