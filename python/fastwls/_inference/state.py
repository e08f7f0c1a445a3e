"""The numbers behind a Fit, in the extension's layout and in float64. Each is computed on first use."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data.rows import FitData, Totals, with_intercept
from .._native import Array, Detail
from .._solving.members import Solved
from .covariance import Covariance, Sandwich
from .exactness import Exactness, examine_rows, may_be_exact
from .robust import Robust, estimate_sandwich

# Taking a row's part from rss leaves seven of its ten digits at this share. Below it the other rows are
# fitted afresh.
_LEAST_SHARE_LEFT = 1e-3


class NoRowsError(AttributeError, ValueError):
    """A per-row result was asked of a fit that kept no rows."""


class Model(NamedTuple):
    """What a fit was asked for."""

    names: tuple[Any, ...] | None = None  # of the data frame's columns
    intercept: bool = False
    has_responses: bool = False
    is_float32: bool = False  # the results are
    is_weighted: bool = False
    scale: float | None = None  # None if estimated
    frequency: bool = False


class Streamed(NamedTuple):
    """Stands in for the rows of a fit that saw them only once."""

    totals: Totals
    log_weight_sum: Any
    exactness: Exactness | None


class FitState:
    robust: Robust | None = None

    def __init__(self, model: Model, source: FitData | Streamed, results: Solved) -> None:
        self.model, self.source, self.results = model, source, results

    def with_robust(self, robust: Robust) -> FitState:
        other = FitState(self.model, self.source, self.results)
        other.robust = robust
        return other

    @property
    def sample(self) -> FitData:
        if isinstance(self.source, Streamed):
            raise NoRowsError(
                "this fit was streamed (by an Accumulator or Dask) and kept only the triangular factor, "
                "not the rows, so it has no per-row results; use predict() on the rows, or fastwls.fit"
            )
        return self.source

    @cached_property
    def normed(self) -> Solved:
        return self.results if self.results.residual_norm is not None else self.sample.solve(Detail.NORMS)

    @cached_property
    def detailed(self) -> Solved:
        return self.results if self.results.cov_factor is not None else self.sample.solve(Detail.COVARIANCE)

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
        """sqrt(scale) / 2**exponent, which turns Results.unit_stderr into standard errors."""
        if self.model.scale is None:
            return np.where(self.df_resid > 0, self.normed.residual_norm / np.sqrt(self.df_resid), np.nan)
        return np.ldexp(math.sqrt(self.model.scale), -self.normed.exponent) + 0 * self.normed.residual_norm

    @property
    def rss(self) -> Any:
        return np.square(np.ldexp(self.normed.residual_norm, self.normed.exponent))

    @property
    def scale(self) -> Any:
        if self.model.scale is None:
            return np.square(np.ldexp(self.deviation, self.normed.exponent))
        return np.full(np.shape(self.results.rank), self.model.scale)

    @cached_property
    def sandwich(self) -> Sandwich | None:
        if not self.robust:
            return None
        sandwich = estimate_sandwich(self.sample, self.robust, self.model.frequency)
        # In an exact fit a variance of zero is the truth.
        return sandwich._replace(floor=np.where(self.is_exact, -1, sandwich.floor))

    @cached_property
    def covariance(self) -> Covariance:
        if self.sandwich:  # it brings its own inverse and scale, so neither needs another solve
            return Covariance(self.results, None, self.sandwich)
        return Covariance(self.detailed, self.deviation, None)

    @cached_property
    def stderr(self) -> Array:
        if self.robust:
            return self.covariance.deviations(None)
        stderr: Array = self.detailed.unit_stderr * self.deviation[..., None]
        return stderr

    @cached_property
    def exactness(self) -> Exactness | None:
        """None if no member is near to exact."""
        if isinstance(self.source, Streamed):
            return self.source.exactness
        # Whitening can magnify rounding without limit.
        candidates = may_be_exact(self.normed) | (self.source.observed is not self.source.problem)
        if not np.any(candidates):
            return None
        return Exactness(*self.source.map_given(examine_rows, candidates)).among(candidates)

    @property
    def is_exact(self) -> Any:
        return self.exactness.is_exact if self.exactness else np.zeros(np.shape(self.results.rank), bool)

    @property
    def tested_exactness(self) -> Exactness | None:
        """Under a known scale the tests use no residuals, so an exact fit is like any other."""
        return self.exactness if self.model.scale is None or self.robust else None

    @cached_property
    def tested_coef(self) -> Array:
        """The coefficients, with zero for those that are only rounding."""
        exactness = self.tested_exactness
        return np.where(exactness.vanishes(None), 0, self.results.coef) if exactness else self.results.coef

    @cached_property
    def tvalues(self) -> Array:
        exactness, ratio = self.tested_exactness, self.results.coef / self.stderr
        return np.where(exactness.vanishes(None), np.nan, ratio) if exactness else ratio

    def wald(self, L: Array, value: Array) -> tuple[Array, Array]:
        """Return chi-squared for L @ coef == value, and the number of independent restrictions."""
        statistic, count = self.covariance.wald(L, self.results.coef @ L.T - value)
        if exactness := self.tested_exactness:
            is_false = ~exactness.vanishes(L, value).all(axis=-1) & ~np.isnan(
                self.covariance.deviations(L)
            ).any(axis=-1)
            statistic = np.where(exactness.is_exact, np.where(is_false, np.inf, np.nan), statistic)
            count = np.where(exactness.is_exact, np.linalg.matrix_rank(L), count)
        return statistic, count

    @cached_property
    def totals(self) -> Totals:
        return self.source.totals if isinstance(self.source, Streamed) else self.source.totals()

    @property
    def df_model(self) -> Any:
        return self.results.rank - self.totals.has_constant.astype(int)

    @cached_property
    def total_norm(self) -> Any:
        """The null model's residual norm, in this model's units; NaN if there is nothing to explain."""
        norm = np.ldexp(self.totals.residual_norm, self.totals.exponent - self.normed.exponent)
        is_flat = self.exactness.is_flat & self.totals.has_constant if self.exactness else np.False_
        return np.where((norm > 0) & ~is_flat, np.maximum(norm, self.normed.residual_norm), np.nan)

    @property
    def unexplained(self) -> Any:
        return np.square(self.normed.residual_norm / self.total_norm)

    @cached_property
    def fvalue(self) -> Any:
        if self.robust:
            constant = np.where(self.totals.has_constant[..., None], self.totals.constant, 0)
            statistic = self.covariance.distance_from_constant(self.results.coef, constant)
            statistic = np.where(self.is_exact, np.inf * self.total_norm, statistic)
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
        if self.model.scale is not None:
            return (log_weights - self.nobs * math.log(2 * math.pi * self.model.scale) - self.chi2) / 2
        log_rss = 2 * (np.log(self.normed.residual_norm) + math.log(2) * self.normed.exponent)
        return (log_weights - self.nobs * (log_rss + np.log(np.divide(2 * np.pi, self.nobs)) + 1)) / 2

    @property
    def chi2(self) -> Any:
        return np.square(self.normed.residual_norm / self.deviation) * (
            np.nan if self.model.scale is None else 1
        )

    @property
    def cond(self) -> Any:
        return self.covariance.condition() + 0 * self.normed.residual_norm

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
    def one_minus_leverage(self) -> Array:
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
        defined = self.one_minus_leverage > 0
        if self.model.scale is None and self.exactness:
            defined &= sample.by_row(self.is_exact) == 0
        return np.where(defined, scaled / np.sqrt(self.one_minus_leverage), np.nan)

    @property
    def studentized(self) -> Array:
        if self.model.scale is not None:
            return self.standardized
        sample = self.sample
        df = np.broadcast_to(sample.by_row(self.df_resid), self.standardized.shape)
        left = np.where(df > 1, 1 - np.square(self.standardized) / df, np.nan)  # of rss, without the row
        studentized: Array = self.standardized * np.sqrt((df - 1) / df / left)
        if (outlying := left < _LEAST_SHARE_LEFT).any():
            rest = sample.solve_without(np.nonzero(outlying), self.model.frequency)
            norm, exponent = (
                np.broadcast_to(sample.by_row(part), df.shape)[outlying]
                for part in (self.normed.residual_norm, self.normed.exponent)
            )
            ratio = np.ldexp(norm / rest.residual_norm, exponent.astype(int) - rest.exponent)
            studentized[outlying] = self.standardized[outlying] * np.sqrt(1 - 1 / df[outlying]) * ratio
        return studentized

    @property
    def cooks_distance(self) -> Array:
        distance: Array = (
            np.square(self.standardized)
            * (1 - self.one_minus_leverage)
            / (self.one_minus_leverage * self.sample.by_row(self.results.rank))
        )
        return distance
