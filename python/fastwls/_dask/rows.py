"""Cuts X, y and the weights into the same runs of rows, in one task graph."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .._errors import require
from .._input.arrays import coerce
from .._input.axes import DIMENSION, common_index, pandas_index
from .._input.coerced import CoercedArray
from .pairing import doubt_about_pairing, require_unique_index
from .tasks import Tasks

_dask = require("dask", "dask")
_arrays = require("dask.array", "dask")


def partitions(X: Any, y: Any, weights: Any) -> list[tuple[Any, ...]]:
    """Return (X, y, weights) for each run of rows, as delayed values."""
    if not _dask.is_dask_collection(X):
        raise TypeError(
            f"X must be a Dask array or data frame, not {type(X).__name__}; for data in memory, "
            "use fastwls.fit"
        )
    given = {"X": X, "y": y} if weights is None else {"X": X, "y": y, "weights": weights}
    lazy = {name: _checked(value, name) for name, value in given.items() if _dask.is_dask_collection(value)}
    eager = {name: coerce(value, name) for name, value in given.items() if name not in lazy}
    for name, value in {**lazy, **{name: value.values for name, value in eager.items()}}.items():
        if value.ndim > 2 or (value.ndim == 0 and name != "weights"):
            raise ValueError(f"{name} has {value.ndim} dimensions; expected 1 or 2, with the rows first")
    if "weights" in lazy and weights.ndim == 0:
        eager["weights"] = coerce(lazy.pop("weights").compute(), "weights")
    constant = eager.pop("weights") if "weights" in eager and eager["weights"].values.ndim == 0 else None

    frames = {name: value for name, value in lazy.items() if _is_frame(value)}
    arrays = {name: _array_of(value) for name, value in lazy.items() if name not in frames}
    common_index(**{name: value.labels for name, value in eager.items()})
    if "X" in frames and (indexed := [name for name in eager if pandas_index(given[name]) is not None]):
        raise TypeError(
            f"{indexed[0]} is a pandas object, whose index cannot be matched with X's partitions; "
            "pass a Dask series"
        )

    tasks = Tasks(frames, arrays)
    doubt = doubt_about_pairing(tasks, frames, [*lazy, *eager])
    runs = _cut_alike(tasks, arrays, eager)
    blocks = tasks.blocks()
    for name, value in eager.items():
        blocks[name] = [_call(partial(_same, _rows_of(value, run))) for run in runs]
    for name in arrays:
        if lazy[name] is not arrays[name]:
            blocks[name] = _labelled_blocks(lazy[name], tasks.arrays[name].chunks[0], blocks[name])
    if doubt:
        blocks["X"] = [_call(partial(require_unique_index, doubt), block) for block in blocks["X"]]
    if "weights" not in blocks:
        blocks["weights"] = [constant and _call(partial(_same, constant))] * len(blocks["X"])
    return list(zip(blocks["X"], blocks["y"], blocks["weights"], strict=True))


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


def _cut_alike(tasks: Tasks, arrays: dict[str, Any], eager: dict[str, CoercedArray]) -> list[slice]:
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
    if not (to_cut or eager):
        return []
    if leader in arrays and not np.isnan(arrays[leader].shape[0]):
        lengths = arrays[leader].chunks[0]
    else:
        lengths = _dask.compute(*(_call(len, block) for block in tasks.blocks()[leader]))
    others = {name: _measured(tasks.arrays[name]) for name in to_cut}
    for name, value in (others | {name: value.values for name, value in eager.items()}).items():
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


def _rows_of(array: CoercedArray, run: slice) -> CoercedArray:
    down = array.axes[0] if array.axes else {}
    share = {key: value if key == DIMENSION else value[run] for key, value in down.items()}
    return array._replace(
        values=array.values[run],
        mask=None if array.mask is None else array.mask[run],
        axes=array.axes and (share, *array.axes[1:]),
    )


def _labelled_blocks(whole: Any, lengths: Sequence[int], blocks: list[Any]) -> list[Any]:
    """Make each block of a DataArray a DataArray, with its share of the coordinates."""
    fields = [key for key, coordinate in whole.coords.items() if coordinate.ndim != 1]
    indexes = whole.coords.to_dataset().drop_vars(fields).compute()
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
