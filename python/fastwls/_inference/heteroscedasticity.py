"""Auxiliary regressions on the squared residuals: the two tests, and estimated weights."""

from __future__ import annotations

import numpy as np

from .._data.rows import FitData
from .._errors import first_index
from .._input.problem import Problem
from .._native import Array, Detail, SolveOptions, replace_options
from .._solving.members import solve_members
from .scaling import normalized

_SQUARES_ERROR = 2e-10


def require_finite(Z: Array, name: str, weights: Array) -> None:
    if (bad := ~np.isfinite(Z).all(axis=-1) & (weights > 0)).any():
        raise ValueError(f"{name} is not finite in row {first_index(bad)[-1]}, which counts in the fit")


def lagrange_test(
    sample: FitData, Z: Array, epsilon: Array | None, frequency: bool, *, with_products: bool
) -> tuple[Array, ...]:
    """Return Koenker's n R^2 for the squared weighted residuals on a constant and Z, and its df."""

    def test(problem: Problem, Z: Array) -> tuple[Array, ...]:
        results, weights = solve_members(problem, Detail.INFLUENCE), problem.plain_weights()
        present = (weights > 0) & np.isfinite(results.residual)
        copies = np.where(present, weights if frequency else 1.0, 0)
        residual = normalized(np.where(present, results.residual, 0))[0]
        squares = np.square(residual if frequency else normalized(residual * np.sqrt(weights))[0])
        options = SolveOptions(intercept=True, epsilon=epsilon)
        if with_products:
            Z = _with_products(Z, present)
            options = replace_options(
                options,
                epsilon=None
                if epsilon is None
                else np.append(epsilon, np.add.outer(epsilon, epsilon)[np.triu_indices(len(epsilon))]),
            )
        full = solve_members(Problem(Z, squares, copies, options), Detail.NORMS)
        null = solve_members(Problem(Z[..., :0], squares, copies, SolveOptions(intercept=True)), Detail.NORMS)
        # The squares are at most 1, and each is as certain as the residual's length.
        varies = null.residual_norm > _SQUARES_ERROR * np.sqrt(copies.sum(axis=-1))
        df = np.maximum(full.rank - 1, 0)
        explained = np.where(
            (df > 0) & varies, 1 - np.square(np.divide(full.residual_norm, null.residual_norm)), np.nan
        )
        return copies.sum(axis=-1) * np.maximum(explained, 0), df

    return sample.map_members(test, Z)


def _with_products(Z: Array, present: Array) -> Array:
    # Centring and scaling change no span, and keep the square of a large offset from hiding the rest.
    Z = np.where(present[..., None], Z, np.float64(0))
    anchor = np.where((np.cumsum(present, axis=-1) == 1)[..., None], Z, 0).sum(axis=-2, keepdims=True)
    Z = normalized(np.where(present[..., None], Z / 2 - anchor / 2, 0), -2)[0]
    first, second = np.triu_indices(Z.shape[-1])
    return np.concatenate([Z, Z[..., first] * Z[..., second]], axis=-1)


def estimate_weights(unweighted: Problem, Z: Array) -> Array:
    """Return 1 / variance, from the regression of the log squared OLS residuals on a constant and Z."""
    present = unweighted.plain_weights() > 0
    ordinary = solve_members(unweighted, Detail.INFLUENCE)
    size = np.abs(np.nan_to_num(ordinary.residual))
    # A residual that is zero but for rounding has no logarithm worth fitting.
    informative = size > 1e-12 * size.max(axis=-1, keepdims=True, initial=0)
    informative &= np.expand_dims(ordinary.residual_norm > ordinary.roundoff, -1)
    logs = 2 * np.log(np.where(informative, size, 1))
    coef = np.nan_to_num(
        solve_members(Problem(Z, logs, informative, SolveOptions(intercept=True)), Detail.COEFFICIENTS).coef
    )
    log_variance = coef[..., :1] + np.einsum(
        "...ij,...j->...i", np.where(np.isfinite(Z), Z, 0), coef[..., 1:]
    )
    log_variance = np.where(present, log_variance, 0)
    if np.abs(log_variance).max(initial=0) > 700:
        raise ValueError("the estimated variances are beyond the range of float64; rescale y")
    return np.where(present, np.exp(-log_variance), 0)
