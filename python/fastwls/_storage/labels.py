"""The labels along an axis, without pandas' own classes, whose pickles are tied to its version."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import require
from .._input.axes import Known, KnownAxes


def save_axes(axes: KnownAxes | None) -> list[dict[str, Any]]:
    return [
        {"axis": role, "key": key, "argument": argument, "labels": save_labels(labels)}
        for (role, key), (argument, labels) in (axes or {}).items()
    ]


def load_axes(saved: list[dict[str, Any]]) -> KnownAxes:
    return {
        (axis["axis"], axis["key"]): Known(axis["argument"], load_labels(axis["labels"])) for axis in saved
    }


def save_labels(labels: Any) -> Any:
    """A pandas index becomes a dict. A tuple stays, and a list holds the labels of a list's items."""
    if type(labels) is list:
        return list(map(save_labels, labels))
    if labels is None or type(labels) is tuple:
        return labels
    return {"levels": [_save_level(labels.get_level_values(i)) for i in range(labels.nlevels)]}


def load_labels(saved: Any) -> Any:
    if type(saved) is list:
        return list(map(load_labels, saved))
    if type(saved) is not dict:
        return saved
    levels = list(map(_load_level, saved["levels"]))
    return levels[0] if len(levels) == 1 else require("pandas", "frames").MultiIndex.from_arrays(levels)


def _save_level(index: Any) -> dict[str, Any]:
    pandas = require("pandas", "frames")
    match index:
        case pandas.RangeIndex():
            fields = {"kind": "range", "start": index.start, "stop": index.stop, "step": index.step}
        case pandas.CategoricalIndex():
            fields = {
                "kind": "categories",
                "codes": np.asarray(index.codes),
                "categories": _save_level(index.categories),
                "ordered": index.ordered,
            }
        case pandas.DatetimeIndex() if index.tz:
            fields = {"kind": "times", "utc": index.tz_convert(None).to_numpy(), "timezone": index.tz}
        case pandas.PeriodIndex():
            fields = {"kind": "periods", "ordinals": index.asi8, "frequency": index.freqstr}
        case pandas.IntervalIndex():
            fields = {
                "kind": "intervals",
                "left": _save_level(index.left),
                "right": _save_level(index.right),
                "closed": index.closed,
            }
        case _ if isinstance(index.dtype, np.dtype):
            fields = {"kind": "values", "values": index.to_numpy(), "dtype": index.dtype.name}
        case _:
            fields = {
                "kind": "values",
                "values": index.to_numpy(object, na_value=None),
                "dtype": str(index.dtype),
            }
    return {"name": index.name, **fields}


def _load_level(saved: dict[str, Any]) -> Any:
    pandas = require("pandas", "frames")
    match saved["kind"]:
        case "range":
            index = pandas.RangeIndex(saved["start"], saved["stop"], saved["step"])
        case "categories":
            index = pandas.Index(
                pandas.Categorical.from_codes(
                    saved["codes"], _load_level(saved["categories"]), saved["ordered"]
                )
            )
        case "times":
            index = pandas.DatetimeIndex(saved["utc"]).tz_localize("UTC").tz_convert(saved["timezone"])
        case "periods":
            index = pandas.Index(
                pandas.arrays.PeriodArray(saved["ordinals"], dtype=pandas.PeriodDtype(saved["frequency"]))
            )
        case "intervals":
            index = pandas.IntervalIndex.from_arrays(
                _load_level(saved["left"]), _load_level(saved["right"]), saved["closed"]
            )
        case _:
            index = pandas.Index(saved["values"], dtype=saved["dtype"], tupleize_cols=False)
    return index.set_names([saved["name"]])
