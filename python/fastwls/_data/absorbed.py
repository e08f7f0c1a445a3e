"""The data of a fit with absorbed effects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._input.dtypes import epsilon_of
from .._input.problem import Problem
from .._native import Array, SolveOptions
from .effects import Effects, Factor, Leverage
from .rows import FitData, Record

_EPSILON = float(np.finfo(float).eps)
_ROUNDINGS = 4  # last places that a value may lose in being summed from effects, and then freed of them


def singleton_rule(frequency: bool) -> _core.Singletons:
    return _core.Singletons.DROPPED_UNLESS_REPEATED if frequency else _core.Singletons.DROPPED


class Absorbed(FitData):
    """`problem` holds X and y less their weighted projections on the factors' dummies.

    Responses that share their weights share one Effects. Otherwise each has its own, and so its own X.
    """

    def __init__(self, observed: Problem, factors: Sequence[Factor], rule: _core.Singletons) -> None:
        self._observed, self.factors = observed, factors
        designs, Y = observed.X if observed.has_responses else observed.X[None], np.atleast_2d(observed.y)
        self._given = designs[0], Y
        each = _distinct_weights(observed, are_apart=len(designs) > 1)
        self.parts = [
            Effects(factors, designs[r % len(designs)], Y if len(each) == 1 else Y[r : r + 1], weights, rule)
            for r, weights in enumerate(each)
        ]
        p, first = observed.columns, self.parts[0]
        epsilon = np.max([_judge_columns(part, observed.column_epsilon) for part in self.parts], axis=0)
        if len(self.parts) > 1:
            table = np.stack([part.residuals for part in self.parts])
            for part, residuals in zip(self.parts, table, strict=True):
                part.residuals = residuals
            X, y, weights = table[..., :p], table[..., p], self._each(lambda part: part.weights)
        elif observed.has_responses:
            X, y, weights = first.residuals[None, :, :p], first.residuals[:, p:].T, first.weights
        else:
            X, y, weights = first.residuals[:, :p], first.residuals[:, p], first.weights
        options = SolveOptions(rcond=observed.options.rcond, epsilon=epsilon, side=observed.options.side)
        super().__init__(observed._replace(X=X, y=y, weights=weights, options=options))
        self.rank = self._each(lambda part: part.rank)  # of the dummies

    @property
    def observed(self) -> Problem:
        return self._observed

    def _each(self, value_of: Callable[[Effects], Any]) -> Any:
        """With a first axis over the responses, if they differ."""
        values = list(map(value_of, self.parts))
        return values[0] if len(values) == 1 else np.array(values)

    def reweighted(self, weights: Array) -> Absorbed:
        return Absorbed(
            self.observed.resolved()._replace(weights=weights), self.factors, _core.Singletons.KEPT
        )

    def absorbed_again(self) -> Problem:
        """Return `problem` without the little of the effects that refinement leaves in it."""
        again = Absorbed(self.problem.with_options(epsilon=None), self.factors, _core.Singletons.KEPT)
        return again.problem._replace(options=self.problem.options)

    def map_without(
        self, function: Callable[[Problem], Record], rows: tuple[Array, ...], one_copy: bool
    ) -> Record:
        """The effects change with the row, so they are absorbed afresh."""

        def with_effects(batch: Problem) -> Record:
            X, Y = self._given
            options = self.observed.resolved().options._replace(side=batch.options.side)
            given = Problem(
                X[None], Y[rows[0] if len(rows) > 1 else 0 * rows[0]], batch.weights, options, True
            )
            return function(Absorbed(given, self.factors, _core.Singletons.KEPT).problem)

        return super().map_without(with_effects, rows, one_copy)

    @cached_property
    def leverage(self) -> Leverage:
        each = [part.leverage() for part in self.parts]
        return (
            each[0]
            if len(each) == 1
            else Leverage(np.array([e.values for e in each]), max(e.error for e in each))
        )

    def absorbed_leverage(self) -> Array:
        return self.leverage.values

    def nested_parameters(self, clusters: Sequence[Array]) -> Any:
        return self._each(lambda part: part.nested_rank(clusters))

    def rounding(self, coef: Array, exponent: Any) -> Any:
        """Return the residual's length, over 2**exponent, that storing an exact y = X coef would leave.

        The solver cannot tell, since the effects held most of the size of y and X.
        """
        p = self.problem.columns
        sizes = self._each(lambda part: part.weighted_size)
        y_size = sizes[..., p:].reshape(np.shape(exponent))
        terms = np.hypot.reduce(sizes[..., :p] * coef, axis=-1, initial=0)
        typical = epsilon_of(self.observed.y.dtype) * y_size + _ROUNDINGS * _EPSILON * (y_size + terms)
        weights = self.resolved.plain_weights()
        heaviest = weights.max(axis=-1, keepdims=True)
        root_total = np.sqrt(heaviest[..., 0]) * np.sqrt((weights / heaviest).sum(axis=-1))
        mantissa, power = np.frexp(root_total)
        return np.ldexp(typical * mantissa, power - exponent)

    def predict(self, coef: Array, new: Array, codes: list[Array]) -> Array:
        """`new` is (m, p), and `codes` has each factor's for those rows."""
        (X, Y), is_shared = self._given, len(self.parts) == 1
        means = [
            self.parts[0 if is_shared else r].predict(X, Y[r], r * is_shared, own, new, codes)
            for r, own in enumerate(np.atleast_2d(coef))
        ]
        return np.array(means) if self.observed.has_responses else means[0]

    def notes(self) -> list[str]:
        levels = np.array([part.levels for part in self.parts]).T
        names = (
            f"factor {j}" if f.title is None else repr(str(f.title))[1:-1] for j, f in enumerate(self.factors)
        )
        listed = ", ".join(f"{name} ({_span(n)} levels)" for name, n in zip(names, levels, strict=True))
        singletons = _span([part.singletons for part in self.parts])
        return [f"absorbed: {listed}", f"absorbed df {_span(self.rank)}, singleton rows dropped {singletons}"]


def _span(counts: Any) -> str:
    low, high = np.min(counts), np.max(counts)
    return f"{low}" if low == high else f"{low} to {high}"


def _distinct_weights(problem: Problem, *, are_apart: bool) -> list[Array | None]:
    """One set for all the responses, or one for each."""
    if problem.weights is None and not problem.options.drop_missing:
        return [None]
    weights = np.atleast_2d(problem.plain_weights())
    is_shared = not are_apart and (weights[1:] == weights[0]).all()
    return [weights[0]] if is_shared else list(weights)


def _judge_columns(effects: Effects, stored: Array) -> Array:
    """Apply the rank rule to the columns as they were given, each in the precision that `stored` it.

    One that the effects explain becomes zero. The result is each column's epsilon, grown by as much as the
    column has shrunk, so that the solver judges their combinations likewise.
    """
    p = len(stored)
    rounding = np.array([_core.rank_tolerance(epsilon) for epsilon in stored]) * effects.size[:p]
    is_kept = effects.residual_size[:p] > rounding
    if not is_kept.all():
        effects.residuals[:, np.flatnonzero(~is_kept)] = 0
    # The tolerance is two last places.
    epsilon: Array = np.divide(rounding / 2, effects.residual_size[:p], np.zeros(p), where=is_kept)
    return np.maximum(epsilon, _EPSILON)
