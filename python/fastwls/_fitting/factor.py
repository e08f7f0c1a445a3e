"""`factor` and `Factor`."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from .._errors import report_rank
from .._input.dtypes import is_float32
from .._native import Array
from .._solving.factor import FactoredDesign, design_problem
from .._storage.factors import load_design, save_design


class Factor:
    """A design with its weights and penalty, ready for any response. `factor` makes one.

    It never changes, so threads may share it.
    """

    __module__ = "fastwls"

    def __init__(
        self,
        X: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        sigma: ArrayLike | None = None,
        ridge: ArrayLike = 0.0,
        penalty: Any = None,
    ) -> None:
        self._keep(FactoredDesign(design_problem(X, weights, sigma, ridge, penalty)))
        report_rank(self.rank, self._design.core.nobs, self.shape[1])

    @property
    def rank(self) -> int:
        """The rank of X, with any penalty as further rows."""
        return int(self._design.rank)

    @property
    def shape(self) -> tuple[int, int]:
        """That of X, (n, p)."""
        n, p = self._design.problem.X.shape
        return n, p

    def solve(self, y: ArrayLike) -> Array:
        """Return the coefficients, (p,) for a y of (n,) and (p, k) for (n, k), to twelve digits."""
        if self._gives_doubles and (coef := self._solve_plain(y)) is not None:
            return coef
        return self._design.solve(y)

    def __repr__(self) -> str:
        return f"Factor(shape={self.shape}, rank={self.rank})"

    def __getstate__(self) -> dict[str, Any]:
        return save_design(self._design.problem)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._keep(FactoredDesign(load_design(state)))

    def _keep(self, design: FactoredDesign) -> None:
        self._design, self._solve_plain = design, design.core.solve
        self._gives_doubles = not (design.problem.is_complex or is_float32(design.problem.X))


def factor(
    X: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    penalty: Any = None,
) -> Factor:
    """Factor a design once, for responses that arrive one at a time.

    ``factor(X, weights).solve(y)`` is ``solve(X, y, weights)``, and commonly costs one product with a matrix
    of X's size. The arguments are copied, so they may be overwritten afterwards.

    Parameters
    ----------
    X : (n, p), dense or sparse, or (n,) for one column.
    weights : a scalar or (n,). A row of weight zero is absent.
    sigma : standard deviations, instead of ``weights = 1 / sigma**2``.
    ridge : non-negative; a scalar, or (p,). Adds ``sum(ridge * b**2)``.
    penalty : L, an (m, p) matrix, dense or sparse. Adds ``sum((L @ b)**2)``.

    Returns
    -------
    A `Factor`. Dependent columns give a RankWarning here, and the minimum-norm b from each solve.
    """
    return Factor(X, weights, sigma=sigma, ridge=ridge, penalty=penalty)
