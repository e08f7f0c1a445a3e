"""What each library's frames, series and proxies hold. Nothing here imports those libraries."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._errors import require
from .._native import Array
from .dtypes import READ_IN_PLACE, not_numbers
from .units import has_units

# Up to this size, a conversion that turns out to be of no use costs little.
_SMALL_FRAME_VALUES = 4096


class Frame(NamedTuple):
    """A table of named columns. Names may repeat, and need not be text."""

    native: Any
    names: Any
    column: Callable[[int], Any]
    # Returns the columns' dtypes if all are NumPy's own numbers, so that `to_numpy` reads them in one call.
    dtypes: Callable[[], list[np.dtype[Any]]] = list
    row_labels: Any = None


def _library(value: Any) -> str:
    return str(value.__class__.__module__).partition(".")[0]


def _narwhals() -> Any:
    return require("narwhals.stable.v2", "frames")


def unwrapped(value: Any) -> Any:
    """Return what a proxy, such as formulaic's ModelMatrix, or a narwhals object stands for."""
    while type(value) is not value.__class__ and hasattr(value, "__wrapped__"):
        value = value.__wrapped__
    return value.to_native() if _library(value) == "narwhals" and hasattr(value, "to_native") else value


def formula_terms(value: Any) -> tuple[str, ...] | None:
    """Return the column names that patsy or formulaic attached to an array."""
    design = getattr(value, "design_info", None) or getattr(value, "model_spec", None)
    return None if design is None else tuple(design.column_names)


def refuse_lazy(value: Any, name: str) -> None:
    kind = value.__class__
    if hasattr(kind, "collect") or hasattr(kind, "map_partitions"):
        raise TypeError(f"{name} is a lazy frame; collect or compute it first, or use fastwls.dask.fit")


def refuse_dataset(value: Any, name: str) -> None:
    if hasattr(value.__class__, "data_vars"):
        raise TypeError(
            f"{name} is an xarray Dataset; pass one of its variables, or "
            f'{name}.to_dataarray().transpose(..., "variable") to make each a column'
        )


def refuse_dict(value: Any, name: str) -> None:
    if isinstance(value, dict):
        raise TypeError(
            f"{name} is a dict; pass pandas.DataFrame({name}) if it holds columns, "
            f"or pandas.Series({name}) if it holds one number for each name"
        )


def as_frame(value: Any) -> Frame | None:
    """Return a table of any library but pandas, and None for anything else."""
    kind = value.__class__
    if isinstance(value, np.ndarray):
        fields = value.dtype.names
        return Frame(value, fields, lambda j: value[fields[j]]) if fields and value.ndim == 1 else None
    if hasattr(kind, "itercols"):  # an astropy table
        return Frame(value, tuple(value.colnames), value.columns.__getitem__)
    if not hasattr(kind, "columns"):
        return None
    # narwhals refuses repeated names, which Arrow allows.
    if _library(value) == "pyarrow":
        return Frame(value, tuple(value.schema.names), value.column)
    narwhals = _narwhals()
    frame = narwhals.from_native(value, eager_only=True)
    names, found = tuple(frame.columns), set(frame.schema.dtypes())
    uniform = "d" if found == {narwhals.Float64()} else "f" if found == {narwhals.Float32()} else None
    return Frame(
        value,
        names,
        lambda j: frame.get_column(names[j]).to_native(),
        lambda: [np.dtype(uniform)] * len(names) if uniform else [],
    )


def pandas_frame(frame: Any) -> Frame:
    def numpy_dtypes() -> list[np.dtype[Any]]:
        dtypes = frame.dtypes.tolist()
        plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biufc" for dtype in set(dtypes))
        return dtypes if plain else []

    return Frame(frame, frame.columns, lambda j: frame.iloc[:, j], numpy_dtypes, frame.index)


def view_of(frame: Frame) -> Array | None:
    """Return a small pandas frame's own memory, if that is one array that the extension reads.

    Asking for the dtypes takes several times as long as a small solve. Under copy-on-write, `to_numpy` is
    read-only just when it is a view, and a view of several columns shows that they have one NumPy dtype.
    """
    columns = len(frame.names)
    if frame.row_labels is None or columns < 2 or columns * len(frame.row_labels) > _SMALL_FRAME_VALUES:
        return None
    values: Array = frame.native.to_numpy()
    return None if values.flags.writeable or values.dtype not in READ_IN_PLACE else values


