"""The numbers behind a Fit of rolling windows, where FitState would reread every window or knows no decay."""

from __future__ import annotations

import weakref
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data.rows import FitData
from .._data.side import has_penalty
from .._data.totals import Constant, Totals, totals_of, totals_of_rows
from .._data.windows import Filling, Windows
from .._input.problem import Problem
from .._native import Array, Detail, SideConditions, SolveOptions
from .._solving.members import Solved
from .covariance import Covariance, Sandwich
from .decay import Fading, unit_loadings
from .diagnostics import Diagnostics
from .exactness import Exactness, even_weights, exactness_of, may_be_exact
from .robust import Robust, estimate_sandwich
from .smoother import Loadings, Smoother
from .state import FitState, Model

# Windows up to this long are reread: that costs no more than the multiprecision which equalities would need
# for a penalty's filling, and lets each judge an exact fit by its own typical response.
_SHORT_WINDOW = 1000
# nobs less the sum of the leverages has lost two digits by here, and is summed from its own terms instead.
_LEAST_SUBTRACTED_FREEDOM = 0.01


class WindowState(FitState):
    def __init__(self, model: Model, windows: Windows, results: Solved) -> None:
        self.model, self.source, self.windows, self.results = model, windows, windows, results
        self.fades = bool(windows.rule.halflife)

    def with_robust(self, robust: Robust) -> FitState:
        if self.fades and (self.model.frequency or robust.labels):
            raise ValueError(
                "a fit with a halflife has robust errors by row or over lags, but not with frequency=True, "
                "cluster, by or time, whose counts would take faded rows for whole ones"
            )
        other = WindowState(self.model, self.windows, self.results)
        other.robust = robust
        return other

    @cached_property
    def filling(self) -> Filling:
        """Standard errors need neither F nor the root, which would take most of the time and memory."""
        return self.windows.fill(with_root=False)

    @cached_property
    def rooted_filling(self) -> Filling:
        return self.windows.fill(with_root=True)

    @property
    def _is_filled(self) -> bool:
        return self.fades or isinstance(self.smoother, _WindowSmoother)

    @cached_property
    def with_norms(self) -> Solved:
        return self.results if self.results.residual_norm is not None else self.windows.solve(Detail.NORMS)

    @cached_property
    def with_covariance(self) -> Solved:
        return self.rooted_filling.results if self._is_filled else super().with_covariance

    @cached_property
    def decay(self) -> Fading | None:  # type: ignore[override]
        return _WindowDecay(self) if self.fades else None

    @cached_property
    def smoother(self) -> Smoother | None:
        if not (side := self.side) or not has_penalty(side):
            return None
        has_lanes = side.matrix is None and self.windows.problem.options.rcond is None
        if has_lanes or self.fades or self.windows.layout.longest > _SHORT_WINDOW:
            return _WindowSmoother(self, side)
        return Smoother(self.windows, side)

    @cached_property
    def sandwich(self) -> Sandwich | None:
        if not (self.robust and self.decay):
            return super().sandwich
        # HC1's n / (n - p) becomes sum(D) over the expected rss.
        df = self.decay.test_df(self.results)
        sandwich = estimate_sandwich(
            self.windows, self.robust, False, df * self.decay.sum / self._freedom, df
        )
        return sandwich._replace(floor=np.where(self.is_exact, -1, sandwich.floor))

    def loadings(self) -> Loadings:
        """In the units of with_norms."""
        filling = self.rooted_filling
        excess = np.expand_dims(self.with_norms.exponent - filling.results.exponent, (-1, -2))
        return Loadings(np.ldexp(filling.results.cov_factor, excess), filling.root)

    @cached_property
    def covariance(self) -> Covariance:
        if self.robust or not self._is_filled:
            return super().covariance
        epsilon = np.append([0.0] * self.model.intercept, self.given.column_epsilon)  # type: ignore[arg-type]
        return Covariance(
            self.rooted_filling.results,
            self.deviation,
            unit_loadings(*self.loadings()),
            epsilon,
            self.equalities,
        )

    @cached_property
    def stderr(self) -> Array:
        if self.robust or not self._is_filled:
            return super().stderr
        results, freedom = self.filling.results, self._freedom
        if self.model.scale is None:
            deviation = np.where(freedom > 0, results.residual_norm / np.sqrt(freedom), np.nan)
        else:
            deviation = np.ldexp(np.sqrt(self.model.scale), -results.exponent)
        stderr: Array = self.filling.spread * deviation[..., None]
        return stderr

    @cached_property
    def exactness(self) -> Exactness | None:
        if not np.any(candidates := may_be_exact(self.with_norms)):
            return None
        if not self.fades and self.windows.layout.longest <= _SHORT_WINDOW:
            return super().exactness
        if not np.any(candidates := candidates & (self.df_resid > 0)):
            return None
        windows = self.windows.without_decay
        even = windows.resolved._replace(weights=even_weights(windows.resolved))
        mean = even._replace(X=even.X[..., :0], options=SolveOptions(intercept=True))
        return exactness_of(windows.solve(Detail.COVARIANCE, even), windows.solve(Detail.NORMS, mean)).among(
            candidates
        )

    @cached_property
    def totals(self) -> Totals:
        windows, problem = self.windows, self.windows.resolved
        if not self.fades or self.model.intercept:
            return totals_of_rows(windows)
        # Whether the columns span a constant is no matter of weights.
        even = totals_of_rows(windows.without_decay)
        return totals_of(
            problem.columns,
            Constant(even.has_constant, even.constant),
            lambda centred: windows.solve(
                Detail.NORMS,
                problem._replace(X=windows.null_design()[..., : int(centred)], options=SolveOptions()),
            ),
        )


