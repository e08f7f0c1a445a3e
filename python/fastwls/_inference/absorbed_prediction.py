"""New rows for a fit with absorbed effects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._data.effects import Factor
from .._input.labels import find_known, number_each
from .._input.problem import Problem
from .._native import Array


def find_levels(factors: Sequence[Factor], by: Any, rows: Problem) -> list[Array]:
    """Return each factor's codes for the new `rows`. Named columns go by name."""
    if by is None:
        raise ValueError(
            "this fit absorbed effects, which a prediction must include: pass each new row's levels as by=, "
            "or use X @ coef for the slopes alone"
        )
    columns = number_each(by, "by", rows)
    if len(columns) != len(factors):
        raise ValueError(f"by has {len(columns)} columns, but the fit absorbed {len(factors)} factors")
    given, wanted = [column.titles[0] for column in columns], [factor.title for factor in factors]
    if len(wanted) > 1 and given != wanted and None not in given + wanted:
        if set(given) != set(wanted) or len(set(wanted)) < len(wanted):
            raise ValueError(f"by has the columns {given}, but the fit absorbed {wanted}")
        columns = [columns[given.index(title)] for title in wanted]
    return [
        find_known(column, factor.labels, (factor.title,), _name_of(factor, j, len(factors)))
        for j, (column, factor) in enumerate(zip(columns, factors, strict=True))
    ]


def _name_of(factor: Factor, place: int, count: int) -> str:
    return "by" if count == 1 else f"column {place if factor.title is None else factor.title!r} of by"
