"""The commonest members of one ordinary fit, from Python floats.

FitState's formulas serve any batch, and on a tiny fit their array calls cost many times the solve. Each
function here returns what FitState would, or None for a fit that needs more care.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._data.rows import FitData
from .._data.totals import find_constant
from .._inference.exactness import may_be_exact
from .._inference.state import FitState
from .._input.problem import Problem
from .._native import Array, Detail, SolveOptions
from .._solving.members import Solved, solve_members

# With more rows the passes over them are the cost, and FitState shares those among its members.
_FEW_ROWS = 1000
_MODERATE = 2.0**60  # a standard error whose square even float32 holds, so that NumPy has nothing to warn of


def _deviation(state: FitState) -> float | None:
    """FitState.deviation, of a single fit whose covariance is at hand and is not robust."""
    results, model = state.results, state.model
    norm = results.residual_norm
    if (
        type(norm) is not float
        or type(state) is not FitState
        or results.unit_stderr is None
        or model.frequency
        or state.robust
        or state.decay
        or model.side
    ):
        return None
    if model.scale is not None:
        return None if results.exponent else math.sqrt(model.scale)
    df = results.nobs - results.rank
    return norm / math.sqrt(df) if df > 0 else None


def _is_inexact(state: FitState) -> bool:
    """Whether it is a single fit whose residuals are clearly more than rounding."""
    results = state.results
    return (
        type(state.source) is FitData
        and type(results.residual_norm) is float
        and not state.model.side
        and not may_be_exact(results)
    )


def _penalised_stderr(state: FitState) -> Array | None:
    results, model = state.results, state.model
    if type(results.rank) is not int or results.rank < len(results.coef) or model.frequency or state.robust:
        return None
    with np.errstate(all="ignore"):
        if model.scale is not None or type(state) is not FitState or not (smoother := state.smoother):
            return None
        df, (factor, root) = float(smoother.residual_trace), smoother.loadings
        squares = np.square(factor.dot(root)).sum(axis=1)
    if not df > 0 or not _MODERATE**-2 < min(listed := squares.tolist()) <= max(listed) < _MODERATE**2:
        return None
    errors: Array = np.sqrt(squares) * (smoother.with_norms.residual_norm / math.sqrt(df))
    return errors


def stderr(state: FitState) -> Array | None:
    if state.model.side:
        return _penalised_stderr(state)
    deviation = _deviation(state)
    return None if deviation is None else state.results.unit_stderr * deviation


def cov(state: FitState) -> Array | None:
    results, deviation = state.results, _deviation(state)
    if deviation is None or not 0 < results.rank == len(results.coef):
        return None
    errors = results.unit_stderr.tolist()
    if not 1 / _MODERATE < min(errors) * deviation <= max(errors) * deviation < _MODERATE:
        return None
    loadings = results.cov_factor * deviation
    product: Array = loadings.dot(loadings.T)  # which NumPy makes exactly symmetric
    return product


def tested_stderr(state: FitState) -> Array | None:
    """The standard errors, if no coefficient needs to be checked for being only rounding."""
    return stderr(state) if _is_inexact(state) else None


def _null_fit(problem: Problem, centred: bool) -> Solved:
    options = SolveOptions(sigma=problem.options.sigma, intercept=centred)
    return solve_members(Problem(problem.X[:, :0], problem.y, problem.weights, options), Detail.NORMS)


def r2(state: FitState) -> Any:
    results = state.results
    if type(state.source) is not FitData or type(results.rank) is not int or state.model.side:
        return None
    problem = state.source.problem
    if results.nobs < len(problem.y):
        return None
    if results.rank == results.nobs:  # the columns span everything, the constant included
        return np.float64(1) if _null_fit(problem, True).residual_norm > 0 else None
    if results.nobs > _FEW_ROWS or not _is_inexact(state):
        return None

    def regress_ones(intercept: bool) -> Solved:
        options = SolveOptions(intercept=intercept, epsilon=problem.options.epsilon)
        return solve_members(Problem(problem.X, np.ones(results.nobs), None, options), Detail.NORMS)

    centred = state.model.intercept or bool(find_constant(regress_ones, problem.column_epsilon).is_spanned)
    null = _null_fit(problem, centred)
    if null.exponent != results.exponent or not null.residual_norm > results.residual_norm:
        return None
    return 1 - np.square(results.residual_norm / null.residual_norm)
