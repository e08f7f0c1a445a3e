"""Complex problems in real form."""

from __future__ import annotations

import numpy as np

from .._input.dtypes import epsilon_of, is_float32
from .._input.problem import Problem


def embed(problem: Problem) -> Problem:
    """Return the real 2n x 2p problem whose coefficients are the interleaved real and imaginary parts.

    Its first n rows give the real part of X b, and the others the imaginary part.
    """
    if problem.options.drop_missing:  # NaN in either part drops both
        problem = problem.without(problem.plain_weights() == 0)
    X, y, weights = problem.X, problem.y, problem.weights
    *batch, n, p = X.shape
    real = np.empty((*batch, 2 * n, 2 * p))
    real[..., :n, ::2] = real[..., n:, 1::2] = X.real
    real[..., n:, ::2] = X.imag
    np.negative(real[..., n:, ::2], out=real[..., :n, 1::2])
    if weights is not None and weights.ndim:
        weights = np.concatenate([weights, weights], axis=-1)
    options = problem.options
    if options.epsilon is not None:
        options = options._replace(epsilon=np.repeat(options.epsilon, 2))
    elif is_float32(X):
        options = options._replace(epsilon=np.full(2 * p, epsilon_of(X.dtype)))
    y = np.concatenate([y.real, y.imag], axis=-1, dtype=float)
    return problem._replace(X=real, y=y, weights=weights, options=options)
