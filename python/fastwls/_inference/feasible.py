"""Weights estimated from the residuals of an unweighted fit."""

from __future__ import annotations

import numpy as np

from .._input.problem import Problem
from .._native import Array, Detail, SolveOptions
from .._solving.members import solve_members

# A residual this far below the largest is zero but for rounding, and has no logarithm worth fitting.
_LEAST_INFORMATIVE = 1e-12
_MOST_LOG_VARIANCE = 700  # exp overflows at 709.8


def estimate_weights(unweighted: Problem, Z: Array, epsilon: Array | None) -> Array:
    """Return 1 / variance, from the regression of the log squared OLS residuals on a constant and Z.

    `epsilon` is that of each column of Z, if its dtype does not tell.
    """
    present = unweighted.plain_weights() > 0
    ordinary = solve_members(unweighted, Detail.INFLUENCE)
    size = np.abs(np.nan_to_num(ordinary.residual))
    informative = size > _LEAST_INFORMATIVE * size.max(axis=-1, keepdims=True, initial=0)
    informative &= np.expand_dims(ordinary.residual_norm > ordinary.roundoff, -1)
    logs = 2 * np.log(np.where(informative, size, 1))
    auxiliary = Problem(Z, logs, informative, SolveOptions(intercept=True, epsilon=epsilon))
    coef = np.nan_to_num(solve_members(auxiliary, Detail.COEFFICIENTS).coef)
    log_variance = coef[..., :1] + np.einsum(
        "...ij,...j->...i", np.where(np.isfinite(Z), Z, 0), coef[..., 1:]
    )
    log_variance = np.where(present, log_variance, 0)
    if np.abs(log_variance).max(initial=0) > _MOST_LOG_VARIANCE:
        raise ValueError("the estimated variances are beyond the range of float64; rescale y")
    return np.where(present, np.exp(-log_variance), 0)
