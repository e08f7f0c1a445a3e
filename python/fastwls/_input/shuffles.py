"""Dask's shuffles, which order the rows anew each time that they run."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

# An array made from a data frame keeps only its tasks, so shuffles are known by their tasks' names.
# These are of inner steps, since a persisted frame keeps the name of its last.
_SHUFFLE = re.compile(
    r"(shuffle-partition|shuffle-transfer|hash-join-transfer|taskshuffle|simpleshuffle|inter-broadcastjoin)-"
)


def shuffles_among(keys: Iterable[Any]) -> frozenset[str]:
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return frozenset(filter(_SHUFFLE.match, names))


def computed(lazy: Any, name: str) -> Any:
    """Compute a Dask collection, unless its rows could not then be paired with another argument's."""
    if getattr(lazy, "ndim", 0) and shuffles_among(lazy.__dask_graph__()):
        raise ValueError(
            f"{name} comes from a Dask shuffle (merge, set_index, sort_values, ...), which leaves rows in no "
            "fixed order; compute or persist the frame before taking arrays from it, or pass its columns to "
            "fastwls.dask.fit"
        )
    return lazy.compute()
