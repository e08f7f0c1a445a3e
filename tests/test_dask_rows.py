"""Each row of X meets its own y and weight, however Dask moves the rows, or the fit is refused."""

import itertools

import dask
import dask.array as da
import dask.dataframe as dd
import exact
import fastwls
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine
from distributed import Client, LocalCluster
from fastwls.sklearn import WeightedLinearRegression
from numpy.testing import assert_allclose
from problems import ordinary

ROWS, FILES, AB = 240, 6, ["a", "b"]
KEYS = pd.DataFrame({"key": range(20), "z": np.arange(20.0) ** 2})


def make_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(ROWS, 6)), columns=[*AB, "u1", "u2", "u3", "gap"])
    return table.assign(
        y=np.exp(table.a + rng.normal(size=ROWS)),
        sd=rng.uniform(1, 2, ROWS),
        key=np.arange(ROWS) * 7 % 20,
        id=rng.permutation(ROWS),
        gap=table.gap.where(table.gap < 1),
    )


TABLE = make_table()


def lazy_like(frame, table):
    return table if isinstance(frame, pd.DataFrame) else dd.from_pandas(table, 3)


def on_dask(step):
    return lambda f: f if isinstance(f, pd.DataFrame) else step(f)


SHUFFLES = {
    "merge": lambda f: f.merge(lazy_like(f, KEYS), on="key"),
    "set_index": lambda f: f.set_index("key"),
    "sort_values": lambda f: f.sort_values("key"),
    "shuffle": on_dask(lambda f: f.shuffle("key")),
    "task shuffle": on_dask(lambda f: f.shuffle("key", shuffle_method="tasks")),
    "broadcast": on_dask(lambda f: f.merge(lazy_like(f, KEYS), on="key", broadcast=True)),
}
STEPS = SHUFFLES | {
    "nothing": lambda f: f,
    "filter": lambda f: f[f.b > -1],
    "empty partitions": lambda f: f[f.key < 2].sort_values("key"),
    "dropna": lambda f: f.dropna(subset=["gap"]),
    "repartition": on_dask(lambda f: f.repartition(npartitions=4)),
    "assign": lambda f: f.set_index("key").assign(b=lambda t: t.a * t.b),
}
SELECTIONS = {
    "derived": lambda f: (f[AB], np.log(f.y), 1 / f.sd**2),
    "series": lambda f: (f.a, (f.y + f.b).rename(None), None),
    "shared name": lambda f: (f[AB], f.y.rename("a"), f.b.abs()),
    "responses": lambda f: (f[AB], f[["y", "sd"]], f.sd),
    "whole frame": lambda f: ((g := f[[*AB, "sd"]]), g.a * g.b, g.sd),
    "assigned": lambda f: (f.assign(c=f.a**2)[["a", "c"]], f.y, f.sd),
    "numbered": lambda f: (f.rename(columns={"a": 0, "b": 1})[[0, 1]], f.y, None),
    "own filters": lambda f: (f[f.a > 0][AB], f.y[f.a > 0], None),
    "centred": lambda f: (f[AB] - f.a.mean(), f.y, f.sd.max()),
}


def assert_agree(lazy, eager, **options):
    ours, expected = fastwls.dask.fit(*lazy, **options), fastwls.fit(*eager, **options)
    assert_allclose(ours.coef, expected.coef, rtol=1e-9)
    assert_allclose(ours.stderr, expected.stderr, rtol=1e-9)
    assert np.array_equal(ours.nobs, expected.nobs)
    assert ours.names == expected.names


def plain(f):
    return f[AB], f.y, f.sd


@pytest.fixture
def frame():
    return dd.from_pandas(TABLE, FILES)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    path = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(TABLE, FILES).to_parquet(path)
    return path


@pytest.fixture
def reads(monkeypatch):
    """The columns of each read of a Parquet file."""
    seen, read = [], ArrowDatasetEngine.read_partition

    def recorded(fs, pieces, columns, *args, **options):
        seen.append(set(columns))
        return read(fs, pieces, columns, *args, **options)

    monkeypatch.setattr(ArrowDatasetEngine, "read_partition", recorded)
    return seen


@pytest.mark.parametrize("step", STEPS)
def test_files_are_pruned_and_read_once(step, files, reads):
    lazy = SELECTIONS["derived"](STEPS[step](dd.read_parquet(files)))
    assert_agree(lazy, SELECTIONS["derived"](STEPS[step](TABLE)), intercept=True)
    assert sum(bool(columns & {"y", "sd"}) for columns in reads) == FILES
    assert sum("a" in columns for columns in reads) == FILES
    assert not set.union(*reads) & {"u1", "u2", "u3"}


@pytest.mark.parametrize("step", ["merge", "set_index"])
@pytest.mark.parametrize("selection", SELECTIONS)
def test_selections_share_a_shuffle(selection, step, files, reads):
    select, shuffle = SELECTIONS[selection], STEPS[step]
    assert_agree(select(shuffle(dd.read_parquet(files))), select(shuffle(TABLE)))
    assert sum("a" in columns for columns in reads) == FILES
    assert not set.union(*reads) & {"u1", "u2", "u3"}


