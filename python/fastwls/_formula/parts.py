"""A formula's three parts, as formulaic parses them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from .._errors import require


class Parts:
    """``y ~ x | firm + year``: the responses, the regressors, and the columns of each absorbed factor."""

    def __init__(self, formula: str, variables: list[str]) -> None:
        if not isinstance(formula, str):
            raise TypeError(f"formula must be text such as 'y ~ x', not {type(formula).__name__}")
        formulaic = require("formulaic", "formula")
        try:
            parsed = formulaic.Formula(formula, _context={"__formulaic_variables_available__": variables})
        except formulaic.errors.FormulaicError as error:
            raise ValueError(f"cannot parse the formula: {error}") from None
        responses, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
        self.regressors, *bars = right if isinstance(right, tuple) else (right,)
        if not responses or isinstance(responses, tuple) or len(bars) > 1:
            raise ValueError(f"formula is {formula!r}; expected 'y ~ x', or 'y ~ x | firm + year'")
        self.text, self.responses = formula, responses
        self.absorbed = [tuple(map(_column_of, term.factors)) for bar in bars for term in bar if term != "1"]
        self.has_intercept = any(term == "1" for term in self.regressors)


def _column_of(factor: Any) -> str:
    if factor.eval_method.value == "lookup":
        return str(factor.expr)
    if found := re.fullmatch(r"C\((\w+)\)", factor.expr):
        return found[1]
    raise ValueError(f"only columns and their interactions may follow the bar, not {factor.expr!r}")


def mentioned(names: Iterable[str], expressions: Iterable[str]) -> list[str]:
    """formulaic's own list misses a column that is quoted, or that has a transform's name."""
    text = " ".join(expressions)
    return [name for name in names if name in text and re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", text)]


def expressions_of(*parts: Any) -> list[str]:
    return [factor.expr for part in parts for term in part for factor in term.factors]
