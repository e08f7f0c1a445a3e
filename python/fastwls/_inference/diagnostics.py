"""Per-row results: fitted values, residuals and influence. Each is computed on first use."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._data.absorbed import Absorbed
from .._data.rows import FitData, Influence, for_one_copy
from .._data.side import has_penalty
from .._data.whitened import Whitened
from .._input.problem import Problem
from .._input.sparse import SparseDesign
from .._native import Array, Detail
from .._solving.members import solve_members
from .smoother import LeftOut
from .state import FitState

# Taking a row's part from rss leaves seven of its ten digits at this share. Below it the other rows are
# fitted afresh.
_LEAST_SHARE_LEFT = 1e-3
# What rounding leaves of 1 - leverage when the slopes' part and the absorbed effects' add up to one.
_LEVERAGE_ROUNDOFF = 1e-13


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
        if isinstance(self.data, Absorbed):
            return self._fitted_with_effects(self.data)
        coef, intercept = self.data.by_row(self.state.results.coef, 1), self.state.model.intercept
        X = self.data.observed.X
        if isinstance(X, SparseDesign):
            slopes = (X @ coef[..., intercept:].swapaxes(-1, -2))[..., 0]
        else:
            slopes = np.einsum("...j,...j->...", X, coef[..., intercept:])
        fitted: Array = slopes + coef[..., 0] if intercept else slopes
        return fitted

    def _fitted_with_effects(self, data: Absorbed) -> Array:
        residual = self._solved_influence.residual
        fitted: Array = data.observed.y - residual
        absent = np.flatnonzero(np.isnan(np.atleast_2d(residual)).any(axis=0))
        X = data.observed.X[0] if data.observed.has_responses else data.observed.X
        codes = [factor.codes[absent] for factor in data.factors]
        predicted = data.predict(self.state.results.coef, X[absent], codes)
        fitted[..., absent] = np.where(np.isnan(residual[..., absent]), predicted, fitted[..., absent])
        return fitted

    @cached_property
    def influence(self) -> Influence:
        solved = self._solved_influence
        if not isinstance(self.data, Absorbed):
            return solved
        leverage, error = self.data.leverage
        gap = solved.one_minus_leverage - leverage
        return Influence(solved.residual, np.where(gap <= error + _LEVERAGE_ROUNDOFF, 0, gap))

    @cached_property
    def _solved_influence(self) -> Influence:
        """Without the leverage of absorbed effects, which is costly."""
        state, results = self.state, self.state.results
        if state.smoother:
            return state.smoother.influence
        if type(self.data) is FitData and not np.count_nonzero(results.nobs - state.free_parameters):
            # The fit passes through every row, so each has leverage one.
            zeros = np.where(self.data.weights > 0, 0.0, np.nan)
            return Influence(zeros, zeros)
        return self.data.influence()

    @cached_property
    def resid(self) -> Array:
        # The solver's residuals are free of the cancellation in y - fitted, but only present rows have one.
        exact, data = self._solved_influence.residual, self.data
        if isinstance(data, Whitened):
            return np.asarray(data.observed.y - self.fitted)
        absent = np.isnan(exact)
        return np.where(absent, data.observed.y - self.fitted, exact) if absent.any() else exact

    @cached_property
    def weighted_resid(self) -> Array:
        weights = self.data.resolved.plain_weights()
        return np.where(weights > 0, self._solved_influence.residual * np.sqrt(weights), 0)

    @cached_property
    def one_minus_leverage(self) -> Array:
        """With frequencies, of one copy of the row."""
        whole_row = self.influence.one_minus_leverage
        return for_one_copy(whole_row, self.data.weights) if self.state.model.frequency else whole_row

    @cached_property
    def leverage(self) -> Array:
        if not (smoother := self.state.smoother):
            return 1 - self.one_minus_leverage
        absorbed = self.data.absorbed_leverage()
        leverage = smoother.leverage if absorbed is None else smoother.leverage + absorbed
        return leverage / self.data.weights if self.state.model.frequency else leverage

    @cached_property
    def _roots(self) -> Array:
        """What turns a row's residual into a part of Results.residual_norm."""
        data = self.data
        roots = 1.0 if self.state.model.frequency else np.sqrt(data.resolved.plain_weights())
        exponent = np.nan_to_num(data.by_row(self.state.with_norms.exponent)).astype(int)
        return np.asarray(np.ldexp(roots, -exponent))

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
        df_left, rss_left, terms = self._left_out(df)
        studentized: Array = self.standardized * np.sqrt(df_left / rss_left)
        if (outlying := rss_left < _LEAST_SHARE_LEFT * terms).any():
            rest = data.map_without(_refit, np.nonzero(outlying), self.state.model.frequency)
            absorbed = data.rank if isinstance(data, Absorbed) else 0
            deviation, exponent, free = (
                np.broadcast_to(data.by_row(part), df.shape)[outlying]
                for part in (self.state.deviation, self.state.with_norms.exponent, self.state.nobs - absorbed)
            )
            df_left = free - 1 - rest.rows + rest.residual_trace if self.state.smoother else df_left[outlying]
            ratio = np.ldexp(deviation / rest.residual_norm, exponent.astype(int) - rest.exponent)
            studentized[outlying] = (
                self.standardized[outlying] * np.sqrt(np.where(df_left > 0, df_left, np.nan)) * ratio
            )
        return studentized

    def _left_out(self, df: Array) -> LeftOut:
        if smoother := self.state.smoother:
            return smoother.left_out(self._roots, self.state.deviation, df, self.one_minus_leverage)
        return LeftOut(df - 1, np.where(df > 1, df - np.square(self.standardized), np.nan), df)

    @property
    def cooks_distance(self) -> Array:
        distance: Array = (
            np.square(self.standardized)
            * self.leverage
            / (self.one_minus_leverage * self.data.by_row(self.state.parameters))
        )
        return distance
