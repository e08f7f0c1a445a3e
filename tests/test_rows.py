"""`solve(..., rows=)` gives what solving X[rows] and y[rows] gives, without the copy."""

import pickle
import threading
import tracemalloc
import warnings
from contextlib import suppress

import exact
import fastwls
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import xarray as xr
from fastwls import _core
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from problems import HARD_KINDS, changed, deficient, hard, ordinary

X, y, _ = ordinary(500, 4)
X[:, 0] = 1
Y = np.column_stack([y, y**2, -y])


def draw(*shape, count=500):
    """Indices with repeats and negative ones, and weights of which some are zero."""
    rng = np.random.default_rng(shape)
    return rng.integers(-count, count, shape), rng.uniform(0.1, 2, shape) * (rng.random(shape) > 0.1)


ROWS, W = draw(9, 40)


def caught(*arguments, **options):
    with warnings.catch_warnings(record=True) as found:
        warnings.simplefilter("always")
        return fastwls.solve(*arguments, **options), [str(each.message) for each in found]


def assert_close(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    tolerance = 1e-6 if ours.dtype.char in "fF" else 1e-12
    assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.nanmax(np.abs(theirs), initial=0))


def assert_as_gathered(X, y, weights, rows, **options):
    """Through both doors, with the same warnings. Returns the paths."""
    matrix = X[:, None] if X.ndim == 1 else X
    expected, messages = caught(matrix[rows], y[rows], weights, **options, full=True)
    coef, plain_messages = caught(X, y, weights, rows=rows, **options)
    full, full_messages = caught(X, y, weights, rows=rows, **options, full=True)
    assert plain_messages == full_messages == messages
    assert_close(coef, expected.coef)
    assert_close(full.coef, expected.coef)
    assert_array_equal(full.rank, expected.rank)
    assert_array_equal(full.path, expected.path)
    assert_allclose(full.rss, expected.rss, rtol=1e-9, atol=1e-18)
    return set(np.ravel(full.path))


SHAPES = [(40,), (1, 40), (3, 7), (9, 40), (2, 5, 131), (5, 1500), (30_000,), (6, 3), (2,), (0, 5), (4, 0)]
OPTIONS = [
    {},
    {"ridge": 0.5},
    {"penalty": np.diff(np.eye(4), axis=0)},
    {"bounds": (0, None)},
    {"constraints": (np.ones(4), 1)},
    {"rcond": 1e-8},
    {"method": "lapack"},
    {"missing": "drop"},
]


@pytest.mark.parametrize("options", OPTIONS, ids="-".join)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_shape_and_option(shape, options):
    rows, weights = draw(*shape)
    for response in (y, Y):
        assert_as_gathered(X, response, weights, rows, **options)


@pytest.mark.parametrize("options", OPTIONS, ids="-".join)
@pytest.mark.parametrize("shape", [(70,), (5, 70)], ids=str)
def test_many_responses(shape, options):
    rows, weights = draw(*shape)
    many = np.random.default_rng(0).normal(size=(500, 300))
    many[:, [3, 90, 200]] *= 1e200  # which are left to be solved apart
    many[:, 7] = X @ [1, 2, 3, 4]
    ours = fastwls.solve(X, many, weights, rows=rows, **options)
    theirs = fastwls.solve(X[rows], many[rows], weights, **options)
    scale = np.abs(many).max(axis=0)
    assert_close(ours / scale, theirs / scale)


@pytest.mark.parametrize("options", OPTIONS, ids="-".join)
def test_an_empty_member_has_no_residual(options):
    with pytest.warns(fastwls.RankWarning, match="1 of 9 members have no rows"):
        solution = fastwls.solve(X, y, changed(W, 4, 0), rows=ROWS, full=True, **options)
    assert_array_equal(np.isnan(solution.rss), np.arange(9) == 4)


def test_many_responses_share_the_design():
    rows, weights = draw(70)
    assert "projection" in assert_as_gathered(X, np.tile(Y, 40), weights, rows)


@pytest.mark.parametrize(
    ("p", "shape", "options", "path"),
    [
        (40, (5, 300), {}, "cholesky"),
        (150, (3000,), {}, "cholesky"),
        (300, (2, 20), {}, "transposed"),
        (300, (2, 20), {"ridge": 2.0}, "dual_ridge"),
        (300, (20,), {"rcond": 1e-9}, "transposed"),
    ],
)
def test_wide_designs(p, shape, options, path):
    rows, weights = draw(*shape, count=5000)
    assert any(
        each.startswith(path) for each in assert_as_gathered(*ordinary(5000, p)[:2], weights, rows, **options)
    )


def test_uncentred_columns_stay_in_lanes():
    assert assert_as_gathered(X + np.array([0, 1e3, 2e3, 1e4]), y, W, ROWS) == {"lanes"}


