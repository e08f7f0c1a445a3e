"""One task graph for all the lazy arguments of a fit."""

from __future__ import annotations

import uuid
from typing import Any

from .._errors import require
from .._input.shuffles import shuffles_among

_dask = require("dask", "dask")
_arrays = require("dask.array", "dask")
_Delayed = require("dask.delayed", "dask").Delayed
_Alias = require("dask._task_spec", "dask").Alias
_Graph = require("dask.highlevelgraph", "dask").HighLevelGraph


class Tasks:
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
        graph = _Graph.merge(*(array.dask for array in self.arrays.values())).to_dict() | self.frame_graph
        # `loc` gives aliases their target's key, which fusion takes for a cycle.
        return {key: _Alias(key, task) if isinstance(task, _Alias) else task for key, task in graph.items()}

    def shuffles(self) -> dict[str, frozenset[str]]:
        """Return the names of the shuffles that each argument goes through."""

        if not shuffles_among(graph := self.graph()):
            return {}
        culled = {name: _dask.optimization.cull(graph, keys) for name, keys in self.keys().items()}
        return {name: shuffles_among(tasks) for name, (tasks, _) in culled.items()}

    def blocks(self) -> dict[str, list[Any]]:
        keys, layer = self.keys(), f"fastwls-rows-{uuid.uuid4().hex}"
        graph = _Graph.from_collections(layer, _arrays.optimize(self.graph(), list(keys.values())))
        return {name: [_Delayed(key, graph, layer=layer) for key in keys[name]] for name in keys}