def is_pandas_column(value: Any) -> bool:
    """Whether this is a pandas series, index or extension array."""
    return hasattr(value.__class__, "factorize")


def as_series(value: Any) -> Any:
    """Return a polars series or an Arrow array as a narwhals series, and None for anything else."""
    if _library(value) == "pyarrow" and hasattr(value, "null_count"):
        value = value if hasattr(value, "chunks") else sys.modules["pyarrow"].chunked_array([value])
    elif not hasattr(value.__class__, "to_frame") or is_pandas_column(value):
        return None
    return _narwhals().from_native(value, series_only=True)


def pandas_numbers(column: Any, name: str) -> Array:
    """Return a pandas column's values, with NaN for nulls and in the precision that stored them."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return np.asarray(column.values)
    if hasattr(dtype, "pyarrow_dtype"):
        return series_numbers(as_series(getattr(column, "array", column).__arrow_array__()), name)
    if dtype.name == "category":
        raise _categories(name)
    if hasattr(dtype, "units"):  # pint-pandas
        raise has_units(name, dtype.units)
    if dtype.kind in "mM" or dtype.name.startswith("period"):
        raise not_numbers(name, "times")
    if dtype.kind not in "biuf":
        return np.asarray(column)
    return np.asarray(column.to_numpy(dtype.type if dtype.kind == "f" else float, na_value=np.nan))


def series_numbers(series: Any, name: str) -> Array:
    """Return a narwhals series' values, with NaN for nulls and in the precision that stored them."""
    narwhals, dtype = _narwhals(), series.dtype
    while dtype == narwhals.Array:
        dtype = dtype.inner
    if dtype in (narwhals.Categorical, narwhals.Enum):
        raise _categories(name)
    if dtype.is_temporal():
        raise not_numbers(name, "times")
    if dtype.is_nested():
        raise not_numbers(name, "lists or records")
    if series.dtype in (narwhals.Int128, narwhals.UInt128):
        series = series.cast(narwhals.Float64)
    values: Array = series.to_numpy()
    # polars puts small integers with nulls into float32, which is not how they were stored.
    return values.astype(float, copy=False) if values.dtype.kind == "f" and not dtype.is_float() else values


def series_labels(series: Any) -> Array:
    """Return a narwhals series' values as labels, with None, NaN or NaT for nulls."""
    narwhals, dtype = _narwhals(), series.dtype
    # NumPy would get integers as floats, which cannot tell large ones apart, and a null category as another.
    if dtype in (narwhals.Int128, narwhals.UInt128, narwhals.Categorical) or (
        dtype.is_integer() and series.null_count()
    ):
        return np.fromiter(series.to_list(), object, len(series))
    return np.asarray(series.to_numpy())


def holds_text(series: Any) -> bool:
    narwhals = _narwhals()
    values = (
        series.cat.get_categories() if series.dtype == narwhals.Categorical else series
    )  # Arrow's may be any
    return values.dtype in (narwhals.String, narwhals.Enum)


def series_codes(series: Any) -> tuple[Array, Array]:
    """Number a narwhals series' text by first appearance, with -1 for null, making no str for each row."""
    narwhals = _narwhals()
    text = series.cast(narwhals.String)
    levels = text.drop_nulls().unique(maintain_order=True).to_list()
    if not levels:
        return np.full(len(series), -1), np.empty(0, object)
    codes = text.replace_strict(levels, range(len(levels)), return_dtype=narwhals.Int64).fill_null(-1)
    return codes.to_numpy(), np.array(levels, object)


def enumeration_of(column: Any) -> list[Any] | None:
    """Return the categories of a polars Enum or an ordered Arrow dictionary, in their order."""
    series = as_series(column)
    if series is None or not _narwhals().is_ordered_categorical(series):
        return None
    categories: list[Any] = series.cat.get_categories().to_list()
    return categories


def _categories(name: str) -> TypeError:
    return TypeError(
        f"{name} must hold numbers, but is categorical; encode it as dummy columns, "
        "name it in a formula for fastwls.formula.fit, or cast it to a numeric type if its values are amounts"
    )
