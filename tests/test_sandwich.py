"""The streaming pass behind robust errors: its chunks, its two ways to a root, and its memory."""

import sys

import exact
import fastwls
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import ordinary
from threadpoolctl import threadpool_limits


def textbook(X, y, w, kind="HC0", cluster=None, lags=0):
    present = w > 0
    root = np.sqrt(w[present])
    q, r = np.linalg.qr(X[present] * root[:, None])
    residual = root * y[present] - q @ (q.T @ (root * y[present]))
    power = {"HC0": 0, "HC2": 0.5, "HC3": 1}[kind]
    scores = np.linalg.solve(r, q.T * residual / (1 - (q * q).sum(axis=1)) ** power).T
    if cluster is not None:
        codes = np.unique(cluster[present], return_inverse=True)[1]
        scores = np.column_stack([np.bincount(codes, column) for column in scores.T])
    cov = scores.T @ scores
    for lag in range(1, min(lags + 1, len(scores))):
        product = scores[lag:].T @ scores[:-lag]
        cov += (1 - lag / (lags + 1)) * (product + product.T)
    return cov


def assert_same_covariance(actual, expected):
    unit = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert_allclose(actual / unit, expected / unit, rtol=0, atol=1e-10)


def every_kind(n):
    rng = np.random.default_rng(1)
    return [
        *({"kind": kind} for kind in ("HC0", "HC2", "HC3")),
        *({"kind": "HC0", "cluster": rng.integers(0, count, n)} for count in (7, n // 50, 2 * n)),
        *({"kind": "HC0", "lags": lags} for lags in (0, 1, 40)),
        {"kind": "HC3", "lags": 300},
    ]


ABSENT = {
    "none": lambda i: i < 0,
    "scattered": lambda i: i % 3 == 1,
    "whole chunks": lambda i: (i < 0.2 * len(i)) | (abs(i / len(i) - 0.5) < 0.15) | (i > 0.85 * len(i)),
}


@pytest.mark.parametrize("absent", ABSENT)
@pytest.mark.parametrize(("n", "p"), [(403, 1), (20_011, 6), (3001, 105)])
def test_every_kind_matches_its_formula_across_chunks(n, p, absent):
    X, y, w = ordinary(n, p)
    gone = ABSENT[absent](np.arange(n))
    w[gone] = 0
    fits = fastwls.fit(X, y, w), fastwls.fit(X, np.where(gone, np.nan, y), w + gone, missing="drop")
    for options in every_kind(n):
        expected = textbook(X, y, w, **options)
        for fit in fits:
            assert_same_covariance(fit.robust(**options).cov, expected)


def test_more_columns_than_the_kernel_factors():
    X, y, w = ordinary(1500, 610)
    assert_same_covariance(fastwls.fit(X, y, w).robust("HC3").cov, textbook(X, y, w, "HC3"))


def test_counts_are_repeated_rows_across_chunks():
    X, y, _ = ordinary(12_000, 4)
    counts = np.random.default_rng(0).choice([0, 1, 2, 60], len(y), p=[0.2, 0.5, 0.29, 0.01])
    fit = fastwls.fit(X, y, counts, frequency=True)
    for options in every_kind(len(y)):
        repeated = {
            key: value.repeat(counts) if key == "cluster" else value for key, value in options.items()
        }
        expected = textbook(X.repeat(counts, axis=0), y.repeat(counts), np.ones(counts.sum()), **repeated)
        assert_same_covariance(fit.robust(**options).cov, expected)


def test_any_layout_and_thread_count_gives_the_same_bits():
    X, y, w = ordinary(40_000, 6)
    alone = np.c_[X, np.arange(len(y)) == 30_000]  # its scores vanish, so they take QR
    for design in (X, alone):
        answers = []
        for threads, order in ((1, "C"), (2, "F"), (7, "C")):
            with threadpool_limits(threads):
                fit = fastwls.fit(np.asarray(design, order=order), y, w, copy=False)
                answers.append([fit.robust(**options).stderr for options in every_kind(len(y))])
        assert_array_equal(answers[0], answers[1])
        assert_array_equal(answers[0], answers[2])


@pytest.mark.parametrize("quiet", 10.0 ** -np.arange(0, 6.5, 0.5))
def test_a_quiet_group_keeps_nine_digits_on_both_sides_of_the_gram_bound(quiet):
    # The intercept is the quiet group's mean, which is no axis of Q. Repeated rows line their errors up.
    loud = np.arange(600) % 2
    X, y = (
        np.c_[np.ones(600), loud],
        np.where(loud, 1, quiet) * np.resize([0.3, 0.3, -0.7, -0.7, 0.4, 0.4], 600),
    )
    truth = exact.Inference(X, y, np.ones(600)).sandwich_stderr(2)
    assert_allclose(fastwls.fit(X, y).robust("HC3").stderr, truth, rtol=1e-9)


@pytest.mark.parametrize("options", [{"kind": "HC3"}, {"lags": 3}, {"cluster": np.arange(300) % 11}])
@pytest.mark.parametrize(("y_unit", "w_unit"), [(1e300, 1e-300), (1e-290, 1e280), (1e-18, 1e-37)])
def test_units_change_nothing(options, y_unit, w_unit):
    X, y, w = ordinary(300, 3)
    scaled = fastwls.fit(X, y * y_unit, w * w_unit).robust(**options)
    assert_allclose(scaled.stderr / y_unit, fastwls.fit(X, y, w).robust(**options).stderr, rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("pairs", [20, 5000])
@pytest.mark.parametrize("offset", [0, 100])
def test_scores_that_vanish_but_for_the_rounding_of_y(dtype, pairs, offset):
    after, pair = np.tile([0, 1], pairs), np.arange(2 * pairs) // 2
    y = offset + np.random.default_rng(0).normal(size=pairs)[pair] + 0.3 * after
    fit = fastwls.fit(after.astype(dtype), y.astype(dtype), intercept=True).robust(cluster=pair)
    assert np.isnan(fit.stderr).tolist() == [False, True]


def test_float32_scores_that_are_merely_small():
    noise, group = np.random.default_rng(0).normal(size=200_000), np.arange(200_000) % 2
    X = np.eye(2, dtype=np.float32)[group]
    for y in (122.4 + 1e-3 * noise, np.where(group, 1e7, 1) * (5 + noise)):
        single, double = (fastwls.fit(X, y.astype(np.float32).astype(dtype)) for dtype in "fd")
        for options in ({}, {"lags": 5}, {"cluster": np.arange(200_000) // 20_000}):
            expected = double.robust(**options).stderr
            assert_allclose(single.robust(**options).stderr, expected, rtol=1e-6, equal_nan=False)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.process
def test_no_array_as_large_as_the_design_is_made(run_python):
    code = """
import re, numpy as np, fastwls
from threadpoolctl import threadpool_limits
threadpool_limits(2)
def peak():
    return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
rng = np.random.default_rng(0)
fit = fastwls.fit(rng.random((10**6, 20)), rng.random(10**6), 1 + rng.random(10**6), copy=False)
robust = [fit.robust("HC3"), fit.robust(lags=10), fit.robust(cluster=np.arange(10**6) % 1000)]
open("/proc/self/clear_refs", "w").write("5")
before = peak()
print(np.isfinite([each.stderr for each in robust]).all(), peak() - before)
"""
    finite, kilobytes = run_python(code).split()
    assert (finite, int(kilobytes) < 6000) == ("True", True)  # X has 160,000, and one column 8,000
