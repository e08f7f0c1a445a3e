"""Whether the rows of two lazy arguments are known to be in the same order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .tasks import Tasks


def doubt_about_pairing(tasks: Tasks, frames: dict[str, Any], names: Sequence[str]) -> str | None:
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


def require_unique_index(refusal: str, part: Any) -> Any:
    if not getattr(part, "index", part).is_unique:
        raise ValueError(refusal)
    return part
