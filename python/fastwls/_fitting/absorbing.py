"""`fit` with `absorb`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._data.absorbed import Absorbed, singleton_rule
from .._data.effects import Factor
from .._data.side import has_penalty
from .._errors import RankWarning, report_rank, warn
from .._inference.absorbed import AbsorbedState
from .._inference.state import Model
from .._input.labels import Numbering, first_unlabelled, number_each
from .._input.messages import explain
from .._input.problem import Problem
from .._input.sparse import refuse_sparse
from .._native import Detail, SolveOptions
from .._results.fit import Fit
from .._solving.members import solve_members

_MOST_NAMED = 5  # columns in a warning


def check_absorbable(X: Any, error_cov: Any) -> None:
    refuse_sparse(X, "a fit with absorb")
    if error_cov is not None:
        raise ValueError("absorb cannot be combined with error_cov; put the dummies in X instead")


def fit_absorbed(model: Model, problem: Problem, absorb: Any) -> Fit:
    if problem.is_batch:
        raise ValueError("absorb takes a 2-D X, of shape (n, p), and not a batch")
    columns = number_each(absorb, "absorb", problem)
    for j, column in enumerate(columns):
        title = j if column.titles[0] is None else column.titles[0]
        _require_labels(column, "absorb" if len(columns) == 1 else f"column {title!r} of absorb", problem)
    factors = [Factor(column.codes, column.labels, column.titles[0]) for column in columns]
    try:
        if problem.options.sigma:  # squaring would hide a negative one
            options = SolveOptions(sigma=True, drop_missing=problem.options.drop_missing)
            zeros = np.broadcast_to(0.0, problem.y.shape)
            solve_members(Problem(problem.X[..., :0], zeros, problem.weights, options), Detail.COEFFICIENTS)
        data = Absorbed(problem, factors, singleton_rule(model.frequency))
        results = data.solve(Detail.COEFFICIENTS if has_penalty(problem.options.side) else Detail.COVARIANCE)
    except _core.InvalidValue:
        raise explain(problem) from None
    fit = Fit(AbsorbedState(model, data, results))
    _report(fit, data)
    return fit


def _require_labels(column: Numbering, name: str, problem: Problem) -> None:
    if (row := first_unlabelled(column.codes < 0, column.mask, problem)) is not None:
        raise ValueError(f"{name} is null in row {row}; give the row a label, or pass missing='drop'")


def _report(fit: Fit, data: Absorbed) -> None:
    results, columns = fit._state.results, data.problem.columns
    rank = np.ravel(results.rank)
    if not np.any(results.nobs) and any(part.singletons for part in data.parts):
        raise ValueError("no rows are left to fit: each is alone in a level of absorb, or is once others go")
    if not rank.size or not (np.all(results.nobs) and 0 <= rank.min() == rank.max() < columns):
        return report_rank(results.rank, results.nobs, columns)
    is_estimable = fit.estimable.reshape(columns, -1).all(axis=1)
    names = [repr(name) for name, flag in zip(fit.names, is_estimable, strict=True) if not flag]
    listed = ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (
        len(names) > _MOST_NAMED
    )
    warn(
        f"X has rank {rank[0]} but {columns} columns once the effects are absorbed, which leaves {listed} "
        "not estimable; returning the minimum-norm solution",
        RankWarning,
    )
