"""The numbers behind a Fit, in the extension's layout and in float64. Each is computed on first use."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data.partitions import Partition
from .._data.rows import FitData, with_intercept
from .._data.side import broadcastable, has_penalty, penalised_members
from .._data.totals import Totals, totals_of_rows
from .._input.axes import KnownAxes
from .._input.problem import Problem
from .._native import Array, Detail, SideConditions
from .._solving.members import Solved
from .covariance import Covariance, Sandwich, Wald
from .decay import Decay
from .equalities import Equalities, null_model, with_those_of_penalty
from .exactness import Exactness, examine_rows, may_be_exact
from .robust import Robust, estimate_sandwich
from .smoother import Smoother
from .wide_smoother import WideSmoother, is_wide_ridge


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
    side: SideConditions | None = None  # the penalty and the equalities


class Streamed(NamedTuple):
    """Stands in for the rows of a fit that saw them only once."""

    totals: Totals
    log_weight_sum: Any
    exactness: Exactness | None
    column_epsilon: Array | None = None  # None stands for float64
    known_axes: KnownAxes | None = None


class FitState:
    robust: Robust | None = None

    def __init__(
        self, model: Model, source: FitData | Streamed, results: Solved, decay: Decay | None = None
    ) -> None:
        self.model, self.source, self.results, self.decay = model, source, results, decay

    def with_robust(self, robust: Robust) -> FitState:
        other = type(self)(self.model, self.source, self.results, self.decay)
        other.robust = robust
        return other

    @property
    def data(self) -> FitData:
        if isinstance(self.source, Streamed):
            raise NoRowsError(
                "this fit was streamed (by an Accumulator or Dask) and kept only the triangular factor, "
                "not the rows, so it has no per-row results; use predict() on the rows, or fastwls.fit"
            )
        return self.source

    @property
    def given(self) -> Problem | Streamed:
        """What knows the columns' precision and the labelled axes."""
        return self.source if isinstance(self.source, Streamed) else self.source.observed

    @cached_property
    def with_norms(self) -> Solved:
        if self.results.residual_norm is not None:
            return self.results
        return self.smoother.with_norms if self.smoother else self.data.solve(Detail.NORMS)

    @cached_property
    def with_covariance(self) -> Solved:
        return self.results if self.results.cov_factor is not None else self.data.solve(Detail.COVARIANCE)

    @cached_property
    def nobs(self) -> Any:
        if self.model.frequency:
            return self.data.sum_rows(self.data.weights).astype(np.int64)
        return self.results.nobs

    @property
    def rank(self) -> Any:
        """A member whose equalities contradict each other has none."""
        return self.results.rank if self.model.side is None else np.maximum(self.results.rank, 0)

    @cached_property
    def side(self) -> SideConditions | None:
        """With arrays that broadcast over the members."""
        if self.model.side is None:
            return None
        return broadcastable(
            self.data.problem.options.side, np.ndim(self.results.rank) - isinstance(self.data, Partition)
        )

    @cached_property
    def equalities(self) -> Equalities | None:
        side = self.side
        return None if side is None or side.matrix is None else Equalities(side.matrix, side.epsilon)

    @cached_property
    def smoother(self) -> Smoother | WideSmoother | None:
        """None unless there is a penalty."""
        if not (side := self.side) or not has_penalty(side):
            return None
        is_plain = isinstance(self.data.problem.X, np.ndarray) and not self.model.frequency
        if side.ridge is not None and is_plain and is_wide_ridge(self.data, side, self.rank):
            return WideSmoother(self.data, side.ridge)
        return Smoother(self.data, side)

    @cached_property
    def is_penalised(self) -> Any:
        """For each member that has a solution."""
        return self.side is not None and penalised_members(self.side) & (self.results.rank > 0)

    @property
    def free_parameters(self) -> Any:
        if self.model.side is None or self.equalities is None:
            return self.results.rank
        return np.maximum(self.results.rank - self.equalities.count, 0)

    @property
    def parameters(self) -> Any:
        """The effective number, which is the sum of the leverages."""
        if not self.smoother:
            return self.free_parameters
        return np.where(self.is_penalised, self.smoother.trace, self.free_parameters)

    @property
    def df_resid(self) -> Any:
        return self._freedom * self.decay.idle if self.decay else self._freedom

    @property
    def _freedom(self) -> Any:
        """The expected square of the residual's length, over the scale."""
        if self.decay:
            return self.decay.freedom(self.results)
        if self.model.side is None or not self.smoother:
            return self.nobs - self.free_parameters
        effective = self.nobs - self.results.nobs + self.smoother.residual_trace
        return np.where(self.is_penalised, effective, self.nobs - self.free_parameters)

    @property
    def test_df(self) -> Any:
        """The denominator's degrees of freedom in t and F tests; None under a known scale."""
        if self.sandwich:
            return self.sandwich.df
        if self.model.scale is not None:
            return None
        return self.decay.test_df(self.results) if self.decay else self.df_resid

    @cached_property
    def deviation(self) -> Any:
        """sqrt(scale) / 2**exponent, which turns Results.unit_stderr into standard errors."""
        if self.model.scale is None:
            freedom = self._freedom
            return np.where(freedom > 0, self.with_norms.residual_norm / np.sqrt(freedom), np.nan)
        return (
            np.ldexp(math.sqrt(self.model.scale), -self.with_norms.exponent)
            + 0 * self.with_norms.residual_norm
        )

    @property
    def rss(self) -> Any:
        return np.square(np.ldexp(self._residual_norm, self.with_norms.exponent))

    @property
    def _residual_norm(self) -> Any:
        norm = self.with_norms.residual_norm
        return norm * np.sqrt(self.decay.idle) if self.decay else norm

    @property
    def scale(self) -> Any:
        if self.model.scale is None:
            return np.square(np.ldexp(self.deviation, self.with_norms.exponent))
        return np.full(np.shape(self.results.rank), self.model.scale)

    @cached_property
    def sandwich(self) -> Sandwich | None:
        if not self.robust:
            return None
        sandwich = estimate_sandwich(self.data, self.robust, self.model.frequency, self.nobs, self.df_resid)
        # In an exact fit a variance of zero is the truth.
        return sandwich._replace(floor=np.where(self.is_exact, -1, sandwich.floor))

    @cached_property
    def covariance(self) -> Covariance:
        stored = self.given.column_epsilon
        epsilon = 0.0 if stored is None else np.append([0.0] * self.model.intercept, stored)
        if self.sandwich:  # it brings its own factor and scale, so neither needs another solve
            return Covariance(self.results, None, self.sandwich, epsilon, self.equalities)
        if self.smoother:
            return Covariance(self.results, self.deviation, self.smoother.loadings, epsilon, self.equalities)
        loadings = self.decay.loadings(self.with_covariance) if self.decay else None
        return Covariance(
            self.with_covariance, self._covariance_deviation, loadings, epsilon, self.equalities
        )

    @property
    def _covariance_deviation(self) -> Any:
        """`deviation` in the units of with_covariance, which equalities can make differ from with_norms'."""
        if self.with_covariance is self.with_norms:
            return self.deviation
        return np.ldexp(self.deviation, self.with_norms.exponent - self.with_covariance.exponent)

    @cached_property
    def stderr(self) -> Array:
        if self.robust or self.smoother or self.decay:
            return self.covariance.deviations(None)
        stderr: Array = self.with_covariance.unit_stderr * self._covariance_deviation[..., None]
        return stderr

    @cached_property
    def exactness(self) -> Exactness | None:
        """None if no member is near to exact."""
        if isinstance(self.source, Streamed):
            return self.source.exactness
        # Whitening can magnify rounding without limit.
        candidates = may_be_exact(self.with_norms) | (self.source.observed is not self.source.problem)
        candidates &= self.df_resid > 0
        if not np.any(candidates):
            return None
        return self.source.map_given(examine_rows, candidates).among(candidates)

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
        if self.equalities:  # a coefficient that they fix was not estimated
            ratio = np.where(self.covariance.cov_factor.any(axis=-1), ratio, np.nan)
        return np.where(exactness.vanishes(None), np.nan, ratio) if exactness else ratio

    @cached_property
    def tested_equalities(self) -> Equalities | None:
        side = self.side
        return with_those_of_penalty(self.data, side) if side and has_penalty(side) else self.equalities

    def wald(self, L: Array, value: Array) -> Wald:
        """Test L @ coef == value."""
        equalities = self.tested_equalities
        statistic, count = self.covariance.wald(L, self.results.coef, value, equalities)
        if exactness := self.tested_exactness:
            is_false = ~exactness.vanishes(L, value).all(axis=-1) & ~np.isnan(
                self.covariance.deviations(L)
            ).any(axis=-1)
            independent = equalities.leave_free(L) if equalities else np.linalg.matrix_rank(L)
            is_false &= independent > 0
            statistic = np.where(exactness.is_exact, np.where(is_false, np.inf, np.nan), statistic)
            count = np.where(exactness.is_exact, independent, count)
        return Wald(statistic, count)

    @cached_property
    def totals(self) -> Totals:
        return self.source.totals if isinstance(self.source, Streamed) else totals_of_rows(self.source)

    @property
    def df_model(self) -> Any:
        return self.parameters - self.totals.has_constant.astype(int)

    @cached_property
    def total_norm(self) -> Any:
        """The null model's residual norm, in this model's units; NaN if there is nothing to explain."""
        norm = np.ldexp(self.totals.residual_norm, self.totals.exponent - self.with_norms.exponent)
        is_flat = self.exactness.is_flat & self.totals.has_constant if self.exactness else np.False_
        # Only rounding can leave a fit worse than the null model, unless side conditions exclude that model.
        least = 0 if self.model.side else self.with_norms.residual_norm
        return np.where((norm > 0) & ~is_flat, np.maximum(norm, least), np.nan)

    @property
    def unexplained(self) -> Any:
        return np.square(self.with_norms.residual_norm / self.total_norm)

    @property
    def r2(self) -> Any:
        return 1 - self.unexplained

    @property
    def r2_within(self) -> Any:
        return np.full(np.shape(self.results.rank), np.nan)

    @property
    def r2_adj(self) -> Any:
        freedom = self._freedom
        total = self.decay.total_freedom(self.totals.has_constant) if self.decay else freedom + self.df_model
        return np.where(freedom > 0, 1 - self.unexplained * total / freedom, np.nan)

    @cached_property
    def fvalue(self) -> Any:
        """NaN under a penalty, where it has no F distribution, or if equalities exclude the null model."""
        totals = self.totals
        is_defined = (self.df_model > 0) & np.logical_not(self.is_penalised)
        origin, constant = 0, np.where(totals.has_constant[..., None], totals.constant, 0)
        if self.equalities:
            is_allowed, origin, constant = null_model(self.data, totals.has_constant)
            is_defined = is_defined & is_allowed
        if self.robust or self.decay:
            statistic = self.covariance.distance_from_constant(self.results.coef - origin, constant)
            if exactness := self.tested_exactness:
                statistic = np.where(exactness.is_exact, np.inf * self.total_norm, statistic)
        else:
            statistic = np.square(self.total_norm / self.deviation) * np.maximum(1 - self.unexplained, 0)
        return np.where(is_defined, statistic / self.df_model, np.nan)

    @cached_property
    def loglik(self) -> Any:
        if self.decay:  # which belongs to no likelihood
            return np.full(np.shape(self.results.rank), np.nan)
        log_weights = 0
        if not self.model.frequency:
            log_weights = (
                self.source.log_weight_sum
                if isinstance(self.source, Streamed)
                else self.source.log_weight_sum()
            )
        if self.model.scale is not None:
            return (log_weights - self.nobs * math.log(2 * math.pi * self.model.scale) - self.chi2) / 2
        log_rss = 2 * (np.log(self.with_norms.residual_norm) + math.log(2) * self.with_norms.exponent)
        return (log_weights - self.nobs * (log_rss + np.log(np.divide(2 * np.pi, self.nobs)) + 1)) / 2

    @property
    def chi2(self) -> Any:
        return np.square(self._residual_norm / self.deviation) * (np.nan if self.model.scale is None else 1)

    @property
    def chi2_df(self) -> Any:
        """NaN under decay, where chi2 has no chi-squared distribution."""
        return self.df_resid * np.nan if self.decay else self.df_resid

    @property
    def cond(self) -> Any:
        covariance = (
            Covariance(self.with_covariance, None, None, 0.0, self.equalities)
            if self.smoother or self.decay
            else self.covariance
        )
        return covariance.condition() + 0 * self.with_norms.residual_norm

    def design(self, X: Array) -> Array:
        return with_intercept(X) if self.model.intercept else X
