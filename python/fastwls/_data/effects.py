"""Absorbed factors, and their effects on the columns of a regression under one set of weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._native import Array


class Factor(NamedTuple):
    codes: Array  # each row's place among the labels; -1 if it has none
    labels: Array
    title: Any


class Leverage(NamedTuple):
    values: Array  # zero in absent rows
    error: Any


def _panel(
    factors: Sequence[Factor], weights: Array | None, singletons: _core.Singletons = _core.Singletons.KEPT
) -> _core.Panel:
    return _core.Panel([f.codes for f in factors], [len(f.labels) for f in factors], weights, singletons)


class Effects:
    """The units are the levels of the largest factor, as in cpp/stats/absorb_panel.hpp."""

    def __init__(
        self, factors: Sequence[Factor], X: Array, Y: Array, weights: Array | None, rule: _core.Singletons
    ) -> None:
        """X is (n, p) and Y is (k, n)."""
        panel = _panel(factors, weights, rule)
        columns = panel.absorb(X, Y)
        self.factors, self.rank, self.singletons = factors, panel.rank, panel.singletons
        self.is_present = present = panel.is_present
        self.weights = weights if present.all() else present if weights is None else weights * present
        self.residuals = columns.residuals  # (n, p + k)
        # Root mean squares of those columns: as given, the same with weights, and without the effects.
        self.size, self.weighted_size = columns.size, columns.weighted_size
        self.residual_size = columns.residual_size
        self._numbers, self._largest, self._anchors = panel.numbers, panel.largest, panel.anchors
        self._of_levels, self._signatures = columns.effects, panel.signatures.astype(np.int64)

    @property
    def levels(self) -> list[int]:
        """Of each factor, among the present rows."""
        return [int(np.count_nonzero(numbers >= 0)) for numbers in self._numbers]

    def leverage(self) -> Leverage:
        values, error = _panel(self.factors, self.weights).leverage()
        return Leverage(np.where(values < 1 - error, values, 1), error)

    def nested_rank(self, clusters: Sequence[Array]) -> int:
        """Return the rank of the factors that are nested in any of the `clusters`, less the constant."""
        nested = [
            factor
            for factor in self.factors
            if any(_core.is_nested(factor.codes, len(factor.labels), c, self.is_present) for c in clusters)
        ]
        if len(nested) == len(self.factors):
            rank = self.rank
        elif len(nested) == 1:
            rank = next(n for f, n in zip(self.factors, self.levels, strict=True) if f is nested[0])
        else:
            rank = _panel(nested, self.is_present).rank if nested else 0
        return max(rank - 1, 0)

    def predict(
        self, X: Array, y: Array, response: int, coef: Array, new: Array, codes: list[Array]
    ) -> Array:
        """Predict Y[response], which is `y`, at the `new` rows; NaN where the effects are not identified.

        A new row starts from the fitted value of its unit's anchor, so that large offsets cancel first.
        """
        if not self.rank:
            return np.full(len(new), np.nan)
        places = [np.append(numbers, -1)[own] for numbers, own in zip(self._numbers, codes, strict=True)]
        anchors, p = self._anchors[places[self._largest]], len(coef)
        residuals = self.residuals[anchors]
        mean = np.subtract(new, X[anchors], dtype=float) @ coef
        mean -= residuals[:, p + response] - residuals[:, :p] @ coef
        effects = self._of_levels[:, p + response] - self._of_levels[:, :p] @ coef
        mismatch = np.zeros(len(new), np.int64)
        for f, (factor, levels) in enumerate(zip(self.factors, places, strict=True)):
            if f != self._largest:
                bases = self._numbers[f][factor.codes[anchors]]
                mean += effects[levels] - effects[bases]
                mismatch += self._signatures[levels] - self._signatures[bases]
                mismatch %= _core.signature_modulus
        return np.where((np.min(places, axis=0) >= 0) & (mismatch == 0), y[anchors] + mean, np.nan)
