"""How a number of a FitState becomes an attribute of a Fit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._inference.diagnostics import Diagnostics
from .._inference.state import FitState
from . import shortcuts


def for_caller(state: FitState, values: Any, tail: int = 0, *, rounded: bool = True) -> Any:
    """Move the response axis past `tail` axes, and round to the caller's precision."""
    values, model = np.asarray(values), state.model
    if tail and model.has_responses:
        values = np.moveaxis(values, -1 - tail, -1)
    if rounded and model.is_float32 and values.dtype.kind == "f":
        values = values.astype(np.float32)
    return values if values.ndim else values[()]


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


class Stored(Attribute):
    """The solve has given it, so only rounding to float32 needs NumPy's warnings silenced."""

    def evaluate(self, fit: Any) -> Any:
        state = fit._state
        if state.model.is_float32:
            return super().evaluate(fit)
        return for_caller(state, self.compute(state), self.tail)


class CovarianceMatrix(Attribute):
    def evaluate(self, fit: Any) -> Any:
        matrix = shortcuts.cov(fit._state)
        return super().evaluate(fit) if matrix is None else for_caller(fit._state, matrix)


class StandardErrors(Attribute):
    """Hot loops read this, and for one plain problem NumPy's overhead would be most of the call."""

    def evaluate(self, fit: Any) -> Any:
        state = fit._state
        if (errors := shortcuts.stderr(state)) is None:
            return super().evaluate(fit)
        if not state.model.is_float32:
            return errors
        # Beyond float32's range the cast would warn.
        return (
            errors.astype(np.float32) if max(errors.tolist(), default=0) < 2.0**127 else super().evaluate(fit)
        )
