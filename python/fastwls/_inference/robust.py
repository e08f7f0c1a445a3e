"""Sandwich covariances: HC0 to HC3, one-way clusters and Newey-West."""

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
    kind: str
    clusters: Array | None  # each row's cluster number
    lags: int | None

    def __str__(self) -> str:
        if self.clusters is not None:
            return f"clustered, {self.kind}"
        return self.kind if self.lags is None else f"Newey-West, {self.lags} lags, {self.kind}"


class _Scores(NamedTuple):
    """The fields of a Filling that a Sandwich is made from."""

    cov_factor: Array
    root: Array
    blind: Array
    score_error: Any
    rounding_floor: Any
    clusters: Any


def estimate_sandwich(data: FitData, robust: Robust, frequency: bool, nobs: Any, df_resid: Any) -> Sandwich:
    labels = [] if robust.clusters is None else [robust.clusters[:, None]]
    scores = data.map_members(partial(_scores_of_batch, robust, frequency), *labels)
    # Adding `0 * df` hands on the NaN of a member that has no degrees of freedom.
    residual_df = np.where(df_resid > 0, df_resid, np.nan)
    if robust.clusters is None:
        df, most_restrictions = residual_df, data.problem.columns + 0 * residual_df
        correction = nobs / residual_df
    else:
        df = most_restrictions = np.where(scores.clusters > 1, scores.clusters - 1, np.nan) + 0 * residual_df
        correction = (nobs - 1) / residual_df * scores.clusters / df
    factor = np.sqrt(correction) if robust.kind == "HC1" else 1 + 0 * df
    return Sandwich(
        cov_factor=scores.cov_factor,
        root=scores.root * factor[..., None, None],
        blind=scores.blind,
        floor=np.maximum(scores.score_error, factor * scores.rounding_floor),
        df=df,
        most_restrictions=most_restrictions,
    )


def _scores_of_batch(
    robust: Robust, frequency: bool, problem: Problem, clusters: Array | None = None
) -> _Scores:
    labels = (
        None if clusters is None else clusters.reshape(math.prod(clusters.shape[:-2]), clusters.shape[-2])
    )
    filling = _core.sum_scores(
        problem.X,
        problem.y,
        problem.weights,
        problem.options,
        _CORRECTIONS[robust.kind],
        frequency,
        float(robust.lags or 0),
        labels,
    )
    error, rounding = filling.score_error, filling.rounding
    floor = np.zeros_like(error) if rounding is None else _rounding_floor(filling.root, rounding)
    return _Scores(filling.results.cov_factor, filling.root, filling.blind, error, floor, filling.clusters)


def _rounding_floor(root: Array, rounding: Array) -> Any:
    """Return a length that covers the directions in which the scores are only the rounding of y, or zero."""
    directions, lengths, _ = np.linalg.svd(np.nan_to_num(root))
    explained = np.sqrt(np.abs((directions * (rounding @ directions)).sum(axis=-2)))
    return np.minimum(explained, _NEAR_SHORTEST * lengths).max(axis=-1, initial=0, where=lengths <= explained)