def test_scattered_rows_of_a_large_table():
    large, response, _ = ordinary(400_000, 5)
    rows, weights = draw(21, 100, count=400_000)
    for design in (large, np.asfortranarray(large), large[::-1, ::-1]):
        assert assert_as_gathered(design, response, weights, rows) == {"lanes"}
        assert_as_gathered(design, response, weights.ravel(), rows.ravel())


def hidden(design, response):
    """The rows of a problem, shuffled into a table of NaN."""
    rows = np.random.default_rng(0).permutation(3 * len(design))[: len(design)]
    table = np.full((3 * len(design), design.shape[1]), np.nan)
    return changed(table, rows, design), changed(table[:, 0], rows, response), rows


@pytest.mark.parametrize("kind", HARD_KINDS)
def test_twelve_digits_on_hard_problems(kind):
    design, response, weights = hard(kind, 1)
    *table, rows = hidden(design, response)
    truth = exact.solve(design, response, weights)
    for taken in (rows, np.tile(rows, (5, 1))):
        for coef in np.atleast_2d(fastwls.solve(*table, weights, rows=taken)):
            assert exact.error(coef, truth, design, response, weights) <= 1e-12


@pytest.mark.parametrize("seed", range(12))
def test_deficient_members(seed):
    design, response, weights, _ = deficient(seed)
    *table, rows = hidden(design, response)
    assert_as_gathered(*table, weights, rows)
    assert_as_gathered(*table, weights, np.tile(rows, (5, 1)))


def test_side_conditions_for_each_member():
    each = np.random.default_rng(0).uniform(size=(9, 4))
    for rows, weights in ((ROWS, W), (ROWS[:1], W[0])):
        for response in (y, Y):
            assert_as_gathered(X, response, weights, rows, ridge=each)
            assert_as_gathered(X, response, weights, rows, bounds=(-each, each))
        assert_as_gathered(X, Y, weights, rows, constraints=(each[:, None], each[:, None, :3]))


@pytest.mark.parametrize("kind", ["f4", ">f8", "i4", "i2", "c16", "c8"])
@pytest.mark.parametrize("shape", [(40,), (9, 40), (9, 70)], ids=str)
def test_types_of_data(kind, shape):
    rows, weights = draw(*shape)
    twist = 10 + 3j * X[::-1] if kind[0] == "c" else np.full_like(X, 10)
    design, response = (X * twist).astype(kind), (Y * twist[:, 1:]).astype(kind)
    assert_as_gathered(design, response, weights, rows)
    assert_as_gathered(design[:, 1], response[:, 0], weights, rows)
    assert_as_gathered(X, response[:, 0], None, rows)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("shape", [(300,), (5, 300), (3, 3000)], ids=str)
@pytest.mark.parametrize("options", OPTIONS[:2] + OPTIONS[3:4] + OPTIONS[5:], ids="-".join)
def test_sparse_designs(layout, shape, options):
    design = np.column_stack([X, np.eye(9)[np.arange(500) % 9, 1:]])
    rows, weights = draw(*shape)
    sparse = scipy.sparse.coo_array(design).asformat(layout)
    for response in (y, Y, y * 1j)[: 3 - ("bounds" in options)]:
        expected = fastwls.solve(design[rows], response[rows], weights, **options)
        assert_close(fastwls.solve(sparse, response, weights, rows=rows, **options), expected)


def test_weights_broadcast_with_rows():
    for weights in (None, 2.5, W[0], W[0].tolist(), W[:1], np.asfortranarray(W), W > 1, W.astype("f")):
        assert_as_gathered(X, y, weights, ROWS)
    assert_as_gathered(X, y, None, ROWS, sigma=W + 1)
    assert_as_gathered(X, y, None, ROWS, sigma=(W + 1) * 1e-155)
    assert_as_gathered(X, y, W, ROWS[:1])
    assert_as_gathered(X, y, W[:4, None], ROWS[None])
    assert_as_gathered(X, Y, draw(9, 40, 3)[1], ROWS)
    assert_as_gathered(X, Y, draw(40, 3)[1], ROWS[0])
    assert_close(fastwls.solve(X, y, W, rows=ROWS[0]), fastwls.solve(X, y, W, rows=ROWS[:1]))
    assert_close(fastwls.solve(X, y, W[:, :1] + 1, rows=ROWS), fastwls.solve(X, y, rows=ROWS))


SMALL = ROWS % 100


