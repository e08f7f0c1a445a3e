"""Sandwich covariances: HC0 to HC3, one-way clusters and Newey-West."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._data.rows import FitData
from .._input.problem import Problem
from .._native import Array, Detail
from .._solving.members import solve_members
from .covariance import Sandwich
from .newey_west import moving_sums

KINDS = ("HC0", "HC1", "HC2", "HC3")


class Robust(NamedTuple):
    kind: str
    clusters: Array | None  # each row's cluster number
    lags: int | None

    def __str__(self) -> str:
        if self.clusters is not None:
            return f"clustered, {self.kind}"
        return self.kind if self.lags is None else f"Newey-West, {self.lags} lags, {self.kind}"


def estimate_sandwich(sample: FitData, robust: Robust, frequency: bool) -> Sandwich:
    clusters = [] if robust.clusters is None else [robust.clusters[:, None]]
    return Sandwich(*sample.map_members(partial(_estimate, robust, frequency), *clusters))


def _estimate(
    robust: Robust, frequency: bool, problem: Problem, clusters: Array | None = None
) -> tuple[Array, ...]:
    """A row's score is its row of Q times its weighted residual, and the sandwich sums their products."""
    results = solve_members(problem, Detail.BASIS)
    basis, residual = results.basis, results.residual
    weights = np.broadcast_to(problem.plain_weights(), residual.shape)
    present = weights > 0
    nobs: Any = weights.sum(axis=-1) if frequency else np.asarray(results.nobs)
    df = np.where(nobs > results.rank, nobs - results.rank, np.nan)

    slack = 1 - (1 - results.one_minus_leverage) / weights if frequency else results.one_minus_leverage
    interpolated = slack <= 0
    blind = _root(basis, interpolated) if interpolated.any() else np.zeros(results.cov_factor.shape)
    if robust.kind in ("HC2", "HC3"):
        residual /= slack if robust.kind == "HC3" else np.sqrt(slack)
        residual[interpolated] = 0
    # Fresh memory costs more than the arithmetic here, so the slack's array is used again.
    roots = np.sqrt(weights, out=results.one_minus_leverage)
    residual *= np.ldexp(roots, -np.expand_dims(results.exponent, -1)) if np.any(results.exponent) else roots
    if frequency and clusters is None:  # each copy of a row has a score of its own
        residual /= roots if robust.lags is None else weights
    residual = np.where(present, residual, 0) if np.any(results.nobs < present.shape[-1]) else residual
    # Taken out so that squares stay in range. It is NaN for a member that was not solved.
    unit = np.maximum(residual.max(axis=-1, initial=0), -residual.min(axis=-1, initial=0))
    residual /= np.where(unit > 0, unit, 1)[..., None]
    residual[~np.isfinite(unit)] = 0

    correction, most_restrictions = nobs / df, results.rank + 0 * df
    if clusters is not None:
        ones = np.sign(weights, out=roots)
        codes = np.broadcast_to(clusters[..., 0], ones.shape)
        scores, count = _cluster_sums(basis, residual, codes, ones)
        if np.any(results.score_error == 0):  # no bound holds for the whole, so each sum answers for itself
            scores[
                np.abs(scores) <= 1e-10 * _cluster_sums(np.abs(basis), np.abs(residual), codes, ones)[0]
            ] = 0
        most_restrictions = df = np.where(count > 1, count - 1, np.nan) + 0 * df
        correction = correction * (nobs - 1) / nobs * count / df
        root = _root(scores)
    elif robust.lags is not None:
        scores = np.multiply(basis, residual[..., None, :], out=basis)
        root = _root(moving_sums(scores, weights if frequency else present, robust.lags))
    else:
        root = _root(basis, np.square(residual, out=residual))
    root *= np.expand_dims(unit * np.sqrt(correction if robust.kind == "HC1" else 1 + 0 * df), (-1, -2))
    # HC2 and HC3 magnify the errors with the residuals.
    floor = results.score_error * np.fmax(1, unit / results.residual_norm)
    return results.cov_factor, root, blind, floor, df, most_restrictions


def _root(scores: Array, weights: Array | None = None) -> Array:
    """Return S with S S' = (scores * weights) @ scores'. The product itself would lose small directions."""
    *batch, p, n = scores.shape
    members = math.prod(batch)
    r = _core.triangles(
        scores.reshape(members, p, n), None if weights is None else weights.reshape(members, n)
    )
    return r.reshape(*batch, p, p).swapaxes(-1, -2)


def _cluster_sums(basis: Array, residual: Array, clusters: Array, ones: Array) -> tuple[Array, Array]:
    """Return the scores summed within clusters, (..., p, G), and how many clusters have a present row.

    `ones` is 1 in the present rows and 0 in the others, whose cluster may be -1.
    """
    *batch, p, n = basis.shape
    members = math.prod(batch)
    codes = clusters.reshape(members, n)
    if members > 1 and n:
        # Renumber within each member, so that G follows the members' own clusters and not everyone's.
        keys = codes + 1 + np.arange(members)[:, None] * (codes.max() + 2)
        codes = _core.number_labels(keys.reshape(-1, 1).astype(np.uint64))[0].reshape(members, n)
        codes = codes - codes[:, :1]
    width = int(codes.max(initial=0)) + 1
    sums = _core.sum_by_label(basis.reshape(members, p, n), residual.reshape(members, n), codes, width)
    ones = ones.reshape(members, n)
    sizes = _core.sum_by_label(ones[:, None], ones, codes, width)
    return sums.reshape(*batch, p, width), np.count_nonzero(sizes.reshape(*batch, width), axis=-1)
