"""Per-row results: fitted values, residuals and influence. Each is computed on first use."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._data.rows import FitData, Influence, for_one_copy
from .._native import Array
from .state import FitState

# Taking a row's part from rss leaves seven of its ten digits at this share. Below it the other rows are
# fitted afresh.
_LEAST_SHARE_LEFT = 1e-3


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
        results = self.state.results
        if type(self.data) is FitData and not np.count_nonzero(results.nobs - results.rank):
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
    def standardized(self) -> Array:
        data = self.data
        roots = 1.0 if self.state.model.frequency else np.sqrt(data.resolved.plain_weights())
        exponent = np.nan_to_num(data.by_row(self.state.with_norms.exponent)).astype(int)
        scaled = self.influence.residual * np.ldexp(roots, -exponent) / data.by_row(self.state.deviation)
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
        left = np.where(df > 1, 1 - np.square(self.standardized) / df, np.nan)  # of rss, without the row
        studentized: Array = self.standardized * np.sqrt((df - 1) / df / left)
        if (outlying := left < _LEAST_SHARE_LEFT).any():
            rest = data.solve_without(np.nonzero(outlying), self.state.model.frequency)
            norm, exponent = (
                np.broadcast_to(data.by_row(part), df.shape)[outlying]
                for part in (self.state.with_norms.residual_norm, self.state.with_norms.exponent)
            )
            ratio = np.ldexp(norm / rest.residual_norm, exponent.astype(int) - rest.exponent)
            studentized[outlying] = self.standardized[outlying] * np.sqrt(1 - 1 / df[outlying]) * ratio
        return studentized

    @property
    def cooks_distance(self) -> Array:
        distance: Array = (
            np.square(self.standardized)
            * (1 - self.one_minus_leverage)
            / (self.one_minus_leverage * self.data.by_row(self.state.results.rank))
        )
        return distance
