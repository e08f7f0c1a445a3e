"""Fits that are exact but for rounding. Their residuals and vanishing coefficients say nothing."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._input.problem import Problem
from .._native import Array, Detail, SolveOptions
from .._solving.members import Solved, solve_members
from .scaling import row_lengths

# The weighted fit only nominates members, with room for heavy rows whose rounding is the largest.
_CANDIDATE_MARGIN = 4
_MOST_LOG_EXCESS = 300  # of a response over the typical one, so that its weight e^-600 does not underflow


class Exactness(NamedTuple):
    """Like rank, it belongs to the rows and not to their weights, so it comes from a fit of its own."""

    is_exact: Any
    is_flat: Any  # the response is constant
    coef: Array
    error_factor: Array  # rounding moves L @ coef by at most the length of L @ error_factor

    def among(self, candidates: Any) -> Exactness:
        return self._replace(is_exact=self.is_exact & candidates, is_flat=self.is_flat & candidates)

    def vanishes(self, L: Array | None, value: Any = 0) -> Array:
        """Whether the fit is exact and each row of L @ coef is `value` but for rounding.

        None is the identity.
        """
        error = row_lengths(self.error_factor if L is None else L @ self.error_factor)
        estimate = self.coef if L is None else self.coef @ L.T

        within: Array = (np.abs(estimate - value) <= error) & np.expand_dims(self.is_exact, -1)
        return within


def may_be_exact(results: Solved) -> Any:
    return np.less_equal(results.residual_norm, _CANDIDATE_MARGIN * results.roundoff)


def exactness_of(fit: Solved, mean: Solved) -> Exactness:
    """`fit` has the covariance, and `mean` regresses the same response on a constant."""
    kept = np.arange(fit.coef.shape[-1]) < np.expand_dims(fit.rank, (-1, -2))
    return Exactness(
        np.less_equal(fit.residual_norm, fit.roundoff),
        np.less_equal(mean.residual_norm, mean.roundoff),
        fit.coef,
        np.where(kept, fit.cov_factor, 0) * np.expand_dims(fit.roundoff, (-1, -2)),
    )


def even_weights(problem: Problem) -> Array:
    """Large responses are weighted down, so that a sentinel's last place does not hide the other rows."""
    present = problem.plain_weights() > 0
    counted = present & (problem.y != 0)
    log_size = np.log(np.abs(np.where(counted, problem.y, 1), dtype=float))
    typical = log_size.sum(axis=-1, keepdims=True) / np.maximum(counted.sum(axis=-1, keepdims=True), 1)
    weights: Array = present * np.exp(-2 * np.clip(counted * (log_size - typical), 0, _MOST_LOG_EXCESS))
    return weights


def examine_rows(problem: Problem) -> Exactness:
    even = problem._replace(weights=even_weights(problem))
    mean = even._replace(X=even.X[..., :0], options=SolveOptions(intercept=True))
    return exactness_of(solve_members(even, Detail.COVARIANCE), solve_members(mean, Detail.NORMS))
