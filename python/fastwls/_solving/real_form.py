"""Complex problems in real form."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._input.dtypes import epsilon_of, is_float32
from .._input.problem import Problem
from .._input.sparse import SparseDesign
from .._native import Array, SideConditions


def embed(problem: Problem) -> Problem:
    """Return the real 2n x 2p problem whose coefficients are the interleaved real and imaginary parts.

    Its first n rows give the real part of X b, and the others the imaginary part.
    """
    problem.check_rows()
    if problem.rows is not None:
        problem = _narrowed(problem, problem.rows)
    if problem.options.drop_missing:  # NaN in either part drops both
        problem = problem.without(problem.plain_weights() == 0)
    X, y, weights = problem.X, problem.y, problem.weights
    p = X.shape[-1]
    if weights is not None and weights.ndim:
        weights = np.concatenate([weights, weights], axis=-1)
    options = problem.options
    if options.epsilon is not None:
        options = options._replace(epsilon=np.repeat(options.epsilon, 2))
    elif is_float32(X):
        options = options._replace(epsilon=np.full(2 * p, epsilon_of(X.dtype)))
    if options.side is not None:
        options = options._replace(side=_real_side(options.side))
    rows = problem.rows
    if rows is not None:
        rows = np.concatenate([rows, rows + y.shape[-1]], axis=-1)
    return problem._replace(X=_real_matrix(X), y=_real_vector(y), weights=weights, options=options, rows=rows)


def _narrowed(problem: Problem, rows: Array) -> Problem:
    """Return it with no negative index. The real form is a copy, so a few rows are first taken from many."""
    count = problem.y.shape[-1]
    if rows.size >= count or isinstance(problem.X, SparseDesign):
        return problem._replace(rows=rows.astype(np.int64) % max(count, 1))
    listed, places = rows.ravel(), np.arange(rows.size).reshape(rows.shape)
    return problem._replace(X=problem.X[..., listed, :], y=problem.y[..., listed], rows=places)


def _real_matrix(matrix: Array) -> Any:
    if isinstance(matrix, SparseDesign):
        return matrix.real_form()
    *batch, n, p = matrix.shape
    real = np.empty((*batch, 2 * n, 2 * p))
    real[..., :n, ::2] = real[..., n:, 1::2] = matrix.real
    real[..., n:, ::2] = matrix.imag
    np.negative(real[..., n:, ::2], out=real[..., :n, 1::2])
    return real


def _real_vector(vector: Array) -> Array:
    return np.concatenate([vector.real, vector.imag], axis=-1, dtype=float)


def _real_side(side: SideConditions) -> SideConditions:
    return side._replace(
        ridge=None if side.ridge is None else np.repeat(side.ridge, 2, axis=-1),
        penalty=None if side.penalty is None else _real_matrix(side.penalty),
        matrix=None if side.matrix is None else _real_matrix(side.matrix),
        target=None if side.target is None else _real_vector(side.target),
    )
