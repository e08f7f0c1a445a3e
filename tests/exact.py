"""Answers in rational arithmetic, and the measure that the accuracy promise uses."""

import itertools
import math
from fractions import Fraction

import numpy as np

rational = np.frompyfunc(lambda value: Fraction(float(value)), 1, 1)


def _integers(values):
    """Return (digits, denominator) with values == digits / denominator; much faster to multiply."""
    fractions = values if values.dtype == object else rational(values)
    denominator = math.lcm(*{fraction.denominator for fraction in fractions.flat})
    return np.frompyfunc(lambda fraction: fraction.numerator * (denominator // fraction.denominator), 1, 1)(
        fractions
    ), denominator


def gram(A, w):
    (digits, unit), (weights, weight_unit) = _integers(A), _integers(w)
    return (digits.T * weights) @ digits * Fraction(1, unit * unit * weight_unit)


def reduce_rows(matrix, columns):
    """Return the reduced row echelon form over the first `columns` columns, and its pivots."""
    matrix, pivots = matrix.copy(), []
    for j in range(columns):
        top = len(pivots)
        found = next((i for i in range(top, len(matrix)) if matrix[i, j]), None)
        if found is None:
            continue
        matrix[[top, found]] = matrix[[found, top]]
        matrix[top] /= matrix[top, j]
        for i in range(len(matrix)):
            if i != top and matrix[i, j]:
                matrix[i] -= matrix[i, j] * matrix[top]
        pivots.append(j)
    return matrix[: len(pivots)], pivots


def minimiser(X, y, w, ridge=0):
    """Return the minimum-norm minimiser for exactly these floats."""
    p = X.shape[1]
    system = gram(np.column_stack([X, y])[w > 0], w[w > 0])[:p]
    system[range(p), range(p)] += rational(np.broadcast_to(ridge, p))
    reduced, pivots = reduce_rows(system, p)
    M, target = reduced[:, :p], reduced[:, p]
    if not pivots:
        return rational(np.zeros(p))
    if len(pivots) < p:
        target = M.T @ reduce_rows(np.column_stack([M @ M.T, target]), len(M))[0][:, -1]
    return target


def solve(X, y, w, ridge=0):
    return minimiser(X, y, w, ridge).astype(float)


def _faces(low, high, near):
    """Yield every face of the box, as each coefficient's bound or None. Those nearest `near` come first."""
    choices = [
        [lo] if lo == hi else [None, *filter(math.isfinite, (lo, hi))]
        for lo, hi in zip(low, high, strict=True)
    ]
    first = [value if value in options else options[0] for value, options in zip(near, choices, strict=True)]
    for distance in range(len(first) + 1):
        for moved in itertools.combinations(range(len(first)), distance):
            yield from itertools.product(
                *([c for c in choices[j] if c != at] if j in moved else [at] for j, at in enumerate(first))
            )


def constrained(X, y, w, ridge=0, penalty=None, bounds=(None, None), constraints=None, near=None):
    """Return a minimiser for exactly these floats, or None if no point is feasible.

    It is the first stationary point of a face that meets the Karush-Kuhn-Tucker conditions, which suffice
    since the problem is convex. So `near` saves time, and has no bearing on the minimum.
    """
    p = X.shape[1]
    low, high = (
        np.broadcast_to(limit if given is None else given, p).astype(float).tolist()
        for given, limit in zip(bounds, (-np.inf, np.inf), strict=True)
    )
    C, d = (np.empty((0, p)), 0) if constraints is None else constraints
    C = np.atleast_2d(C)
    m = len(C)
    # [H C'; C 0] (b, multipliers) = (X'Wy, d), with the right-hand side as a last column.
    system = rational(np.zeros((p + m, p + m + 1)))
    system[:p, [*range(p), -1]] = gram(np.column_stack([X, y])[w > 0], w[w > 0])[:p]
    system[range(p), range(p)] += rational(np.broadcast_to(ridge, p))
    if penalty is not None:
        system[:p, :p] += gram(np.asarray(penalty), np.ones(len(penalty)))
    system[p:, :p], system[:p, p:-1], system[p:, -1] = (
        rational(C),
        rational(C.T),
        rational(np.broadcast_to(d, m)),
    )

    for face in _faces(low, high, [None] * p if near is None else near):
        point = rational(np.array([bound or 0 for bound in face] + [0] * m))
        free = np.flatnonzero([bound is None for bound in face] + [True] * m)
        rest = system[free, -1] - system[free, :-1] @ point
        reduced, pivots = reduce_rows(np.column_stack([system[np.ix_(free, free)], rest]), len(free))
        point[free[pivots]] = reduced[:, -1]
        descent = system[:, -1] - system[:, :-1] @ point
        if not descent[p:].any() and all(
            lo <= b <= hi and (slope <= 0 or b == hi) and (slope >= 0 or b == lo)
            for lo, b, hi, slope in zip(low, point, high, descent, strict=False)
        ):
            return point[:p]
    return None


def root(fraction):
    if fraction == 0:
        return 0.0
    half = (fraction.numerator.bit_length() - fraction.denominator.bit_length()) // 2
    return math.ldexp(math.sqrt(fraction / Fraction(4) ** half), half)


_ratios = np.frompyfunc(Fraction, 2, 1)


def _rounded(numerator, denominator):
    """Return the ratio to 200 bits, at any exponent. Sums of these stay short, unlike sums of exact ones."""
    shift = max(0, 200 + denominator.bit_length() - numerator.bit_length())
    return Fraction((numerator << shift) // denominator, 1 << shift)


_rounded_ratios = np.frompyfunc(_rounded, 2, 1)


class Inference:
    """Everything about a full-rank fit with positive weights."""

    def __init__(self, X, y, w):
        n, p = X.shape
        system = gram(np.column_stack([X, y]), w)
        reduced = reduce_rows(np.column_stack([system[:p], rational(np.eye(p))]), p)[0]
        (coef, coef_unit), (inverse, inverse_unit) = _integers(reduced[:, p]), _integers(reduced[:, p + 1 :])
        (X, x_unit), (y, y_unit), (w, w_unit) = _integers(X), _integers(y), _integers(w)
        resid, resid_unit = y * (x_unit * coef_unit) - X @ coef * y_unit, x_unit * coef_unit * y_unit
        self.resid = _ratios(resid, resid_unit)
        self.rss = Fraction((w * resid**2).sum(), w_unit * resid_unit**2)
        self.stderr = np.array([root(self.rss / (n - p) * value) for value in reduced[:, p + 1 :].diagonal()])
        influence, influence_unit = X @ inverse * w[:, None], x_unit * inverse_unit * w_unit
        self.leverage = _ratios((influence * X).sum(axis=1), influence_unit * x_unit)
        self._scores = (
            _rounded_ratios(influence, influence_unit) * _rounded_ratios(resid, resid_unit)[:, None]
        )

    def sandwich_stderr(self, power):
        """HC0, HC2 and HC3 have the powers 0, 1 and 2. No term is negative, so each may be rounded."""
        factors = [
            _rounded(left.denominator, left.numerator) ** power if power else 1 for left in 1 - self.leverage
        ]
        return np.array([root(variance) for variance in np.array(factors, object) @ self._scores**2])


def error(coef, truth, X, y, w):
    X, y, w = X[w > 0], y[w > 0], w[w > 0]
    size, roots = np.abs(X).max(axis=0), np.sqrt(w) / np.sqrt(w.max())
    scale = max(np.abs(truth * size).max(), math.hypot(*(roots * y)) / math.hypot(*roots))
    return np.abs((coef - truth) * size).max() / (scale or 1)


def assert_twelve_digits(coef, X, y, w):
    assert error(coef, solve(X, y, w), X, y, w) <= 1e-12


def assert_feasible(coef, X, bounds=(None, None), constraints=None):
    """Bounds hold exactly, and equalities as nearly as twelve digits of each coefficient allow."""
    low, high = bounds
    assert low is None or (coef >= low).all()
    assert high is None or (coef <= high).all()
    if constraints is not None:
        C, d = np.atleast_2d(constraints[0]), constraints[1]
        size = np.abs(X).max(axis=0)
        reach = np.maximum(np.abs(coef), np.abs(coef * size).max() / np.where(size > 0, size, np.inf))
        assert (np.abs(C @ coef - d) <= 1e-12 * (np.abs(C) @ reach)).all()


def assert_minimiser(coef, X, y, w, unique=True, **side):
    """Where there are many minimisers they share their fitted values, and those are compared."""
    truth = constrained(X, y, w, **side, near=coef).astype(float)
    assert_feasible(coef, X, side.get("bounds", (None, None)), side.get("constraints"))
    if unique:
        assert error(coef, truth, X, y, w) <= 1e-12
    else:
        rows = np.vstack([X[w > 0], side.get("penalty", X[:0])])
        scale = max((np.abs(rows) @ np.abs(truth)).max(), np.abs(y[w > 0]).max())
        assert np.abs(rows @ (coef - truth)).max() <= 1e-11 * scale
