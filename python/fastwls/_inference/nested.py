"""The test of a fit against a smaller one that is nested in it.

With weighted residuals e, the smaller fit is nested just if the change d = e_small - e_large is orthogonal to
e_large. Then |d|^2 is the rise in the residual sum of squares, found without subtracting two large sums.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.groups import Groups
from .._data.whitened import Whitened
from .._data.windows import Windows
from .._input.axes import meet_known
from .covariance import Wald
from .diagnostics import Diagnostics
from .state import FitState

# Unrelated residuals have a cosine of about 1 / sqrt(n), and each is certified to ten digits of its length.
_MOST_COSINE, _RESIDUAL_ERROR = 1e-6, 1e-9


def compare_nested(larger: FitState, smaller: FitState) -> Wald:
    for state in (larger, smaller):
        if state.robust or state.smoother or isinstance(state.data, Windows):
            kind = "robust errors" if state.robust else "a penalty" if state.smoother else "rolling windows"
            raise ValueError(f"the nested F test does not apply to a fit with {kind}; use wald_test")
    _require_same_rows(larger, smaller)
    count = smaller.df_resid - larger.df_resid
    if np.all(count <= 0):
        raise ValueError("`smaller` must have fewer parameters than this fit; call compare on the larger one")

    # In the units of the smaller fit's residual, so that no square overflows.
    data, exponent = larger.data, smaller.with_norms.exponent
    large, small = (
        np.ldexp(Diagnostics(state).weighted_resid, -data.by_row(exponent).astype(int))
        for state in (larger, smaller)
    )
    change = small - large
    moved, left = np.sqrt(data.sum_rows(change**2)), np.sqrt(data.sum_rows(large**2))
    roundoff = smaller.with_norms.roundoff + np.ldexp(
        larger.with_norms.roundoff, larger.with_norms.exponent - exponent
    )
    allowed = left * (_MOST_COSINE * moved + _RESIDUAL_ERROR * left + roundoff) + moved * roundoff
    if np.any(np.abs(data.sum_rows(change * large)) > allowed):
        raise ValueError(
            "`smaller` is not nested in this fit: this one's columns cannot give its fitted values"
        )

    deviation = np.ldexp(larger.deviation, larger.with_norms.exponent - exponent)
    statistic: Any = np.square(moved / deviation)
    if larger.tested_exactness:
        statistic = np.where(larger.is_exact, np.where(smaller.is_exact, np.nan, np.inf), statistic)
    return Wald(np.where(count > 0, statistic, np.nan), np.asarray(count))


def _require_same_rows(larger: FitState, smaller: FitState) -> None:
    a, b = larger.data, smaller.data

    def require(holds: Any, what: str) -> None:
        if not holds:
            raise ValueError(f"compare needs two fits on the same rows, but {what}")

    require(a.weights.shape == b.weights.shape, f"they have {a.weights.shape} and {b.weights.shape} rows")
    groups = [data.codes if isinstance(data, Groups) else None for data in (a, b)]
    require(np.array_equal(*groups), "their groups differ")  # type: ignore[arg-type]
    present = a.weights > 0
    require(
        np.array_equal(present, b.weights > 0), "different rows are absent from them; drop those from both"
    )
    same_weights = np.allclose(a.weights, b.weights, rtol=1e-14, atol=0)
    require(same_weights and larger.model.frequency == smaller.model.frequency, "their weights differ")
    require(not np.any((a.observed.y != b.observed.y) & present), "their responses differ")
    if isinstance(a, Whitened) or isinstance(b, Whitened):
        rounding = _RESIDUAL_ERROR * np.abs(a.problem.y).max()
        require(np.allclose(a.problem.y, b.problem.y, rtol=0, atol=rounding), "their error_cov differs")
    rows = [
        {key: known for key, known in data.observed.known_axes.items() if key[0] == "rows"} for data in (a, b)
    ]
    meet_known(*rows)
