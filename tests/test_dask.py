import os
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import exact
import fastwls
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from problems import changed, deficient, each_hard_kind, hard, ordinary
from test_fit import PER_FIT, assert_same


def lazy(*arrays, rows=13):
    return [da.from_array(array, chunks=rows) for array in arrays]


def assert_same_fit(ours, expected):
    for name in PER_FIT:
        assert_same(name, ours, expected)


@pytest.mark.parametrize("intercept", [False, True])
def test_arrays_with_any_chunks(intercept):
    X, y, w = ordinary(300, 4)
    expected = fastwls.fit(X, y, w, intercept=intercept)
    assert_same_fit(
        fastwls.dask.fit(da.from_array(X, chunks=(7, 3)), *lazy(y, w, rows=50), intercept=intercept), expected
    )
    assert_same_fit(fastwls.dask.fit(*lazy(X), y, w.tolist(), intercept=intercept), expected)
    assert_same_fit(
        fastwls.dask.fit(*lazy(X[:, 0], y), 2, intercept=intercept),
        fastwls.fit(X[:, 0], y, 2, intercept=intercept),
    )


def test_data_frames_and_missing_values():
    X, y, w = ordinary(300, 2)
    frame = pd.DataFrame(
        {
            "a": X[:, 0] + 1e7,
            "b": changed(X[:, 1], 9, np.nan),
            "y": y,
            "z": changed(1e9 + y**2, 200, np.nan),
            "w": w,
        }
    )
    parts = dd.from_pandas(frame, npartitions=5)
    options = {"intercept": True, "missing": "drop"}
    for response in ("y", ["y", "z"]):
        fit = fastwls.dask.fit(parts[["a", "b"]], parts[response], parts["w"], **options)
        assert fit.names == ("intercept", "a", "b")
        assert_same_fit(fit, fastwls.fit(frame[["a", "b"]], frame[response], frame["w"], **options))
    assert_same_fit(fastwls.dask.fit(parts[["a"]], y, *lazy(w)), fastwls.fit(frame[["a"]], y, w))
    with pytest.raises(ValueError, match=r"partition 0: X\[9, 1\]"):
        fastwls.dask.fit(parts[["a", "b"]], parts["y"])
    with pytest.raises(ValueError, match="partitions"):
        fastwls.dask.fit(parts[["a"]], parts["y"].repartition(npartitions=2))


@each_hard_kind
def test_twelve_digits(kind):
    for seed in range(2):
        X, y, w = hard(kind, seed)
        exact.assert_twelve_digits(fastwls.dask.fit(*lazy(X, y, w, rows=len(y) // 4)).coef, X, y, w)


def test_rank_rule():
    for seed in range(10):
        X, y, w, rank = deficient(seed)
        with pytest.warns(fastwls.RankWarning, match=f"rank {rank} "):
            coef = fastwls.dask.fit(*lazy(X, y, w)).coef
        assert exact.error(coef, exact.solve(X, y, w), X, y, w) <= 1e-10


def test_ordinary_data_is_read_once():
    X, y = lazy(*ordinary(130, 3)[:2])
    reads = []
    fastwls.dask.fit(X.map_blocks(lambda block: reads.append(1) or block, meta=X._meta), y, intercept=True)
    assert len(reads) == 10


@pytest.fixture(scope="module")
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "memory_limit": "600MB",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as local, Client(local) as client:
        yield client


@pytest.mark.cluster
def test_more_data_than_the_workers_can_hold(cluster):
    X = da.random.default_rng(0).random((20_000_000, 10), chunks=(200_000, 10))
    assert X.nbytes > 2 * 600e6
    fit = fastwls.dask.fit(
        X,
        X.map_blocks(
            lambda block: block @ np.arange(10) + np.sin(1e9 * block[:, 0]), drop_axis=1, dtype=float
        ),
    )
    assert fit.nobs == len(X)
    assert np.all(np.abs(fit.coef - np.arange(10)) < 5 * fit.stderr)


@pytest.mark.cluster
def test_a_worker_killed_midway(cluster, tmp_path):
    X, y, w = ordinary(400, 3)
    w[:2], marker = 1e50, str(tmp_path / "killed")

    def load(start):
        if start == 200 and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return X[start : start + 20]

    design = da.concatenate(
        [da.from_delayed(dask.delayed(load)(start), (20, 3), float) for start in range(0, 400, 20)]
    )
    exact.assert_twelve_digits(fastwls.dask.fit(design, y, w).coef, X, y, w)
    assert Path(marker).exists()
