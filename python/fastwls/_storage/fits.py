"""A Fit's stored form."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._estimate import Estimate, Model, Streamed
from .._exactness import Exactness
from .._gls import Whitened
from .._input.axes import labels_in
from .._input.problem import Problem
from .._input.views import compact
from .._native import Array, Method, Results
from .._partitions import Groups, Windows
from .._robust import Robust
from .._samples import Stack, Totals
from .labels import load_labels, save_labels
from .versions import VERSION, State, current_fit

# For each record, the stored name of each field.
_MODEL_KEYS = {
    "names": "column_names",
    "intercept": "intercept",
    "has_responses": "has_response_axis",
    "is_single": "float32",
    "is_weighted": "weighted",
    "scale": "known_scale",
    "frequency": "frequency",
}
_ROBUST_KEYS = {"kind": "kind", "clusters": "clusters", "lags": "lags"}
_SOLUTION_KEYS = {
    "coef": "coef",
    "rank": "rank",
    "nobs": "rows",
    "norm": "residual_norm",
    "exponent": "exponent",
    "roundoff": "roundoff",
    "inverse": "cov_factor",
    "spread": "unit_stderr",
}
_METHOD_KEYS = {
    "sigma": "weights_are_sigma",
    "drop": "drop_missing",
    "rcond": "rcond",
    "min_rows": "min_rows",
    "epsilon": "column_epsilon",
}
_TOTALS_KEYS = {
    "has_constant": "has_constant",
    "constant": "constant_coef",
    "norm": "null_norm",
    "exponent": "null_exponent",
}
_EXACTNESS_KEYS = {"is_exact": "exact", "is_flat": "flat", "coef": "coef", "error_factor": "error_factor"}


def _stored(record: Any, keys: dict[str, str]) -> State:
    return {key: getattr(record, field) for field, key in keys.items()}


def _fields(state: State, keys: dict[str, str]) -> dict[str, Any]:
    return {field: state[key] for field, key in keys.items()}


def save_fit(estimate: Estimate) -> State:
    return {
        "version": VERSION,
        **_stored(estimate.model, _MODEL_KEYS),
        "robust": estimate.robust and _stored(estimate.robust, _ROBUST_KEYS),
        "solution": _stored(estimate.results, _SOLUTION_KEYS),
        "data": _save_data(estimate.source),
    }


def load_fit(state: State) -> Estimate:
    state = current_fit(state)
    model = Model(**_fields(state, _MODEL_KEYS))
    fields: dict[str, Any] = dict.fromkeys(Results._fields) | _fields(state["solution"], _SOLUTION_KEYS)
    estimate = Estimate(model, _load_data(state["data"], model), Results(**fields))
    return (
        estimate.with_robust(Robust(**_fields(state["robust"], _ROBUST_KEYS)))
        if state["robust"]
        else estimate
    )


def _save_data(source: Stack | Streamed) -> State:
    own: State
    match source:
        case Streamed():
            exactness = source.exactness and _stored(source.exactness, _EXACTNESS_KEYS)
            return {
                "kind": "summary",
                **_stored(source.totals, _TOTALS_KEYS),
                "log_weight_sum": source.log_weight_sum,
                "exactness": exactness,
            }
        case Groups():
            own = {"kind": "groups", "row_groups": source.codes, "groups": source.labels}
        case Windows():
            own = {"kind": "windows", "window": source.window}
        case Whitened():
            own = {
                "kind": "whitened",
                "whitened_X": source.problem.X,
                "whitened_y": source.problem.y,
                "whitened_constant": source.constant,
                "whitened_weights": source.problem.weights,
            }
        case _:
            own = {"kind": "rows"}
    return own | _save_problem(source.observed)


def _load_data(data: State, model: Model) -> Stack | Streamed:
    if data["kind"] == "summary":
        exactness = data["exactness"] and Exactness(**_fields(data["exactness"], _EXACTNESS_KEYS))
        return Streamed(Totals(**_fields(data, _TOTALS_KEYS)), data["log_weight_sum"], exactness)
    problem = _load_problem(data, model)
    match data["kind"]:
        case "groups":
            return Groups(problem, data["row_groups"], data["groups"])
        case "windows":
            return Windows(problem, data["window"])
        case "whitened":
            whitened = problem._replace(
                X=data["whitened_X"], y=data["whitened_y"], weights=data["whitened_weights"]
            )
            return Whitened(whitened, problem, data["whitened_constant"])
    return Stack(problem)


def _save_problem(problem: Problem) -> State:
    return {
        "X": _save_array(problem.X),
        "y": _save_array(problem.y),
        "weights": _save_array(problem.weights),
        **_stored(problem.method, _METHOD_KEYS),
        "axes": [
            {"axis": role, "key": key, "argument": argument, "labels": save_labels(labels)}
            for (role, key), (argument, labels) in problem.known_axes.items()
        ],
    }


def _load_problem(data: State, model: Model) -> Problem:
    axes = {
        (axis["axis"], axis["key"]): (axis["argument"], load_labels(axis["labels"])) for axis in data["axes"]
    }
    return Problem(
        X=_load_array(data["X"]),
        y=_load_array(data["y"]),
        weights=_load_array(data["weights"]),
        method=Method(intercept=model.intercept, **_fields(data, _METHOD_KEYS)),
        has_responses=model.has_responses,
        names=model.names,
        labels=labels_in(axes, "rows"),
        axes=axes or None,
    )


def _save_array(array: Array | None) -> State | None:
    """A broadcast axis is stored once."""
    return None if array is None else {"values": compact(array), "shape": array.shape}


def _load_array(saved: State | None) -> Any:
    return saved and np.broadcast_to(saved["values"], saved["shape"])
