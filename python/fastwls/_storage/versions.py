"""Brings the state that any release stored up to the current format."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .labels import save_labels

VERSION = 2

State = dict[str, Any]


def current_accumulator(state: State) -> State:
    return current(state, "Accumulator", _accumulator_from_1)


def current_fit(state: State) -> State:
    return current(state, "Fit", _fit_from_1)


def current_estimator(state: State) -> State:
    """An estimator's state is its attributes, of which version 1 had two under other names."""
    if "_folded" not in state:
        return state
    state = dict(state)
    state["_accumulator"] = state.pop("_folded")
    state["_waiting"] = [
        {"X": X, "y": y, "weights": weights, "column_epsilon": None}
        for X, y, weights in state.pop("_unfolded")
    ]
    return state


def current(state: State, what: str, from_1: Callable[[State], State]) -> State:
    version = state.get("version")
    if version not in (1, VERSION):
        raise ValueError(
            f"this {what} was saved in format version {version}, "
            f"but this fastwls reads up to version {VERSION}; upgrade fastwls"
        )
    return from_1(state) if version == 1 else state


def _accumulator_from_1(state: State) -> State:
    def part_from_1(part: State) -> State:
        layout = part["layout"]
        epsilon = float(np.finfo("f" if layout["is_single"] else "d").eps)
        return {
            "depth": part["depth"],
            "responses": layout["responses"],
            "column_names": layout["names"],
            "response_names": None,
            "column_epsilon": np.full(layout["columns"], epsilon),
            "response_epsilon": epsilon,
            "float32": layout["is_single"],
            "weighted": layout["is_weighted"],
            "summaries": [
                {"origin": None, "weighted": _factor_from_1(*factor), "unweighted": None}
                for factor in part["factors"]
            ],
        }

    return {"intercept": state["intercept"], "parts": list(map(part_from_1, state["parts"]))}


def _factor_from_1(columns: int, responses: int, values: Any) -> State:
    """Version 1 packed a factor into one padded array, and left its scaling to be inferred.

    The counts and limits below are the ones that it used, and never change.
    """
    width = columns + responses
    (rows, weight_sum, heaviest, lightest, log_sum), sizes, r, rss, _ = np.split(
        values, np.cumsum([5, width, columns * width, responses])
    )

    def exponent(size: Any, limit: float) -> Any:
        _, power = np.frexp(size)
        return np.where((size > limit) | ((size > 0) & (size < 1 / limit)), power - 1, 0)

    return {
        "rows": int(rows),
        "weight_sum": float(weight_sum),
        "largest_weight": float(heaviest),
        "smallest_weight": float(lightest),
        "log_weight_sum": float(log_sum),
        "largest_values": sizes,
        "r": r.reshape(columns, width),
        "rss": rss,
        "column_exponents": np.clip(exponent(sizes, 2.0**64), -1022, 1022).tolist(),
        "weight_exponent": int(exponent(heaviest, 2.0**128) / 2),
    }


def _fit_from_1(state: State) -> State:
    model, results, robust = state["model"], state["results"], state["robust"]
    norm = results["norm"]
    return {
        "intercept": model["intercept"],
        "column_names": model["names"],
        "has_response_axis": model["has_responses"],
        "float32": model["is_single"],
        "weighted": model["is_weighted"],
        "frequency": model["frequency"],
        "known_scale": model["scale"],
        "robust": robust
        and {
            "kind": robust["kind"],
            "clusters": robust["clusters"],
            "lags": robust["lags"],
            "second_clusters": None,
            "units": None,
            "times": None,
            "label_names": (None, None),
        },
        "solution": {
            "coef": results["coef"],
            "rank": results["rank"],
            "rows": results["nobs"],
            "residual_norm": norm,
            "exponent": results["exponent"],
            # It was not recorded. With no limit, the rows themselves tell whether the fit is exact.
            "roundoff": None if norm is None else norm * 0 + np.inf,
            "cov_factor": results["inverse"],
            "unit_stderr": results["spread"],
        },
        "data": _data_from_1(state["rows"]),
    }


def _data_from_1(rows: State) -> State:
    kind = rows["kind"]
    if kind == "streamed":
        totals = rows["totals"]
        return {
            "kind": "summary",
            "has_constant": totals["has_constant"],
            "constant_coef": totals["constant"],
            "null_norm": totals["norm"],
            "null_exponent": totals["exponent"],
            "log_weight_sum": rows["log_weight_sum"],
            "exactness": None,
        }
    if kind == "whitened":
        return _whitened_from_1(rows)
    data = {"kind": {"stack": "rows"}.get(kind, kind), **_problem_from_1(rows["problem"])}
    if kind == "groups":
        data.update(row_groups=rows["codes"], groups=rows["labels"])
    elif kind == "windows":
        data.update(window=rows["window"])
    return data


def _array_from_1(saved: Any) -> State | None:
    return saved and dict(zip(("values", "shape"), saved, strict=True))


def _problem_from_1(problem: State) -> State:
    method, labels = problem["method"], problem["labels"]
    return {
        **{name: _array_from_1(problem[name]) for name in ("X", "y", "weights")},
        "weights_are_sigma": method["sigma"],
        "drop_missing": method["drop"],
        "rcond": method["rcond"],
        "min_rows": method["min_rows"],
        "column_epsilon": None,
        "axes": []
        if labels is None
        else [{"axis": "rows", "key": "index", "argument": "X", "labels": save_labels(labels)}],
    }


def _whitened_from_1(rows: State) -> State:
    """Version 1 divided the whitened rows by their deviations, where the weights now hold those."""
    deviation = rows["deviation"]
    factor = np.where(np.isfinite(deviation), deviation, 1)
    X, y = (np.broadcast_to(*rows["problem"][name]) for name in ("X", "y"))
    return {
        "kind": "whitened",
        **_problem_from_1(rows["observed"]),
        "whitened_X": X * factor[..., None],
        "whitened_y": y * factor,
        "whitened_constant": rows["constant"] * factor[..., None],
        "whitened_weights": deviation**-2.0,
    }
