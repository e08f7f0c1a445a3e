"""The error bounds against exact arithmetic, and the margin of the measured constants behind them."""

import itertools

import exact
import fastwls
import numpy as np
import pytest
from problems import each_hard_kind, hard, ordinary


@each_hard_kind
@pytest.mark.parametrize("method", ["auto", "lapack"])
def test_the_bound_holds_and_meets_the_promise(kind, method):
    for seed in range(4):
        X, y, w = hard(kind, seed)
        solution = fastwls.solve(X, y, w, method=method, full=True)
        assert exact.error(solution.coef, exact.solve(X, y, w), X, y, w) <= solution.error_bound <= 1.001e-12


def test_the_bound_counts_the_rounding_to_float32():
    X, y, w = (array.astype("f") for array in ordinary(50, 3))
    solution = fastwls.solve(X, y, w, full=True)
    X, y, w = (array.astype(float) for array in (X, y, w))
    assert 1e-12 < exact.error(solution.coef, exact.solve(X, y, w), X, y, w) <= solution.error_bound < 1e-7


def repeated_rows(rng, p, repeats):
    """A few distinct rows in long runs, so that the rounding errors of every sum line up."""
    distinct = p + rng.integers(2)
    X = rng.uniform(1, 2, (distinct, p)) * np.where(np.eye(distinct, p), 1, 0.1)
    y, w = rng.uniform(1, 2, (2, distinct))
    return exact.solve(X, y, w), [np.repeat(array, repeats, axis=0) for array in (X, y, w)]


LAYOUTS = {
    "one problem": lambda X, y, w: fastwls.solve(X, y, w, full=True),
    "householder": lambda X, y, w: fastwls.solve(X, y, w, rcond=1e-15, full=True),
    "lapack": lambda X, y, w: fastwls.solve(X, y, w, method="lapack", full=True),
    "lanes": lambda X, y, w: fastwls.solve(np.stack([X] * 4), y, w, full=True),
    "responses": lambda X, y, w: fastwls.solve(X, np.stack([y] * 16, axis=1), w, full=True),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_backward_error_constants_have_a_margin(layout):
    # Before any refinement a bound is in proportion to its constant, so error / bound is the part of the
    # constant that was used. With few columns the other inequalities in the bound are nearly tight.
    rng, used = np.random.default_rng(0), []
    longest = 340 if layout == "lanes" else 20_000
    for p, _ in itertools.product((1, 2, 3), range(120)):
        truth, rows = repeated_rows(rng, p, int(longest ** rng.uniform(0.4, 1)))
        solution = LAYOUTS[layout](*rows)
        if not np.ravel(solution.path)[0].endswith(("refined", "double_double")):
            coef = solution.coef[:, 0] if layout == "responses" else solution.coef.reshape(-1, p)[0]
            used.append(exact.error(coef, truth, *rows) / np.ravel(solution.error_bound)[0])
    assert len(used) > 300
    assert 0.02 < max(used) < 0.5
