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
    tokens = {}
    for j, known in reversed(list(enumerate(names))):
        tokens[known] = tokens[f"`{known}`"] = f"_{j}_"
    if names[0].lower() == "intercept":
        tokens = dict.fromkeys(("intercept", "Intercept"), "_0_") | tokens
    longest_first = "|".join(map(re.escape, sorted(tokens, key=len, reverse=True)))
    plain = re.sub(rf"(?<![\w.])({longest_first})(?![\w.])", lambda found: tokens[found[0]], text)
    try:
        parsed = constraints.LinearConstraints.from_spec(plain, [f"_{j}_" for j in range(len(names))])
    except KeyError as error:
        raise ValueError(f"{name} names {error}, which is not among the coefficients {list(names)}") from None
    except (errors.FormulaicError, RuntimeError, ValueError, ZeroDivisionError):
        raise ValueError(f"{name} is {text!r}; expected linear equations in {list(names)}") from None
    return np.asarray(parsed.constraint_matrix, float), np.asarray(parsed.constraint_values, float)
