"""Every entry point, with every kind of container in every argument.

The result is that of the plain arrays, or an error of ours that names the cause.
"""

import zlib
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import astropy.table
import astropy.units
import dask.array
import fastwls
import formulaic
import narwhals
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray
from astropy.utils.masked import Masked
from fastwls.sklearn import WeightedLinearRegression
from numpy.testing import assert_allclose

ROWS, HOLE = 24, 5
PINT = pint.UnitRegistry()


def draw(seed):
    """Return small whole numbers, which every container holds exactly."""
    rng = np.random.default_rng(seed)
    shapes = {"X": (ROWS, 2), "Y": (ROWS, 2), "W": (ROWS, 2), "Z": (ROWS, 2), "new": (ROWS, 2), "L": (2, 2)}
    shapes |= dict.fromkeys(["x", "y", "w", "sigma"], ROWS) | dict.fromkeys(["ridge", "value"], 2)
    data = {name: rng.integers(1, 40, shape).astype(float) for name, shape in shapes.items()}
    data["L"] += [[50, 0], [0, 50]]
    data["C"] = np.diag(data["w"]) + 1
    data["g"] = rng.permutation(ROWS) % 3.0
    return data


ENTRY_POINTS = {
    "solve": lambda X, y, w, ridge: fastwls.solve(X, y, w, ridge=ridge),
    "solve_column": lambda x, y, sigma: fastwls.solve(x, y, sigma=sigma),
    "solve_responses": lambda X, Y, W: fastwls.solve(X, Y, W),
    "solve_stack": lambda X, y, w: fastwls.solve([X, X], [y, y], (w, w)),
    "lstsq": lambda X, y, w: fastwls.lstsq(X, y, weights=w)[0],
    "polyfit": lambda x, y, w: fastwls.polyfit(x, y, 2, w=w),
    "fit": lambda X, y, sigma: fastwls.fit(X, y, sigma=sigma, intercept=True).stderr,
    "fit_gls": lambda X, y, C: fastwls.fit(X, y, error_cov=C).coef,
    "fit_groups": lambda X, y, w, g: np.sort(fastwls.fit_groups(X, y, w, by=g).coef, axis=0),
    "fit_rolling": lambda X, y, w: fastwls.fit_rolling(X, y, w, window=ROWS, min_rows=9).coef[-1],
    "fit_feasible": lambda X, y, Z: fastwls.fit_feasible(X, y, variance_on=Z).coef,
    "accumulator": lambda X, y, w, ridge: fastwls.Accumulator().add(X, y, w).add(X, y, w).solve(ridge=ridge),
    "estimator": lambda X, y, w: WeightedLinearRegression().fit(X, y, w).partial_fit(X, y, w).coef_,
    "estimator_alpha": lambda X, Y, ridge: WeightedLinearRegression(alpha=ridge).fit(X, Y).coef_,
    "estimator_predict": lambda X, y, new: WeightedLinearRegression().fit(X, y).predict(new),
    "estimator_score": lambda X, Y, w: WeightedLinearRegression().fit(X, Y, w).score(X, Y, w),
    "predict": lambda X, y, new: fastwls.fit(X, y).predict(new),
    "interval": lambda X, y, new, w: fastwls.fit(X, y).predict_interval(new, "observation", weights=w),
    "wald_test": lambda X, y, L, value: fastwls.fit(X, y).wald_test(L, value).statistic,
    "breusch_pagan": lambda X, y, Z: fastwls.fit(X, y).breusch_pagan(Z).statistic,
    "robust": lambda X, y, w, g: fastwls.fit(X, y, w).robust(cluster=g).stderr,
}


def arguments_of(entry):
    code = ENTRY_POINTS[entry].__code__
    return code.co_varnames[: code.co_argcount]


SLOTS = [(entry, argument) for entry in ENTRY_POINTS for argument in arguments_of(entry)]
PER_ROW = {"X", "Y", "W", "Z", "x", "y", "w", "sigma", "g", "C"}


def call(entry, data):
    return ENTRY_POINTS[entry](*(data[name] for name in arguments_of(entry)))


def seeded(*words):
    return draw(zlib.crc32(repr(words).encode()))


