"""Solves the members of a real problem, and joins the results of several solves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from .. import _native
from .._input.problem import Problem
from .._native import Array, Detail, Results


@dataclass(frozen=True)
class MemberResults:
    """The per-member fields of Results, as put together in Python. Those beyond the Detail are None."""

    coef: Array
    rank: Any
    nobs: Any
    residual_norm: Any
    exponent: Any
    roundoff: Any
    cov_factor: Array
    unit_stderr: Array


Solved = Results | MemberResults


def solve_members(problem: Problem, detail: Detail, *, report: bool = False) -> Results:
    return _native.solve(problem.X, problem.y, problem.weights, problem.options, detail, report, problem.rows)


def joined(parts: Sequence[Solved], join: Callable[[list[Any]], Any]) -> MemberResults:
    """Apply `join` to the parts' values of each field that they have."""
    values: dict[str, Any] = {}
    for field in fields(MemberResults):
        each = [getattr(part, field.name) for part in parts]
        values[field.name] = None if each[0] is None else join(each)
    return MemberResults(**values)
