"""The smoother of a ridge fit that has fewer rows than columns, from n x n problems.

Such a fit nearly interpolates, so 1 - leverage would cancel. But with D the ridge,
I - H = W^-1/2 (X D^-1 X' + W^-1)^-1 W^-1/2, and that inverse is the covariance of another ridge fit: to the
rows of X', with the weights 1 / D and the ridge 1 / W. A column that has no ridge constrains that fit.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from .._data.partitions import Partition
from .._data.rows import FitData, Influence, with_intercept
from .._input.problem import Problem
from .._input.side_conditions import with_side_conditions
from .._native import Array, Detail, SideConditions
from .._solving.members import Solved, solve_members
from .smoother import LeftOut, Loadings

_LEAST_SUBTRACTED = 1e-4  # a smaller leverage would lose four digits to 1 - (1 - leverage)
_MODERATE = 2.0**300  # weights and ridges within this of one have reciprocals and products in range


def is_wide_ridge(data: FitData, side: SideConditions, rank: Any) -> bool:
    """Whether WideSmoother serves. Every member must leave the same columns free."""
    problem, ridge = data.problem, side.ridge
    if problem.y.shape[-1] >= problem.columns or isinstance(data, Partition):
        return False
    if (
        not isinstance(problem.X, np.ndarray)
        or ridge is None
        or side.penalty is not None
        or side.matrix is not None
    ):
        return False
    is_free = ridge.reshape(-1, problem.columns) == 0
    return bool(
        np.all(rank == problem.columns)
        and (is_free == is_free[0]).all()
        and all(((a == 0) | ((a > 1 / _MODERATE) & (a < _MODERATE))).all() for a in (ridge, data.weights))
    )


class WideSmoother:
    def __init__(self, data: FitData, ridge: Array) -> None:
        """`ridge` broadcasts over the members."""
        self.data, self.problem, self.ridge = data, data.resolved, ridge
        self.weights = self.problem.plain_weights()
        self.present = self.weights > 0
        self.roots = np.sqrt(np.where(self.present, self.weights, 1))
        design = with_intercept(self.problem.X) if self.problem.options.intercept else self.problem.X
        # An absent row becomes a row of zeros, which is apart from the others.
        self.design = design if self.present.all() else np.where(self.present[..., None], design, 0)

    @cached_property
    def with_norms(self) -> Solved:
        return self.data.solve(Detail.NORMS)

    @cached_property
    def _residual_factor(self) -> Array:
        """Times its transpose, I - H."""
        is_free, columns = self.ridge.reshape(-1, self.ridge.shape[-1])[0] == 0, self.design.swapaxes(-1, -2)
        weights = 1 / np.where(is_free, np.inf, self.ridge)
        dual = with_side_conditions(
            Problem(columns, np.zeros(len(is_free)), weights),
            ridge=self.roots**-2.0,
            constraints=(columns[..., is_free, :].astype(float), 0.0) if is_free.any() else None,
        )
        results = solve_members(dual, Detail.COVARIANCE)
        factor: Array = np.ldexp(results.cov_factor, -np.expand_dims(results.exponent, (-1, -2)))
        return factor * (self.present / self.roots)[..., None]

    @cached_property
    def _weighted_residual(self) -> Array:
        y, factor = np.where(self.present, self.problem.y, 0) * self.roots, self._residual_factor
        residual: Array = (factor @ (factor.swapaxes(-1, -2) @ y[..., None]))[..., 0]
        return residual

    @cached_property
    def influence(self) -> Influence:
        residual, gap = self._weighted_residual / self.roots, np.square(self._residual_factor).sum(axis=-1)
        return Influence(*np.where(self.present, np.broadcast_arrays(residual, gap), np.nan))

    @cached_property
    def leverage(self) -> Array:
        leverage = 1 - self.influence.one_minus_leverage
        if not (is_small := leverage < _LEAST_SUBTRACTED).any():
            return leverage
        return np.where(is_small, (self.design * self._impulses).sum(axis=-1) * self.roots, leverage)

    @property
    def trace(self) -> Any:
        return np.nansum(self.leverage, axis=-1)

    @property
    def residual_trace(self) -> Any:
        return np.nansum(self.influence.one_minus_leverage, axis=-1)

    @cached_property
    def _impulses(self) -> Array:
        """Row i has the coefficients for a sqrt(W) y that is one in row i, and zero elsewhere."""
        problem = self.problem
        y = np.eye(problem.y.shape[-1]) / self.roots[..., None]
        options = problem.options._replace(unwhitened=None)
        each = Problem(problem.X[..., None, :, :], y, self.weights[..., None, :], options)
        ridge = self.ridge[..., None, :] if self.ridge.ndim > 1 else self.ridge
        return solve_members(with_side_conditions(each, ridge), Detail.COEFFICIENTS).coef

    @property
    def loadings(self) -> Loadings:
        factor = np.ldexp(self._impulses.swapaxes(-1, -2), np.expand_dims(self.with_norms.exponent, (-1, -2)))
        return Loadings(factor, np.eye(factor.shape[-1]))

    def left_out(self, roots: Array, deviation: Any, df: Array, gap: Array) -> LeftOut:
        """As in Smoother. Leaving out a row eliminates it from I - H, which is at hand."""
        matrix = self._residual_factor @ self._residual_factor.swapaxes(-1, -2)
        residual = np.where(self.present, self.influence.residual * roots / self.data.by_row(deviation), 0)
        others = residual[..., None, :] - (residual / gap)[..., None] * matrix
        return LeftOut(df - np.square(matrix).sum(axis=-1) / gap, np.square(others).sum(axis=-1), 0)
