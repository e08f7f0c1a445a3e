"""Per-row results: fitted values, residuals and influence. Each is computed on first use."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._data.rows import FitData, Influence, for_one_copy
from .._data.side import has_penalty
from .._input.problem import Problem
from .._native import Array, Detail, SideConditions
from .._solving.members import solve_members
from .smoother import Smoother, penalty_gradient
from .state import FitState

# Taking a row's part from rss leaves seven of its ten digits at this share. Below it the other rows are
# fitted afresh.
_LEAST_SHARE_LEFT = 1e-3


class _Refit(NamedTuple):
    residual_norm: Array
    exponent: Array
    residual_trace: Array  # the sum of 1 - leverage over the rows; zero unless there is a penalty
    rows: Array


def _refit(problem: Problem) -> _Refit:
    is_penalised = has_penalty(problem.options.side)
    results = solve_members(problem, Detail.INFLUENCE if is_penalised else Detail.NORMS)
    trace = np.nansum(results.one_minus_leverage, axis=-1) if is_penalised else np.zeros(len(results.coef))
    return _Refit(results.residual_norm, results.exponent, trace, results.nobs)


class Diagnostics:
    def __init__(self, state: FitState) -> None:
        self.state, self.data = state, state.data

    @cached_property
    def fitted(self) -> Array:
        coef, intercept = self.data.by_row(self.state.results.coef, 1), self.state.model.intercept
        slopes = np.einsum("...j,...j->...", self.data.observed.X, coef[..., intercept:])
        fitted: Array = slopes + coef[..., 0] if intercept else slopes
        return fitted

    @cached_property
    def influence(self) -> Influence:
        state, results = self.state, self.state.results
        if state.smoothed:
            return state.smoothed.influence or self.data.influence()
        if type(self.data) is FitData and not np.count_nonzero(results.nobs - state.free_parameters):
            # The fit passes through every row, so each has leverage one.
            zeros = np.where(self.data.weights > 0, 0.0, np.nan)
            return Influence(zeros, zeros)
        return self.data.influence()

    @cached_property
    def resid(self) -> Array:
        # The solver's residuals are free of the cancellation in y - fitted, but only present rows have one.
        exact, data = self.influence.residual, self.data
        if data.observed is data.problem and not np.isnan(exact).any():
            return exact
        plain: Array = data.observed.y - self.fitted
        return np.where(np.isnan(exact), plain, exact) if data.observed is data.problem else plain

    @cached_property
    def weighted_resid(self) -> Array:
        weights = self.data.resolved.plain_weights()
        return np.where(weights > 0, self.influence.residual * np.sqrt(weights), 0)

    @cached_property
    def one_minus_leverage(self) -> Array:
        """With frequencies, of one copy of the row."""
        whole_row = self.influence.one_minus_leverage
        return for_one_copy(whole_row, self.data.weights) if self.state.model.frequency else whole_row

    @cached_property
    def leverage(self) -> Array:
        smoothed = self.state.smoothed
        if not smoothed or smoothed.leverage is None:
            return 1 - self.one_minus_leverage
        return smoothed.leverage / self.data.weights if self.state.model.frequency else smoothed.leverage

    @cached_property
    def _roots(self) -> Array:
        """What turns a row's residual into a part of Results.residual_norm."""
        data = self.data
        roots = 1.0 if self.state.model.frequency else np.sqrt(data.resolved.plain_weights())
        exponent = np.nan_to_num(data.by_row(self.state.with_norms.exponent)).astype(int)
        scaled: Array = np.ldexp(roots, -exponent)
        return scaled

    @cached_property
    def standardized(self) -> Array:
        data = self.data
        scaled = self.influence.residual * self._roots / data.by_row(self.state.deviation)
        defined = self.one_minus_leverage > 0
        if self.state.model.scale is None and self.state.exactness:
            defined &= data.by_row(self.state.is_exact) == 0
        return np.where(defined, scaled / np.sqrt(self.one_minus_leverage), np.nan)

    @property
    def studentized(self) -> Array:
        if self.state.model.scale is not None:
            return self.standardized
        data = self.data
        df = np.broadcast_to(data.by_row(self.state.df_resid), self.standardized.shape)
        if (smoothed := self.state.smoothed) and self.state.side:
            df_left, rss_left, terms = self._without_penalised_row(df, smoothed.smoother, self.state.side)
        else:
            df_left, rss_left, terms = self._without_row(df)
        studentized: Array = self.standardized * np.sqrt(df_left / rss_left)
        if (outlying := rss_left < _LEAST_SHARE_LEFT * terms).any():
            rest = data.map_without(_refit, np.nonzero(outlying), self.state.model.frequency)
            deviation, exponent, nobs = (
                np.broadcast_to(data.by_row(part), df.shape)[outlying]
                for part in (self.state.deviation, self.state.with_norms.exponent, self.state.nobs)
            )
            df_left = nobs - 1 - rest.rows + rest.residual_trace if self.state.smoothed else df_left[outlying]
            ratio = np.ldexp(deviation / rest.residual_norm, exponent.astype(int) - rest.exponent)
            studentized[outlying] = self.standardized[outlying] * np.sqrt(df_left) * ratio
        return studentized

    def _without_row(self, df: Array) -> tuple[Array, Array, Array]:
        """Return df_resid and rss / scale without each row, and the size of the latter's terms."""
        return df - 1, np.where(df > 1, df - np.square(self.standardized), np.nan), df

    def _without_penalised_row(
        self, df: Array, smoother: Smoother, side: SideConditions
    ) -> tuple[Array, Array, Array]:
        """The same where H, the hat matrix, is no projector.

        Leaving out row i adds column i of H, times e_i / (1 - h_i), to the weighted residuals e. The results
        then need H e and the diagonal of H^2, which a projector would make zero and h.
        """
        state = self.state

        exponent = np.expand_dims(state.with_norms.exponent, (-1, -2))
        factor = np.where(state.covariance.kept[..., None, :], smoother.cov_factor, 0)
        gradient = penalty_gradient(side, np.ldexp(factor, -exponent), state.results.coef)
        pull = np.ldexp(gradient[..., None], -exponent) / np.expand_dims(state.deviation, (-1, -2))
        products = self.data.times_rows(factor @ np.concatenate([pull, smoother.root], axis=-1))
        products *= self._roots[..., None]
        smoothed_residual, squared = products[..., 0], np.square(products[..., 1:]).sum(axis=-1)
        gap = self.one_minus_leverage
        shift = self.standardized / np.sqrt(gap)
        df_left = df - gap - (squared - np.square(self.leverage)) / gap
        rss_left = df + shift * (2 * smoothed_residual - shift * (1 - squared))
        return df_left, rss_left, df + np.square(shift)

    @property
    def cooks_distance(self) -> Array:
        distance: Array = (
            np.square(self.standardized)
            * self.leverage
            / (self.one_minus_leverage * self.data.by_row(self.state.parameters))
        )
        return distance
