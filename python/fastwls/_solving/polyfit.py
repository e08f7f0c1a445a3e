"""A replacement for `numpy.polyfit`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from .._errors import RankWarning, warn
from .._input.arrays import coerce
from .._input.coerced import CoercedArray
from .._input.messages import ArgumentNames
from .._input.problem import as_rcond, prepare
from .._native import Array, Detail, Results, SolveOptions
from .like_numpy import is_for_numpy, solve_like_numpy

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_EPSILON = np.finfo(float).eps
_SAFE_WEIGHT = 1e200  # while the largest is within this factor of 1, the others have room beneath it


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike | None = None,
    cov: bool | Literal["unscaled"] = False,
) -> Any:
    """Fit a polynomial as `numpy.polyfit` does, highest power first. `w` is ``1 / sigma``.

    Masks are honoured, points of zero weight count in no degree of freedom, and the default cut-off uses
    float64's epsilon whatever the dtype.
    """
    is_plain = type(x) is type(y) is np.ndarray and (w is None or type(w) is np.ndarray)
    if not is_plain and is_for_numpy(x=x, y=y, w=w):
        return cast(Any, np.polyfit)(x, y, deg, rcond, full, w, cov)
    order = int(deg) + 1
    points, values, roots = (
        coerce(x, "x"),
        coerce(y, "y").by_position(),
        None if w is None else coerce(w, "w"),
    )
    if deg < 0:
        raise ValueError("expected deg >= 0")
    for failed, expected in (
        (points.values.ndim != 1, "1D vector for x"),
        (points.values.size == 0, "non-empty vector for x"),
        (values.values.ndim not in (1, 2), "1D or 2D array for y"),
        (points.values.shape[:1] != values.values.shape[:1], "x and y to have same length"),
        (roots and roots.values.ndim != 1, "a 1-d array for weights"),
        (roots and roots.values.shape[:1] != values.values.shape[:1], "w and y to have the same length"),
    ):
        if failed:
            raise TypeError(f"expected {expected}")

    with np.errstate(all="ignore"):
        powers = _powers(points, order)
        weights, unit = _squares(roots) if roots else (None, 1.0)
    problem = prepare(powers, values, weights, None, SolveOptions())
    rcond = as_rcond(rcond)
    detail = Detail.COVARIANCE if cov and not full else Detail.NORMS if full else Detail.COEFFICIENTS
    answer = solve_like_numpy(
        problem, rcond, ArgumentNames(X="vander(x)", weights="w"), detail, unit_columns=True
    )

    coef = answer.coef.T if problem.has_responses else answer.coef[0]
    if full:
        return (
            coef,
            answer.squares * unit * unit,
            answer.rank,
            answer.singular,
            answer.nobs * _EPSILON if rcond is None else rcond,
        )
    if answer.rank != order:
        warn("Polyfit may be poorly conditioned", RankWarning)
    if not cov:
        return coef
    if cov != "unscaled" and answer.nobs <= order:
        raise ValueError("the number of data points must exceed order to scale the covariance matrix")
    covariance = _covariance(answer.results, problem.is_complex, None if cov != "unscaled" else unit)
    if cov == "unscaled":  # the same for every response, and NumPy returns it once
        covariance = covariance[:1]
    return coef, np.moveaxis(covariance, 0, -1) if problem.has_responses else covariance[0]


def _powers(points: CoercedArray, order: int) -> CoercedArray:
    """Return `numpy.vander`'s values, a column at a time, which is several times faster."""
    x = points.values
    powers = np.empty((order, len(x)), complex if x.dtype.kind == "c" else float)
    power = powers[-1]
    power.fill(1)
    for j in range(order - 2, -1, -1):
        power = np.multiply(power, x, powers[j])
    return CoercedArray(powers.T, None if points.mask is None else points.mask[:, None])


def _squares(roots: CoercedArray) -> tuple[CoercedArray, float]:
    """Return (roots / unit)**2, and the power of two `unit` that keeps them in range."""
    sizes = np.abs(roots.values) if roots.values.dtype.kind == "c" else roots.values
    squares, unit = np.square(sizes, dtype=float), 1.0
    if not 1 / _SAFE_WEIGHT < squares.max() < _SAFE_WEIGHT:
        largest = np.max(np.abs(sizes, dtype=float), where=np.isfinite(sizes), initial=0)
        _, exponent = np.frexp(largest)
        unit = 2.0 ** int(exponent - 1)
        squares = np.square(sizes / np.float64(unit), dtype=float)
    return CoercedArray(squares, roots.mask), unit


def _covariance(results: Results, is_complex: bool, known_unit: float | None) -> Array:
    """Return (k, p, p), scaled by the residual variance unless the weights' unit is known."""
    rows = 2 if is_complex else 1
    if known_unit is None:
        deviation = results.residual_norm / np.sqrt((results.nobs - results.rank) / rows)
    else:
        deviation = np.ldexp(1 / known_unit, -results.exponent)
    factor = (
        results.cov_factor
        * (np.arange(results.cov_factor.shape[-1]) < results.rank[:, None, None])
        * deviation[:, None, None]
    )
    factor[np.isnan(results.unit_stderr)] = np.nan
    covariance: Array = factor @ factor.swapaxes(-1, -2)
    return covariance[:, ::2, ::2] + 1j * covariance[:, 1::2, ::2] if is_complex else covariance
