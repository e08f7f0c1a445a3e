"""Weighted least squares on Dask arrays and data frames."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from . import _core
from ._errors import require
from ._fit import Fit
from ._fitting import Missing, Scale, known_scale, require_real
from ._input.arrays import common_index, hold, pandas_index
from ._input.problem import Problem, drops_missing, prepare
from ._native import Array, Method
from ._streaming import Folded, Solver, fold, responses_of

__all__ = ["fit"]

_dask = require("dask", "dask")
_arrays = require("dask.array", "dask")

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
    """Fit rows held in Dask collections, on the current scheduler.

    Each partition is folded to a triangle, and the triangles merge in a tree. The rows are read again only
    when twelve digits or the rank need it, so they must compute to the same values each time. The arguments
    are as in `fastwls.fit`, with a 2-D X. The result has no per-row members.
    """
    known, method = known_scale(scale, None), Method(drop=drops_missing(missing))
    parts = _partitions(X, y, weights)

    def reread(request: _core.Request, constant: bool, with_x: bool, chosen: Sequence[int]) -> Array:
        scan = partial(_scan_part, method, request, constant, with_x, chosen)
        summary: Array = _map_and_merge("rescan", scan, partial(_merge_scans, request), parts)
        return summary

    folded = _map_and_merge("fold", partial(_fold_part, method), Folded.merged, parts)
    return Fit(Solver(folded, bool(intercept), reread).estimate(known))


def _prepare_part(method: Method, X: Any, y: Any, weights: Any) -> Problem:
    return require_real(prepare(X, y, weights, None, method))


def _fold_part(method: Method, number: int, X: Any, y: Any, weights: Any) -> Folded:
    try:
        return fold(_prepare_part(method, X, y, weights), weights is not None)
    except ValueError as error:
        raise ValueError(f"in partition {number}: {error}") from None


def _scan_part(
    method: Method,
    request: _core.Request,
    constant: bool,
    with_x: bool,
    chosen: Sequence[int],
    _: int,
    *part: Any,
) -> Array:
    problem = _prepare_part(method, *part)
    X, y, weights = responses_of(problem if with_x else problem.resolved(), chosen)
    return request.scan(X if with_x else X[:, :0], y, weights, constant, method.drop)


def _merge_scans(request: _core.Request, first: Array, second: Array) -> Array:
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
        _dask.delayed(function, name=f"fastwls-{name}"),
        _dask.delayed(partial(_merge_in_pairs, merge), name="fastwls-merge"),
    )
    level = [leaf(i, *part, dask_key_name=(f"fastwls-{name}-{token}", i)) for i, part in enumerate(parts)]
    while len(level) > 1:
        starts = range(0, len(level), _MERGES_PER_TASK)
        level = [
            node(*level[i : i + _MERGES_PER_TASK], dask_key_name=(f"fastwls-merge-{token}", len(level), i))
            for i in starts
        ]
    return level[0].compute()


def _partitions(X: Any, y: Any, weights: Any) -> list[tuple[Any, ...]]:
    """Return (X, y, weights) for each run of rows, as delayed values."""
    if not _dask.is_dask_collection(X):
        raise TypeError(
            f"X must be a Dask array or data frame, not {type(X).__name__}; for data in memory, "
            "use fastwls.fit"
        )
    if X.ndim > 2:
        raise ValueError(f"X has {X.ndim} dimensions; expected shape (n, p)")
    given = (
        {"X": X, "y": y} if weights is None or np.isscalar(weights) else {"X": X, "y": y, "weights": weights}
    )
    if in_memory := {name: value for name, value in given.items() if not _dask.is_dask_collection(value)}:
        common_index(**{name: pandas_index(value) for name, value in in_memory.items()})
        if not isinstance(X, _arrays.Array) and any(
            pandas_index(value) is not None for value in in_memory.values()
        ):
            raise TypeError(
                f"{next(iter(in_memory))} is a pandas object, "
                "whose index cannot be matched with X's partitions; pass a Dask series"
            )
    lengths = _row_chunks(X)
    if lengths is None and any(name in in_memory or _row_chunks(value) for name, value in given.items()):
        lengths = tuple(_dask.compute(*[_dask.delayed(len)(part) for part in _blocks(X)]))
    columns = [
        _blocks(_cut_like(value, name, lengths)) if name != "X" else _blocks(X)
        for name, value in given.items()
    ]
    for name, blocks in zip(given, columns, strict=True):
        if len(blocks) != len(columns[0]):
            raise ValueError(
                f"{name} has {len(blocks)} partitions but X has {len(columns[0])}; repartition them alike"
            )
    return [part if len(part) == 3 else (*part, weights) for part in zip(*columns, strict=True)]


def _row_chunks(value: Any) -> tuple[int, ...] | None:
    return (
        value.chunks[0]
        if isinstance(value, _arrays.Array) and value.ndim and not np.isnan(value.shape[0])
        else None
    )


def _cut_like(value: Any, name: str, lengths: tuple[int, ...] | None) -> Any:
    if not _dask.is_dask_collection(value):
        value = _arrays.from_array(
            value if isinstance(value, np.ndarray) else hold(value, name).values, chunks=-1, name=False
        )
    if lengths is None or _row_chunks(value) is None:
        return value
    if len(value) != sum(lengths):
        raise ValueError(f"X has {sum(lengths)} rows but {name} has {len(value)}")
    return value.rechunk({0: lengths})


def _blocks(value: Any) -> list[Any]:
    if isinstance(value, _arrays.Array):
        return list((value.rechunk({1: -1}) if value.ndim == 2 else value).to_delayed().ravel())
    return list(value.to_delayed())
