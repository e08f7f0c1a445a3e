"""Twelve digits on full-rank problems, and the rank rule and minimum norm on the others."""

import runpy

import exact
import fastwls
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import (
    LINE_COEF,
    LINE_W,
    LINE_X,
    LINE_Y,
    by_numpy,
    changed,
    deficient,
    each_hard_kind,
    hard,
    ordinary,
    shared_file,
)


@each_hard_kind
def test_hard_kinds(kind):
    for seed in range(12):
        X, y, w = hard(kind, seed)
        truth = exact.solve(X, y, w)
        answers = [
            fastwls.solve(X, y, w),
            fastwls.solve(X, y, w, method="lapack"),
            fastwls.solve(X[None], y, np.tile(w, (5, 1)))[-1],
            fastwls.solve(X, np.tile(y[:, None], 50), w)[:, -1],
        ]
        for coef in answers:
            assert exact.error(coef, truth, X, y, w) <= 1e-12


@each_hard_kind
def test_hard_kinds_with_many_rows(kind):
    # Repeating the rows changes no answer, and makes rounding errors line up instead of cancelling.
    X, y, w = hard(kind, 20)
    truth = exact.solve(X, y, w)
    for order in (np.tile(np.arange(len(y)), 700), np.repeat(np.arange(len(y)), 700)):
        for method in ("auto", "lapack"):
            assert (
                exact.error(fastwls.solve(X[order], y[order], w[order], method=method), truth, X, y, w)
                <= 1e-12
            )


def test_a_few_heavy_rows_among_many():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X, y, w = ordinary(300, 1 + seed % 5, seed)
        X, w = X + rng.choice([0, 0, 5, 1e4]), w * 10.0 ** rng.choice([0, 0, -30, 30, -100])
        heavy = rng.choice(300, rng.integers(1, 7), replace=False)
        X[heavy] = X[rng.choice(heavy, len(heavy))] * 10.0 ** rng.choice([0, 0, -4, 4])
        y[heavy] *= 10.0 ** rng.choice([0, 0, 9])
        w[heavy] *= 10 ** rng.uniform(20, 150, len(heavy))
        exact.assert_twelve_digits(fastwls.solve(X, y, w), X, y, w)
        if seed % 6 == 0:
            rss = fastwls.lstsq(X, y, weights=w)[1]
            assert_allclose(rss, float(exact.Inference(X, y, w).rss), rtol=1e-9)


@each_hard_kind
def test_ridge(kind):
    for seed in range(4):
        X, y, w = hard(kind, seed)
        ridge = 10.0 ** np.random.default_rng(seed).uniform(-20, 20, X.shape[1]) * (
            np.arange(X.shape[1]) != seed
        )
        assert exact.error(fastwls.solve(X, y, w, ridge=ridge), exact.solve(X, y, w, ridge), X, y, w) <= 1e-12


@pytest.mark.parametrize("seed", range(2))
def test_outside_hard_cases(seed):
    script = runpy.run_path(str(shared_file("hard_cases.py")))
    for name, X, y, w in script["cases"](seed):
        assert script["digits"](fastwls.solve(X, y, w), exact.solve(X, y, w), X, y, w) >= 12, name


def test_minimum_norm_in_wild_units():
    for seed in range(150):
        X, y, w, rank = deficient(seed)
        with pytest.warns(fastwls.RankWarning, match=f"rank {rank} "):
            coef = fastwls.solve(X, y, w)
        assert exact.error(coef, exact.solve(X, y, w), X, y, w) <= 1e-10, seed


@pytest.mark.parametrize("step", [0.01, 1, 60, 86400])
@pytest.mark.parametrize("decades", [0, 20])
def test_dummies_beside_unix_time(step, decades):
    _, y, w = ordinary(90, 1)
    group, t = np.arange(90) % 3, 1.8e9 + step * np.arange(90)
    X, w = (
        np.column_stack([np.ones(90), group[:, None] == np.arange(3), t, 2 * t]),
        w * 10.0 ** (-decades * group),
    )
    with pytest.warns(fastwls.RankWarning, match="rank 4 "):
        assert exact.error(fastwls.solve(X, y, w), exact.solve(X, y, w), X, y, w) <= 1e-12


@pytest.mark.parametrize(("n", "p"), [(1, 2), (3, 7), (40, 41), (20, 500), (150, 400)])
@pytest.mark.parametrize("repeat_a_row", [False, True])
def test_fewer_rows_than_columns(n, p, repeat_a_row):
    X, y, w = ordinary(n, p)
    X[-1] = X[0 if repeat_a_row else -1]
    with pytest.warns(fastwls.RankWarning):
        assert_allclose(fastwls.solve(X, y, w), by_numpy(X, y, w), atol=1e-10)