def test_arrays_cut_from_one_load_share_it():
    table, loads = TABLE[[*AB, "y", "sd"]].to_numpy(), []

    def load(start):
        loads.append(start)
        return table[start : start + 40]

    starts = range(0, ROWS, 40)
    whole = da.concatenate([da.from_delayed(dask.delayed(load)(i), (40, 4), float) for i in starts])
    for pick in (lambda t: t, lambda t: t[t[:, 0] > 0]):
        loads.clear()
        assert_agree(*((t[:, :2], np.log(t[:, 2]), t[:, 3]) for t in map(pick, (whole, table))))
        assert sorted(loads) == list(starts)


@pytest.mark.parametrize("step", SHUFFLES)
def test_positions_mean_nothing_after_a_shuffle(step, frame):
    f = SHUFFLES[step](frame)
    for name, arguments in [
        ("y", (f[AB], TABLE.y.to_numpy())),
        ("y", (f[AB].values, f.y.values)),
        ("y", (f[AB], da.from_array(TABLE.y.to_numpy(), 40))),
        ("y", (da.from_array(TABLE[AB].to_numpy(), 40), f.y)),
        ("weights", (f[AB], f.y, TABLE.sd.tolist())),
    ]:
        with pytest.raises(ValueError, match=f"X and {name} cannot be paired.*shuffle"):
            fastwls.dask.fit(*arguments)


@pytest.mark.parametrize("step", SHUFFLES)
def test_shuffled_arrays_are_not_computed_one_by_one(step, frame):
    f = SHUFFLES[step](frame)
    for entry in (
        fastwls.solve,
        fastwls.fit,
        fastwls.lstsq,
        fastwls.Accumulator().add,
        WeightedLinearRegression().fit,
    ):
        with pytest.raises(ValueError, match="comes from a Dask shuffle"):
            entry(f[AB].values, f.y.values)
    f = f.persist()
    assert_allclose(fastwls.solve(f[AB].values, f.y.values), fastwls.solve(TABLE[AB], TABLE.y))


@pytest.mark.parametrize("rows", [slice(10, 200), slice(10, None)])
def test_a_slice_of_several_partitions(rows, frame):
    f, table = frame.loc[rows], TABLE.loc[rows]
    assert_agree(plain(f), plain(table))
    assert_agree(*([part.values for part in plain(each)] for each in (f, table)))


def test_arrays_that_share_a_shuffle(frame):
    f, table = SHUFFLES["merge"](frame), TABLE[[*AB, "y"]].to_numpy()
    for lengths in (None, True):
        whole = f[[*AB, "y"]].to_dask_array(lengths)
        assert_agree((whole[:, :2], whole[:, 2]), (table[:, :2], table[:, 2]))
    f = f.persist()
    assert_agree((f[AB].to_dask_array(True), f.y.values), (table[:, :2], table[:, 2]))
    assert_agree((f[AB], f.y.compute().to_numpy(), f.sd), plain(TABLE))


def test_frames_beside_arrays(files):
    f, (X, y, w) = dd.read_parquet(files), (part.to_numpy() for part in plain(TABLE))
    assert_agree((f[AB], f.y.values, w), plain(TABLE))
    assert_agree((f[[*AB, "u1", "u2", "u3"]].values[:, :2], f.y.values), (X, y))
    assert_agree((da.from_array(X, (50, 1)), f.y, da.from_array(w, 70)), (X, y, w))
    kept = TABLE.id < 5
    assert_agree((f[f.id < 5][AB], da.from_array(y[kept], 2), w[kept]), plain(TABLE[kept]))


def test_unrelated_frames_are_paired_by_a_unique_index(frame, files):
    other = dd.from_pandas(TABLE[["id", "key", "y"]], FILES)
    eager = TABLE[AB], TABLE.y
    assert_agree((dd.read_parquet(files)[AB], other.y), eager)
    by_id = [f.set_index("id", divisions=[0, 100, ROWS]) for f in (frame, other)]
    assert_agree((by_id[0][AB], by_id[1].y), eager)
    for shuffle in (SHUFFLES["merge"], SHUFFLES["set_index"]):
        with pytest.raises(ValueError, match="cannot be paired"):
            fastwls.dask.fit(shuffle(frame)[AB], shuffle(other).y)
    with pytest.raises(ValueError, match="index of y differs"):
        fastwls.dask.fit(frame[AB], dd.from_pandas(TABLE.y[::-1], FILES, sort=False))
    with pytest.raises(ValueError, match="y has 1 partitions but X has 6"):
        fastwls.dask.fit(frame[AB], dd.from_pandas(TABLE.y, 1))


def test_frames_made_from_arrays_of_unknown_length():
    X, y, _ = ordinary(100, 2)
    kept = da.from_array(y > 0, 30)
    lazy = (dd.from_dask_array(da.from_array(part, 30)[kept]) for part in (X, y))
    assert_agree(lazy, (pd.DataFrame(X[y > 0]), y[y > 0]))


