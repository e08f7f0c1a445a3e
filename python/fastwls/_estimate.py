"""The numbers behind a Fit, in the extension's layout and in float64. Each is computed on first use."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ._covariance import Covariance, Sandwich
from ._native import Array, Detail, Results
from ._robust import Robust, estimate_sandwich
from ._samples import Stack, Totals, with_intercept


class NoRowsError(AttributeError, ValueError):
    """A per-row result was asked of a fit that kept no rows."""


class Model(NamedTuple):
    """What a fit was asked for."""

    names: tuple[Any, ...] | None  # of the data frame's columns
    intercept: bool
    has_responses: bool
    is_single: bool  # results are float32
    is_weighted: bool
    scale: float | None  # None if estimated
    frequency: bool


class Streamed(NamedTuple):
    """Stands in for the rows of a fit that saw them only once."""

    totals: Totals
    log_weight_sum: Any


class Estimate:
    robust: Robust | None = None

    def __init__(self, model: Model, source: Stack | Streamed, results: Results) -> None:
        self.model, self.source, self.results = model, source, results

    def with_robust(self, robust: Robust) -> Estimate:
        other = Estimate(self.model, self.source, self.results)
        other.robust = robust
        return other

    @property
    def sample(self) -> Stack:
        if isinstance(self.source, Streamed):
            raise NoRowsError(
                "this fit was streamed (by an Accumulator or Dask) and kept only the triangular factor, "
                "not the rows, so it has no per-row results; use predict() on the rows, or fastwls.fit"
            )
        return self.source

    @cached_property
    def normed(self) -> Results:
        return self.results if self.results.norm is not None else self.sample.solve(Detail.NORMS)

    @cached_property
    def detailed(self) -> Results:
        return self.results if self.results.inverse is not None else self.sample.solve(Detail.COVARIANCE)

    @cached_property
    def nobs(self) -> Any:
        if self.model.frequency:
            return self.sample.sum_rows(self.sample.weights).astype(np.int64)
        return self.results.nobs

    @property
    def df_resid(self) -> Any:
        return self.nobs - self.results.rank

    @property
    def test_df(self) -> Any:
        """The denominator's degrees of freedom in t and F tests; None under a known scale."""
        if self.sandwich:
            return self.sandwich.df
        return self.df_resid if self.model.scale is None else None

    @cached_property
    def deviation(self) -> Any:
        """sqrt(scale) / 2**exponent, which turns Results.spread into standard errors."""
        if self.model.scale is None:
            return np.where(self.df_resid > 0, self.normed.norm / np.sqrt(self.df_resid), np.nan)
        return np.ldexp(math.sqrt(self.model.scale), -self.normed.exponent) + 0 * self.normed.norm

    @property
    def rss(self) -> Any:
        return np.square(np.ldexp(self.normed.norm, self.normed.exponent))

    @property
    def scale(self) -> Any:
        if self.model.scale is None:
            return np.square(np.ldexp(self.deviation, self.normed.exponent))
        return np.full(np.shape(self.results.rank), self.model.scale)

    @cached_property
    def sandwich(self) -> Sandwich | None:
        return estimate_sandwich(self.sample, self.robust, self.model.frequency) if self.robust else None

    @cached_property
    def covariance(self) -> Covariance:
        if self.sandwich:  # it brings its own inverse and scale, so neither needs another solve
            return Covariance(self.results, None, self.sandwich)
        return Covariance(self.detailed, self.deviation, None)

    @cached_property
    def stderr(self) -> Array:
        if self.robust:
            return self.covariance.deviations(None)
        stderr: Array = self.detailed.spread * self.deviation[..., None]
        return stderr

    @cached_property
    def totals(self) -> Totals:
        return self.source.totals if isinstance(self.source, Streamed) else self.source.totals()

    @property
    def df_model(self) -> Any:
        return self.results.rank - self.totals.has_constant.astype(int)

    @cached_property
    def total_norm(self) -> Any:
        """The null model's residual norm, in this model's units; NaN if there is nothing to explain."""
        norm = np.ldexp(self.totals.norm, self.totals.exponent - self.normed.exponent)
        return np.where(norm > 0, np.maximum(norm, self.normed.norm), np.nan)

    @property
    def unexplained(self) -> Any:
        return np.square(self.normed.norm / self.total_norm)

    @cached_property
    def fvalue(self) -> Any:
        if self.robust:
            constant = np.where(self.totals.has_constant[..., None], self.totals.constant, 0)
            statistic = self.covariance.distance_from_constant(self.results.coef, constant)
        else:
            statistic = np.square(self.total_norm / self.deviation) * (1 - self.unexplained)
        return np.where(self.df_model > 0, statistic / self.df_model, np.nan)

    @cached_property
    def loglik(self) -> Any:
        log_weights = 0
        if not self.model.frequency:
            log_weights = (
                self.source.log_weight_sum
                if isinstance(self.source, Streamed)
                else self.source.log_weight_sum()
            )
        log_rss = 2 * (np.log(self.normed.norm) + math.log(2) * self.normed.exponent)
        return (log_weights - self.nobs * (log_rss + np.log(np.divide(2 * np.pi, self.nobs)) + 1)) / 2

    @property
    def cond(self) -> Any:
        return self.covariance.condition() + 0 * self.normed.norm

    def design(self, X: Array) -> Array:
        return with_intercept(X) if self.model.intercept else X

    @cached_property
    def fitted(self) -> Array:
        coef = self.sample.by_row(self.results.coef, 1)
        slopes = np.einsum("...j,...j->...", self.sample.observed.X, coef[..., self.model.intercept :])
        fitted: Array = slopes + coef[..., 0] if self.model.intercept else slopes
        return fitted

    @cached_property
    def influence(self) -> tuple[Array, Array]:
        return self.sample.influence(lambda: self.detailed)

    @cached_property
    def resid(self) -> Array:
        # The solver's residuals are free of the cancellation in y - fitted, but only present rows have one.
        exact, sample = self.influence[0], self.sample
        if sample.observed is sample.problem and not np.isnan(exact).any():
            return exact
        plain: Array = sample.observed.y - self.fitted
        return np.where(np.isnan(exact), plain, exact) if sample.observed is sample.problem else plain

    @cached_property
    def weighted_resid(self) -> Array:
        weights = self.sample.resolved.plain_weights()
        return np.where(weights > 0, self.influence[0] * np.sqrt(weights), 0)

    @cached_property
    def slack(self) -> Array:
        """1 - leverage; with frequencies, of one copy of the row."""
        return (
            1 - (1 - self.influence[1]) / self.sample.weights if self.model.frequency else self.influence[1]
        )

    @cached_property
    def standardized(self) -> Array:
        sample = self.sample
        roots = 1.0 if self.model.frequency else np.sqrt(sample.resolved.plain_weights())
        exponent = np.nan_to_num(sample.by_row(self.normed.exponent)).astype(int)
        scaled = self.influence[0] * np.ldexp(roots, -exponent) / sample.by_row(self.deviation)
        return np.where(self.slack > 0, scaled / np.sqrt(self.slack), np.nan)

    @property
    def studentized(self) -> Array:
        if self.model.scale is not None:
            return self.standardized
        df = self.sample.by_row(self.df_resid)
        return np.where(
            df > 1,
            self.standardized * np.sqrt((df - 1) / np.maximum(df - np.square(self.standardized), 0)),
            np.nan,
        )

    @property
    def cooks_distance(self) -> Array:
        distance: Array = (
            np.square(self.standardized)
            * (1 - self.slack)
            / (self.slack * self.sample.by_row(self.results.rank))
        )
        return distance
