"""Threads, fork and memory. Most run in an interpreter of their own."""

import sys
from concurrent.futures import ThreadPoolExecutor

import fastwls
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import changed, ordinary
from threadpoolctl import threadpool_limits

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or forks")

PRELUDE = """
import resource, threading
import numpy as np, fastwls
from problems import ordinary
def status(field):
    return int(next(line for line in open("/proc/self/status") if line.startswith(field)).split()[1])
"""


def test_eight_python_threads_on_every_path():
    X, y, w = ordinary(20_000, 8)
    wide, stack, cov = ordinary(1500, 420), ordinary(12, 3, batch=(3000,)), np.eye(300) + 0.3
    calls = [
        lambda: fastwls.solve(X, y, w),
        lambda: fastwls.solve(X + 1e6, y, w),
        lambda: fastwls.solve(X, y, changed(w, 0, 1e60)),
        lambda: fastwls.solve(X, y, w, method="lapack"),
        lambda: fastwls.solve(X[:100], y.reshape(100, -1)),
        lambda: fastwls.solve(*wide),
        lambda: fastwls.solve(*stack),
        lambda: fastwls.lstsq(wide[0], wide[1])[3],
        lambda: fastwls.fit(X[:300], y[:300], error_cov=cov).stderr,
        lambda: fastwls.fit_rolling(X, y, window=30).coef,
        lambda: fastwls.fit_groups(X, y, by=np.arange(len(y)) % 50).coef,
    ]
    with threadpool_limits(1):
        expected = [call() for call in calls]
    with threadpool_limits(4), ThreadPoolExecutor(8) as pool:
        for answer, alone in zip(pool.map(lambda call: call(), calls * 4), expected * 4, strict=True):
            assert_allclose(answer, alone, rtol=1e-9, atol=1e-11)


@linux_only
@pytest.mark.process
def test_fork_after_and_during_a_threaded_solve(run_python):
    code = """
import multiprocessing
problems = [ordinary(100_000, 10), ordinary(1000, 150)]
expected = [fastwls.fit(*problem).coef for problem in problems]
def check(i):
    return np.allclose(fastwls.fit(*problems[i % 2]).coef, expected[i % 2])
def in_children():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return pool.map_async(check, range(4)).get(120)
results, busy = in_children(), True
def keep_solving():
    while busy:
        results.extend(map(check, range(2)))
thread = threading.Thread(target=keep_solving)
thread.start()
for _ in range(5):
    results.extend(in_children())
busy = False
thread.join()
print(all(results))
"""
    assert run_python(PRELUDE + code).split() == ["True"]


@pytest.mark.process
def test_more_than_two_billion_elements():
    n = 2**30 + 5
    fit = fastwls.fit(np.broadcast_to(2.0, (n, 1)), np.broadcast_to(3.0, n), copy=False)
    assert fit.nobs == n
    with pytest.warns(fastwls.RankWarning):
        assert_allclose(
            fastwls.solve(np.broadcast_to([1.0, 2.0], (n, 2)), np.broadcast_to(5.0, n)), [1, 2], rtol=1e-12
        )


@linux_only
@pytest.mark.process
def test_solve_copies_nothing(run_python, tmp_path):
    code = f"""
X, y, w = ordinary(2_000_000, 20)
mapped = np.lib.format.open_memmap({str(tmp_path / "X.npy")!r}, "w+", "f4", X.shape, fortran_order=True)
mapped[:] = X
stiff = w.copy()
stiff[0] = 1e14
open("/proc/self/clear_refs", "w").write("5")
before = status("VmHWM")
answers = [fastwls.solve(X, y, w), fastwls.solve(mapped, y, sigma=w)]
fastwls.solve(X, y, stiff, missing="drop")
print(status("VmHWM") - before, np.ptp(answers, axis=0).max() < 0.01)
"""
    added, agree = run_python(PRELUDE + code).split()
    assert (int(added) < 16_000, agree) == (True, "True")


@linux_only
@pytest.mark.process
def test_a_million_calls_leak_nothing(run_python):
    code = """
import sys, warnings
warnings.simplefilter("ignore")
X, y, w = ordinary(10, 2)
def work(rounds):
    for _ in range(rounds):
        for _ in range(100):
            fastwls.solve(X, y, w)
        fastwls.lstsq(X, y), fastwls.fit(X, y, w).stderr
        fastwls.solve(X[:, [0, 0]], y), fastwls.Accumulator().add(X, y).solve()
        try:
            fastwls.solve(X, y, -w)
        except ValueError:
            pass
work(500)
before, references = status("VmRSS"), [sys.getrefcount(item) for item in (X, X.dtype)]
work(10_000)
print(status("VmRSS") - before < 1000, references == [sys.getrefcount(item) for item in (X, X.dtype)])
"""
    assert run_python(PRELUDE + code).split() == ["True", "True"]


@linux_only
@pytest.mark.process
def test_under_a_memory_cap(run_python):
    # The cap leaves no room for a thread's stack, so the caller must do the work.
    code = """
X, y, w = ordinary(200_000, 10)
expected, threads = np.linalg.solve(X.T * w @ X, X.T * w @ y), status("Threads")
resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") * 1024 + 2**21,) * 2)
print(np.allclose(fastwls.solve(X, y, w), expected), status("Threads") == threads)
for shape in ((10**6, 10**5), (10**11, 3, 2), (10**9, 10**9)):
    try:
        fastwls.solve(np.broadcast_to(1.0, shape), np.broadcast_to(1.0, shape[:-1]))
    except MemoryError:
        print("refused")
"""
    assert run_python(PRELUDE + code).split() == ["True", "True", "refused", "refused", "refused"]


def test_the_floating_point_mode_is_left_as_it_was():
    fastwls.solve(*ordinary(5000, 3))
    assert np.float64(1e-300) * 1e-10 > 0


def test_import_is_light_and_extras_are_named(run_python):
    code = """
import sys, numpy
before = set(sys.modules)
import fastwls
packages = {name.partition(".")[0] for name in set(sys.modules) - before}
# The second name is part of Python 3.15, which does not list it.
print(sorted(packages - set(sys.stdlib_module_names) - {"numpy", "_missing_stdlib_info"}))
sys.modules.update(scipy=None, dask=None, sklearn=None)
for ask in (lambda: fastwls.fit([1, 2, 3], [1, 2, 4]).pvalues, lambda: fastwls.dask, lambda: fastwls.sklearn):
    try:
        ask()
    except ImportError as error:
        print(str(error).split()[-2])
"""
    assert run_python(code).split() == ["['fastwls']", "fastwls[stats]", "fastwls[dask]", "fastwls[sklearn]"]


def test_show_config(capsys):
    fastwls.show_config()
    lines = dict(line.split(":", 1) for line in capsys.readouterr().out.splitlines())
    assert lines["LAPACK integers"].strip() in ("32-bit", "64-bit")
    assert any(word in lines["LAPACK library"].lower() for word in ("blas", "lapack", "mkl", "accelerate"))
