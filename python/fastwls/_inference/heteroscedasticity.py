"""The Breusch-Pagan and White tests: auxiliary regressions on the squared residuals."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._data.rows import FitData
from .._errors import first_index
from .._input.dtypes import epsilon_of
from .._input.problem import Problem
from .._native import Array, Detail, SolveOptions
from .._solving.members import solve_members
from .scaling import normalized

_SQUARES_ERROR = 2e-10  # the residuals have ten digits of their length, and squaring doubles the error
_COARSEST = 2.0**-10  # float16's epsilon, beyond which the rank rule would cut columns that plainly differ


class LagrangeTest(NamedTuple):
    statistic: Array
    df: Array


def require_finite(Z: Array, name: str, weights: Array) -> None:
    if (bad := ~np.isfinite(Z).all(axis=-1) & (weights > 0)).any():
        raise ValueError(f"{name} is not finite in row {first_index(bad)[-1]}, which counts in the fit")


def lagrange_test(
    data: FitData, Z: Array, epsilon: Array | None, frequency: bool, *, with_products: bool
) -> LagrangeTest:
    """Return Koenker's n R^2 for the squared weighted residuals on a constant and Z."""
    if with_products:
        epsilon = _epsilon_with_products(Z, epsilon_of(Z.dtype) if epsilon is None else epsilon)

    def test(problem: Problem, Z: Array) -> LagrangeTest:
        residual, weights = solve_members(problem, Detail.INFLUENCE).residual, problem.plain_weights()
        present = (weights > 0) & np.isfinite(residual)
        copies = np.where(present, weights if frequency else 1.0, 0)
        roots = 1.0 if frequency else np.sqrt(weights)
        residual, size = normalized(np.where(present, residual, 0))
        residual, weighted_size = normalized(residual * roots)
        # What storing y may have added to each residual, in the same units.
        last_place = epsilon_of(problem.y.dtype) * np.abs(np.where(present, problem.y, np.float64(0)))
        rounding = last_place / size[..., None] * roots / weighted_size[..., None]
        error = np.maximum(_SQUARES_ERROR, 2 * np.abs(residual) * rounding)
        Z = _with_products(Z, present) if with_products else Z
        return _explained_by(Z, epsilon, np.square(residual), error, copies)

    return data.map_members(test, Z)


def _explained_by(
    Z: Array, epsilon: Array | None, squares: Array, error: Array, copies: Array
) -> LagrangeTest:
    """The squares are at most 1, and each may be off by its `error`."""
    full = solve_members(
        Problem(Z, squares, copies, SolveOptions(intercept=True, epsilon=epsilon)), Detail.NORMS
    )
    null = solve_members(Problem(Z[..., :0], squares, copies, SolveOptions(intercept=True)), Detail.NORMS)
    nobs, df = copies.sum(axis=-1), np.maximum(full.rank - 1, 0)
    varies = null.residual_norm > np.sqrt((copies * np.square(error)).sum(axis=-1))
    r2 = np.where((df > 0) & varies, 1 - np.square(np.divide(full.residual_norm, null.residual_norm)), np.nan)
    return LagrangeTest(nobs * np.maximum(r2, 0), df)


def _epsilon_with_products(Z: Array, epsilon: Any) -> Array:
    """Centring magnifies a column's relative error, and the errors of two factors add."""
    rows = tuple(range(Z.ndim - 1))
    finite = np.where(np.isfinite(Z), Z, np.float64("nan"))
    low, high = (pick.reduce(finite, rows, initial=np.nan) for pick in (np.fmin, np.fmax))
    centred = epsilon * np.where(high > low, np.fmax(np.maximum(-low, high) / (high - low), 1), 1)
    products = np.add.outer(centred, centred)[np.triu_indices(len(centred))]
    capped: Array = np.minimum(np.append(centred, products), 2 * _COARSEST)
    return capped


def _with_products(Z: Array, present: Array) -> Array:
    # Centring and scaling change no span, and keep the square of a large offset from hiding the rest.
    Z = np.where(present[..., None], Z, np.float64(0))
    anchor = np.where((np.cumsum(present, axis=-1) == 1)[..., None], Z, 0).sum(axis=-2, keepdims=True)
    Z = normalized(np.where(present[..., None], Z / 2 - anchor / 2, 0), -2).direction
    first, second = np.triu_indices(Z.shape[-1])
    return np.concatenate([Z, Z[..., first] * Z[..., second]], axis=-1)
