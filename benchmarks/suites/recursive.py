"""A row and then a solve, beside recursive least squares in NumPy."""

import warnings

import fastwls
import numpy as np
from cases import data, versus


def textbook(X, y, forget, start):
    """The usual update of the inverse Gram matrix, from an exact fit of the first rows."""
    weights = forget ** np.arange(start - 1.0, -1, -1)
    P = np.linalg.inv(X[:start].T * weights @ X[:start])
    coef = P @ (X[:start].T * weights @ y[:start])
    for x, value in zip(X[start:], y[start:], strict=True):
        Px = P @ x
        gain = Px / (forget + x @ Px)
        coef = coef + gain * (value - x @ coef)
        P = P - np.outer(gain, Px)
        if forget < 1:
            P = (P + P.T) * (0.5 / forget)  # any asymmetry would grow without limit
    return coef


def by_rows(X, y, forget, start, intercept, ridge):
    accumulator = fastwls.Accumulator(intercept=intercept, forget=forget).add(X[:start], y[:start])
    for x, value in zip(X[start:], y[start:], strict=True):
        coef = accumulator.add_row(x, value).solve(ridge=ridge)
    return coef


def case(name, p, forget=1.0, intercept=False, ridge=0.0, stamps=False):
    start = 2 * p
    X, y, _ = data(start + 4096, p - intercept)
    design = np.column_stack([np.ones(len(y)), X]) if intercept else X
    if stamps:  # which the textbook update cannot take
        X = np.column_stack([1.7e9 + np.arange(len(y)), X[:, 1:]])
    return versus(
        f"4,096 rows x {p}{name}",
        lambda: by_rows(X, y, forget, start, intercept, ridge),
        "NumPy",
        lambda: textbook(design, y, forget, start),
        comparable=not (ridge or stamps),
    )


def dependent(name, levels, seen):
    """The textbook update needs independent columns, so it gets Gaussian ones."""
    X, y, _ = data(40 + 4096, 3 + levels)
    dummies = np.column_stack([X[:, :3], np.eye(levels)[np.arange(len(y)) % seen]])

    def ours():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", fastwls.RankWarning)
            return by_rows(dummies, y, 1.0, 40, seen == levels, 0.0)

    name = f"4,096 rows x {3 + levels}, {name}"
    return versus(name, ours, "NumPy", lambda: textbook(X, y, 1.0, 40), comparable=False)


def recursive():
    yield case("", 5)
    yield case(", forget 0.99", 5, 0.99)
    yield case(", forget 0.8", 5, 0.8)
    yield case(", intercept", 5, intercept=True)
    yield case(", time stamps, forget 0.99", 5, 0.99, intercept=True, stamps=True)
    yield case(", time stamps, ridge, forget 0.99", 5, 0.99, intercept=True, ridge=1.0, stamps=True)
    yield dependent("levels yet to occur", 7, 4)
    yield dependent("dummy trap", 7, 7)
    for p in (20, 50, 200):
        yield case("", p)
        yield case(", ridge", p, ridge=1.0)
        yield case(", forget 0.999", p, 0.999)
    yield case(", ridge, forget 0.999", 50, 0.999, ridge=1.0)
