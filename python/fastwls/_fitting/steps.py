"""The steps that `fit` and its relatives share, from the arguments to the first solve."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _core
from .._data.groups import Groups
from .._data.partitions import Partition
from .._data.rows import FitData
from .._data.side import has_penalty
from .._data.windows import Windows
from .._errors import report_rank
from .._input.labels import first_unlabelled
from .._input.messages import explain
from .._input.problem import Problem, as_rcond, drops_missing, prepare
from .._input.views import compact
from .._native import Array, Detail, SolveOptions
from .._solving.members import Solved
from .arguments import require_real, whole_number

_EAGER_COVARIANCE_VALUES = 2**23  # 64 MB of covariance factors; more are computed on first use
_SAMPLED_RESPONSES = 64  # enough for a rough quartile
_SENTINEL_RATIO = 1e6  # a response this far above the others costs their coefficients half their digits


def prepare_fit(
    X: Any, y: Any, weights: Any, sigma: Any, intercept: bool, rcond: float | None, missing: str, copy: bool
) -> Problem:
    options = SolveOptions(
        sigma=sigma is not None,
        intercept=bool(intercept),
        drop_missing=drops_missing(missing),
        rcond=as_rcond(rcond),
    )
    problem = require_real(prepare(X, y, weights, sigma, options))
    return problem.copy() if copy else problem


def for_partition(problem: Problem, min_rows: int | None) -> Problem:
    if problem.is_batch:
        raise ValueError("groups and windows take a 2-D X, of shape (n, p)")
    if problem.y.size == 0:
        report_rank(0, 0, problem.columns)
    least = max(1, problem.columns) if min_rows is None else whole_number(min_rows, "min_rows")
    return problem.with_options(min_rows=least)


def without_unlabelled(problem: Problem, null: Array, mask: Array | None, name: str, noun: str) -> Problem:
    if not null.any():
        return problem
    if (row := first_unlabelled(null, mask, problem)) is not None:
        raise ValueError(f"{name}[{row}] is null; give the row {noun}, or pass missing='drop'")
    if null.all():
        report_rank(0, 0, problem.columns)
    return problem.without(null)


def first_results(data: FitData) -> Solved:
    problem, is_partition = data.problem, isinstance(data, Partition)
    try:
        results = data.solve(_first_detail(data))
    except _core.InvalidValue:
        raise explain(problem) from None
    min_rows = problem.options.min_rows if is_partition else 0
    report_rank(results.rank, results.nobs, problem.columns, is_partition or problem.is_batch, min_rows)
    return results


def _first_detail(data: FitData) -> Detail:
    if has_penalty(data.problem.options.side):
        return Detail.COEFFICIENTS  # the rest comes from one more pass
    if _has_cheap_covariance(data):
        return Detail.COVARIANCE
    # Twelve digits of a fill value's own coefficient would leave the others none. Certifying the residual's
    # length recovers them.
    y = compact(data.problem.y)
    sample = np.abs(y.flat[:: max(1, y.size // _SAMPLED_RESPONSES) | 1], dtype=float)
    ordinary = np.sort(sample[sample > 0])
    has_sentinel = len(ordinary) > 0 and (
        max(np.fmax.reduce(y, axis=None), -float(np.fmin.reduce(y, axis=None))) / _SENTINEL_RATIO
        > ordinary[len(ordinary) // 4]
    )
    return Detail.NORMS if has_sentinel else Detail.COEFFICIENTS


def _has_cheap_covariance(data: FitData) -> bool:
    """It costs little more than the coefficients, unless there are very many members or few rows."""
    if isinstance(data, Windows) or data.problem.y.shape[-1] < data.problem.columns:
        return False
    members = math.prod(data.problem.row_shape[:-1]) * (data.members if isinstance(data, Groups) else 1)
    return members == 1 or members * data.problem.columns**2 <= _EAGER_COVARIANCE_VALUES
