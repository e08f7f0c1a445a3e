"""How a number of a FitState becomes an attribute of a Fit."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._inference.diagnostics import Diagnostics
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

    compute: Callable[[Any], Any]

    def __init__(self, compute: Callable[[FitState], Any], doc: str, tail: int = 0) -> None:
        self.compute, self.tail, self.__doc__ = compute, tail, doc

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, fit: Any, owner: type) -> Any:
        if fit is None:
            return self
        value = fit.__dict__[self.name] = self.evaluate(fit)
        if type(value) is np.ndarray:
            value.setflags(write=False)
        return value

    def evaluate(self, fit: Any) -> Any:
        with np.errstate(all="ignore"):
            return for_caller(fit._state, self.compute(fit._state), self.tail)


class RowAttribute(Attribute):
    """An attribute with a value for each row."""

    def __init__(self, compute: Callable[[Diagnostics], Any], doc: str) -> None:
        self.compute, self.tail, self.__doc__ = compute, 1, doc

    def evaluate(self, fit: Any) -> Any:
        with np.errstate(all="ignore"):
            return for_caller(fit._state, self.compute(fit._diagnostics), self.tail)


class PValue(Attribute):
    """Always float64: float32 would round the small ones to zero."""

    def evaluate(self, fit: Any) -> Any:
        with np.errstate(all="ignore"):
            return for_caller(fit._state, self.compute(fit._state), self.tail, rounded=False)


class StandardErrors(Attribute):
    """Hot loops read this, and for one plain problem NumPy's overhead would be most of the call."""

    def evaluate(self, fit: Any) -> Any:
        state = fit._state
        results, model = state.results, state.model
        if (
            type(norm := results.residual_norm) is float
            and (unit_stderr := results.unit_stderr) is not None
            and (df := results.nobs - results.rank) > 0
            and model.scale is None
            and not (model.is_float32 or model.frequency or state.robust)
        ):
            return unit_stderr * (norm / math.sqrt(df))
        return super().evaluate(fit)
