"""The coefficients of every member as columns, and as a data frame."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._data.groups import Groups
from .._data.windows import Windows
from .._errors import require
from .._input.axes import labels_in
from .._native import Array
from .statistics import Statistics


def member_axes(fit: Statistics) -> dict[Any, Any]:
    """Return the labels along each axis of the members."""
    state = fit._state
    shape, source = np.shape(state.results.rank), state.source
    batch = shape[: len(shape) - state.model.has_responses]
    axes: dict[Any, Any] = {
        "member" if len(batch) == 1 else f"member_{i}": range(size) for i, size in enumerate(batch)
    }
    if isinstance(source, Groups):
        axes = {_group_title(source.titles): source.labels}
    elif isinstance(source, Windows):
        axes = {"window": range(batch[0]) if source.problem.labels is None else source.problem.labels}
    if state.model.has_responses:
        names = labels_in(state.given.known_axes or {}, "responses")
        axes["response"] = range(shape[-1]) if names is None else list(names)
    return axes


def _group_title(titles: tuple[Any, ...]) -> Any:
    """A tuple for several columns. A name that another level of the frame has cannot be kept."""
    defaults = ["group"] if len(titles) == 1 else [f"group_{j}" for j in range(len(titles))]
    names = [
        default if title in (None, "response", "term") else title
        for title, default in zip(titles, defaults, strict=True)
    ]
    return str(names[0]) if len(names) == 1 else tuple(names)


def coefficient_columns(fit: Statistics) -> dict[str, Array]:
    """Return arrays with the coefficients on the last axis."""
    interval = fit.conf_int()
    columns = {
        "coef": fit.coef,
        "stderr": fit.stderr,
        "tvalue": fit.tvalues,
        "pvalue": fit.pvalues,
        "low": interval[..., 0],
        "high": interval[..., 1],
    }
    return {
        name: values.swapaxes(-1, -2) if fit._state.model.has_responses else values
        for name, values in columns.items()
    }


def to_frame(fit: Statistics) -> Any:
    pandas = require("pandas", "frames")
    axes = {**member_axes(fit), "term": fit.names}
    sizes = list(map(len, axes.values()))
    levels = []
    for i, (name, labels) in enumerate(axes.items()):
        places = np.tile(np.arange(sizes[i]).repeat(math.prod(sizes[i + 1 :])), math.prod(sizes[:i]))
        columns = (
            zip(name, zip(*labels, strict=True), strict=True) if type(name) is tuple else [(name, labels)]
        )
        levels += [
            (pandas.Index(values, name=title, tupleize_cols=False), places) for title, values in columns
        ]
    index = levels[0][0] if len(levels) == 1 else _multi_index(pandas, levels)
    return pandas.DataFrame(
        {name: values.ravel() for name, values in coefficient_columns(fit).items()}, index=index
    )


def _multi_index(pandas: Any, levels: list[tuple[Any, Array]]) -> Any:
    """Each level is its labels, and the place among them of each row of the frame."""
    codes, distinct = zip(*(labels.factorize() for labels, _ in levels), strict=True)
    rows = [numbers[places] for numbers, (_, places) in zip(codes, levels, strict=True)]
    return pandas.MultiIndex(distinct, rows, names=[labels.name for labels, _ in levels])
