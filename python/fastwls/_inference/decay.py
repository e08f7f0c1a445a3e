"""Inference where old rows fade. Decay is relevance, not precision: an old row is no noisier than a new one.

With decay D, F F' the inverse of X'DWX, and Q = sqrt(W) D X F, the covariance is scale * F (Q'Q) F', and the
expected rss is scale * (sum(D) - trace(Q'Q)).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import Array
from .._solving.members import Solved
from .scaling import row_lengths
from .smoother import Loadings

# sum(D) - trace(Q'Q) cancels, and below this part of sum(D) it is within the rounding of Q.
_LEAST_FREEDOM = 1e-9


class Fading(ABC):
    """For each member. D is counted back from a row near the last present one, as the fit's results are."""

    sum: Any  # of D over the present rows
    square_sum: Any
    mean: Any  # of D under the weights D W, which is trace(Q'Q) for a constant alone
    idle: Any  # the further decay that the absent rows since then have brought

    @property
    @abstractmethod
    def trace(self) -> Any:
        """Of Q'Q."""

    def freedom(self, results: Solved) -> Any:
        """The expected rss over the scale, before the idle decay."""
        left = self.sum - self.trace
        return np.where((results.nobs > results.rank) & (left > _LEAST_FREEDOM * self.sum), left, 0)

    def total_freedom(self, has_constant: Any) -> Any:
        """The same for the null model."""
        return self.sum - self.mean * has_constant

    def test_df(self, results: Solved) -> Any:
        """Satterthwaite's degrees of freedom for the rss, a sum of squares whose weights are about D."""
        return self.freedom(results) * self.sum / self.square_sum


@dataclass(frozen=True)
class Decay(Fading):
    """Of a stream, which has it all at hand."""

    root: Array  # times its transpose, Q'Q
    sum: Any
    square_sum: Any
    mean: Any
    idle: Any

    @property
    def trace(self) -> Any:
        return np.square(self.root).sum(axis=(-1, -2))

    def loadings(self, results: Solved) -> Loadings:
        return unit_loadings(results.cov_factor, self.root)


def unit_loadings(cov_factor: Array, root: Array) -> Loadings:
    """The root's rows get unit length, or a long-silent column's would be taken for rounding."""
    length = row_lengths(root)
    length = np.where(length > 0, length, 1)
    return Loadings(cov_factor * length[..., None, :], root / length[..., None])
