"""Ctrl-C stops a long call, and leaves every object as sound as it was."""

import itertools
import json
import pickle
import sys
from pathlib import Path

import fastwls
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import ordinary

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or forks")

PRELUDE = """
import json, os, signal, threading, warnings
import numpy as np
from scipy import sparse
from fastwls import Accumulator, factor, fit, fit_rolling, solve
from fastwls.scipy import nnls
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
def noise(*shape):
    return rng.random(shape) - 0.5
def repeated(values, *leading):
    return np.broadcast_to(values, (*leading, *np.shape(values)))
def run(call):
    eval(f"lambda: {call}")()  # after an interrupt within eval itself, Python would exit by SIGINT
def endless(p):
    return repeated(np.arange(1.0, p + 1), 2**42), repeated(1.0, 2**42)
"""

ENDLESS = [
    "solve(*endless(5))",
    "solve(*endless(5), method='lapack')",
    "solve(*endless(100))",
    "solve(*endless(500))",
    "solve(endless(3)[0][None], *[repeated(1.0, 4, 2**42)] * 2)",
    "solve(*endless(5), bounds=(0, 1), constraints=(np.ones(5), 1), penalty=np.eye(5))",
    "solve(noise(9, 3), noise(9), rows=repeated(1, 2**42))",
    "solve(noise(9, 3), noise(9), rows=repeated(1, 5, 2**42))",
    "nnls(*endless(5))",
    "factor(endless(5)[0])",
    "fit(*endless(5), ridge=1)",
    "Accumulator().add(*endless(5))",
]


@linux_only
@pytest.mark.process
def test_ctrl_c_stops_an_endless_call(run_python):
    code = f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
for call in {ENDLESS!r}:
    try:
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        run(call)
    except KeyboardInterrupt:
        print(solve(np.ones(10**6), np.full(10**6, 2.0)).round(9))
"""
    assert run_python(PRELUDE + code).split() == ["[2.]"] * len(ENDLESS)


# Each is a set-up, and a call that would then take many seconds.
LONG = {
    "many equalities": ("X, C = noise(9, 3000), noise(2500, 3000)", "solve(X, X[:, 0], constraints=(C, 1))"),
    "a search in multiprecision": (
        "X, w = noise(300, 150), 10 ** (300 * noise(300))",
        "solve(X, noise(300), w, bounds=(0, None), constraints=(X[:20], 0))",
    ),
    "responses under bounds": (
        "X = noise(200, 60)",
        "solve(X, repeated(noise(200), 10**6).T, bounds=(0, 1))",
    ),
    "sparse rows": (
        "X = sparse.csc_array((noise(100), np.arange(100), np.arange(101)), (10**10, 100))",
        "Accumulator().add(X, repeated(1.0, 10**10))",
    ),
    "a kept factor": ("kept = factor(noise(20_000, 5))", "kept.solve(repeated(noise(20_000), 10**6).T)"),
    "a kept dual": ("kept = factor(noise(500, 1000), ridge=1)", "kept.solve(repeated(noise(500), 50_000).T)"),
    "windows in multiprecision": (
        "X = noise(10**5, 30)",
        "fit_rolling(X, noise(10**5), halflife=500, constraints=(np.ones(30), 1))",
    ),
    "robust expanding windows": (
        "windows = fit_rolling(noise(300_000, 2), noise(300_000))",
        "windows.robust(lags=2).stderr",
    ),
    "absorbed factors": (
        "levels, x = rng.integers(12_000, size=(100_000, 2)), noise(100_000)",
        "fit(x, x**2, absorb=levels)",
    ),
}


@linux_only
@pytest.mark.process
def test_a_long_call_keeps_looking_for_signals(run_python):
    """Signals that wait merge into one, so a call that never looked would end before the tenth turn."""
    code = f"""
def handle(*_):
    global turns
    if (turns := turns + 1) == 10:
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, handle)
stopped = []
for name, (prepare, call) in {LONG!r}.items():
    exec(prepare)
    try:
        turns = 0
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        run(call)
    except KeyboardInterrupt:
        stopped.append(name)
    signal.setitimer(signal.ITIMER_REAL, 0)
