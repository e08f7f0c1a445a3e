"""A penalised fit as a linear smoother.

With K = F F' the inverse of X'WX plus the penalty, and Q = sqrt(W) X F, the hat matrix is H = Q Q' and the
covariance is scale * F (Q'Q) F'. Without a penalty Q'Q is the identity.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._data.partitions import Partition
from .._data.rows import FitData, Influence
from .._input.problem import Problem
from .._native import Array, Detail, SideConditions
from .._solving.members import Solved


class Loadings(NamedTuple):
    """The covariance is scale * S S', with S = cov_factor root, in the units of Results.cov_factor."""

    cov_factor: Array
    root: Array


class LeftOut(NamedTuple):
    """For each row, of the fit without it."""

    df_resid: Array
    rss: Array  # over the whole fit's scale
    terms: Any  # the size of those that were summed to get rss


class _Sums(NamedTuple):
    cov_factor: Array  # the F that made this Q
    exponent: Any  # of its units
    root: Array  # times its transpose, Q'Q
    trace: Any  # of H
    residual_trace: Any  # of I - H. Each of the two is summed from its own terms, since either may be tiny


class Smoother:
    """One pass over the rows finds everything. Groups and windows describe their rows in another."""

    def __init__(self, data: FitData, side: SideConditions) -> None:
        """`side` broadcasts over the members."""
        self.data, self.side = data, side
        self._found = None if isinstance(data, Partition) else _describe(data.problem)
        sums = _sums(self._found) if self._found else data.map_members(lambda batch: _sums(_describe(batch)))
        self._sums = sums
        self.trace, self.residual_trace = sums.trace, sums.residual_trace

    @cached_property
    def with_norms(self) -> Solved:
        return self._found.results if self._found else self.data.solve(Detail.NORMS)

    @cached_property
    def influence(self) -> Influence:
        found = self._found
        return Influence(found.residual, found.one_minus_leverage) if found else self.data.influence()

    @property
    def leverage(self) -> Array:
        return self._found.leverage if self._found else 1 - self.influence.one_minus_leverage

    @cached_property
    def loadings(self) -> Loadings:
        sums = self._sums
        if self._found:
            return Loadings(sums.cov_factor, sums.root)
        excess = np.expand_dims(self.with_norms.exponent - sums.exponent, (-1, -2))
        return Loadings(np.ldexp(sums.cov_factor, excess), sums.root)

    def left_out(self, roots: Array, deviation: Any, df: Array, gap: Array) -> LeftOut:
        """The arguments are as in Diagnostics; `gap` is 1 - leverage.

        Leaving out row i adds column i of H, times e_i / (1 - h_i), to the weighted residuals e. That brings
        in H e and the diagonal of H^2, which would be zero and h if H were a projector.
        """
        results, (factor, root) = self.with_norms, self.loadings
        exponent, rank = (np.expand_dims(part, (-1, -2)) for part in (results.exponent, results.rank))
        factor = np.where(np.arange(factor.shape[-1]) < rank, factor, 0)
        gradient = _penalty_gradient(self.side, np.ldexp(factor, -exponent), results.coef)
        pull = np.ldexp(gradient[..., None], -exponent) / np.expand_dims(deviation, (-1, -2))
        products = self.data.times_rows(factor @ np.concatenate([pull, root], axis=-1)) * roots[..., None]
        smoothed_residual, squared = products[..., 0], np.square(products[..., 1:]).sum(axis=-1)
        if (absorbed := self.data.absorbed_leverage()) is not None:
            # Their part of H is a projector. One copy of a row has the same share of it as of the rest.
            squared = squared + (1 - gap) * np.where(absorbed > 0, absorbed / (absorbed + self.leverage), 0)
        shift = self.influence.residual * roots / self.data.by_row(deviation) / gap
        return LeftOut(
            df - gap - (squared - np.square(1 - gap)) / gap,
            df + shift * (2 * smoothed_residual - shift * (1 - squared)),
            df + np.square(shift),
        )


def _describe(problem: Problem) -> _core.Smoothing:
    return _core.describe_smoother(problem.X, problem.y, problem.weights, problem.options)


def _sums(found: _core.Smoothing) -> _Sums:
    return _Sums(
        found.results.cov_factor, found.results.exponent, found.root, found.trace, found.residual_trace
    )


def _penalty_gradient(side: SideConditions, factor: Array, coef: Array) -> Array:
    """Return F' P b, with P the penalty's matrix. At the minimum it is Q' times the weighted residuals."""
    gradient = np.zeros_like(coef[..., None, :])
    if side.ridge is not None:
        gradient += (side.ridge * coef)[..., None, :] @ factor
    if side.penalty is not None:  # forming L'L would square its rounding
        gradient += (coef[..., None, :] @ side.penalty.T) @ (side.penalty @ factor)
    return gradient[..., 0, :]
