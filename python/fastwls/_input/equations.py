"""Linear equations in the coefficients, written with their names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._errors import require
from .._native import Array


def are_equations(given: Any) -> bool:
    is_list = isinstance(given, list | tuple) and len(given) > 0
    return isinstance(given, str) or (is_list and all(isinstance(item, str) for item in given))


def read_equations(given: str | Sequence[str], names: Sequence[str], name: str) -> tuple[Array, Array]:
    """Return L and d, for L @ coef == d, from text such as "a = 2 * b, c = 1"."""
    constraints = require("formulaic.utils.constraints", "formula")
    errors = require("formulaic.errors", "formula")
    text = given if isinstance(given, str) else ", ".join(given)
    # A name such as `C(g)[T.a b]:x` is no token of formulaic's, so each gives way to one that is.
    spellings = [(known, j) for j, own in enumerate(names) for known in (own, f"`{own}`")]
    if names[0].lower() == "intercept":
        spellings += [("intercept", 0), ("Intercept", 0)]
    spellings.sort(key=lambda spelling: -len(spelling[0]))
    choices = "|".join(f"({_with_any_spacing(known)})" for known, _ in spellings)
    plain = re.sub(
        rf"(?<![\w.])(?:{choices})(?![\w.])",
        lambda found: f"_{spellings[(found.lastindex or 0) - 1][1]}_",
        text,
    )
    try:
        parsed = constraints.LinearConstraints.from_spec(plain, [f"_{j}_" for j in range(len(names))])
    except KeyError as error:
        raise ValueError(f"{name} names {error}, which is not among the coefficients {list(names)}") from None
    except (errors.FormulaicError, RuntimeError, ValueError, ZeroDivisionError):
        raise ValueError(f"{name} is {text!r}; expected linear equations in {list(names)}") from None
    return np.asarray(parsed.constraint_matrix, float), np.asarray(parsed.constraint_values, float)


def _with_any_spacing(name: str) -> str:
    """formulaic names the term I(x**2) `I(x ** 2)`, and either should find it."""
    return re.escape(name).replace("\\ ", " ?") if "(" in name else re.escape(name)