def assert_refused(entry, data, cause):
    with pytest.raises((TypeError, ValueError), match=cause) as caught:
        call(entry, data)
    assert caught.type in (TypeError, ValueError, np.linalg.LinAlgError)
    assert Path(fastwls.__file__).parent in Path(caught.traceback[-1].path).parents


class Variable:
    """Like a netCDF variable, it shows its mask only through __array__."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


class Library(NamedTuple):
    """Makes a series from a vector, and a frame of such series from a matrix."""

    series: Callable
    frame: Callable

    def __call__(self, array):
        if array.ndim == 1:
            return self.series(array)
        return self.frame({f"x{j}": self.series(column) for j, column in enumerate(array.T)})


def in_pandas(series):
    # Default labels, as a plain array in another argument implies them.
    return Library(series, lambda columns: pd.DataFrame(dict(enumerate(columns.values()))))


def nones(vector):
    return [None if np.isnan(value) else int(value) for value in vector]


def nested(array):
    return [nested(item) for item in array] if np.ndim(array) else array


def objects(array):
    items = np.empty(array.size, object)
    for i, item in enumerate(array.ravel()):
        items[i] = item
    return items.reshape(array.shape)


def records(columns):
    table = np.ma.empty(len(columns["x0"]), [(name, float) for name in columns])
    for name, column in columns.items():
        table[name] = column
    return table


def text(vector):
    return [str(value) for value in vector]


def days(vector):
    return np.where(
        np.arange(len(vector)) == 1, np.timedelta64("NaT", "D"), vector.astype(int).astype("m8[D]")
    )


WITH_NULLS = {
    **{
        f"pandas {dtype}": in_pandas(lambda v, dtype=dtype: pd.Series(nones(v), dtype=dtype))
        for dtype in (
            "float64",
            "Int8",
            "Float64",
            "int64[pyarrow]",
            "double[pyarrow]",
            "Sparse[float]",
            object,
        )
    },
    "pandas array": in_pandas(lambda v: pd.array(nones(v), "UInt16")),
    "pandas index": in_pandas(lambda v: pd.Index(nones(v), "Int64")),
    "pandas NA objects": in_pandas(lambda v: pd.Series(nones(v), dtype="Int64").astype(object)),
    **{
        f"polars {dtype}": Library(lambda v, dtype=dtype: pl.Series(nones(v)).cast(dtype), pl.DataFrame)
        for dtype in (pl.Float64, pl.Int8, pl.Int128, pl.Decimal(10, 2))
    },
    "arrow batch": Library(lambda v: pa.array(nones(v), pa.int16()), pa.record_batch),
    "arrow table": Library(lambda v: pa.chunked_array([nones(v[:1]), nones(v[1:])], pa.float64()), pa.table),
    "narwhals": lambda a: narwhals.from_native(Library(pl.Series, pl.DataFrame)(a), allow_series=True),
    "xarray": lambda a: xarray.DataArray(a),
    "lists": lambda a: np.where(np.isnan(a), None, a).tolist(),
    "proxy": lambda a: formulaic.ModelMatrix(in_pandas(pd.Series)(a)),
}
WITH_MASKS = {
    "masked array": lambda a: a,
    "list of masked": list,
    "deque of masked": deque,
    "masked scalars": nested,
    "masked objects": objects,
    "pandas masked objects": in_pandas(lambda v: pd.Series(objects(v))),
    "astropy Masked": lambda a: Masked(a.data, a.mask),
    "astropy Masked items": lambda a: tuple(Masked(a.data, a.mask)),
    "astropy table": Library(astropy.table.MaskedColumn, astropy.table.Table),
    "records": Library(lambda v: v, records),
    "dask": lambda a: dask.array.from_array(a, chunks=12),
    "variable": Variable,
    "list of variables": lambda a: [Variable(np.ma.array(a.data[i], mask=a.mask[i])) for i in range(len(a))],
}
NOT_NUMBERS = {
    "categorical": {
        "pandas": in_pandas(lambda v: pd.Series(v, dtype="category")),
        "pandas bare": in_pandas(lambda v: pd.Categorical(v.astype(int))),
        "pandas index": in_pandas(lambda v: pd.CategoricalIndex(v > 9)),
        "pandas arrow": in_pandas(lambda v: pd.arrays.ArrowExtensionArray(pa.array(v).dictionary_encode())),
        "polars": Library(lambda v: pl.Series(text(v), dtype=pl.Categorical), pl.DataFrame),
        "polars enum": Library(
            lambda v: pl.Series(text(v), dtype=pl.Enum(sorted(set(text(v))))), pl.DataFrame
        ),
        "arrow": Library(lambda v: pa.array(v).dictionary_encode(), pa.table),
    },
    "time": {
        "numpy": Library(days, lambda columns: np.column_stack(list(columns.values()))),
        "objects": Library(lambda v: objects(days(v)), pd.DataFrame),
        "list": lambda a: [np.full(a.shape[1:], np.datetime64("NaT", "s"))[()], *a[1:]],
        "pandas": in_pandas(lambda v: pd.Series(days(v))),
        "pandas zone": in_pandas(lambda v: pd.to_datetime(v, utc=True)),
        "pandas period": in_pandas(lambda v: pd.to_datetime(v).to_period("D")),
        "polars": Library(lambda v: pl.Series(v.astype(int)).cast(pl.Date), pl.DataFrame),
        "arrow": Library(lambda v: pa.array(v.astype(int), pa.duration("s")), pa.record_batch),
        "xarray": lambda a: xarray.DataArray(a.astype(int).astype("M8[ns]")),
    },
    "text": {
        "pandas": in_pandas(lambda v: pd.Series(text(v))),
        "polars": Library(lambda v: pl.Series(text(v)), pl.DataFrame),
        "arrow": Library(lambda v: pa.array(text(v)), pa.table),
    },
    "units": {
        "astropy items": lambda a: list(a * astropy.units.m),
        "astropy objects": in_pandas(lambda v: pd.Series(objects(v * astropy.units.m))),
        "astropy table": Library(lambda v: nested(v * astropy.units.m), astropy.table.QTable),
        "astropy masked": lambda a: Masked(a * astropy.units.m, a == a.max()),
        "pint items": lambda a: list(a * PINT.m),
        "pint in xarray": lambda a: xarray.DataArray(a * PINT.m),
        "astropy in xarray": lambda a: xarray.DataArray(a * astropy.units.m),
        "variable": lambda a: Variable(a * astropy.units.m),
    },
    "lazy": {"polars": lambda a: pl.LazyFrame(a)},
}
each_slot = pytest.mark.parametrize(("entry", "argument"), SLOTS)


def each(containers, check):
    for kind, wrap in containers.items():
        try:
            check(wrap)
        except BaseException as error:
            raise AssertionError(f"with the container {kind!r}") from error


@each_slot
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
def test_any_container_gives_the_plain_answer(entry, argument):
    data = seeded(entry, argument)
    plain, expected = data[argument], call(entry, data)
    assert np.isfinite(expected).any()  # assert_allclose takes NaN for equal to NaN

    def check(wrap, array):
        assert_allclose(call(entry, data | {argument: wrap(array)}), expected, rtol=1e-9)

    each(WITH_NULLS, lambda wrap: check(wrap, plain))
    each(WITH_MASKS, lambda wrap: check(wrap, np.ma.array(plain, mask=np.zeros(plain.shape, bool))))


@each_slot
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
def test_a_mask_removes_its_row_or_is_refused(entry, argument):
    data = seeded(entry, argument)
    mask = np.zeros(data[argument].shape, bool)
    mask[HOLE % len(mask)] = True
    masked = np.ma.array(np.where(mask, 999, data[argument]), mask=mask)

    def given(wrap):
        return data | {argument: wrap(masked)}

    if argument in ("ridge", "L", "value") or (entry, argument) in [
        ("interval", "w"),
        ("breusch_pagan", "Z"),
        ("robust", "g"),
    ]:
        return each(WITH_MASKS, lambda wrap: assert_refused(entry, given(wrap), "masked|null|not finite"))
    if argument == "new":
        expected = call(entry, data)
        expected[HOLE] = np.nan
    else:
        kept = np.arange(ROWS) != HOLE
        fewer = {name: data[name][kept] for name in PER_ROW - ({"w"} if entry == "interval" else set())}
        expected = call(entry, data | fewer | {"C": data["C"][np.ix_(kept, kept)]})
    each(WITH_MASKS, lambda wrap: assert_allclose(call(entry, given(wrap)), expected, rtol=1e-9))


@each_slot
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
def test_a_null_is_a_nan(entry, argument):
    data = seeded(entry, argument)
    holed = data[argument].copy()
    holed[HOLE % len(holed)] = np.nan

    def outcome(value):
        try:
            return call(entry, data | {argument: value})
        except ValueError as error:
            return str(error).partition(" (row")[0]

    expected = outcome(holed)
    compare = np.testing.assert_equal if isinstance(expected, str) else assert_allclose
    each(WITH_NULLS, lambda wrap: compare(outcome(wrap(holed)), expected))


@each_slot
def test_what_is_not_a_number_is_refused_by_name(entry, argument):
    data = seeded(entry, argument)
    for cause, containers in NOT_NUMBERS.items():

        def check(wrap, cause=cause):
            given = data | {argument: wrap(data[argument])}
            if argument == "g" and cause in ("categorical", "text"):  # these make good labels
                relabelled = data | {"g": np.unique(np.asarray(given["g"]), return_inverse=True)[1]}
                assert_allclose(call(entry, given), call(entry, relabelled))
            elif argument != "g" or cause != "time":
                assert_refused(entry, given, cause)

        each(containers, check)


AXES = {
    **dict.fromkeys(["x", "y", "w", "sigma", "g"], ("time",)),
    **dict.fromkeys(["X", "new"], ("time", "term")),
    **dict.fromkeys(["Y", "W"], ("time", "band")),
    "Z": ("time", "driver"),
    "C": ("time", "time again"),
    "L": ("restriction", "term"),
    "value": ("restriction",),
    "ridge": ("term",),
}


def labelled(data, entry, library):
    def label(name, array):
        dims = ("band",) if (entry, name) == ("estimator_alpha", "ridge") else AXES[name]
        coords = {
            dim: [f"{dim[:4]}{i}" for i in range(size)] for dim, size in zip(dims, array.shape, strict=True)
        }
        array = xarray.DataArray(array, coords, dims)
        return array if library == "xarray" else array.to_pandas()

    return {name: label(name, array) for name, array in data.items()}


@each_slot
@pytest.mark.parametrize("library", ["pandas", "xarray"])
def test_reordered_labels_are_matched_or_refused(entry, argument, library):
    plain = seeded(entry, argument)
    data, expected = labelled(plain, entry, library), call(entry, plain)
    assert_allclose(call(entry, data), expected, rtol=1e-9)
    for axis, dim in enumerate(AXES[argument]):
        backwards = (slice(None),) * axis + (slice(None, None, -1),)
        given = data | {argument: getattr(data[argument], "iloc", data[argument])[backwards]}
        if entry in ("lstsq", "polyfit"):
            assert_allclose(call(entry, given), call(entry, plain | {argument: plain[argument][backwards]}))
        elif dim == "time" and (argument, entry) in [("new", "predict"), ("new", "estimator_predict")]:
            assert_allclose(call(entry, given)[::-1], expected)
        elif dim == "time":
            assert_refused(entry, given, "index of .* differs")
        elif entry == "estimator_predict" and library == "pandas":
            with pytest.raises(ValueError, match="same order"):
                call(entry, given)
        else:
            # Reversing X's columns or y's reverses the results that follow them.
            assert_allclose(np.sort(call(entry, given), None), np.sort(expected, None), rtol=1e-9)


@pytest.mark.parametrize(
    ("entry", "argument"),
    [slot for slot in SLOTS if slot[1] in ("X", "Y", "W", "Z", "new") and slot[0] != "lstsq"],
)
def test_a_transposed_data_array_is_refused(entry, argument):
    square = {name: array[:2, :2] if array.ndim == 2 else array[:2] for name, array in draw(0).items()}
    data = {name: xarray.DataArray(array, dims=AXES[name]) for name, array in square.items()}
    assert_refused(entry, data | {argument: data[argument].T}, "dimension")
