"""An Accumulator's stored form."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._solving.streams import FactoredRows, Layout
from .labels import load_axes, save_axes
from .versions import VERSION, State, current_accumulator

# The stored name of each of a factor's fields.
_FACTOR_KEYS = {
    "count": "rows",
    "weight_sum": "weight_sum",
    "weight_max": "largest_weight",
    "weight_min": "smallest_weight",
    "log_weight_sum": "log_weight_sum",
    "sizes": "largest_values",
    "r": "r",
    "squares": "rss",
    "exponents": "column_exponents",
    "root_exponent": "weight_exponent",
}


_DECAY_KEYS = {
    "span": "rows_before",
    "idle": "rows_since",
    "sum": "sum",
    "square_sum": "square_sum",
    "silence": "silence",
}


def save_accumulator(intercept: bool, forget: float, parts: dict[int, FactoredRows]) -> State:
    return {
        "version": VERSION,
        "intercept": intercept,
        "forget": forget,
        "parts": [_save_part(*item) for item in parts.items()],
    }


def load_accumulator(state: State) -> tuple[bool, float, dict[int, FactoredRows]]:
    state = current_accumulator(state)
    forget = state.get("forget", 1.0)
    return state["intercept"], forget, {part["depth"]: _load_part(part, forget) for part in state["parts"]}


def _save_part(depth: int, part: FactoredRows) -> State:
    layout = part.layout
    return {
        "depth": depth,
        "responses": layout.responses,
        "column_names": layout.names,
        "response_names": layout.response_names,
        "column_epsilon": layout.column_epsilon.copy(),
        "response_epsilon": layout.response_epsilon,
        "float32": layout.is_float32,
        "weighted": layout.is_weighted,
        "axes": save_axes(layout.axes),
        "exponent_sums": part.exponent_sums,
        "summaries": [
            {
                "origin": stream.origin,
                "weighted": _save_factor(stream.factor),
                "unweighted": _save_factor(stream.unweighted),
                "decay": _save_decay(stream.decay),
            }
            for stream in part.streams
        ],
    }


def _load_part(part: State, forget: float) -> FactoredRows:
    layout = Layout(
        responses=part["responses"],
        names=part["column_names"],
        is_float32=part["float32"],
        is_weighted=part["weighted"],
        column_epsilon=part["column_epsilon"],
        response_epsilon=part["response_epsilon"],
        response_names=part["response_names"],
        axes=load_axes(part.get("axes", [])),
    )
    streams = (
        _core.Stream(
            _load_factor(saved["weighted"]),
            saved["origin"],
            _load_factor(saved["unweighted"]),
            _load_decay(saved.get("decay"), forget),
        )
        for saved in part["summaries"]
    )
    return FactoredRows(layout, tuple(streams), part.get("exponent_sums", 0))


def _save_decay(decay: _core.Decay | None) -> State | None:
    if decay is None:
        return None
    return {key: getattr(decay, field) for field, key in _DECAY_KEYS.items()} | {
        "squared": _save_factor(decay.squared)
    }


def _load_decay(saved: State | None, forget: float) -> _core.Decay | None:
    if saved is None:
        return None
    fields = {field: saved[key] for field, key in _DECAY_KEYS.items()}
    return _core.Decay(forget=forget, squared=_load_factor(saved["squared"]), **fields)


def _save_factor(factor: _core.Factor | None) -> State | None:
    return (
        None if factor is None else {_FACTOR_KEYS[field]: value for field, value in factor.fields().items()}
    )


def _load_factor(saved: State | None) -> Any:
    return saved and _core.Factor(**{field: saved[key] for field, key in _FACTOR_KEYS.items()})
