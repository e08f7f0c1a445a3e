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


def estimate_sandwich(data: FitData, robust: Robust, frequency: bool) -> Sandwich:
    clusters = [] if robust.clusters is None else [robust.clusters[:, None]]
    return data.map_members(partial(_sandwich_of_batch, robust, frequency), *clusters)


def _sandwich_of_batch(
    robust: Robust, frequency: bool, problem: Problem, clusters: Array | None = None
) -> Sandwich:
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
    results = filling.results
    nobs: Any = results.nobs
    if frequency:
        nobs = np.broadcast_to(problem.plain_weights().sum(axis=-1), np.shape(nobs))
    # Adding `0 * df` hands on the NaN of a member that has no degrees of freedom.
    residual_df = np.where(nobs > results.rank, nobs - results.rank, np.nan)
    if clusters is None:
        df, most_restrictions = residual_df, results.rank + 0 * residual_df
        correction = nobs / residual_df
    else:
        df = most_restrictions = (
            np.where(filling.clusters > 1, filling.clusters - 1, np.nan) + 0 * residual_df
        )
        correction = (nobs - 1) / residual_df * filling.clusters / df
    factor = np.sqrt(correction) if robust.kind == "HC1" else 1 + 0 * df
    floor = filling.score_error
    if filling.rounding is not None:
        floor = np.maximum(floor, factor * _rounding_floor(filling.root, filling.rounding))
    return Sandwich(
        cov_factor=results.cov_factor,
        root=filling.root * factor[..., None, None],
        blind=filling.blind,
        floor=floor,
        df=df,
        most_restrictions=most_restrictions,
    )


def _rounding_floor(root: Array, rounding: Array) -> Any:
    """Return a length that covers the directions in which the scores are only the rounding of y, or zero."""
    directions, lengths, _ = np.linalg.svd(np.nan_to_num(root))
    explained = np.sqrt(np.abs((directions * (rounding @ directions)).sum(axis=-2)))
    return np.minimum(explained, _NEAR_SHORTEST * lengths).max(axis=-1, initial=0, where=lengths <= explained)
