"""Linear functions of the coefficients that do not vary with y, and what that does to tests."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._data.rows import FitData
from .._input.problem import Problem
from .._native import Array, Detail, SideConditions, SolveOptions
from .._solving.members import Solved, solve_members
from .scaling import normalized

# A product with a null vector is zero below this part of its terms, as in the rank rule.
_CANCELLED = _core.rank_tolerance(np.finfo(float).eps)


class Equalities:
    """The rows (..., m, p) of `matrix` span the functions that are fixed."""

    def __init__(self, matrix: Array, epsilon: float) -> None:
        """`epsilon` is that of the type that stored it."""
        self.matrix, self.epsilon = matrix, epsilon

    @cached_property
    def count(self) -> Any:
        """How many are independent."""
        return self._solve(self.matrix, Detail.COEFFICIENTS).rank

    @cached_property
    def _null_space(self) -> Array:
        return null_space(self._solve(self.matrix, Detail.COVARIANCE))

    def fix(self, L: Array) -> Any:
        """Whether they fix each row of L @ coef."""
        return ~_product(L, self._null_space, _core.rank_tolerance(self.epsilon)).any(axis=-1)

    def leave_free(self, L: Array) -> Any:
        """How many independent restrictions L adds to them."""
        return self._solve(_stacked(self.matrix, L), Detail.COEFFICIENTS).rank - self.count

    def _solve(self, rows: Array, detail: Detail) -> Solved:
        rows = normalized(np.nan_to_num(rows)).direction
        options = SolveOptions(epsilon=np.full(rows.shape[-1], self.epsilon))
        return solve_members(Problem(rows, np.zeros(rows.shape[-2]), None, options), detail)


def null_space(results: Solved) -> Array:
    """Return (..., p, p), whose columns are null vectors or zero."""
    is_null = np.arange(results.coef.shape[-1]) >= np.expand_dims(results.rank, (-1, -2))
    return np.where(is_null, results.cov_factor, 0)


def _product(left: Array, right: Array, tolerance: float = _CANCELLED) -> Array:
    """Return left @ right, with zero for the entries that are only rounding."""
    product = left @ right
    return np.where(np.abs(product) <= tolerance * (np.abs(left) @ np.abs(right)), 0, product)


def _stacked(*matrices: Array) -> Array:
    batch = np.broadcast_shapes(*(matrix.shape[:-2] for matrix in matrices))
    return np.concatenate([np.broadcast_to(m, (*batch, *m.shape[-2:])) for m in matrices], axis=-2)


def _homogeneous(data: FitData) -> SideConditions | None:
    """The equalities alone, with a target of zero."""
    side = data.problem.options.side
    if side is None or side.matrix is None:
        return None
    return SideConditions(matrix=side.matrix, target=np.zeros(side.matrix.shape[-2]), epsilon=side.epsilon)


def with_those_of_penalty(data: FitData, side: SideConditions) -> Equalities | None:
    """Where X v and C v are zero, the penalty P alone decides, and makes v' P coef zero for every y.

    A ridge makes a full set of dummies sum to zero in this way.
    """
    unpenalised = data.solve(Detail.COVARIANCE, data.problem.with_options(side=_homogeneous(data)))
    if np.all(unpenalised.rank == data.problem.columns):
        return None if side.matrix is None else Equalities(side.matrix, side.epsilon)
    vectors = null_space(unpenalised).swapaxes(-1, -2)
    rows = np.zeros_like(vectors)
    if side.ridge is not None:
        rows += vectors * side.ridge[..., None, :]
    if side.penalty is not None:
        rows += _product(_product(vectors, side.penalty.T), side.penalty)
    return Equalities(rows if side.matrix is None else _stacked(side.matrix, rows), side.epsilon)


class NullModel(NamedTuple):
    """The coefficients `origin + a * constant` meet the equalities and fit the constant a."""

    is_allowed: Any  # whether there are such coefficients
    origin: Any
    constant: Array  # zero where the null model has no constant


def null_model(data: FitData, has_constant: Any) -> NullModel:
    """The model that R-squared compares with, within the equalities."""
    observed, present = data.observed, data.weights > 0

    def fit_level(level: float, equalities: SideConditions | None) -> Solved:
        options = SolveOptions(
            intercept=observed.options.intercept, epsilon=observed.options.epsilon, side=equalities
        )
        y = np.broadcast_to(level, data.problem.y.shape)
        return data.solve(Detail.NORMS, Problem(observed.X, y, present, options, observed.has_responses))

    side = data.problem.options.side
    ones, zeros = (
        fit_level(1.0, _homogeneous(data)),
        fit_level(0.0, side and side._replace(ridge=None, penalty=None)),
    )
    tolerance = _core.rank_tolerance(observed.column_epsilon.max(initial=np.finfo(float).eps))
    is_free = ones.residual_norm <= tolerance * np.sqrt(ones.nobs)
    return NullModel(
        (is_free | ~has_constant) & (zeros.residual_norm <= zeros.roundoff),
        zeros.coef,
        np.where(np.expand_dims(has_constant, -1), ones.coef, 0),
    )
