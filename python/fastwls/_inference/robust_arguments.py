"""The arguments of `Fit.robust`, checked against the fit."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .._data.rows import FitData
from .._errors import first_index
from .._input.labels import Numbering, number_each, number_labels
from .._input.periods import number_periods
from .._native import Array
from .robust import KINDS, RepeatedTimeError, Robust
from .state import FitState

_DRISCOLL_KRAAY = "leave out by for Driscoll-Kraay errors, which sum the rows of each period"


def with_robust_errors(state: FitState, kind: str, cluster: Any, lags: Any, time: Any, by: Any) -> FitState:
    data = state.data
    if kind not in KINDS:
        raise ValueError(f"kind is {kind!r}; expected one of {', '.join(KINDS)}")
    lags = _as_lags(lags)
    if cluster is not None and lags is not None:
        raise ValueError("give cluster or lags, not both")
    for name, labels in (("time", time), ("by", by)):
        if labels is not None and lags is None:
            remedy = "; to cluster by these labels, pass them as cluster" * (cluster is None)
            raise ValueError(f"{name} needs lags, the most periods over which errors are correlated{remedy}")
    if kind not in ("HC0", "HC1") and (cluster is not None or (time is not None and by is None)):
        errors = "Driscoll-Kraay" if cluster is None else "clustered"
        raise ValueError(f"{errors} errors take kind 'HC0' or 'HC1', not {kind!r}")
    if cluster is not None:
        return state.with_robust(_clustered(data, kind, cluster))

    units = None if by is None else number_labels(by, "by", data.observed)
    times = None if time is None else number_periods(time, "time", data.observed)
    robust = Robust(
        kind,
        lags=lags,
        units=units and _codes(units, "by", data),
        times=times and _codes(times, "time", data),
        titles=(_title(units), _title(times)),
    )
    state = state.with_robust(robust)
    if units and times:
        _refuse_repeats(state, units, times)
    return state


def _as_lags(lags: Any) -> int | None:
    try:
        count = None if lags is None else operator.index(lags)
    except TypeError:
        raise TypeError(f"lags must be a whole number of periods, not {lags!r}") from None
    if count is not None and count < 0:
        raise ValueError(f"lags is {lags}; it must not be negative")
    return count


def _clustered(data: FitData, kind: str, cluster: Any) -> Robust:
    each = number_each(cluster, "cluster", data.observed)
    if len(each) > 2:
        raise ValueError(f"cluster has {len(each)} columns; errors can be clustered in one way or two")
    if len(each) == 1:
        return Robust(kind, _codes(each[0], "cluster", data), titles=(_title(each[0]), None))
    first, second = (_codes(own, "cluster", data, _title(own) or j) for j, own in enumerate(each))
    return Robust(kind, first, second_clusters=second, titles=tuple(map(_title, each)))


def _codes(numbering: Numbering, name: str, data: FitData, column: str | int | None = None) -> Array:
    codes = numbering.codes
    if codes.min(initial=0) >= 0:
        return codes
    if (null := (codes < 0) & (data.weights > 0)).any():
        where = "" if column is None else f" in column {column!r}"
        raise ValueError(f"{name}[{first_index(null)[-1]}] is null{where}, in a row that counts in the fit")
    return codes


def _title(numbering: Numbering | None) -> str | None:
    if numbering is None or any(title is None for title in numbering.titles):
        return None
    return " and ".join(map(str, numbering.titles))


def _refuse_repeats(state: FitState, units: Numbering, times: Numbering) -> None:
    """Each member orders its own rows, so the pass that sums the scores is what finds a repeat."""
    weights = state.data.weights
    if state.model.frequency and (copied := weights > 1).any():
        raise ValueError(
            f"row {first_index(copied)[-1]} has a frequency above 1, which repeats its time within its unit; "
            f"{_DRISCOLL_KRAAY}"
        )
    try:
        with np.errstate(all="ignore"):
            _ = state.sandwich
    except RepeatedTimeError as error:
        unit, time = error.args
        counts = (weights > 0).reshape(-1, weights.shape[-1]).any(axis=0)
        rows = np.flatnonzero((units.codes == unit) & (times.codes == time) & counts)
        raise ValueError(
            f"time {times.labels[time]} is repeated within unit {units.labels[unit]} of by, in rows "
            f"{', '.join(map(str, rows[:4]))}{', ...' * (len(rows) > 4)}; "
            f"give each unit one row in a period, or {_DRISCOLL_KRAAY}"
        ) from None