@pytest.mark.parametrize(
    "rows",
    [
        *(SMALL.astype(kind) for kind in ("i4", "i2", "i1", "u1", "u4", "u8", ">i8", ">i4", object)),
        np.asfortranarray(SMALL),
        SMALL[::-1, ::-1].copy()[::-1, ::-1],
        np.frombuffer(b"\0" + SMALL.tobytes(), SMALL.dtype, offset=1).reshape(SMALL.shape),
        SMALL.tolist(),
        [SMALL[0].astype("u8"), *SMALL[1:]],
        np.ma.array(SMALL),
        pd.DataFrame(SMALL),
        pd.DataFrame(SMALL, dtype="Int64"),
        pl.DataFrame(SMALL).cast(pl.UInt32),
        xr.DataArray(SMALL),
    ],
    ids=lambda rows: type(rows).__name__,
)
def test_indices_as_people_hold_them(rows):
    assert_array_equal(fastwls.solve(X, y, W, rows=rows), fastwls.solve(X, y, W, rows=SMALL))


def test_frames_go_by_position():
    index = np.arange(500)[::-1]
    frame, series = pd.DataFrame(X, index, list("abcd")), pd.Series(y, index)
    ridge = pd.Series([4.0, 3, 2, 1], list("dcba"))
    expected = fastwls.solve(X[ROWS], y[ROWS], W, ridge=[1, 2, 3, 4])
    assert_close(fastwls.solve(frame, series, pd.DataFrame(W), rows=ROWS, ridge=ridge), expected)
    assert_close(fastwls.solve(pl.DataFrame(X), pl.Series(y), W, rows=ROWS, ridge=[1, 2, 3, 4]), expected)
    assert_close(fastwls.solve(frame, series, rows=range(10, 50)), fastwls.solve(X[10:50], y[10:50]))
    with pytest.raises(ValueError, match="index of y differs"):
        fastwls.solve(frame, series.sort_index(), rows=ROWS)
    with pytest.raises(ValueError, match="index of weights differs from that of rows"):
        fastwls.solve(X, y, pd.DataFrame(W)[::-1], rows=pd.DataFrame(ROWS))
    square = xr.DataArray(SMALL[:, :9], dims=("point", "neighbour"))
    with pytest.raises(ValueError, match="dimension"):
        fastwls.solve(X, y, square.T, rows=square)


def test_masks_make_rows_absent():
    gone = np.random.default_rng(0).random(ROWS.shape) < 0.2
    masked = np.ma.array(np.where(gone, 10**9, ROWS), mask=gone)
    for response in (y, Y):
        expected = fastwls.solve(X[ROWS], response[ROWS], W * ~gone)
        assert_close(fastwls.solve(X, response, W, rows=masked), expected)
        assert_close(fastwls.solve(X, response, W, rows=list(masked)), expected)
        assert_close(fastwls.solve(X, response, W, rows=list(map(list, masked))), expected)
        assert_close(fastwls.solve(X, response, np.ma.array(W, mask=gone), rows=ROWS), expected)
        design, response = np.ma.masked_greater(X, 1.5), np.ma.masked_inside(response, 0.5, 0.8)
        assert_as_gathered(design, response, W, ROWS)
        assert_as_gathered(design, response, None, ROWS[0], sigma=W[0] + 1)


@pytest.mark.parametrize("unit", [1, 1j])
def test_missing_values(unit):
    design, response = changed(X, (slice(0, 500, 7), 2), np.nan), changed(Y, (slice(0, 500, 5), 1), np.nan)
    for rows, weights in ((ROWS, changed(W, (2, 3), np.nan)), draw(3, 1500), draw(60)):
        assert_as_gathered(design, unit * response, weights, rows, missing="drop")
        assert_as_gathered(design, unit * response[:, 1], weights, rows, missing="drop")


@pytest.mark.parametrize("sparse", [False, True])
def test_a_nan_is_named_by_its_place_in_the_table(sparse):
    rows = np.arange(100, 460).reshape(9, 40) - 500
    design = changed(changed(X, (3, 1), np.nan), (222, 2), np.inf)
    design = scipy.sparse.csr_array(design) if sparse else design
    for response in (y, Y):
        with pytest.raises(ValueError, match=r"^X\[222, 2\] is inf \(row 222\)"):
            fastwls.solve(design, response, rows=rows)
        weights = rows != 222 - 500
        expected = fastwls.solve(X[rows], response[rows], weights)
        assert_close(fastwls.solve(design, response, weights, rows=rows), expected)
        with pytest.raises(ValueError, match=r"^weights\[3, 7\] is -1"):
            fastwls.solve(X, response, changed(W, (3, 7), -1), rows=rows)
    with pytest.raises(ValueError, match=r"^y\[130\] is nan"):
        fastwls.solve(X, changed(y, [5, 130], np.nan), rows=rows[:1], ridge=np.ones((6, 4)))
    with pytest.raises(ValueError, match=r"^y\[130, 2\] is nan"):
        fastwls.solve(X, changed(Y, ([5, 130], [0, 2]), np.nan), rows=rows)


