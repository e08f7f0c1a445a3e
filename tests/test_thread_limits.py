"""fastwls takes no more threads than it is allowed, whichever BLAS NumPy has. `.ci/matrix` tries several."""

import sys

import fastwls
import pytest

pytestmark = [pytest.mark.process, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or forks")]

PRELUDE = """
import os, fastwls
from problems import ordinary
problem = ordinary(200_000, 10)
def report():
    before = set(os.listdir("/proc/self/task"))
    fastwls.solve(*problem)
    print(len(set(os.listdir("/proc/self/task")) - before), fastwls._core.thread_count())
"""


def test_the_limit_that_dask_and_joblib_set(run_python):
    assert run_python(PRELUDE + "report()", OMP_NUM_THREADS="1").split() == ["0", "1"]


def test_threadpoolctl(run_python):
    code = """
from threadpoolctl import threadpool_info, threadpool_limits
for limit in (1, 3) if threadpool_info() else ():
    with threadpool_limits(limit):
        report()
"""
    if not (said := run_python(PRELUDE + code).split()):
        pytest.skip(f"threadpoolctl cannot limit {fastwls._core.lapack_file}")
    assert said == ["0", "1", "2", "3"]
