"""The caller's table, of any library, as the pandas columns that formulaic encodes rightly."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._errors import require
from .._input import frames
from .._input.arrays import coerce
from .._input.axes import is_pandas
from .._input.coerced import blanked

# What pandas may infer of a column of objects.
_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")


class Table:
    """Columns are converted only when they are asked for."""

    def __init__(self, data: Any, name: str, *, copy: bool = False) -> None:
        self.name, self._pandas = name, require("pandas", "formula")
        data = frames.unwrapped(data)
        frames.refuse_lazy(data, name)
        if isinstance(data, Mapping):
            data = self._pandas.DataFrame(dict(data))
        if is_pandas(data) and data.ndim == 2:
            # From pandas 3 on, a shallow copy does not see later writes.
            is_deep = copy and int(self._pandas.__version__.partition(".")[0]) < 3
            frame: frames.Frame | None = frames.pandas_frame(data.copy(deep=is_deep))
        elif frame := frames.as_frame(data):
            frame = frames.as_frame(_copy_of(data)) if copy else frame
        if frame is None:
            raise TypeError(f"{name} must be a data frame or a dict of columns, not {type(data).__name__}")
        self._frame, self.rows = frame, len(data)
        self.names = list(frame.names)
        self.index = frame.row_labels
        self._levels = [] if self.index is None else [n for n in self.index.names if n is not None]

    def __contains__(self, name: Any) -> bool:
        return name in self.names or name in self._levels

    def __getitem__(self, name: Any) -> Any:
        """Return the column, or the level of the index, as its own library holds it."""
        if name not in self:
            raise ValueError(f"{self.name} has no column {name!r}")
        if self.names.count(name) > 1:
            raise ValueError(f"{self.name} has more than one column named {name!r}")
        if name in self.names:
            return self._frame.column(self.names.index(name))
        return self._pandas.Series(self.index.get_level_values(name), self.index)

    def names_in(self, given: Any) -> list[str] | None:
        """Return the columns that an argument names, or None if it holds values."""
        if isinstance(given, str):
            return [given]
        is_text = isinstance(given, list | tuple) and all(isinstance(item, str) for item in given)
        return (
            list(given)
            if is_text and (len(given) != self.rows or all(map(self.__contains__, given)))
            else None
        )

    def resolved(self, given: Any) -> Any:
        if (names := self.names_in(given)) is None:
            return given
        return self._titled(given) if isinstance(given, str) else list(map(self._titled, names))

    def factors(self, absorbed: list[tuple[str, ...]]) -> list[Any] | None:
        """Return a column of labels for each factor. Those of an interaction are tuples."""

        def combined(names: tuple[str, ...]) -> Any:
            columns = self.to_pandas(names)
            tuples = self._pandas.MultiIndex.from_frame(columns).to_flat_index()
            return tuples.where(columns.notna().all(axis=1), None).rename(":".join(names))

        return [self._titled(names[0]) if len(names) == 1 else combined(names) for names in absorbed] or None

    def _titled(self, name: str) -> Any:
        """Arrow's and NumPy's columns do not know their names."""
        column = self[name]
        if getattr(column, "name", None) == name or np.ma.is_masked(column):
            return column
        return self._pandas.Index(self._converted(name), name=name)

    def variables(self) -> list[str]:
        return [name for name in (*self.names, *self._levels) if isinstance(name, str)]

    def to_pandas(self, names: Iterable[str]) -> Any:
        """The rows are numbered, since formulaic drops them by label."""
        columns = {name: self._converted(name) for name in names}
        return self._pandas.DataFrame(columns, index=self._pandas.RangeIndex(self.rows), copy=False)

    def _converted(self, name: str) -> Any:
        pandas, column = self._pandas, self[name]
        if (series := frames.as_series(column)) is not None:
            if series.dtype.is_temporal():
                return series.to_pandas().array
            if frames.holds_text(series):
                codes, levels = frames.series_codes(series)
                found = pandas.Categorical.from_codes(codes, levels)
                return found.set_categories(frames.enumeration_of(column) or sorted(levels))
            if str(series.dtype) == "Categorical":
                return pandas.Categorical(frames.series_labels(series))
            is_number = series.dtype.is_numeric() or series.dtype.is_boolean()
            column = frames.series_numbers(series, name) if is_number else frames.series_labels(series)
        values = getattr(column, "array", column)
        if values.dtype.kind not in "biufc" or values.dtype.name == "category":
            return _as_categories(values)
        if values.dtype.kind in "iu" and is_pandas(column) and not column.hasnans:
            return column.to_numpy(values.dtype.kind + "8")
        numbers = blanked(coerce(column, f"column {name!r} of {self.name}"))
        return numbers.astype(numbers.dtype.newbyteorder("="), copy=False)  # pandas takes no other


def _copy_of(table: Any) -> Any:
    """Arrow's tables cannot change, and polars clones without copying."""
    return table.clone() if hasattr(table, "clone") else table.copy() if hasattr(table, "copy") else table


def _as_categories(values: Any) -> Any:
    """Text becomes categorical here, since formulaic knows only some of its dtypes. Times stay."""
    pandas = require("pandas", "formula")
    if values.dtype.kind in "mM":
        return values
    if values.dtype.name == "object" and pandas.api.types.infer_dtype(np.asarray(values)) in _NUMBERS:
        return np.asarray(pandas.Series(values).astype("Float64").to_numpy(float, na_value=np.nan))
    return pandas.Categorical(values)
