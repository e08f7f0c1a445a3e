"""One task graph for all the lazy arguments of a fit."""

from __future__ import annotations

import re
import uuid
from typing import Any

from .._errors import require

_dask = require("dask", "dask")
_arrays = require("dask.array", "dask")
_Delayed = require("dask.delayed", "dask").Delayed
_Graph = require("dask.highlevelgraph", "dask").HighLevelGraph

# An array made from a data frame keeps only its tasks, so shuffles are known by their tasks' names.
_SHUFFLE = re.compile(
    r"(shuffle-partition|shuffle-transfer|hash-join-transfer|taskshuffle|simpleshuffle|broadcastjoin)-"
)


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
        culled = {name: _dask.optimization.cull(graph, keys) for name, keys in self.keys().items()}
        return {name: among(tasks) for name, (tasks, _) in culled.items()}

    def blocks(self) -> dict[str, list[Any]]:
        keys, layer = self.keys(), f"fastwls-rows-{uuid.uuid4().hex}"
        graph = _Graph.from_collections(layer, _arrays.optimize(self.graph(), list(keys.values())))
        return {name: [_Delayed(key, graph, layer=layer) for key in keys[name]] for name in keys}
