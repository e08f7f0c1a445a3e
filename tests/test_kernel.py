"""The SIMD kernel against LAPACK and exact arithmetic, at every size around its blocks."""

import platform
import shutil
import subprocess
from pathlib import Path

import exact
import fastwls
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import by_numpy, ordinary
from threadpoolctl import threadpool_limits


def layouts(X):
    yield np.asfortranarray(X)
    yield np.repeat(X, 2, axis=0)[::2]
    yield np.repeat(X, 3, axis=1)[:, ::3]
    yield X[::-1, ::-1].copy()[::-1, ::-1]
    yield X.astype(X.dtype.newbyteorder())
    unaligned = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    unaligned[...] = X
    unaligned.setflags(write=False)
    yield unaligned


@pytest.mark.parametrize(
    "p", [*range(1, 20), 23, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65, 95, 96, 97, 127, 128, 129]
)
def test_agrees_with_lapack_around_every_block_size(p):
    X, y, w = ordinary(7000, p)
    extra = [*range(20), *range(56, 74), *range(120, 137)] if p < 10 else range(0, 18, 1 + p // 20)
    for n in [2 * p + i for i in extra] + [255, 256, 257, 383, 384, 385, 1023, 1025, 2049, 6143, 6145]:
        if n >= 2 * p:
            reference = fastwls.solve(X[:n], y[:n], w[:n], method="lapack")
            assert_allclose(fastwls.solve(X[:n], y[:n], w[:n]), reference, rtol=0, atol=1e-11)
    assert_allclose(reference, by_numpy(X[:n], y[:n], w[:n]), rtol=0, atol=1e-11)


@pytest.mark.parametrize("p", range(1, 11))
def test_agrees_with_exact_arithmetic(p):
    for n in [*range(p, p + 18), 385]:
        X, y, w = ordinary(n, p)
        exact.assert_twelve_digits(fastwls.solve(X, y, w), X, y, w)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4"])
@pytest.mark.parametrize("zeros", [0, 0.02, 0.9])
@pytest.mark.parametrize(("n", "p"), [(61, 1), (77, 2), (403, 5), (5001, 8), (3000, 70)])
def test_every_layout_gives_the_same_bits(n, p, zeros, dtype):
    X, y, w = ordinary(n, p)
    X = (100 * X).astype(dtype)
    w[np.random.default_rng(0).random(n) < zeros] = 0
    expected = fastwls.solve(X.astype(float), y, w)
    assert_allclose(expected, by_numpy(X, y, w), rtol=1e-9, atol=1e-13)
    for view, sides in zip(layouts(X), layouts(np.column_stack([y, w])), strict=True):
        assert_array_equal(fastwls.solve(view, sides[:, 0], sides[:, 1]), expected)


def test_every_thread_count_gives_the_same_bits():
    X, y, w = ordinary(60_000, 7)
    stiff = np.where(np.arange(len(w)) < 2, 1e60, w)
    stack, wide, wider = ordinary(20, 3, batch=(5001,)), ordinary(9000, 100), ordinary(1500, 410)
    calls = [
        lambda: fastwls.solve(X, y, w),
        lambda: fastwls.solve(X + 1e6, y, w),
        lambda: fastwls.solve(X, y, stiff),
        lambda: fastwls.fit(X, y, stiff).stderr,
        lambda: fastwls.solve(*stack),
        lambda: fastwls.solve(*wide),
        lambda: fastwls.solve(X[:200], y.reshape(200, -1), w[:200]),
        lambda: fastwls.fit(X, y, w).leverage,
        lambda: fastwls.fit(X, y, w).robust(cluster=np.arange(len(y)) % 9).stderr,
        lambda: fastwls.solve(*wider),
        lambda: fastwls.fit_rolling(X, y, w, window=50).coef,
        lambda: fastwls.fit_groups(X, y, w, by=np.arange(len(y)) % 701).stderr,
    ]
    answers = []
    for threads in (1, 2, 7):
        with threadpool_limits(threads):
            answers.append([call() for call in calls])
    for alone, *threaded in zip(*answers, strict=True):
        for answer in threaded:
            assert_array_equal(answer, alone)


def with_known_answer(p, offset, seed):
    # Small integers make y = X b + r exact, and repeating each row with r and -r makes b the minimiser.
    rng = np.random.default_rng(seed)
    half, truth = rng.integers(-50, 50, (2 * p, p)) + float(int(offset)), rng.integers(-9, 9, p) / 8
    residual = rng.integers(-99, 99, 2 * p) * 2.0 ** rng.integers(0, 20)
    X, w = np.vstack([half, half]), np.tile(10 ** rng.uniform(-1, 1, 2 * p), 2)
    units = 2.0 ** rng.integers(-30, 30, p)
    return truth / units, X * units, X @ truth + np.concatenate([residual, -residual]), w


@pytest.mark.parametrize("p", [130, 399, 401, 601])
@pytest.mark.parametrize("offset", [0, 1e3, 3e7])
def test_wide_problems(p, offset):
    truth, *rows = with_known_answer(p, offset, p)
    for method in ("auto", "lapack"):
        assert exact.error(fastwls.solve(*rows, method=method), truth, *rows) <= 1e-12


def test_wide_problems_on_both_sides_of_choleskys_limit():
    for seed, offset in enumerate(np.logspace(1, 9, 160)):
        truth, *rows = with_known_answer(97 + seed % 9, offset, seed)
        repeated = [np.repeat(array, 1 + seed % 3 * 8, axis=0) for array in rows]
        assert exact.error(fastwls.solve(*repeated), truth, *rows) <= 1e-12


def test_triangles_too_large_for_our_own_products():
    X, y, w = ordinary(2000, 1510)
    assert_allclose(X.T @ (w * (y - X @ fastwls.solve(X, y, w))), 0, atol=1e-8)


@pytest.mark.parametrize("isa", ["baseline", "avx2"])
def test_lower_instruction_sets(isa, run_python):
    order = ["baseline", "avx2", "avx512"]
    if order.index(isa) >= order.index(fastwls._core.instruction_set):
        pytest.skip(f"{isa} is not below the instruction set that the other tests use")
    topics = ["kernel", "accuracy", "batches", "members", "reference", "bounds", "paths"]
    files = [f"test_{topic}.py" for topic in topics]
    arguments = [*files, "-qx", "-k", "not instruction"]
    code = f"import fastwls, pytest, sys; fastwls.show_config(); sys.exit(pytest.main({arguments}))"
    assert f"instruction set:  {isa}" in run_python(code, FASTWLS_ISA=isa)


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not (shutil.which("nm") and shutil.which("c++")),
    reason="needs nm and c++ on x86-64",
)
def test_kernel_shares_no_code_across_instruction_sets(tmp_path):
    # Unoptimised, every shared inline function shows as a weak symbol, which the linker may give to anyone.
    cpp, target = Path(__file__).parents[1] / "cpp", tmp_path / "kernel.o"
    flags = ["-std=c++20", "-O0", "-mavx2", "-mfma", "-DFASTWLS_KERNEL=table", '-DFASTWLS_KERNEL_NAME="test"']
    subprocess.run(["c++", *flags, f"-I{cpp}", "-c", cpp / "kernel/kernel.cpp", "-o", target], check=True)
    symbols = subprocess.run(["nm", "-C", target], check=True, capture_output=True, text=True).stdout
    assert "fastwls::table" in symbols
    assert [
        line for line in symbols.splitlines() if " W " in line or " T " in line or "_GLOBAL__sub_I" in line
    ] == []
