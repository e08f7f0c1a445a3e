"""Finds the value that the extension refused. Only failing calls pay for this."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._errors import first_index, subscript
from .._native import Array
from .problem import Problem
from .views import compact

SIGMA_LIMIT = 2.0**510  # beyond this and its reciprocal, 1 / sigma**2 is no normal float64


class ArgumentNames(NamedTuple):
    """What an entry point calls its arguments."""

    X: str = "X"
    y: str = "y"
    weights: str = "weights"


_USUAL_NAMES = ArgumentNames()


def explain(problem: Problem, names: ArgumentNames = _USUAL_NAMES, *, can_drop: bool = True) -> ValueError:
    """Return an error that names the first invalid value, by its index in the caller's own array."""

    def locate(name: str, array: Array, bad: Array, *, is_matrix: bool = False) -> tuple[str, complex]:
        index = first_index(bad)[bad.ndim - array.ndim + is_matrix :]
        index = tuple(min(i, size - 1) for i, size in zip(index, array.shape, strict=False))
        if is_matrix:
            index += first_index(~np.isfinite(array[index]))
        value, row = array[index], -1 - is_matrix
        where = f" (row {index[row]}" if index else ""
        if is_matrix and problem.names:
            where += f", column {problem.names[index[-1]]!r}"
        if problem.has_responses and index and len(index) > -row:
            per_response = array is problem.y or (not is_matrix and array.shape[-2] > 1)
            index = index[: row - 1] + index[row:] + index[-2:-1] * per_response
        return f"{subscript(name, index)} is {value}{where and where + ')'}", value

    def remedy(value: complex) -> str:
        return ", or pass missing='drop'" if value != value and can_drop else ""

    if (weights := problem.weights) is not None:
        given = compact(weights).astype(float)
        skipped = np.isnan(given) & problem.options.drop_missing
        if problem.options.sigma:
            extreme = np.isfinite(given) & ((given >= SIGMA_LIMIT) | (given <= 1 / SIGMA_LIMIT))
            rules = [
                ("sigma", ~(given > 0), "it must be positive; use inf to leave a row out"),
                ("sigma", extreme, "1 / sigma**2 is beyond the range of float64; rescale y and sigma"),
            ]
        else:
            rules = [
                (
                    names.weights,
                    (given < 0) | ~np.isfinite(given),
                    "weights must be finite and non-negative; use 0 to leave a row out",
                )
            ]
        for name, bad, rule in rules:
            if (bad := bad & ~skipped).any():
                found, value = locate(name, weights, bad)
                return ValueError(f"{found}: {rule}{remedy(value)}")

    present = compact(problem.plain_weights()) > 0
    for name, array, is_matrix in ((names.X, problem.X, True), (names.y, problem.y, False)):
        bad = ~np.isfinite(compact(array))
        if (bad := (bad.any(axis=-1) if is_matrix else bad) & present).any():
            found, value = locate(name, array, bad, is_matrix=is_matrix)
            return ValueError(
                f"{found}: NaN and infinity are not allowed in a row that counts; "
                f"give it weight 0{remedy(value)}"
            )
    return ValueError("an input held a value that is not finite, and changed during the call")
