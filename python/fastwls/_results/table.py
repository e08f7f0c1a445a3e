"""The coefficients of every member as columns, and as a data frame."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.groups import Groups
from .._data.windows import Windows
from .._errors import require
from .._native import Array
from .statistics import Statistics


def member_axes(fit: Statistics) -> dict[str, Any]:
    """Return the labels along each axis of the members."""
    state = fit._state
    shape, source = np.shape(state.results.rank), state.source
    batch = shape[: len(shape) - state.model.has_responses]
    axes: dict[str, Any] = {
        "member" if len(batch) == 1 else f"member_{i}": range(size) for i, size in enumerate(batch)
    }
    if isinstance(source, Groups):
        axes = {"group": source.labels}
    elif isinstance(source, Windows):
        axes = {"window": range(batch[0]) if source.problem.labels is None else source.problem.labels}
    return axes | ({"response": range(shape[-1])} if state.model.has_responses else {})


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
    levels = [pandas.Index(labels, name=name, tupleize_cols=False) for name, labels in axes.items()]
    index = pandas.MultiIndex.from_product(levels) if len(levels) > 1 else levels[0]
    return pandas.DataFrame(
        {name: values.ravel() for name, values in coefficient_columns(fit).items()}, index=index
    )
