"""A scikit-learn estimator."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np

from . import _core
from ._errors import require
from ._fitting.accumulator import Accumulator
from ._input.arrays import coerce, coerce_design
from ._input.axes import KnownAxes, lasting, meet, meet_known, meet_units
from ._input.coerced import CoercedArray, filled
from ._input.companions import as_penalties, as_ridge
from ._input.dtypes import epsilon_of, is_float32
from ._input.frames import unwrapped
from ._input.messages import ArgumentNames, explain
from ._input.problem import Problem, prepare
from ._input.side_conditions import with_side_conditions
from ._input.sparse import SparseDesign
from ._native import Array, Detail, SolveOptions
from ._solving.members import solve_members
from ._solving.streams import StreamSolver
from ._storage.versions import current_estimator

__all__ = ["WeightedLinearRegression"]

_base = require("sklearn.base", "sklearn")
_validation = require("sklearn.utils.validation", "sklearn")
_metrics = require("sklearn.metrics", "sklearn")

_NAMES = ArgumentNames(weights="sample_weight")
# Beyond this width, reducing sparse rows to a triangle takes several times as long as solving from them.
_MOST_EAGER_SPARSE_COLUMNS = 64


class WeightedLinearRegression(_base.MultiOutputMixin, _base.RegressorMixin, _base.BaseEstimator):  # type: ignore[misc, name-defined]
    """Minimise ``sum(sample_weight * (y - X @ coef_ - intercept_)**2) + alpha * sum(coef_**2)``.

    Parameters
    ----------
    fit_intercept : whether to fit a constant, which is never penalised.
    alpha : the ridge penalty, non-negative; a scalar, or one for each target as in Ridge.
    positive : keep `coef_` non-negative. The intercept stays free.

    Attributes
    ----------
    coef_ : (n_features,), or (n_targets, n_features).
    intercept_ : a float, or (n_targets,).
    rank_ : the rank of X, centred if there is an intercept, whatever `alpha` and `positive` are. As in
        scikit-learn, deficiency gives no warning, and the minimum-norm `coef_` unless `positive`.
    """

    # What the first data knew besides their numbers. A pickle may lack these.
    _names: tuple[Any, ...] | None = None
    _target_names: tuple[Any, ...] | None = None
    _dimensions: KnownAxes | None = None

    def __init__(self, *, fit_intercept: bool = True, alpha: Any = 0.0, positive: bool = False) -> None:
        self.fit_intercept = fit_intercept
        self.alpha = alpha
        self.positive = positive

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"positive": False} | current_estimator(state))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> WeightedLinearRegression:
        """Fit these rows alone, to twelve digits. A later `partial_fit` adds to them."""
        return self._update(X, y, sample_weight, first=True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> WeightedLinearRegression:
        """Add rows to all those seen so far. From the second call on, accuracy is an Accumulator's."""
        return self._update(X, y, sample_weight, first=not hasattr(self, "coef_"))

    @cached_property
    def rank_(self) -> int:
        """Set by fitting, unless it would take a solve of its own on rows that are waiting."""
        [chunk] = self._waiting
        design = _design_of(chunk)
        intercept = self._accumulator._intercept
        problem = prepare(design, chunk["y"], chunk["weights"], None, SolveOptions(intercept=intercept))
        return int(np.min(solve_members(problem, Detail.COEFFICIENTS).rank)) - intercept

    def predict(self, X: Any) -> Array:
        """Return the predictions, NaN for a row with a masked entry."""
        _validation.check_is_fitted(self, "coef_")
        design = self._read_design(X, first=False)
        predictions = self._predict(design)
        return (
            predictions.astype(np.float32)
            if is_float32(design.values) and is_float32(self.coef_)
            else predictions
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R-squared, averaged over the targets. Masked rows are left out."""
        _validation.check_is_fitted(self, "coef_")
        design = self._read_design(X, first=False)
        problem = self._read_problem(design, y, sample_weight)
        self._meet(problem.known_axes)
        observed, predicted = np.atleast_2d(problem.y, self._predict(design).T)
        if len(observed) != len(predicted):
            raise ValueError(f"y has {len(observed)} targets, but the model has {len(predicted)}")
        weights = np.broadcast_to(problem.plain_weights(), observed.shape)
        if not (np.isfinite(weights) & (weights >= 0) & (np.isfinite(observed) | (weights == 0))).all():
            raise explain(problem, _NAMES, can_drop=False)
        _require_rows(weights.any(axis=-1))
        scores = [
            _r2(truth[weight > 0], guess[weight > 0], weight[weight > 0], self.coef_.dtype)
            for truth, guess, weight in zip(observed, predicted, weights, strict=True)
        ]
        return float(np.mean(scores))

    def _predict(self, design: CoercedArray) -> Array:
        values = design.values.data if isinstance(design.values, SparseDesign) else design.values
        _validation.assert_all_finite(values if design.mask is None else values[~design.mask], input_name="X")
        # Terms may cancel, so float32 is for the result alone.
        predictions: Array = filled(design, "X") @ self.coef_.T.astype(float) + self.intercept_
        return predictions

    def _read_design(self, X: Any, *, first: bool) -> CoercedArray:
        """Coerce X, then let scikit-learn check its shape and record or check its features."""
        design, native = coerce_design(X, any_width=not first), unwrapped(X)
        values = design.values.zeros if isinstance(design.values, SparseDesign) else design.values
        names = design.names if design.values.ndim == 2 else None
        # scikit-learn takes only distinct text for feature names; any others are matched below.
        text = {name for name in names or () if isinstance(name, str)}
        is_frame = hasattr(type(native), "columns") and len(text) == len(names or ())
        if values.ndim != 2 or not values.size or values.dtype.kind == "c":
            # It raises in words that scikit-learn's users know, but is slow to pass a sound array.
            _validation.check_array(values, dtype=None, ensure_all_finite=False, estimator=self)
        _validation.validate_data(self, native if is_frame else values, reset=first, skip_check_array=True)
        if first:
            self._names, self._target_names, self._dimensions = names, None, None
        design = design.matched(self._names, "X", "columns")
        self._meet(meet_units(meet({}, design.axes[1:], ["columns"], "X"), design.units, "columns", "X"))
        return design

    def _meet(self, axes: KnownAxes) -> KnownAxes:
        """Check coordinates and units against the fit's, and return both."""
        return lasting(meet_known(self._dimensions or {}, lasting(axes)), "the fit")

    def _read_problem(self, design: CoercedArray, y: Any, sample_weight: Any) -> Problem:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        targets = coerce(y, "y")
        weights = None if sample_weight is None else coerce(sample_weight, "sample_weight")
        if targets.values.dtype.kind == "c":
            raise ValueError("Complex data not supported in y")
        if targets.values.ndim == 2:
            targets = targets.matched(self._target_names, "y", "targets")
        if weights and weights.values.ndim > 1:
            raise ValueError("sample_weight must be a scalar, or 1-D with one value for each sample")
        return prepare(design, targets, weights, None, SolveOptions(intercept=bool(self.fit_intercept)))

    def _update(self, X: Any, y: Any, sample_weight: Any, *, first: bool) -> WeightedLinearRegression:
        for name in ("fit_intercept", "positive"):
            if not isinstance(flag := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} is {flag!r}; expected True or False")
        # Reading records the names, so it runs on a copy: refused data then changes nothing.
        updated, intercept = copy.copy(self), bool(self.fit_intercept)
        problem = updated._read_problem(updated._read_design(X, first=first), y, sample_weight)
        updated._target_names = updated._target_names or problem.response_names
        updated._dimensions = updated._meet(problem.known_axes)
        alphas = updated._alphas(len(problem.y) if problem.has_responses else 1)
        coef, rank = updated._start(problem, alphas) if first else updated._carry_on(problem, alphas)
        fitted = coef if problem.has_responses else coef[0]
        updated.coef_ = fitted[..., intercept:]
        updated.intercept_ = fitted[..., 0][()] if intercept else 0.0
        updated.__dict__.pop("rank_", None)
        if rank is not None:
            updated.rank_ = int(np.min(rank)) - intercept
        self.__dict__ = updated.__dict__
        return self

    def _alphas(self, targets: int) -> Array:
        if not targets:
            raise ValueError("y has no targets")
        alpha = coerce(self.alpha, "alpha")
        if alpha.values.shape == (1,):  # Ridge takes this for a scalar
            return np.repeat(as_penalties(alpha, "alpha", 1, None, "targets"), targets)
        return np.array(as_penalties(alpha, "alpha", targets, self._target_names, "targets"))

    def _start(self, problem: Problem, alphas: Array) -> tuple[Array, Any]:
        """Solve from the rows themselves, and keep what `partial_fit` needs of them."""
        coef, rank = _for_each_alpha(problem, alphas, partial(_solve, problem, self.positive))
        self._accumulator, chunk = Accumulator(intercept=problem.options.intercept), _chunk_of(problem)
        # Rows wait as they are if they are smaller than their triangle, or sparse and far slower to reduce.
        n, p = problem.X.shape[-2:]
        waits = n < p or (isinstance(problem.X, SparseDesign) and p > _MOST_EAGER_SPARSE_COLUMNS)
        self._waiting: list[dict[str, Any]] = [copy.deepcopy(chunk)] if waits else []
        if waits:
            return coef, rank
        self._accumulate(chunk)
        return coef, self._accumulated_rank() if rank is None else rank

    def _carry_on(self, problem: Problem, alphas: Array) -> tuple[Array, Any]:
        """Add the rows to the earlier ones, and solve from their triangle."""
        self._accumulator = copy.copy(self._accumulator)
        self._accumulator._intercept = problem.options.intercept
        for chunk in [*self._waiting, _chunk_of(problem)]:
            self._accumulate(chunk)
        self._waiting = []

        solver = self._accumulator._solver()

        def solve(alpha: float, targets: Array) -> tuple[Array, Any]:
            ridge = as_ridge(alpha, problem.X.shape[-1], None, intercept=solver.intercept)
            # This warns if the triangle has lost too many digits, which bounds would not bring back.
            results = solver.solve(Detail.COEFFICIENTS, ridge, quiet_rank=True)
            coef = (
                _solve_positive(solver, alpha, targets)
                if self.positive
                else np.atleast_2d(results.coef)[targets]
            )
            return coef, results.rank

        coef, rank = _for_each_alpha(problem, alphas, solve)
        return coef, self._accumulated_rank() if rank is None else rank

    def _accumulate(self, chunk: dict[str, Any]) -> None:
        design: Any = _design_of(chunk)
        self._accumulator.add(design, chunk["y"], chunk["weights"])

    def _accumulated_rank(self) -> Any:
        solver = self._accumulator._solver()
        return solver.regress(Detail.COEFFICIENTS, solver.intercept, True).rank


def _r2(truth: Array, guess: Array, weights: Array, dtype: np.dtype[Any]) -> float:
    """A constant response scores 1 if it is met and 0 if not, as in scikit-learn, but rounding is no miss."""
    if len(truth) > 1 and (truth == truth[0]).all():
        return float(np.allclose(guess, truth, rtol=_core.rank_tolerance(epsilon_of(dtype)), atol=0))
    return float(_metrics.r2_score(truth, guess, sample_weight=weights))


def _chunk_of(problem: Problem) -> dict[str, Any]:
    """Return the rows in the caller's layout, as plain values that can be pickled."""
    X, weights = problem.X.reshape(problem.X.shape[-2:]), problem.weights
    if weights is not None and weights.ndim == 2:
        weights = weights[0] if len(weights) == 1 else weights.T
    X = X.matrix() if isinstance(X, SparseDesign) else X
    return {"X": X, "y": problem.y.T, "weights": weights, "column_epsilon": problem.options.epsilon}


def _design_of(chunk: dict[str, Any]) -> CoercedArray:
    return CoercedArray(coerce_design(chunk["X"]).values, epsilon=chunk["column_epsilon"])


def _for_each_alpha(
    problem: Problem, alphas: Array, solve: Callable[[float, Array], tuple[Array, Any]]
) -> tuple[Array, Any]:
    """Call `solve(alpha, targets)` for each distinct alpha, and return all the coefficients and the rank.

    A penalised problem has full rank whatever the data's is, so the rank is None unless some alpha is zero.
    """
    coef, rank = np.empty((len(alphas), problem.columns), "f" if problem.is_float32 else "d"), None
    for alpha in np.unique(alphas).tolist():
        coef[alphas == alpha], found = solve(alpha, alphas == alpha)
        rank = rank if alpha else found
    return coef, rank


def _restricted(problem: Problem, alpha: float, positive: bool) -> Problem:
    return with_side_conditions(problem, alpha, bounds=(0, None) if positive else None)


def _solve_positive(solver: StreamSolver, alpha: float, targets: Array) -> Array:
    """The intercept is free, so it follows from the slopes of the centred rows."""
    found = []
    for problem, means in compress(solver.factored.regressions(solver.intercept), targets):
        slopes = solve_members(_restricted(problem, alpha, True), Detail.COEFFICIENTS).coef
        found.append(np.append(means[-1] - means[:-1] @ slopes, slopes)[not solver.intercept :])
    return np.array(found)


def _solve(problem: Problem, positive: bool, alpha: float, targets: Array) -> tuple[Array, Any]:
    """The rank is None under bounds, where it is not that of X."""
    y, weights = problem.y, problem.weights
    if not targets.all():
        y, weights = (
            y[targets],
            weights[targets] if weights is not None and weights.shape == y.shape else weights,
        )
    try:
        chosen = _restricted(problem._replace(y=y, weights=weights), alpha, positive)
        results = solve_members(chosen, Detail.COEFFICIENTS)
    except _core.InvalidValue:
        raise explain(problem, _NAMES, can_drop=False) from None
    _require_rows(results.nobs)
    return results.coef, None if positive else results.rank


def _require_rows(counts: Any) -> None:
    if not np.all(counts):
        raise ValueError("every sample weight is zero, or its row masked; at least one must be positive")
