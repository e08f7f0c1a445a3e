"""How a number of a FitState becomes an attribute of a Fit."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._inference.state import FitState


def for_caller(state: FitState, values: Any, tail: int = 0, *, rounded: bool = True) -> Any:
    """Move the response axis past `tail` axes, and round to the caller's precision."""
    values = np.asarray(values)
    if tail and state.model.has_responses:
        values = np.moveaxis(values, -1 - tail, -1)
    if rounded and state.model.is_float32 and values.dtype.kind == "f":
        values = values.astype(np.float32)
    return values[()]


class Attribute:
    """A read-only attribute, computed on first use. Undefined statistics are NaN, with no warning."""

    def __init__(self, compute: Callable[[FitState], Any], doc: str, tail: int = 0) -> None:
        self.compute, self.tail, self.__doc__ = compute, tail, doc

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, fit: Any, owner: type) -> Any:
        if fit is None:
            return self
        value = fit.__dict__[self.name] = self.evaluate(fit._state)
        if type(value) is np.ndarray:
            value.setflags(write=False)
        return value

    def evaluate(self, state: FitState) -> Any:
        with np.errstate(all="ignore"):
            return for_caller(state, self.compute(state), self.tail)


class PValue(Attribute):
    """Always float64: float32 would round the small ones to zero."""

    def evaluate(self, state: FitState) -> Any:
        with np.errstate(all="ignore"):
            return for_caller(state, self.compute(state), self.tail, rounded=False)


class StandardErrors(Attribute):
    """Hot loops read this, and for one plain problem NumPy's overhead would be most of the call."""

    def evaluate(self, state: FitState) -> Any:
        results, model = state.results, state.model
        rank, nobs, norm, spread = results.rank, results.nobs, results.residual_norm, results.unit_stderr
        if (
            type(norm) is float
            and spread is not None
            and nobs > rank
            and model.scale is None
            and not (model.is_float32 or model.frequency or state.robust)
        ):
            return spread * (norm / math.sqrt(nobs - rank))
        return super().evaluate(state)
