"""Cuts X, y and the weights into the same runs of rows, in one task graph."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .._errors import require
from .._input.arrays import coerce
from .._input.axes import LABELS, common_index, pandas_index
from .._input.coerced import CoercedArray

_dask = require("dask", "dask")
_arrays = require("dask.array", "dask")
_Delayed = require("dask.delayed", "dask").Delayed
_Graph = require("dask.highlevelgraph", "dask").HighLevelGraph

# An array made from a data frame keeps only its tasks, so shuffles are known by their tasks' names.
_SHUFFLE = re.compile(
    r"(shuffle-partition|shuffle-transfer|hash-join-transfer|taskshuffle|simpleshuffle|broadcastjoin)-"
)


def partitions(X: Any, y: Any, weights: Any) -> list[tuple[Any, ...]]:
    """Return (X, y, weights) for each run of rows, as delayed values."""
    if not _dask.is_dask_collection(X):
        raise TypeError(
            f"X must be a Dask array or data frame, not {type(X).__name__}; for data in memory, "
            "use fastwls.fit"
        )
    given = {"X": X, "y": y} if weights is None else {"X": X, "y": y, "weights": weights}
    lazy = {name: _checked(value, name) for name, value in given.items() if _dask.is_dask_collection(value)}
    held = {name: coerce(value, name) for name, value in given.items() if name not in lazy}
    for name, value in {**lazy, **{name: value.values for name, value in held.items()}}.items():
        if value.ndim > 2 or (value.ndim == 0 and name != "weights"):
            raise ValueError(f"{name} has {value.ndim} dimensions; expected 1 or 2, with the rows first")
    if "weights" in lazy and weights.ndim == 0:
        held["weights"] = coerce(lazy.pop("weights").compute(), "weights")
    constant = held.pop("weights") if "weights" in held and held["weights"].values.ndim == 0 else None

    frames = {name: value for name, value in lazy.items() if _is_frame(value)}
    arrays = {name: _array_of(value) for name, value in lazy.items() if name not in frames}
    common_index(**{name: value.labels for name, value in held.items()})
    if "X" in frames and (indexed := [name for name in held if pandas_index(given[name]) is not None]):
        raise TypeError(
            f"{indexed[0]} is a pandas object, whose index cannot be matched with X's partitions; "
            "pass a Dask series"
        )

    tasks = _Tasks(frames, arrays)
    doubt = _doubt_about_pairing(tasks, frames, [*lazy, *held])
    runs = _cut_alike(tasks, arrays, held)
    blocks = tasks.blocks()
    for name, value in held.items():
        blocks[name] = [_call(partial(_same, _rows_of(value, run))) for run in runs]
    for name in arrays:
        if lazy[name] is not arrays[name]:
            blocks[name] = _labelled_blocks(lazy[name], tasks.arrays[name].chunks[0], blocks[name])
    if doubt:
        blocks["X"] = [_call(partial(_require_unique_index, doubt), block) for block in blocks["X"]]
    if "weights" not in blocks:
        blocks["weights"] = [constant and _call(partial(_same, constant))] * len(blocks["X"])
    return list(zip(blocks["X"], blocks["y"], blocks["weights"], strict=True))


class _Tasks:
    """The lazy arguments in one graph, so that what they share is computed once in each pass."""

    def __init__(self, frames: dict[str, Any], arrays: dict[str, Any]) -> None:
        self.arrays = dict(arrays)
        self.frame_graph: dict[Any, Any] = {}
        self.frame_keys: dict[str, list[Any]] = {}
        if frames:
            from .frames import plan  # arrays alone do not need pandas

            self.frame_graph, keys = plan(list(frames.values()))
            self.frame_keys = dict(zip(frames, keys, strict=True))

    def keys(self) -> dict[str, list[Any]]:
        return self.frame_keys | {
            name: list(_dask.core.flatten(array.__dask_keys__())) for name, array in self.arrays.items()
        }

    def graph(self) -> dict[Any, Any]:
        return dict(
            _Graph.merge(*(array.dask for array in self.arrays.values())).to_dict() | self.frame_graph
        )

    def shuffles(self) -> dict[str, frozenset[str]]:
        """Return the names of the shuffles that each argument goes through."""

        def among(graph: dict[Any, Any]) -> frozenset[str]:
            names = {str(key[0] if isinstance(key, tuple) else key) for key in graph}
            return frozenset(filter(_SHUFFLE.match, names))

        if not among(graph := self.graph()):
            return {}
        return {name: among(_dask.optimization.cull(graph, keys)[0]) for name, keys in self.keys().items()}

    def blocks(self) -> dict[str, list[Any]]:
        keys, layer = self.keys(), f"fastwls-rows-{uuid.uuid4().hex}"
        graph = _Graph.from_collections(layer, _arrays.optimize(self.graph(), list(keys.values())))
        return {name: [_Delayed(key, graph, layer=layer) for key in keys[name]] for name in keys}


def _is_frame(value: Any) -> bool:
    return hasattr(type(value), "map_partitions") and hasattr(value, "expr")


def _array_of(value: Any) -> Any:
    """Return the Dask array inside an xarray DataArray, and anything else as it is."""
    return value.data if hasattr(type(value), "coords") and hasattr(type(value), "data") else value


def _checked(value: Any, name: str) -> Any:
    is_frame_scalar = hasattr(type(value), "expr") and value.ndim == 0
    if not (_is_frame(value) or is_frame_scalar or isinstance(_array_of(value), _arrays.Array)):
        raise TypeError(
            f"{name} is a lazy {type(_array_of(value)).__name__}; expected a Dask array, data frame "
            "or series, or a DataArray that holds a Dask array"
        )
    return value


def _doubt_about_pairing(tasks: _Tasks, frames: dict[str, Any], names: Sequence[str]) -> str | None:
    """Refuse rows that a shuffle may have parted. If a unique index would settle it, return the refusal."""
    shuffles, doubt = tasks.shuffles(), None
    for name in names[1:]:
        has_frames = "X" in frames and name in frames
        if has_frames:
            from .frames import has_row_labels, persisted_sources
        if shuffles.get(name, frozenset()) != shuffles.get("X", frozenset()):
            doubt = (
                f"the rows of X and {name} cannot be paired: they do not come from the same shuffle (merge, "
                "set_index, sort_values, ...), which leaves rows in no fixed order; pass them as columns of "
                "one Dask data frame, not as arrays, or persist the frame before taking arrays from it"
            )
        elif has_frames and len({persisted_sources(frames[n]) for n in ("X", name)} - {frozenset()}) > 1:
            doubt = (
                f"the rows of X and {name} cannot be paired: they were persisted separately, and no unique "
                "index shows that their order is the same; persist one data frame, then select its columns"
            )
        else:
            continue
        if not (has_frames and has_row_labels(frames["X"]) and has_row_labels(frames[name])):
            raise ValueError(doubt)
    return doubt


def _require_unique_index(refusal: str, part: Any) -> Any:
    if not getattr(part, "index", part).is_unique:
        raise ValueError(refusal)
    return part


def _cut_alike(tasks: _Tasks, arrays: dict[str, Any], held: dict[str, CoercedArray]) -> list[slice]:
    """Rechunk the arrays like the first frame, or else like X. Return the runs, if they had to be known."""
    leader = next(iter(tasks.frame_keys), "X")
    for name, array in arrays.items():
        if array.ndim == 2 and array.numblocks[1] > 1:
            whole_rows = _measured(array) if np.isnan(array.shape[1]) else array
            tasks.arrays[name] = whole_rows.rechunk({1: -1}, method="tasks")
    counts = {name: len(keys) for name, keys in tasks.keys().items()}
    for name in tasks.frame_keys:
        if counts[name] != counts[leader]:
            raise ValueError(
                f"{name} has {counts[name]} partitions but {leader} has {counts[leader]}; "
                "repartition them alike"
            )
    # Blocks of unknown length pair up without a pass to count them; `prepare` compares their lengths.
    to_cut = [
        name
        for name, array in arrays.items()
        if name != leader and (counts[name] != counts[leader] or not np.isnan(array.shape[0]))
    ]
    if not (to_cut or held):
        return []
    if leader in arrays and not np.isnan(arrays[leader].shape[0]):
        lengths = arrays[leader].chunks[0]
    else:
        lengths = _dask.compute(*(_call(len, block) for block in tasks.blocks()[leader]))
    others = {name: _measured(tasks.arrays[name]) for name in to_cut}
    for name, value in (others | {name: value.values for name, value in held.items()}).items():
        if len(value) != sum(lengths):
            raise ValueError(f"{leader} has {sum(lengths)} rows but {name} has {len(value)}")
    tasks.arrays |= {name: _recut(array, lengths) for name, array in others.items()}
    return _runs(lengths)


def _recut(array: Any, lengths: tuple[int, ...]) -> Any:
    if not len(array):  # rechunk leaves an empty array as it is
        return _arrays.empty(array.shape, chunks=(lengths, *array.chunks[1:]))
    return array.rechunk({0: lengths}, method="tasks")


def _measured(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _runs(lengths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def _rows_of(held: CoercedArray, run: slice) -> CoercedArray:
    return held._replace(
        values=held.values[run],
        mask=None if held.mask is None else held.mask[run],
        axes=held.axes and ({} if held.labels is None else {LABELS: held.labels[run]}, *held.axes[1:]),
    )


def _labelled_blocks(whole: Any, lengths: Sequence[int], blocks: list[Any]) -> list[Any]:
    """Make each block of a DataArray a DataArray, with its share of the coordinates."""
    indexes = whole.coords.to_dataset().reset_coords(drop_missing=True)
    data_array: Any = type(whole)
    rebuild = partial(data_array, dims=whole.dims, name=whole.name, attrs=whole.attrs)
    return [
        _call(
            partial(rebuild, coords=indexes.isel({whole.dims[0]: run}, missing_dims="ignore").coords), block
        )
        for run, block in zip(_runs(lengths), blocks, strict=True)
    ]


def _same(value: Any) -> Any:
    return value


def _call(function: Callable[..., Any], *blocks: Any) -> Any:
    """Delay a call. Values bound into `function` reach it as they are, where Dask would unpack arguments."""
    return _dask.delayed(function, pure=False)(*blocks, dask_key_name=f"fastwls-rows-{uuid.uuid4().hex}")
