"""A Fit's stored form."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.absorbed import Absorbed
from .._data.groups import Groups
from .._data.rows import FitData
from .._data.totals import Totals
from .._data.whitened import Whitened
from .._data.windows import WindowRule, Windows
from .._inference.absorbed import AbsorbedState
from .._inference.decay import Decay
from .._inference.exactness import Exactness
from .._inference.robust import Robust
from .._inference.state import FitState, Model, Streamed
from .._inference.windows import WindowState
from .._input.axes import labels_in
from .._input.problem import Problem
from .._input.sparse import SparseDesign
from .._input.views import compact
from .._native import Array, SideConditions, SolveOptions
from .._solving.members import MemberResults
from .absorbed import load_absorbed, save_absorbed
from .labels import load_axes, save_axes
from .versions import VERSION, State, current_fit

# For each record, the stored name of each field.
_MODEL_KEYS = {
    "names": "column_names",
    "intercept": "intercept",
    "has_responses": "has_response_axis",
    "is_float32": "float32",
    "is_weighted": "weighted",
    "scale": "known_scale",
    "frequency": "frequency",
}
_ROBUST_KEYS = {
    "kind": "kind",
    "clusters": "clusters",
    "lags": "lags",
    "second_clusters": "second_clusters",
    "units": "units",
    "times": "times",
    "titles": "label_names",
}
_SOLUTION_KEYS = {
    "coef": "coef",
    "rank": "rank",
    "nobs": "rows",
    "residual_norm": "residual_norm",
    "exponent": "exponent",
    "roundoff": "roundoff",
    "cov_factor": "cov_factor",
    "unit_stderr": "unit_stderr",
}
_OPTION_KEYS = {
    "sigma": "weights_are_sigma",
    "drop_missing": "drop_missing",
    "rcond": "rcond",
    "min_rows": "min_rows",
    "epsilon": "column_epsilon",
}
_SIDE_KEYS = {
    "ridge": "ridge",
    "penalty": "penalty",
    "matrix": "constraint_matrix",
    "target": "constraint_target",
    "epsilon": "constraint_epsilon",
}
_SPARSE_KEYS = {"by_rows": "by_rows", "data": "data", "indices": "indices", "indptr": "indptr"}
_TOTALS_KEYS = {
    "has_constant": "has_constant",
    "constant": "constant_coef",
    "residual_norm": "null_norm",
    "exponent": "null_exponent",
}
_DECAY_KEYS = {"root": "root", "sum": "sum", "square_sum": "square_sum", "mean": "mean", "idle": "idle"}
_WINDOW_KEYS = {
    "length": "window",
    "duration": "duration",
    "halflife": "halflife",
    "units": "row_units",
    "times": "row_times",
    "description": "window_description",
}
_EXACTNESS_KEYS = {"is_exact": "exact", "is_flat": "flat", "coef": "coef", "error_factor": "error_factor"}


def _stored(record: Any, keys: dict[str, str]) -> State:
    return {key: getattr(record, field) for field, key in keys.items()}


def _fields(state: State, keys: dict[str, str]) -> dict[str, Any]:
    return {field: state[key] for field, key in keys.items()}


def save_fit(state: FitState) -> State:
    return {
        "version": VERSION,
        **_stored(state.model, _MODEL_KEYS),
        "robust": state.robust and _stored(state.robust, _ROBUST_KEYS),
        "side_conditions": state.model.side and _stored(state.model.side, _SIDE_KEYS),
        "decay": None
        if isinstance(state, WindowState)
        else state.decay and _stored(state.decay, _DECAY_KEYS),
        "solution": _stored(state.results, _SOLUTION_KEYS),
        "data": _save_data(state.source),
    }


def load_fit(saved: State) -> FitState:
    saved = current_fit(saved)
    side = saved.get("side_conditions")
    model = Model(**_fields(saved, _MODEL_KEYS), side=side and SideConditions(**_fields(side, _SIDE_KEYS)))
    results = MemberResults(**_fields(saved["solution"], _SOLUTION_KEYS))
    decay = Decay(**_fields(saved["decay"], _DECAY_KEYS)) if saved.get("decay") else None
    data = _load_data(saved["data"], model)
    if isinstance(data, Windows):
        state: FitState = WindowState(model, data, results)
    else:
        state = (AbsorbedState if isinstance(data, Absorbed) else FitState)(model, data, results, decay)
    return state.with_robust(Robust(**_fields(saved["robust"], _ROBUST_KEYS))) if saved["robust"] else state


def _save_data(source: FitData | Streamed) -> State:
    own: State
    match source:
        case Streamed():
            exactness = source.exactness and _stored(source.exactness, _EXACTNESS_KEYS)
            return {
                "kind": "summary",
                **_stored(source.totals, _TOTALS_KEYS),
                "log_weight_sum": source.log_weight_sum,
                "exactness": exactness,
                "column_epsilon": source.column_epsilon,
                "axes": save_axes(source.known_axes),
            }
        case Groups():
            own = {
                "kind": "groups",
                "row_groups": source.codes,
                "groups": source.labels,
                "group_names": source.titles,
            }
        case Windows():
            own = {"kind": "windows", **_stored(source.rule, _WINDOW_KEYS)}
        case Absorbed():
            own = save_absorbed(source)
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


def _load_data(data: State, model: Model) -> FitData | Streamed:
    if data["kind"] == "summary":
        exactness = data["exactness"] and Exactness(**_fields(data["exactness"], _EXACTNESS_KEYS))
        totals, axes = Totals(**_fields(data, _TOTALS_KEYS)), load_axes(data.get("axes", []))
        return Streamed(totals, data["log_weight_sum"], exactness, data.get("column_epsilon"), axes)
    problem = _load_problem(data, model)
    match data["kind"]:
        case "groups":
            return Groups(problem, data["row_groups"], data["groups"], data.get("group_names", (None,)))
        case "windows":
            return Windows(
                problem,
                WindowRule(**{field: data[key] for field, key in _WINDOW_KEYS.items() if key in data}),
            )
        case "absorbed":
            return load_absorbed(data, problem, model.frequency)
        case "whitened":
            whitened = problem._replace(
                X=data["whitened_X"], y=data["whitened_y"], weights=data["whitened_weights"]
            )
            return Whitened(whitened, problem, data["whitened_constant"])
    return FitData(problem)


def _save_problem(problem: Problem) -> State:
    return {
        "X": save_array(problem.X),
        "y": save_array(problem.y),
        "weights": save_array(problem.weights),
        **_stored(problem.options, _OPTION_KEYS),
        "axes": save_axes(problem.known_axes),
    }


def _load_problem(data: State, model: Model) -> Problem:
    axes = load_axes(data["axes"])
    return Problem(
        X=load_array(data["X"]),
        y=load_array(data["y"]),
        weights=load_array(data["weights"]),
        options=SolveOptions(intercept=model.intercept, side=model.side, **_fields(data, _OPTION_KEYS)),
        has_responses=model.has_responses,
        names=model.names,
        labels=labels_in(axes, "rows"),
        axes=axes or None,
    )


def save_array(array: Array | None) -> State | None:
    """A broadcast axis is stored once."""
    if isinstance(array, SparseDesign):
        return {**_stored(array, _SPARSE_KEYS), "shape": array.shape}
    return None if array is None else {"values": compact(array), "shape": array.shape}


def load_array(saved: State | None) -> Any:
    if saved and "indptr" in saved:
        zeros = np.broadcast_to(np.zeros((), saved["data"].dtype), saved["shape"])
        return SparseDesign(**_fields(saved, _SPARSE_KEYS), zeros=zeros)
    return saved and np.broadcast_to(saved["values"], saved["shape"])
