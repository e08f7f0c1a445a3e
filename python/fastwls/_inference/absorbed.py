"""The numbers behind a fit with absorbed effects, where they differ from the solved problem's."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from .._data.absorbed import Absorbed
from .._data.side import has_penalty
from .._data.totals import Totals
from .._input.problem import Problem
from .._native import Detail, SolveOptions
from .._solving.members import Solved, joined, solve_members
from .exactness import Exactness, even_weights, exactness_of, may_be_exact
from .smoother import Smoother
from .state import FitState

# Absorbing leaves errors of up to 2^-40 of each column, which is this many times the solver's own round-off.
_ABSORBING_ERROR = 2.0**12
_COARSEST = 2.0**-10  # under a larger epsilon, any function of the coefficients would pass as estimable


def _without_columns(problem: Problem, *, intercept: bool = False) -> Solved:
    empty = problem._replace(X=problem.X[..., :0], options=SolveOptions(intercept=intercept))
    return solve_members(empty, Detail.NORMS)


def _with_roundoff(results: Solved, roundoff: Any) -> Solved:
    return replace(joined([results], itemgetter(0)), roundoff=roundoff)


class AbsorbedState(FitState):
    """The null model of `totals`, and so of the F test, has the effects and no slopes."""

    source: Absorbed

    @property
    def given(self) -> Problem:
        """A relation among the columns is only as precise as what the effects leave of them."""
        problem = self.source.problem
        return problem.with_options(epsilon=np.minimum(problem.column_epsilon, _COARSEST))

    @cached_property
    def smoother(self) -> Smoother | None:
        return Smoother(self.source, self.side) if self.side and has_penalty(self.side) else None

    @property
    def free_parameters(self) -> Any:
        return super().free_parameters + self.source.rank

    @property
    def parameters(self) -> Any:
        return super().parameters + self.source.rank * self.is_penalised

    @property
    def _freedom(self) -> Any:
        return super()._freedom - self.source.rank * self.is_penalised

    @property
    def df_model(self) -> Any:
        return self.parameters - self.source.rank

    @cached_property
    def totals(self) -> Totals:
        null = _without_columns(self.source.problem)
        return Totals(np.False_, np.zeros(self.source.problem.columns), null.residual_norm, null.exponent)

    @cached_property
    def total_norm(self) -> Any:
        return np.where(self.exactness.is_flat if self.exactness else False, np.nan, super().total_norm)

    @property
    def r2_within(self) -> Any:
        return 1 - self.unexplained

    @cached_property
    def r2(self) -> Any:
        data, norm = self.source, self.with_norms.residual_norm
        mean = _without_columns(data.problem._replace(y=data.observed.y), intercept=True)
        total = np.ldexp(mean.residual_norm, mean.exponent - self.with_norms.exponent)
        total = total if self.model.side else np.maximum(total, norm)
        return np.where(mean.residual_norm > mean.roundoff, 1 - np.square(norm / total), np.nan)

    @property
    def r2_adj(self) -> Any:
        freedom = self._freedom
        return np.where(freedom > 0, 1 - (1 - self.r2) * (self.nobs - 1) / freedom, np.nan)

    @cached_property
    def exactness(self) -> Exactness | None:
        """`is_flat` says that the effects alone give y."""
        data, results = self.source, self.with_norms
        roundoff = _ABSORBING_ERROR * results.roundoff + data.rounding(results.coef, results.exponent)
        candidates = may_be_exact(_with_roundoff(results, roundoff)) & (self.df_resid > 0)
        if not np.any(candidates):
            return None
        even = data.reweighted(even_weights(data.problem._replace(y=data.observed.y)))
        problem = even.absorbed_again()
        fit, null = solve_members(problem, Detail.COVARIANCE), _without_columns(problem)
        return exactness_of(
            _with_roundoff(fit, fit.roundoff + even.rounding(fit.coef, fit.exponent)),
            _with_roundoff(null, even.rounding(np.zeros_like(fit.coef), null.exponent)),
        ).among(candidates)