def test_names_that_stand_for_several_columns(frame):
    def twins(f):
        f = f.set_index("key")[[*AB, "y"]].rename(columns={"b": "a"})
        return f[["a"]], f.y

    def levels(f):
        f = f.groupby("key").agg({"a": ["mean", "max"], "y": ["mean"]})
        return f["a"], f["y", "mean"]

    for select in (twins, levels):
        assert_agree(select(frame), select(TABLE))


def test_persisted_separately(frame):
    assert_agree([part.persist() for part in plain(frame)], plain(TABLE))
    for shuffle in (SHUFFLES["merge"], SHUFFLES["set_index"]):
        with pytest.raises(ValueError, match="persisted separately"):
            fastwls.dask.fit(*(part.persist() for part in plain(shuffle(frame))))


def test_rescans_may_meet_the_rows_in_another_order():
    X, y, w = ordinary(120, 2)
    X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    table, passes = pd.DataFrame(np.c_[X, y, w], columns=[*AB, "y", "sd"]), itertools.count()
    mixed = dask.delayed(lambda: table.sample(frac=1, random_state=next(passes)))()
    f = dd.from_delayed([mixed.iloc[i : i + 40] for i in (0, 40, 80)], meta=table[:0])
    exact.assert_twelve_digits(fastwls.dask.fit(*plain(f)).coef, X, y, w)
    assert next(passes) > 1


def test_masks_are_honoured():
    X, y, w = (np.ma.masked_greater(part, 1.5) for part in ordinary(100, 3))
    assert_agree((da.from_array(X, (30, 2)), da.from_array(y, 17), da.from_array(w, 100)), (X, y, w))
    assert_agree((da.from_array(X.data, 30), y, w), (X.data, y, w))


def test_one_weight_for_all_rows(frame):
    for weight in (np.array(2.0), da.from_array(np.array(2.0)), xr.DataArray(da.ones(3)[:2]).sum()):
        assert_agree((frame[AB], frame.y, weight), (TABLE[AB], TABLE.y, 2), scale=1)


def test_data_arrays():
    X = xr.DataArray(TABLE[AB], dims=("row", "term"))
    y, w = (xr.DataArray(TABLE[name], dims="row") for name in ("y", "sd"))
    assert_agree((X.chunk(row=50, term=1), y.chunk(row=70), w), (X, y, w))


def test_row_coordinates_that_are_no_index():
    x = xr.DataArray(TABLE.a.to_numpy(), {"station": ("row", TABLE.id.to_numpy())}, "row")
    for form in (lambda y: y, lambda y: y.chunk(row=70)):
        assert_agree((x.chunk(row=50), form(x**2)), (x, x**2))
        with pytest.raises(ValueError, match="coordinate 'station' of y differs"):
            fastwls.dask.fit(x.chunk(row=50), form(x[::-1] ** 2))


def test_misuse_is_named(frame):
    X, y = da.ones((10, 2), chunks=5), da.ones(10, chunks=5)
    for error, message, arguments in [
        (TypeError, "y is a lazy Delayed", (X, dask.delayed(np.ones)(10))),
        (TypeError, "X is a lazy Dataset", (xr.Dataset({"a": ("row", y)}), y)),
        (TypeError, "y must be an array of numbers", (X, None)),
        (TypeError, "y is a pandas object", (frame[AB], TABLE.y)),
        (TypeError, "'c' of X", (frame[AB].assign(c="x").astype({"c": "category"}), frame.y)),
        (ValueError, "X has 0 dimensions", (X.sum(), y)),
        (ValueError, "y has 0 dimensions", (frame[AB], frame.y.sum())),
        (ValueError, "y has 3 dimensions", (X, da.ones((10, 2, 2)))),
        (ValueError, "X has 10 rows but weights has 9", (X, y, np.ones(9))),
        (ValueError, "no rows are left", (X[y < 0], y[:0])),
        (ValueError, "X has 240 rows but y has 10", (frame[AB], y)),
    ]:
        with pytest.raises(error, match=message):
            fastwls.dask.fit(*arguments)


@pytest.mark.cluster
def test_on_a_cluster(files):
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster):
        frame, select = dd.read_parquet(files), SELECTIONS["derived"]
        for step in STEPS.values():
            assert_agree(select(step(frame)), select(step(TABLE)))
        for shuffle in (SHUFFLES["merge"], SHUFFLES["set_index"]):
            f = shuffle(frame)
            assert_agree(plain(f.persist()), plain(TABLE))
            with pytest.raises(ValueError, match="same shuffle"):
                fastwls.dask.fit(f[AB].values, f.y.values)
            with pytest.raises(ValueError, match="persisted separately"):
                fastwls.dask.fit(f[AB].persist(), f.y.persist())
            X = TABLE[AB].assign(b=TABLE.a + 1e-7 * TABLE.b).to_numpy()  # needs a second pass
            coef = fastwls.dask.fit(f[AB].assign(b=f.a + 1e-7 * f.b), f.y, f.sd).coef
            exact.assert_twelve_digits(coef, X, TABLE.y.to_numpy(), TABLE.sd.to_numpy())
