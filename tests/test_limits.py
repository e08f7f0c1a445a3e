"""Small inputs that ask for a great deal are answered, or refused before the memory is taken."""

import json
import re
import sys

import pytest

pytestmark = [pytest.mark.process, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or forks")]

PRELUDE = """
import json, resource, warnings
import numpy as np, scipy.stats
from scipy import sparse
from fastwls import Accumulator, factor, fit, fit_groups, fit_rolling, formula, solve
from fastwls.scipy import lstsq, nnls
from fastwls.sklearn import WeightedLinearRegression
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
def status(field):
    return int(next(line for line in open("/proc/self/status") if line.startswith(field)).split()[1])
def repeated(*shape, value=1.0):
    return np.broadcast_to(value, shape)
def two_entries(*shape):
    return sparse.coo_array(([1.0, 2.0], ([0, 1], [0, 1])), shape)
n, billion = 30_000, 10**9
X, y, wide = rng.normal(size=(9, 3)), rng.normal(size=9), rng.normal(size=(9, 10**5))
row, (x, z) = np.arange(n), rng.normal(size=(2, n))
table = {"z": z, "x": x, "id": row, "name": row.astype(str), "a": row % 199, "b": row % 211}
series = fit(x, z)
fit(wide[:, :300].T, z[:300]), formula.fit("z ~ x", table)  # for BLAS's buffers, and the imports
def outcome(call):
    open("/proc/self/clear_refs", "w").write("5")
    before = status("VmHWM")
    try:
        result = "finite" if np.isfinite(eval(call)).all() else "not finite"
    except (ValueError, TypeError, MemoryError) as error:
        result = f"{'MemoryError' if isinstance(error, MemoryError) else type(error).__name__}: {error}"
    return result, (status("VmHWM") - before) // 1024
resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") * 1024 + 2**31,) * 2)
"""

TOO_WIDE = "ValueError: X is sparse and has .* at most 20,000"
TOO_MANY_DUMMIES = r"ValueError: the formula makes at least .* at most 20,000; absorb"
NO_MEMORY = "MemoryError: (there is not enough memory|Unable to allocate)"
ANSWERED = "finite"

CASES = {
    TOO_WIDE: [
        "solve(two_entries(9, 20_001), y)",
        "solve(two_entries(9, billion).tocsr(), y, bounds=(0, 1))",
        "solve(two_entries(9, billion) * 1j, y)",
        "solve(two_entries(billion, billion), repeated(billion))",
        "solve(sparse.dok_array((billion, billion)), y)",
        "fit(two_entries(9, billion), y, intercept=True)",
        "factor(two_entries(billion, billion))",
        "Accumulator().add(two_entries(9, billion), y)",
        "WeightedLinearRegression().fit(two_entries(billion, billion), y)",
        "WeightedLinearRegression().partial_fit(two_entries(9, billion), y)",
    ],
    "ValueError: y has": ["solve(two_entries(billion, 3), y)"],
    "ValueError: X has 4 columns": ["fit(X, y).predict(two_entries(billion, 4))"],
    "ValueError: .* has shape .* each of the 3 columns": [
        "solve(X, y, penalty=two_entries(3, billion))",
        "fit(X, y, constraints=(two_entries(3, billion), 0))",
    ],
    "ValueError: absorb has .* at most 20,000": [
        "fit(x, z, absorb=[row // 2, (row + 1) % n // 2, (row + 2) % n // 3])",
    ],
    TOO_MANY_DUMMIES: [
        "formula.fit('z ~ name', table)",
        "formula.fit('z ~ x + C(id, contr.helmert)', table)",
        "formula.fit('z ~ C(a):C(b)', table)",
        "formula.fit('z ~ x * C(id // 2)', table)",
        "formula.fit('z ~ name | a', table)",
    ],
    "TypeError: the response .* is categorical": [
        "formula.fit('name ~ x', table)",
        "formula.fit('C(id) ~ x', table)",
    ],
    NO_MEMORY: [
        "solve(X, y, rows=repeated(10**11, 5, value=1))",
        "solve(X, y, repeated(10**11, 5), rows=np.arange(5), full=True)",
        "solve(X, y, penalty=two_entries(billion, 3))",
        "solve(X, y, constraints=(repeated(10**10, 3), 1))",
        "solve(X[None], y, ridge=repeated(10**11, 3))",
        "solve(X[None], y, bounds=(repeated(10**11, 3), None))",
        "solve(X, repeated(9, 10**11), bounds=(0, 1))",
        "solve(wide, y, bounds=(0, None))",
        "solve(wide, y, constraints=(wide[0], 1))",
        "solve(wide, y, penalty=wide[:1])",
        "nnls(wide, y)",
        "lstsq(repeated(10**6, 10**5), repeated(10**6))",
        "factor(repeated(10**6, 10**5))",
        "factor(X).solve(repeated(9, 10**11))",
        "fit(wide, y, ridge=1).cov",
        "fit(repeated(10**6), repeated(10**6), error_cov=repeated(10**6, 10**6))",
        "fit(repeated(10**11), repeated(10**11), absorb=repeated(10**11, value=1))",
        "fit_groups(repeated(10**11), repeated(10**11), by=repeated(10**11, 2, value=1))",
        "fit_rolling(repeated(10**13, 3), repeated(10**13), halflife=3)",
        "fit_rolling(repeated(10**6, 10**4), repeated(10**6))",
        "fit_rolling(wide, y, halflife=3, min_rows=1)",
        "Accumulator().add(wide, y)",
        "Accumulator(forget=0.9).add_row(wide[0], 1)",
    ],
    ANSWERED: [
        "solve(sparse.csr_array(wide[:, :20_000]), y)",
        "solve(wide, y, rows=[[0, 1, 2], [3, 4, 5]])",
        "solve(X, y, constraints=(repeated(n, 3), 1))",
        "factor(wide).solve(y)",
        "factor(wide, ridge=1).solve(y)",
        "fit(wide, y, ridge=1).stderr",
        "fit(wide, y, ridge=1).predict(two_entries(2, 10**5))",
        "fit(X, y, penalty=wide[:3].T).stderr",
        "Accumulator(forget=0.9).add(X, wide[:, :n]).fit().stderr",
        "formula.fit('z ~ C(id // 10_000) + C(x > 0)', table).stderr",
        "formula.fit('z ~ name', table, np.where(row < 20, 1, np.nan), missing='drop').coef",
        "formula.fit('z ~ x | half:third', table | {'half': row // 2, 'third': row // 3}).stderr",
        "fit(x, z, absorb=[row % 7 * 2**59, row % 9 * -2**59]).robust(cluster=row % 5 * 2**60).stderr",
        "fit_groups(x, z, by=[row // 2 * 2**40, row // 4, row // 8, row // 2], sort=True).stderr",
        "series.robust(cluster=[row // 2, (row + 1) // 2]).stderr",
        "series.robust(lags=10**6).stderr",
        "series.robust(lags=10**30, by=row // 2, time=row * 2**40).stderr",
        "series.robust(lags=10**6, time=row * 2**40).stderr",
        "fit_rolling(x, z, window=10**15, min_rows=1).stderr[1:]",
        "fit_rolling(x, z, window=2**70, halflife=1e300, time=row * 2**45).leverage",
        "fit_rolling(x, z, window=5, min_rows=1, by=np.where(row < n // 2, 0, row)).coef",
    ],
}
MOST_MEGABYTES = 300  # the largest input holds 7 MB


def test_each_is_answered_or_refused_in_little_memory(run_python):
    """Work in proportion to what a refused call asks for would outlast `run_python`'s patience."""
    expected = {call: pattern for pattern, calls in CASES.items() for call in calls}
    code = f"print(json.dumps({{call: outcome(call) for call in {list(expected)!r}}}))"
    # Each thread reserves address space for its stack and its allocator.
    found = json.loads(run_python(PRELUDE + code, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2"))
    wrong = {
        call: (result, megabytes)
        for call, (result, megabytes) in found.items()
        if not re.match(expected[call], result) or megabytes > MOST_MEGABYTES
    }
    assert not wrong
