"""Sandwich covariances: HC0 to HC3, clusters in one or two ways, Newey-West and Driscoll-Kraay."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._data.rows import FitData
from .._input.problem import Problem
from .._native import Array
from .covariance import Sandwich

_CORRECTIONS = {
    "HC0": _core.LeverageCorrection.NONE,
    "HC1": _core.LeverageCorrection.NONE,
    "HC2": _core.LeverageCorrection.ROOT,
    "HC3": _core.LeverageCorrection.FULL,
}
KINDS = tuple(_CORRECTIONS)

# The direction in which scores vanish is only near a singular vector, which rounding makes shorter still.
_NEAR_SHORTEST = 16


class Robust(NamedTuple):
    """What was asked for. Each array has a number for every row."""

    kind: str
    clusters: Array | None = None
    lags: int | None = None
    second_clusters: Array | None = None
    units: Array | None = None
    times: Array | None = None  # numbered in order
    titles: tuple[str | None, ...] = (None, None)  # of the two clusters, or of the units and the times

    @property
    def is_driscoll_kraay(self) -> bool:
        return self.times is not None and self.units is None

    @property
    def labels(self) -> dict[str, Array]:
        """Under the names that the extension gives them."""
        names = ("clusters", "second_clusters", "units", "times")
        return {name: codes for name in names if (codes := getattr(self, name)) is not None}


class RepeatedTimeError(ValueError):
    """Its arguments are the numbers of a unit and of a time that one member has twice."""


class _Scores(NamedTuple):
    """The fields of a Filling that a Sandwich is made from."""

    cov_factor: Array
    root: Array  # with the corrections for the numbers of clusters or periods
    blind: Array
    score_error: Any
    rounding_floor: Any
    counts: Array
    has_fitted_row: Any


def estimate_sandwich(data: FitData, robust: Robust, frequency: bool, nobs: Any, df_resid: Any) -> Sandwich:
    scores = _scores_of(data, robust, frequency)
    # Adding `0 * df` hands on the NaN of a member that has no degrees of freedom.
    residual_df = np.where(df_resid > 0, df_resid, np.nan)
    sums = _independent_sums(robust, scores.counts)
    if sums is None:
        df, most_restrictions = residual_df, data.problem.columns + 0 * residual_df
        correction = nobs / residual_df
    else:
        fewest = sums.min(axis=-1)
        df = most_restrictions = np.where(fewest > 1, fewest - 1, np.nan) + 0 * residual_df
        is_corrected = robust.clusters is not None and robust.kind == "HC1"
        nested = data.nested_parameters(list(robust.labels.values())) if is_corrected else 0
        correction = (nobs - 1) / (residual_df + nested) + 0 * df
    factor = np.sqrt(correction) if robust.kind == "HC1" else 1 + 0 * df
    return Sandwich(
        cov_factor=scores.cov_factor,
        root=scores.root * factor[..., None, None],
        subtracted=0 if robust.second_clusters is None else scores.root.shape[-2],
        blind=scores.blind,
        floor=np.maximum(scores.score_error, factor * scores.rounding_floor),
        df=df,
        most_restrictions=most_restrictions,
        counts=scores.counts,
    )


def _independent_sums(robust: Robust, counts: Array) -> Array | None:
    """Return the number of clusters or periods in each filling, or None if the rows are not summed."""
    if robust.is_driscoll_kraay:
        return counts[..., 1:2]
    if robust.clusters is None:
        return None
    return counts[..., :1] if robust.second_clusters is None else counts


def _scores_of(data: FitData, robust: Robust, frequency: bool) -> _Scores:
    def scores_with(absorbed_leverage: Array | None) -> _Scores:
        labels = (codes[:, None] for codes in robust.labels.values())
        return data.map_members(partial(_scores_of_batch, robust, frequency, absorbed_leverage), *labels)

    if _CORRECTIONS[robust.kind] != _core.LeverageCorrection.NONE:
        return scores_with(data.absorbed_leverage())
    # The other kinds only ask which leverages are one. Such a row has no residual, and most fits have none.
    scores = scores_with(None)
    leverage = data.absorbed_leverage() if scores.has_fitted_row.any() else None
    return scores if leverage is None else scores_with(leverage)


def _scores_of_batch(
    robust: Robust, frequency: bool, absorbed_leverage: Array | None, problem: Problem, *columns: Array
) -> _Scores:
    labels = {name: _runs(column[..., 0]) for name, column in zip(robust.labels, columns, strict=True)}
    if absorbed_leverage is not None and absorbed_leverage.ndim > 1:
        absorbed_leverage = np.broadcast_to(absorbed_leverage, problem.row_shape)
    filling = _core.sum_scores(
        problem.X,
        problem.y,
        problem.weights,
        problem.options,
        _CORRECTIONS[robust.kind],
        frequency,
        float(robust.lags or 0),
        labels.get("clusters"),
        labels.get("second_clusters"),
        labels.get("units"),
        labels.get("times"),
        None if absorbed_leverage is None else _runs(absorbed_leverage),
    )
    if robust.units is not None and (filling.repeated_row >= 0).any():
        rows = filling.repeated_row.reshape(len(labels["units"]), -1).max(axis=1)
        run = rows.argmax()
        raise RepeatedTimeError(labels["units"][run, rows[run]], labels["times"][run, rows[run]])

    counts, error = filling.counts, filling.score_error
    multipliers = _multipliers(robust, counts)
    *batch, fillings, p, _ = filling.root.shape
    roots = filling.root * np.sqrt(multipliers)[..., None, None]
    root, floor = roots.swapaxes(-3, -2).reshape(*batch, p, fillings * p), np.zeros(batch)
    if filling.rounding is not None:  # of the fillings that are added, which are all but a third
        rounding = filling.rounding * multipliers[..., :2].sum(axis=-1)[..., None, None]
        floor = _rounding_floor(root[..., : 2 * p], rounding)
    # The errors of each filling add up, as do those of the periods in a window.
    if robust.second_clusters is not None:
        error = error * np.count_nonzero(multipliers, axis=-1)
    elif robust.is_driscoll_kraay:
        error = error * np.sqrt(np.minimum(float(robust.lags or 0) + 1, counts[..., 1]))
    return _Scores(
        filling.results.cov_factor, root, filling.blind, error, floor, counts, filling.has_fitted_row
    )


def _runs(values: Array) -> Array:
    return values.reshape(math.prod(values.shape[:-1]), values.shape[-1])


def _multipliers(robust: Robust, counts: Array) -> Array:
    """Return what each filling is multiplied by: G / (G - 1) or one, or zero if it cancels with another."""
    sums = _independent_sums(robust, counts)
    if sums is None:
        return np.ones_like(counts[..., :1], float)
    multipliers: Array = sums / np.maximum(sums - 1, 1) if robust.kind == "HC1" else np.ones(sums.shape)
    if robust.second_clusters is not None:
        # Clusters that are nested in the others are the cells, so the subtraction is exact if it is left out.
        is_cells = counts[..., :2] == counts[..., 2:]
        multipliers[..., 0] *= ~is_cells[..., 0] | is_cells[..., 1]
        multipliers[..., 1] *= ~is_cells[..., 1]
        multipliers[..., 2] *= ~is_cells.any(axis=-1)
    return multipliers


def _rounding_floor(root: Array, rounding: Array) -> Any:
    """Return a length that covers the directions in which the scores are only the rounding of y, or zero."""
    directions, lengths, _ = np.linalg.svd(np.nan_to_num(root))
    explained = np.sqrt(np.abs((directions * (rounding @ directions)).sum(axis=-2)))
    return np.minimum(explained, _NEAR_SHORTEST * lengths).max(axis=-1, initial=0, where=lengths <= explained)
