"""Moving sums of scores, whose products carry Newey and West's weights.

Two scores l rows apart share lags + 1 - l of the sums of lags + 1 neighbours.
"""

from __future__ import annotations

import math

import numpy as np

from .._data.rows import MOST_ROWS
from .._native import Array

_MOST_DIRECT_LAGS = 24  # each costs a pass; the general method costs about this many


def moving_sums(scores: Array, copies: Array, lags: int) -> Array:
    """Return S with S S' the Newey-West sum of scores (..., p, n), each repeated `copies` times."""
    sums = (
        _direct(scores, lags)
        if lags <= _MOST_DIRECT_LAGS and (copies == 1).all()
        else _by_runs(scores, copies, lags)
    )
    return np.divide(sums, math.sqrt(lags + 1), out=sums)


def _direct(scores: Array, lags: int) -> Array:
    *lead, n = scores.shape
    sums = np.zeros((*lead, n + lags))
    for start in range(lags + 1):
        sums[..., start : start + n] += scores
    return sums


def _by_runs(scores: Array, copies: Array, lags: int) -> Array:
    """Never expands the copies, and leaves no gap for an absent row.

    While the same row enters the window and the same row leaves it, the sum changes by a fixed step d. A run
    of m such sums adds m mean mean' + m (m^2 - 1) / 12 d d' to the products.
    """
    ends = np.cumsum(np.insert(copies.astype(np.int64), 0, 0, axis=-1), axis=-1)
    span = np.minimum(ends[..., -1:], min(lags + 1, MOST_ROWS - 1))
    events = np.concatenate([ends, ends + span], axis=-1)
    order = np.argsort(events, axis=-1, kind="stable")
    lengths = np.diff(np.take_along_axis(events, order, axis=-1))[..., None, :].astype(float)

    padded, enters = (
        np.pad(scores, [(0, 0)] * (scores.ndim - 1) + [(1, 1)]),
        order[..., None, :-1] < ends.shape[-1],
    )
    entering, leaving = (
        np.take_along_axis(padded, np.cumsum(moves, axis=-1), axis=-1) for moves in (enters, ~enters)
    )
    steps = entering - leaving
    means = np.cumsum(steps * lengths, axis=-1) - steps * (lengths - 1) / 2
    # Lags beyond the series add sums that each contain all of it.
    whole = (scores * copies[..., None, :]).sum(axis=-1, keepdims=True) * np.sqrt(
        np.maximum(float(lags + 1) - span[..., None], 0)
    )
    return np.concatenate(
        [means * np.sqrt(lengths), steps * np.sqrt(lengths * np.abs(lengths**2 - 1) / 12), whole], axis=-1
    )
