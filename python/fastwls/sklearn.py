"""A scikit-learn estimator."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from . import _core
from ._accumulator import Accumulator
from ._errors import require
from ._input.arrays import common_index, pandas_index
from ._input.messages import explain
from ._input.problem import Problem, as_ridge, prepare
from ._native import Array, Detail, Method

__all__ = ["WeightedLinearRegression"]

_base = require("sklearn.base", "sklearn")
_validation = require("sklearn.utils.validation", "sklearn")

_FLOATS = [np.float64, np.float32]
_NAMES = ("X", "y", "sample_weight")


class WeightedLinearRegression(_base.MultiOutputMixin, _base.RegressorMixin, _base.BaseEstimator):  # type: ignore[misc, name-defined]
    """Minimise ``sum(sample_weight * (y - X @ coef_ - intercept_)**2) + alpha * sum(coef_**2)``.

    Parameters
    ----------
    fit_intercept : whether to fit a constant, which is never penalised.
    alpha : the ridge penalty, non-negative.

    Attributes
    ----------
    coef_ : (n_features,), or (n_targets, n_features).
    intercept_ : a float, or (n_targets,).
    rank_ : the rank of X and the constant together. As in scikit-learn, deficiency gives the shortest
        `coef_` and no warning.
    """

    def __init__(self, *, fit_intercept: bool = True, alpha: float = 0.0) -> None:
        self.fit_intercept = fit_intercept
        self.alpha = alpha

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> WeightedLinearRegression:
        """Fit these rows alone, to twelve digits. A later `partial_fit` adds to them."""
        return self._update(X, y, sample_weight, first=True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> WeightedLinearRegression:
        """Add rows to all those seen so far. From the second call on, accuracy is an Accumulator's."""
        return self._update(X, y, sample_weight, first=not hasattr(self, "coef_"))

    def predict(self, X: Any) -> Array:
        _validation.check_is_fitted(self, "coef_")
        predictions: Array = (
            _validation.validate_data(self, X, reset=False, dtype=_FLOATS) @ self.coef_.T + self.intercept_
        )
        return predictions

    def _update(self, X: Any, y: Any, sample_weight: Any, *, first: bool) -> WeightedLinearRegression:
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise ValueError(f"fit_intercept is {self.fit_intercept!r}; expected True or False")
        # Validation records the feature names, so it runs on a copy: refused data then changes nothing.
        updated, intercept = copy.copy(self), bool(self.fit_intercept)
        common_index(X=pandas_index(X), y=pandas_index(y), sample_weight=pandas_index(sample_weight))
        X, y = _validation.validate_data(
            updated,
            X,
            y,
            reset=first,
            dtype=_FLOATS,
            multi_output=True,
            y_numeric=True,
            ensure_all_finite=False,
        )
        if np.ndim(np.asarray(sample_weight)) > 1:
            raise ValueError("sample_weight must be a scalar, or 1-D with one value for each sample")
        problem = prepare(X, y, sample_weight, None, Method(intercept=intercept))
        ridge = as_ridge(self.alpha, X.shape[1], intercept=intercept, name="alpha")

        chunks = [(X, y, sample_weight)]
        if first:
            coef, rank = _solve(problem, ridge)
            updated._folded = Accumulator(intercept=intercept)
        else:
            chunks, updated._folded = self._unfolded + chunks, copy.copy(self._folded)
            updated._folded._intercept = intercept
        # A first few rows of very wide data are smaller than their triangle, so they wait as they are.
        updated._unfolded = copy.deepcopy(chunks) if first and len(X) < X.shape[1] else []
        for chunk in [] if updated._unfolded else chunks:
            updated._folded.add(*chunk)
        if not first:
            coef, rank = updated._folded._solver().solve(Detail.COEFFICIENTS, ridge, quiet_rank=True)[:2]

        coef = coef.astype(np.float32 if problem.is_single else float)
        updated.coef_ = coef[..., intercept:]
        updated.intercept_ = coef[..., 0][()] if intercept else 0.0
        updated.rank_ = int(np.min(rank))
        self.__dict__ = updated.__dict__
        return self


def _solve(problem: Problem, ridge: Array | None) -> tuple[Array, Any]:
    try:
        coef, rank, count = _core.solve(
            problem.X, problem.y, problem.weights, problem.method, Detail.COEFFICIENTS, ridge
        )[:3]
    except _core.InvalidValue:
        raise explain(problem, _NAMES, can_drop=False) from None
    if not np.all(count):
        raise ValueError("every sample weight is zero; at least one must be positive")
    return coef, rank