@pytest.mark.parametrize("options", [*OPTIONS, {"full": True}], ids="-".join)
@pytest.mark.parametrize("value", [500, -501, 2**31 - 1, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_is_named(value, options):
    """Even where its weight is zero, and where the row that stands in for it would be dropped."""
    design = changed(X, 0, np.nan)
    for shape, place in (((40,), (7,)), ((9, 40), (0, 0)), ((9, 40), (8, 39)), ((2, 3, 1100), (1, 2, 1099))):
        rows = changed(draw(*shape)[0] % 499 + 1, place, value).astype("i4" if abs(value) < 2**31 else "i8")
        for response, weights in ((y, None), (Y, rows != value), (np.ma.masked_less(y, -3), None)):
            with pytest.raises(IndexError) as error:
                fastwls.solve(design, response, weights, rows=rows, **options)
            assert isinstance(error.value, ValueError)
            assert str(error.value) == f"rows{list(place)} is {value}, but X has 500 rows"


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"rows": np.array([1, 2**64 - 1], "u8")}, IndexError, rf"rows\[1\] is {2**64 - 1}, but"),
        ({"rows": [[1, 2], [-1, 2**70]]}, IndexError, rf"rows\[1, 1\] is {2**70}, but"),
        ({"rows": [1, 500], "y": y * 1j}, IndexError, r"rows\[1\] is 500, but X has 500 rows"),
        ({"X": X[:0], "y": y[:0], "rows": ROWS * 0}, IndexError, r"rows\[0, 0\] is 0, but X has 0 rows"),
        ({"rows": y > 0}, TypeError, "booleans; np.flatnonzero"),
        ({"rows": [1, True]}, TypeError, "booleans"),
        ({"rows": ROWS * 1.0}, TypeError, "rows must hold integers, but holds float64"),
        ({"rows": [1, 2.0]}, TypeError, r"rows\[1\] must hold integers"),
        ({"rows": slice(5)}, TypeError, "rows must hold integers, but holds slice"),
        ({"rows": 3}, ValueError, "rows is a scalar"),
        ({"rows": []}, ValueError, "no rows are left"),
        ({"rows": [[1, 2], [3]]}, ValueError, "rows must be rectangular"),
        ({"X": X[None]}, ValueError, "X has 3 dimensions"),
        ({"y": y[:40]}, ValueError, "X has 500 rows but y has 40"),
        ({"weights": np.ones(500)}, ValueError, r"pass weights\[rows\]"),
        ({"weights": W[0, :, None], "rows": ROWS[0]}, ValueError, "one value for each index"),
        ({"sigma": W[:2]}, ValueError, "sigma has shape .* do not broadcast"),
        ({"weights": W, "sigma": W}, ValueError, "not both"),
        ({"weights": W * 1j}, TypeError, "weights must be real"),
        ({"weights": W, "y": Y, "rows": ROWS[0]}, ValueError, r"rows\[None\]"),
    ],
)
def test_bad_input(arguments, kind, message):
    with pytest.raises(kind, match=message) as error:
        fastwls.solve(**{"X": X, "y": y, "rows": ROWS} | arguments)
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)


def test_indices_that_change_during_the_call_are_safe():
    rows, done = draw(40, 2000)[0], threading.Event()

    def spoil():
        while not done.wait(1e-4):
            rows[:, 1000] ^= 2**40

    thread = threading.Thread(target=spoil)
    thread.start()
    try:
        for taken in (rows, rows[:, 900:1100]) * 20:
            with suppress(ValueError, IndexError):
                assert np.isfinite(fastwls.solve(X, y, rows=taken)).all()
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("kind", ["i8", "i4"])
@pytest.mark.parametrize("full", [False, True])
def test_nothing_is_gathered_or_expanded(kind, full):
    design, response, weights = ordinary(3000, 3)
    windows = sliding_window_view(np.arange(3000, dtype=kind), 1000)
    for rows in (windows, np.broadcast_to(windows[5], windows.shape)):
        tracemalloc.start()
        fastwls.solve(design, response, weights[:1000], rows=rows, full=full)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < rows.size / 2
    assert_as_gathered(design, response, weights[:1000], windows[::300])


def test_plain_arrays_need_no_python():
    for response, weights, rows in ((y, W, ROWS), (y, None, ROWS[0]), (Y, W[0], ROWS[0].astype("i4"))):
        options = None, None, "raise", 0.0, None, None, None, "auto", None
        native = _core.solve_plain(X, response, weights, *options, rows)
        assert_array_equal(
            native, fastwls.solve(X, response, weights, rows=rows, full=True).coef, strict=True
        )
