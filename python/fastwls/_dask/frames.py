"""One query plan for all the columns that a fit takes from Dask data frames.

Left to itself, Dask's optimizer gives each selection of columns its own read, its own fusing of files and
its own shuffle, and two runs of a shuffle order the rows differently. It has no public way to plan several
collections as one, so this module works on their expressions.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from .._errors import require

_expressions = require("dask.dataframe.dask_expr", "dask")
_collection = _expressions.new_collection


def plan(frames: Sequence[Any]) -> tuple[dict[Any, Any], list[list[Any]]]:
    """Return one task graph for the frames and series, and the keys of the partitions of each."""
    # This root never runs. It makes the optimizer see the frames together.
    root = frames[0].map_partitions(_together, *frames[1:], meta=(None, object)).expr
    if (source := _shared_source(frames)) is not None:
        root = _prune_behind_fences(root.substitute(source, _fenced(_collection(source))).simplify())
    # Unlike optimize(), these two steps keep the partitions that the caller sees.
    arguments = root.simplify().lower_completely().dependencies()
    graph = {key: task for argument in arguments for key, task in argument.__dask_graph__().items()}
    return graph, [argument.__dask_keys__() for argument in arguments]


def persisted_sources(frame: Any) -> frozenset[str]:
    """Return the names of the persisted collections behind a frame. What shuffled them is forgotten."""
    return frozenset(
        node._name
        for node in frame.expr.find_operations(_expressions.io.FromGraph)
        if len(node.operand("layer")) == node.npartitions  # results alone, with no tasks that make them
    )


def has_row_labels(frame: Any) -> bool:
    """Tell an index that travels with the rows from one that may only count them, as after a merge."""
    return any(name is not None for name in frame._meta.index.names) or frame.known_divisions


def _together(*parts: Any) -> Any:
    return parts


def _fence(part: Any) -> Any:
    return part


def _fenced(frame: Any) -> Any:
    """Return the frame behind a step that the optimizer moves nothing through, so that it is made once."""
    return frame.map_partitions(_fence, meta=frame._meta, enforce_metadata=False).expr


def _is_fence(node: Any) -> bool:
    return isinstance(node, _expressions.expr.MapPartitions) and node.func is _fence


def _shared_source(frames: Sequence[Any]) -> Any:
    """Return the last data frame that the most arguments derive from, if any two share one."""
    tables = [{node._name: node for node in frame.expr.walk() if node.ndim == 2} for frame in frames]
    users = Counter(name for table in tables for name in table)
    most = max([2, *users.values()])
    shared = {name: node for table in tables for name, node in table.items() if users[name] == most}
    return max(shared.values(), key=lambda node: len(list(node.walk())), default=None)


def _prune_behind_fences(root: Any) -> Any:
    """Ask each fenced frame for only the columns that are selected after its fence."""
    for fence in filter(_is_fence, list(root.walk())):
        readers = [node for node in root.walk() if any(d._name == fence._name for d in node.dependencies())]
        frame = _collection(fence.frame)
        if not all(isinstance(reader, _expressions.expr.Projection) for reader in readers):
            continue
        used = {column for reader in readers for column in reader.columns}
        if frame.columns.is_unique and used <= set(frame.columns):  # else a name stands for several columns
            root = root.substitute(fence, _fenced(frame[[c for c in frame.columns if c in used]]))
    return root
