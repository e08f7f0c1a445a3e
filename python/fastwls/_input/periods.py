"""Times that only put rows in order."""

from __future__ import annotations

from typing import Any

from . import frames
from .labels import Numbering, number_labels, renumbered
from .problem import Problem


def number_periods(time: Any, name: str, problem: Problem) -> Numbering:
    """Number the distinct times from the earliest. Several columns, such as year and month, sort in turn."""
    time = frames.unwrapped(time)
    numbering = number_labels(time, name, problem, sort=True)
    labels, dtype = numbering.labels, getattr(time, "dtype", None)
    if getattr(dtype, "ordered", False) or not len(labels):
        return numbering
    parts = labels[0] if isinstance(labels[0], tuple) else labels[:1]
    if any(isinstance(part, str | bytes | complex) for part in parts) and not frames.enumeration_of(time):
        raise TypeError(
            f"{name} holds {str(labels[0])!r}, which has no place in time; "
            "pass numbers, dates, periods or an ordered categorical"
        )
    if getattr(dtype, "name", None) != "category":
        return numbering
    order = labels.argsort()  # the categories' own order means nothing
    return numbering._replace(codes=renumbered(numbering.codes, order, len(order)), labels=labels[order])
