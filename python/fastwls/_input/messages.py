"""Finds the value that the extension refused. Only failing calls pay for this."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._errors import first_index, subscript
from .._native import Array
from .problem import Problem
from .sparse import SparseDesign
from .views import compact

SIGMA_LIMIT = 2.0**510  # beyond this and its reciprocal, 1 / sigma**2 is no normal float64


class ArgumentNames(NamedTuple):
    """What an entry point calls its arguments."""

    X: str = "X"
    y: str = "y"
    weights: str = "weights"


_USUAL_NAMES = ArgumentNames()


class _Invalid(NamedTuple):
    place: str  # such as "X[3, 1] is nan (row 3)"
    value: complex
    rule: str


def explain(problem: Problem, names: ArgumentNames = _USUAL_NAMES, *, can_drop: bool = True) -> ValueError:
    """Return an error that names the first invalid value, by its index in the caller's own array."""
    problem.check_rows()
    invalid = _invalid_weight(problem, names.weights) or _invalid_entry(_as_table(problem), names)
    if invalid is None:
        return ValueError("an input had a value that is not finite, and changed during the call")
    is_nan = invalid.value != invalid.value
    remedy = ", or pass missing='drop'" if is_nan and can_drop else ""
    return ValueError(f"{invalid.place}: {invalid.rule}{remedy}")


def _invalid_weight(problem: Problem, name: str) -> _Invalid | None:
    if problem.weights is None:
        return None
    given = compact(problem.weights).astype(float)
    if problem.options.sigma:
        name = "sigma"
        extreme = np.isfinite(given) & ((given >= SIGMA_LIMIT) | (given <= 1 / SIGMA_LIMIT))
        rules = {
            "it must be positive; use inf to leave a row out": ~(given > 0),
            "1 / sigma**2 is beyond the range of float64; rescale y and sigma": extreme,
        }
    else:
        broken = (given < 0) | ~np.isfinite(given)
        rules = {"weights must be finite and non-negative; use 0 to leave a row out": broken}
    dropped = np.isnan(given) & problem.options.drop_missing
    for rule, broken in rules.items():
        if (bad := broken & ~dropped).any():
            return _Invalid(*_locate(problem, name, problem.weights, bad), rule)
    return None


def _as_table(problem: Problem) -> Problem:
    """Return the caller's own X and y, with weight in just those rows that count in some member."""
    if problem.rows is None:
        return problem
    own = problem.y.shape[-1 - problem.has_responses :]
    y = problem.y[(0,) * (problem.y.ndim - len(own))]  # side conditions may have broadcast it
    present = np.broadcast_to(problem.plain_weights() > 0, problem.row_shape)
    responses = np.nonzero(present)[-2:-1] if problem.has_responses else ()
    counts = np.zeros(own, bool)
    counts[(*responses, np.broadcast_to(problem.rows, present.shape)[present])] = True
    X = problem.X.reshape((1,) * problem.has_responses + problem.X.shape[-2:])
    return Problem(X, y, counts, has_responses=problem.has_responses, names=problem.names)


def _invalid_entry(problem: Problem, names: ArgumentNames) -> _Invalid | None:
    rule = "NaN and infinity are not allowed in a row that counts; give it weight 0"
    present = compact(problem.plain_weights()) > 0
    if (bad := problem.rows_with(lambda values: ~np.isfinite(values)) & present).any():
        return _Invalid(*_locate(problem, names.X, problem.X, bad, is_matrix=True), rule)
    if (bad := ~np.isfinite(compact(problem.y)) & present).any():
        return _Invalid(*_locate(problem, names.y, problem.y, bad), rule)
    return None


def _locate(
    problem: Problem, name: str, array: Array, bad: Array, *, is_matrix: bool = False
) -> tuple[str, complex]:
    """Describe the first of the `bad` rows, which may be broadcast beyond the array, and give its value."""
    index = first_index(bad)[bad.ndim - array.ndim + is_matrix :]
    index = tuple(min(i, size - 1) for i, size in zip(index, array.shape, strict=False))
    value = array.row(index[-1]) if isinstance(array, SparseDesign) else array[index]
    if is_matrix:
        index += first_index(~np.isfinite(value))
        value = value[index[-1]]
    row_axis = -1 - is_matrix
    if not index:
        return f"{name} is {value}", value
    where = f"row {index[row_axis]}"
    if is_matrix and problem.names:
        where += f", column {problem.names[index[-1]]!r}"
    if problem.has_responses and len(index) > -row_axis:  # the caller has that axis last, or not at all
        per_response = array is problem.y or (not is_matrix and array.shape[-2] > 1)
        index = index[: row_axis - 1] + index[row_axis:] + index[-2:-1] * per_response
    return f"{subscript(name, index)} is {value} ({where})", value
