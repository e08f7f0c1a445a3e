"""Accumulator.add_row on columns that are dependent, for a while or for good."""

import warnings

import fastwls
import numpy as np
import pytest
from numpy.testing import assert_allclose


def design(kind, n, rng):
    a, b = rng.normal(size=(2, n))
    levels, shifts = np.eye(4)[rng.integers(4, size=n)], np.eye(3)[rng.integers(3, size=n)]
    late = np.arange(n) >= 2 * n // 3
    return np.column_stack(
        {
            "zeros": [a, 0 * a, b],
            "a late level": [a, late, b],
            "a constant": [a, np.full(n, 3.7), np.ones(n)],
            "two sets of dummies": [a, levels, shifts],
            "dummies and time stamps": [1.7e9 + 60 * np.arange(n), levels, shifts],
            "a multiple": [a + 9, b, 1024 * (a + 9)],
            "a rounded total": [a, b, a + b],
            "a relation that breaks": [a, b, a + late * rng.normal(size=n)],
            "a relation that breaks slightly": [a, b, a + 1e-4 * late * rng.normal(size=n)],
            "a level that stops": [a, levels[np.where(late, np.argmax(levels[:, 0]), np.arange(n))], 0 * a],
        }[kind]
    )


def with_warnings(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return function(*arguments, **options), [str(warning.message) for warning in caught]


KINDS = [
    "zeros",
    "a late level",
    "a constant",
    "two sets of dummies",
    "dummies and time stamps",
    "a multiple",
]
KINDS += [
    "a rounded total",
    "a relation that breaks",
    "a relation that breaks slightly",
    "a level that stops",
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("forget", [1, 0.98])
@pytest.mark.parametrize("intercept", [False, True])
def test_every_answer_and_warning_is_that_of_a_whole_fit(kind, forget, intercept):
    n, rng = 900, np.random.default_rng(0)
    X, w = design(kind, n, rng), rng.uniform(0.5, 2, n) * (np.arange(n) % 11 > 0)
    y = (X - X[0]) @ (rng.normal(size=(X.shape[1], 2)) / np.maximum(X.std(0), 1)[:, None]) + rng.normal(
        size=(n, 2)
    )
    accumulator = fastwls.Accumulator(intercept=intercept, forget=forget).add(X[:30], y[:30], w[:30])
    for end in range(31, n + 1):
        coef, said = with_warnings(accumulator.add_row(X[end - 1], y[end - 1], w[end - 1]).solve)
        if end % 29 and abs(end - 601) > 2:
            continue
        weights = w[:end] * forget ** np.arange(end - 1.0, -1, -1)
        fit, expected = with_warnings(fastwls.fit, X[:end], y[:end], weights, intercept=intercept)
        whole = fit.coef
        # Only an Accumulator has to say when it is certain of few digits.
        doubts = [text for text in said if text.startswith("only ")]
        digits = int(doubts[0].split()[1]) if doubts else 8
        assert said == expected + doubts
        sizes = np.r_[[1.0] * intercept, np.abs(X).max(0).clip(1)][:, None]
        assert_allclose(coef * sizes, whole * sizes, rtol=0, atol=10.0**-digits * np.abs(whole * sizes).max())


@pytest.mark.parametrize("kind", ["zeros", "a late level", "a constant", "two sets of dummies", "a multiple"])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.filterwarnings("ignore::fastwls.RankWarning")
def test_lasting_relations_need_no_new_factorisation(kind, intercept, monkeypatch):
    rng, solves, solve_stream = np.random.default_rng(1), [], fastwls._native.solve_stream
    monkeypatch.setattr(
        fastwls._native, "solve_stream", lambda *a, **k: solves.append(1) or solve_stream(*a, **k)
    )
    X, y = design(kind, 450, rng), rng.normal(size=450)
    accumulator = fastwls.Accumulator(intercept=intercept).add(X[:40], y[:40])
    for row in zip(X[40:], y[40:], strict=True):
        accumulator.add_row(*row).solve()
    assert len(solves) <= 3


@pytest.mark.filterwarnings("ignore::fastwls.RankWarning")
def test_a_ridge_may_come_and_go_and_float32_stays():
    rng = np.random.default_rng(2)
    X, y = design("two sets of dummies", 200, rng).astype("f4"), rng.normal(size=200).astype("f4")
    accumulator = fastwls.Accumulator().add(X[:40], y[:40])
    for end in range(41, 201):
        ridge = 0.5 * (end % 5 == 0)
        coef = accumulator.add_row(X[end - 1], y[end - 1]).solve(ridge=ridge)
        assert coef.dtype == np.float32
        assert_allclose(coef, fastwls.solve(X[:end], y[:end], ridge=ridge), atol=1e-6)
