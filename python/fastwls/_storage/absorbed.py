"""The stored form of absorbed factors. The columns are freed of their effects again when a fit is opened."""

from __future__ import annotations

from .._data.absorbed import Absorbed, singleton_rule
from .._data.effects import Factor
from .._input.problem import Problem
from .versions import State


def save_absorbed(data: Absorbed) -> State:
    factors = [{"name": f.title, "levels": f.labels, "row_levels": f.codes} for f in data.factors]
    return {"kind": "absorbed", "factors": factors}


def load_absorbed(saved: State, problem: Problem, frequency: bool) -> Absorbed:
    factors = [Factor(f["row_levels"], f["levels"], f["name"]) for f in saved["factors"]]
    return Absorbed(problem, factors, singleton_rule(frequency))
