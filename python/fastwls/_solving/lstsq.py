"""A replacement for `numpy.linalg.lstsq`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.linalg import LinAlgError

from .. import _core
from .._input.arrays import coerce
from .._input.messages import ArgumentNames
from .._input.problem import as_rcond, prepare
from .._native import Array, SolveOptions
from .like_numpy import is_for_numpy, solve_like_numpy, warn_of_cut_column

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None, *, weights: ArrayLike | None = None
) -> tuple[Array, Array, np.intc, Array]:
    """Return ``(x, residuals, rank, s)`` as `numpy.linalg.lstsq` does, with optional row weights.

    `weights` multiply the squared residuals, and `s` belongs to ``sqrt(weights) * a``. Masks are honoured,
    and at the default `rcond` no column is lost to units, weights or the number of rows.
    """
    rcond = None if rcond is None else as_rcond(rcond)
    if plain := _core.lstsq_plain(a, b, weights, rcond, warn_of_cut_column):
        return plain

    if weights is None and is_for_numpy(a=a, b=b):
        return np.linalg.lstsq(a, b, rcond)  # type: ignore[arg-type]
    for array in (a, b):
        # On Windows and Apple silicon a long double is a double.
        if (
            isinstance(array, np.ndarray)
            and array.dtype.char in "egG"
            and array.dtype not in (float, complex)
        ):
            raise TypeError(f"array type {array.dtype.name} is unsupported in linalg")
    design, response = coerce(a, "a").by_position(), coerce(b, "b").by_position()
    for array, allowed in ((design.values, (2,)), (response.values, (1, 2))):
        if array.ndim not in allowed:
            raise LinAlgError(f"{array.ndim}-dimensional array given. Array must be two-dimensional")
    if len(design.values) != len(response.values):
        raise LinAlgError("Incompatible dimensions")
    scales = None if weights is None else coerce(weights, "weights").by_position()
    if scales and scales.values.ndim > 1:
        raise ValueError("weights must be a scalar or 1-D; fastwls.solve takes weights for each response")
    problem = prepare(design, response, scales, None, SolveOptions())
    answer = solve_like_numpy(problem, rcond, ArgumentNames(X="a", y="b"))

    real = "f" if problem.is_float32 else "d"
    dtype = real.upper() if problem.is_complex else real
    x = (answer.coef.T if problem.has_responses else answer.coef[0]).astype(dtype, order="C")
    residuals = answer.squares.astype(real, copy=False)
    if isinstance(b, np.matrix):
        x, residuals = np.matrix(x), np.matrix(residuals)
    return x, residuals, answer.rank, answer.singular.astype(real, copy=False)