class _WindowDecay(Fading):
    """Each part takes a pass over the rows, and is computed on first use."""

    def __init__(self, state: WindowState) -> None:
        self.state, self.windows = weakref.proxy(state), state.windows
        self.counts = self.windows.weights if state.model.frequency else self.windows.weights > 0

    @cached_property
    def sum(self) -> Any:
        return self.windows.faded_sums(self.counts, 1)

    @cached_property
    def square_sum(self) -> Any:
        return self.windows.faded_sums(self.counts, 2)

    @cached_property
    def mean(self) -> Any:
        weights = self.windows.weights / self.windows.weights.max()  # so that no sum overflows
        return self.windows.faded_sums(weights, 2) / self.windows.faded_sums(weights, 1)

    @cached_property
    def idle(self) -> Any:
        return self.windows.idle

    @property
    def trace(self) -> Any:
        return self.state.filling.trace


class _Freedom(NamedTuple):
    residual_trace: Array


class _WindowSmoother(Smoother):
    def __init__(self, state: WindowState, side: SideConditions) -> None:
        self.state, self.data, self.side, self._found = weakref.proxy(state), state.windows, side, None

    @cached_property
    def trace(self) -> Any:
        return self.state.filling.leverage_sum

    @cached_property
    def residual_trace(self) -> Any:
        def summed(batch: Problem) -> _Freedom:
            return _Freedom(Smoother(FitData(batch), self.side).residual_trace)

        left = self.state.results.nobs - self.trace
        if not (cancels := left < _LEAST_SUBTRACTED_FREEDOM).any():
            return left
        return np.where(cancels, self.data.map_given(summed, cancels).residual_trace, left)

    @cached_property
    def with_norms(self) -> Solved:
        norms: Solved = self.state.with_norms
        return norms

    @cached_property
    def loadings(self) -> Loadings:
        loadings: Loadings = self.state.loadings()
        return loadings


class FadedDiagnostics(Diagnostics):
    """Under decay a residual's variance is not 1 - leverage, and leaving out a row has no simple effect."""

    @cached_property
    def standardized(self) -> Array:
        return np.full(self.data.problem.row_shape, np.nan)

    @property
    def studentized(self) -> Array:
        return self.standardized