@pytest.mark.parametrize("p", [20, 100, 200])
def test_full_set_of_dummies(p):
    X, y, w = ordinary(3000, p)
    X[:, 0], X[:, 1:6] = 1, np.arange(3000)[:, None] % 5 == np.arange(5)
    with pytest.warns(fastwls.RankWarning, match=f"rank {p - 1} "):
        assert_allclose(fastwls.solve(X, y, w), by_numpy(X, y, w), atol=1e-11)


@pytest.mark.parametrize("decades", [0, 30])
def test_rank_threshold_ignores_units_and_weights(decades):
    rng = np.random.default_rng(0)
    q, y, w = (
        np.linalg.qr(rng.normal(size=(50, 3)))[0],
        rng.normal(size=50),
        10 ** rng.uniform(-decades, decades, 50),
    )

    def design(distance):
        return np.column_stack([1e-30 * q[:, 0], 1e30 * (q[:, 0] + distance * q[:, 1]), q[:, 2]])

    exact.assert_twelve_digits(fastwls.solve(design(2.0**-41), y, w), design(2.0**-41), y, w)
    with pytest.warns(fastwls.RankWarning, match="rank 2 "):
        fastwls.solve(design(2.0**-43), y, w)


def test_dependency_that_pivoting_misses():
    # Kahan's matrix is nearly singular, yet pivoted QR leaves all its diagonal large.
    p, s = 90, np.sin(1.2)
    X = s ** np.arange(p)[:, None] * (np.eye(p) - np.cos(1.2) * np.triu(np.ones((p, p)), 1))
    with pytest.warns(fastwls.RankWarning, match="rank 89 "):
        coef = fastwls.solve(X, X @ np.ones(p))
    assert_allclose(X @ coef, X @ np.ones(p), atol=1e-9)


@pytest.mark.parametrize("rcond", [1e-2, 1e-5, 1e-9])
@pytest.mark.filterwarnings("ignore::fastwls.RankWarning")
def test_rcond_means_what_it_does_in_numpy(rcond):
    X, y, w = ordinary(40, 4)
    X *= [1, 1e-3, 1e-4, 1e-7]
    assert_allclose(fastwls.solve(X, y, w, rcond=rcond), by_numpy(X, y, w, rcond), rtol=1e-7)


@pytest.mark.parametrize(
    ("X", "y", "w", "expected"),
    [
        (LINE_X, LINE_Y, LINE_W, LINE_COEF),
        (LINE_X, changed(LINE_Y, 3, np.nan), changed(LINE_W, 3, 0), [1.2339181, 1.9888889]),
        (LINE_X, np.ma.masked_equal(changed(LINE_Y, 3, 999), 999), None, [1.2006849, 1.9678082]),
        (LINE_X + np.array([0, 1.8e9]), LINE_Y, LINE_W, [1.1973612 - 1.8e9 * 1.9930731, 1.9930731]),
        (LINE_X * [1, 1e16], LINE_Y, LINE_W, [1.1973612, 1.9930731e-16]),
        (LINE_X, LINE_Y, changed(LINE_W, 5, 1e36), [1.1575221, 1.8884956]),
        (LINE_X, LINE_Y, LINE_W.astype(np.uint8), LINE_COEF),
    ],
)
def test_faults_of_other_solvers(X, y, w, expected):
    assert_allclose(fastwls.solve(X, y, w), expected, rtol=5e-8)


def test_float32_has_no_cut_off_that_grows_with_the_rows():
    t = np.linspace(0, 1, 20_000)
    X, y = np.column_stack([np.ones_like(t), 300 + t]).astype("f4"), (2 + 3 * t).astype("f4")
    for coef in (fastwls.solve(X, y), fastwls.lstsq(X, y)[0], fastwls.polyfit(X[:, 1], y, 1)[::-1]):
        assert_allclose(coef, [-898, 3], rtol=1e-5)


def test_deficient_faults_of_other_solvers():
    i = np.arange(3000)
    cases = [
        (
            np.column_stack([i * 0 + 1, i[:, None] % 3 == [0, 1, 2]]),
            i % 3 + np.sin(i),
            1 + i % 7,
            [0.7508366, -0.7506346, 0.2504533, 1.251018],
        ),
        (np.column_stack([np.zeros(8), LINE_X]), LINE_Y, LINE_W, [0, *LINE_COEF]),
        (np.vander([1, 2], 3, increasing=True), LINE_Y[1:3], LINE_W[1:3], [1.3571429, 1.0642857, 0.4785714]),
        (np.zeros((8, 2)), LINE_Y, LINE_W, [0, 0]),
    ]
    for X, y, w, expected in cases:
        with pytest.warns(fastwls.RankWarning):
            assert_allclose(fastwls.solve(X, y, w), expected, atol=1e-7)
