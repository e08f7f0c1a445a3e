"""Sandwich covariances: HC0 to HC3, one-way clusters and Newey-West."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._data.rows import FitData, for_one_copy
from .._input.problem import Problem
from .._native import Array, Detail, Results
from .._solving.members import solve_members
from .covariance import Sandwich
from .newey_west import moving_sums

KINDS = ("HC0", "HC1", "HC2", "HC3")

_SCORE_ERROR = 1e-10  # relative: residuals and rows of Q are each good to ten digits


class Robust(NamedTuple):
    kind: str
    clusters: Array | None  # each row's cluster number
    lags: int | None

    def __str__(self) -> str:
        if self.clusters is not None:
            return f"clustered, {self.kind}"
        return self.kind if self.lags is None else f"Newey-West, {self.lags} lags, {self.kind}"


class _ScoreProducts(NamedTuple):
    """The filling of the sandwich."""

    root: Array  # S, where S S' is the sum of the scores' products
    correction: Any  # HC1's factor for a small sample
    df: Any
    most_restrictions: Any


def estimate_sandwich(data: FitData, robust: Robust, frequency: bool) -> Sandwich:
    clusters = [] if robust.clusters is None else [robust.clusters[:, None]]
    return data.map_members(partial(_sandwich_of_batch, robust, frequency), *clusters)


def _sandwich_of_batch(
    robust: Robust, frequency: bool, problem: Problem, clusters: Array | None = None
) -> Sandwich:
    """A row's score is its row of Q times its weighted residual, and the sandwich sums their products.

    Fresh memory costs more than the arithmetic here, so the steps overwrite the per-row arrays of `results`.
    """
    results = solve_members(problem, Detail.BASIS)
    basis, residual, one_minus_leverage = results.basis, results.residual, results.one_minus_leverage
    weights = np.broadcast_to(problem.plain_weights(), residual.shape)
    if frequency:
        one_minus_leverage = for_one_copy(one_minus_leverage, weights)
    interpolated = one_minus_leverage <= 0
    blind = _root(basis, interpolated) if interpolated.any() else np.zeros(results.cov_factor.shape)
    if robust.kind in ("HC2", "HC3"):
        residual /= one_minus_leverage if robust.kind == "HC3" else np.sqrt(one_minus_leverage)
        residual[interpolated] = 0

    roots = np.sqrt(weights, out=one_minus_leverage)
    residual *= np.ldexp(roots, -np.expand_dims(results.exponent, -1)) if np.any(results.exponent) else roots
    if frequency and clusters is None:  # each copy of a row has a score of its own
        residual /= roots if robust.lags is None else weights
    if np.any(results.nobs < residual.shape[-1]):
        residual = np.where(weights > 0, residual, 0)
    unit = _take_out_unit(residual)

    nobs: Any = weights.sum(axis=-1) if frequency else np.asarray(results.nobs)
    if clusters is None:
        products = _by_row(results, residual, weights if frequency else weights > 0, robust.lags, nobs)
    else:
        products = _by_cluster(results, residual, np.sign(weights, out=roots), clusters[..., 0], nobs)
    correction = products.correction if robust.kind == "HC1" else 1 + 0 * products.df
    return Sandwich(
        cov_factor=results.cov_factor,
        root=products.root * np.expand_dims(unit * np.sqrt(correction), (-1, -2)),
        blind=blind,
        # HC2 and HC3 magnify the errors with the residuals.
        floor=results.score_error * np.fmax(1, unit / results.residual_norm),
        df=products.df,
        most_restrictions=products.most_restrictions,
    )


def _take_out_unit(residual: Array) -> Array:
    """Divide each member by its largest magnitude, so that squares stay in range, and return that.

    A member that was not solved becomes zero, and its unit is NaN.
    """
    unit: Array = np.maximum(residual.max(axis=-1, initial=0), -residual.min(axis=-1, initial=0))
    residual /= np.where(unit > 0, unit, 1)[..., None]
    residual[~np.isfinite(unit)] = 0
    return unit


def _residual_df(nobs: Any, rank: Any) -> Array:
    """NaN where there are none. Adding `0 * df` hands that NaN on."""
    return np.where(nobs > rank, nobs - rank, np.nan)


def _by_row(results: Results, residual: Array, copies: Array, lags: int | None, nobs: Any) -> _ScoreProducts:
    """Each score times itself, or with Newey and West's weights times those within `lags` rows."""
    basis, df = results.basis, _residual_df(nobs, results.rank)
    if lags is None:
        root = _root(basis, np.square(residual, out=residual))
    else:
        scores = np.multiply(basis, residual[..., None, :], out=basis)
        root = _root(moving_sums(scores, copies, lags))
    return _ScoreProducts(root, correction=nobs / df, df=df, most_restrictions=results.rank + 0 * df)


def _by_cluster(results: Results, residual: Array, ones: Array, clusters: Array, nobs: Any) -> _ScoreProducts:
    """Each cluster's total score times itself. `ones` is as in `_cluster_sums`."""
    codes, residual_df = np.broadcast_to(clusters, ones.shape), _residual_df(nobs, results.rank)
    scores, count = _cluster_sums(results.basis, residual, codes, ones)
    if np.any(results.score_error == 0):  # no bound covers the whole, so each sum answers for itself
        magnitudes, _ = _cluster_sums(np.abs(results.basis), np.abs(residual), codes, ones)
        scores[np.abs(scores) <= _SCORE_ERROR * magnitudes] = 0
    df = np.where(count > 1, count - 1, np.nan) + 0 * residual_df
    correction = nobs / residual_df * (nobs - 1) / nobs * count / df  # (n - 1) / (n - rank) * G / (G - 1)
    return _ScoreProducts(_root(scores), correction=correction, df=df, most_restrictions=df)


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
        codes = _core.number_labels(keys.reshape(-1, 1).astype(np.uint64)).codes.reshape(members, n)
        codes = codes - codes[:, :1]
    width = int(codes.max(initial=0)) + 1
    sums = _core.sum_by_label(basis.reshape(members, p, n), residual.reshape(members, n), codes, width)
    ones = ones.reshape(members, n)
    sizes = _core.sum_by_label(ones[:, None], ones, codes, width)
    return sums.reshape(*batch, p, width), np.count_nonzero(sizes.reshape(*batch, width), axis=-1)