print(json.dumps(stopped))
"""
    assert json.loads(run_python(PRELUDE + code)) == list(LONG)


def interrupted(action, step):
    """Raise KeyboardInterrupt at that one of the package's calls, and return whether there were so many."""
    steps, package = itertools.count(), str(Path(fastwls.__file__).parent)

    def watch(frame, event, called):
        is_native = event == "c_call" and getattr(called, "__module__", None) == "fastwls._core"
        # Python ignores an exception in a generator that is being closed.
        is_ours = event == "call" and frame.f_code.co_filename.startswith(package)
        if (is_native or (is_ours and frame.f_code.co_name != "<genexpr>")) and next(steps) == step:
            raise KeyboardInterrupt

    sys.setprofile(watch)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


X, Y, W = ordinary(48, 3)
UNIT, TIME = np.divmod(np.arange(48), 8)


@pytest.mark.parametrize("forget", [1, 0.9])
@pytest.mark.parametrize(
    "change",
    [
        lambda accumulator: accumulator.add(X[30:], Y[30:], W[30:]),
        lambda accumulator: accumulator.add_row(list(X[30]), 1, W[30]),
        lambda accumulator: accumulator.merge(accumulator),
        lambda accumulator: accumulator.solve(ridge=1),
    ],
)
def test_an_accumulator_takes_all_of_a_change_or_none(change, forget):
    def filled():
        return (
            fastwls.Accumulator(intercept=True, forget=forget)
            .add(X[:20], Y[:20])
            .add_row(X[20], Y[20])
            .add_row(X[21], Y[21])
        )

    changed = filled()
    change(changed)
    expected = {fit.nobs: fit for fit in (filled().fit(), changed.fit())}
    for step in itertools.count():
        accumulator = filled()
        if not interrupted(lambda: change(accumulator), step):  # noqa: B023
            break
        fit = accumulator.fit()
        assert_allclose(
            [accumulator.solve(), fit.stderr],
            [expected[fit.nobs].coef, expected[fit.nobs].stderr],
            rtol=1e-10,
        )
    assert step > 3


@pytest.mark.parametrize(
    "make",
    [
        lambda: fastwls.fit(X, Y, W, ridge=1, constraints=(np.ones(3), 1)),
        lambda: fastwls.fit(X, Y, W, absorb=[UNIT, TIME]).robust(cluster=[UNIT, TIME]),
        lambda: fastwls.fit(X, Y, W).robust(lags=2, by=UNIT, time=TIME),
        lambda: fastwls.fit_rolling(X, Y, W, halflife=4, by=UNIT, time=TIME),
    ],
)
def test_an_interrupted_attribute_is_right_when_asked_again(make):
    def read(fit):
        return np.concatenate([np.ravel(getattr(fit, name)) for name in ("stderr", "leverage", "r2")])

    stored = pickle.dumps(make())
    expected = read(pickle.loads(stored))
    for step in itertools.count():
        fit = pickle.loads(stored)
        if not interrupted(lambda: read(fit), step):  # noqa: B023
            break
        assert_array_equal(read(fit), expected)
    assert step > 10


@linux_only
@pytest.mark.process
def test_a_kept_factor_survives_an_interrupt_in_the_extension(run_python):
    code = """
signal.signal(signal.SIGINT, signal.default_int_handler)
tall, wide = noise(20_000, 5), noise(500, 1000)
for X, ridge, responses in ((tall, 0, 10**6), (np.c_[tall, tall], 0, 10**6), (wide, 1, 50_000)):
    kept, y = factor(X, ridge=ridge), noise(len(X))
    before = kept.solve(y)
    try:
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        kept.solve(repeated(y, responses).T)
    except KeyboardInterrupt:
        print(np.array_equal(kept.solve(y), before))
"""
    assert run_python(PRELUDE + code).split() == ["True"] * 3
