"""Weighted least squares on Dask arrays and data frames."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from . import _core
from ._dask.rows import partitions
from ._errors import require
from ._fitting.arguments import Missing, Scale, known_scale, require_real
from ._fitting.streamed import fit_stream
from ._input.problem import Problem, drops_missing, prepare
from ._native import Array, SolveOptions
from ._results.fit import Fit
from ._solving.streams import FactoredRows, StreamSolver, factor_rows, responses_of

__all__ = ["fit"]

_delayed = require("dask", "dask").delayed

_MERGES_PER_TASK = 8


def fit(
    X: Any,
    y: Any,
    weights: Any = None,
    *,
    intercept: bool = False,
    scale: Scale = None,
    missing: Missing = "raise",
) -> Fit:
    """Fit the rows of Dask collections, on the current scheduler.

    Each partition is factored to a triangle, and the triangles merge in a tree. The rows are read again only
    when twelve digits or the rank need it, so they must compute to the same values each time. The arguments
    are as in `fastwls.fit`, with a 2-D X. Columns of one data frame stay together through any shuffle; other
    arguments are refused where a shuffle leaves their pairing in doubt. The result has no per-row members.
    """
    known, drop_missing = known_scale(scale, None), drops_missing(missing)
    parts = partitions(X, y, weights)

    def reread(request: _core.Pass, constant: bool, with_x: bool, chosen: Sequence[int]) -> Array:
        scan = partial(_scan_part, drop_missing, request, constant, with_x, chosen)
        summary: Array = _map_and_merge("rescan", scan, partial(_merge_scans, request), parts)
        return summary

    factored = _map_and_merge("fold", partial(_factor_part, drop_missing), FactoredRows.merged, parts)
    return fit_stream(StreamSolver(factored, bool(intercept), reread), known)


def _prepare_part(drop_missing: bool, X: Any, y: Any, weights: Any) -> Problem:
    return require_real(prepare(X, y, weights, None, SolveOptions(drop_missing=drop_missing)))


def _factor_part(drop_missing: bool, number: int, X: Any, y: Any, weights: Any) -> FactoredRows:
    try:
        return factor_rows(_prepare_part(drop_missing, X, y, weights), weights is not None)
    except ValueError as error:
        raise ValueError(f"in partition {number}: {error}") from None


def _scan_part(
    drop_missing: bool,
    request: _core.Pass,
    constant: bool,
    with_x: bool,
    chosen: Sequence[int],
    _: int,
    *part: Any,
) -> Array:
    problem = _prepare_part(drop_missing, *part)
    X, y, weights = responses_of(problem if with_x else problem.resolved(), chosen)
    return request.scan(X if with_x else X[:, :0], y, weights, constant, drop_missing)


def _merge_scans(request: _core.Pass, first: Array, second: Array) -> Array:
    return request.merge(first, second)


def _merge_in_pairs(merge: Callable[[Any, Any], Any], *values: Any) -> Any:
    while len(values) > 1:
        values = tuple(reduce(merge, values[i : i + 2]) for i in range(0, len(values), 2))
    return values[0]


def _map_and_merge(
    name: str, function: Callable[..., Any], merge: Callable[[Any, Any], Any], parts: list[tuple[Any, ...]]
) -> Any:
    token = uuid.uuid4().hex
    leaf, node = (
        _delayed(function, name=f"fastwls-{name}"),
        _delayed(partial(_merge_in_pairs, merge), name="fastwls-merge"),
    )
    level = [leaf(i, *part, dask_key_name=(f"fastwls-{name}-{token}", i)) for i, part in enumerate(parts)]
    while len(level) > 1:
        starts = range(0, len(level), _MERGES_PER_TASK)
        level = [
            node(*level[i : i + _MERGES_PER_TASK], dask_key_name=(f"fastwls-merge-{token}", len(level), i))
            for i in starts
        ]
    return level[0].compute()
