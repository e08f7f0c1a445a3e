"""Checks the arguments that say what kind of fit is wanted."""

from __future__ import annotations

import math
import operator
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from .._data.rows import MOST_ROWS
from .._errors import first_index
from .._inference.state import Model
from .._input.arrays import coerce
from .._input.coerced import unmasked
from .._input.problem import Problem, as_rcond, drops_missing
from .._input.views import compact
from .._native import SolveOptions

Scale = float | Literal["estimate"] | None
Missing = Literal["raise", "drop"]


def known_scale(scale: Scale, default: float | None) -> float | None:
    """Return the scale, or None if it is to be estimated."""
    if scale is None:
        return default
    if type(scale) in (float, int) and 0 < scale < 2**63:  # type: ignore[operator]
        return float(scale)
    if isinstance(scale, str):
        if scale == "estimate":
            return None
    elif (value := unmasked(coerce(scale, "scale"), "scale")).ndim == 0 and 0 < value < math.inf:
        return float(value)
    raise ValueError(f"scale is {scale!r}; expected a positive number or 'estimate'")


def require_real(problem: Problem) -> Problem:
    if problem.is_complex:
        raise TypeError(
            "fits take real data, but X or y is complex; solve, lstsq and polyfit accept complex data"
        )
    return problem


def whole_number(value: Any, name: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < 1:
        raise ValueError(f"{name} is {number}; it must be at least 1")
    return min(number, MOST_ROWS)


def model_of(
    problem: Problem, has_weights: bool, has_variances: bool, scale: Scale, frequency: bool
) -> Model:
    if frequency:
        if has_variances:
            raise ValueError("frequency=True takes weights that count rows, not sigma or error_cov")
        _require_counts(problem)
    return Model(
        names=problem.names,
        intercept=problem.options.intercept,
        has_responses=problem.has_responses,
        is_float32=problem.is_float32,
        is_weighted=has_weights or has_variances,
        scale=known_scale(scale, 1.0 if has_variances else None),
        frequency=bool(frequency),
        side=problem.options.side,
    )


@lru_cache(maxsize=64)
def plain_settings(
    intercept: bool,
    is_weighted: bool,
    sigma: bool,
    missing: str,
    rcond: float | None,
    scale: float | None,
    is_float32: bool,
) -> tuple[Model, SolveOptions]:
    """For plain arrays. Making the two records anew would take a quarter of a tiny fit's time."""
    return (
        Model(intercept=intercept, is_float32=is_float32, is_weighted=is_weighted, scale=scale),
        SolveOptions(
            sigma=sigma, intercept=intercept, drop_missing=drops_missing(missing), rcond=as_rcond(rcond)
        ),
    )


def _require_counts(problem: Problem) -> None:
    counts = compact(problem.plain_weights())
    if (fractional := np.isfinite(counts) & (counts != np.floor(counts))).any():
        index = first_index(fractional)
        raise ValueError(
            f"frequency=True needs whole-number weights, but row {index[-1]} has weight {counts[index]}"
        )
    if counts.max(initial=0, where=np.isfinite(counts)) > MOST_ROWS / max(1, problem.y.shape[-1]):
        raise ValueError("frequency=True counts rows in 64-bit integers, and these weights are too large")
