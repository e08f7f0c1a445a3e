"""The pickled forms of Accumulator and Fit: versioned dicts of plain values, laid out in docs/storage.md."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._estimate import Estimate, Model, Streamed
from ._gls import Whitened
from ._input.arrays import compact
from ._input.problem import Problem
from ._native import Array, Method, Results
from ._partitions import Groups, Windows
from ._robust import Robust
from ._samples import Stack, Totals
from ._streaming import Folded, Layout

VERSION = 1

State = dict[str, Any]


def _check_version(state: State, what: str) -> None:
    if state.get("version") != VERSION:
        raise ValueError(
            f"this {what} was saved in format version {state.get('version')}, "
            f"but this fastwls reads version {VERSION}; upgrade fastwls"
        )


def save_accumulator(intercept: bool, parts: dict[int, Folded]) -> State:
    saved = [
        {"depth": depth, "layout": part.layout._asdict(), "factors": part.factors}
        for depth, part in parts.items()
    ]
    return {"version": VERSION, "intercept": intercept, "parts": saved}


def load_accumulator(state: State) -> tuple[bool, dict[int, Folded]]:
    _check_version(state, "Accumulator")
    return state["intercept"], {
        part["depth"]: Folded(Layout(**part["layout"]), part["factors"]) for part in state["parts"]
    }


def _save_array(array: Array | None) -> Any:
    return None if array is None else (compact(array), array.shape)


def _load_array(saved: Any) -> Any:
    return None if saved is None else np.broadcast_to(*saved)


def _save_problem(problem: Problem) -> State:
    arrays = {name: _save_array(getattr(problem, name)) for name in ("X", "y", "weights")}
    return {**problem._asdict(), **arrays, "method": problem.method._asdict()}


def _load_problem(state: State) -> Problem:
    arrays = {name: _load_array(state[name]) for name in ("X", "y", "weights")}
    return Problem(**{**state, **arrays, "method": Method(**state["method"])})


def save_estimate(estimate: Estimate) -> State:
    source = estimate.source
    rows: State
    if isinstance(source, Streamed):
        rows = {
            "kind": "streamed",
            "totals": source.totals._asdict(),
            "log_weight_sum": source.log_weight_sum,
        }
    else:
        rows = {"kind": "stack", "problem": _save_problem(source.problem)}
        if isinstance(source, Groups):
            rows.update(kind="groups", codes=source.codes, labels=source.labels)
        elif isinstance(source, Windows):
            rows.update(kind="windows", window=source.window)
        elif isinstance(source, Whitened):
            rows.update(
                kind="whitened",
                observed=_save_problem(source.observed),
                constant=source.constant,
                deviation=source.deviation,
            )
    robust = estimate.robust and estimate.robust._asdict()
    return {
        "version": VERSION,
        "model": estimate.model._asdict(),
        "results": estimate.results._asdict(),
        "robust": robust,
        "rows": rows,
    }


def load_estimate(state: State) -> Estimate:
    _check_version(state, "Fit")
    rows = state["rows"]
    source: Stack | Streamed
    match rows["kind"]:
        case "streamed":
            source = Streamed(Totals(**rows["totals"]), rows["log_weight_sum"])
        case "groups":
            source = Groups(_load_problem(rows["problem"]), rows["codes"], rows["labels"])
        case "windows":
            source = Windows(_load_problem(rows["problem"]), rows["window"])
        case "whitened":
            source = Whitened(
                _load_problem(rows["problem"]),
                _load_problem(rows["observed"]),
                rows["constant"],
                rows["deviation"],
            )
        case _:
            source = Stack(_load_problem(rows["problem"]))
    estimate = Estimate(Model(**state["model"]), source, Results(**state["results"]))
    return estimate.with_robust(Robust(**state["robust"])) if state["robust"] else estimate
