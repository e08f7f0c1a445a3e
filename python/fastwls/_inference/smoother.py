"""A penalised fit as a linear smoother.

With K = F F' the inverse of X'WX plus the penalty, and Q = sqrt(W) X F, the hat matrix is H = Q Q' and the
covariance is scale * F (Q'Q) F'. Without a penalty Q'Q is the identity.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._data.partitions import Partition
from .._data.rows import FitData, Influence
from .._input.problem import Problem
from .._native import Array, SideConditions


class Smoother(NamedTuple):
    cov_factor: Array  # the F that made this Q
    root: Array  # times its transpose, Q'Q
    trace: Any  # of H
    residual_trace: Any  # of I - H. Each of the two is summed from its own terms, since either may be tiny


class Smoothed(NamedTuple):
    """What one pass over the rows finds. Groups and windows describe their rows in another."""

    smoother: Smoother
    influence: Influence | None
    leverage: Array | None


def smooth(data: FitData) -> Smoothed:
    if isinstance(data, Partition):
        return Smoothed(data.map_members(lambda problem: _smooth_batch(problem).smoother), None, None)
    return _smooth_batch(data.problem)


def _smooth_batch(problem: Problem) -> Smoothed:
    found = _core.describe_smoother(problem.X, problem.y, problem.weights, problem.options)
    smoother = Smoother(found.results.cov_factor, found.root, found.trace, found.residual_trace)
    return Smoothed(smoother, Influence(found.residual, found.one_minus_leverage), found.leverage)


def penalty_gradient(side: SideConditions, factor: Array, coef: Array) -> Array:
    """Return F' P b, with P the penalty's matrix. At the minimum it is Q' times the weighted residuals."""
    gradient = np.zeros_like(coef[..., None, :])
    if side.ridge is not None:
        gradient += (side.ridge * coef)[..., None, :] @ factor
    if side.penalty is not None:  # forming L'L would square its rounding
        gradient += (coef[..., None, :] @ side.penalty.T) @ (side.penalty @ factor)
    return gradient[..., 0, :]
