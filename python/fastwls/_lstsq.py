"""A replacement for `numpy.linalg.lstsq`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from . import _core
from ._complex import embed
from ._errors import RankWarning, warn
from ._input.arrays import hold
from ._input.messages import explain
from ._input.problem import Problem, as_rcond, prepare
from ._input.units import is_quantity
from ._native import Array, Detail, Method, Results

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_CUT_COLUMN = (
    "a column of a is so small beside the largest that it may be round-off, and explains nothing, so "
    "it was cut as NumPy cuts it; "
    "if it is real, rescale it or use fastwls.solve"
)
_RANKS = tuple(np.arange(64, dtype=np.int32))  # making one costs a tenth of a small call


class Answer(NamedTuple):
    coef: Array  # (k, p)
    squares: Array  # (k,), or empty where NumPy's are
    rank: np.int32
    singular: Array
    nobs: int
    results: Results


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None, *, weights: ArrayLike | None = None
) -> tuple[Array, Array, np.int32, Array]:
    """Return ``(x, residuals, rank, s)`` as `numpy.linalg.lstsq` does, with optional row weights.

    `weights` multiply the squared residuals, and `s` belongs to ``sqrt(weights) * a``. Masks are honoured,
    and at the default `rcond` no column is lost to units, weights or the number of rows.
    """
    rcond = None if rcond is None else as_rcond(rcond)
    if plain := _core.lstsq_plain(a, b, weights, rcond):
        x, residuals, rank, s, cut = plain
        if cut:
            warn(_CUT_COLUMN, RankWarning)
        return x, residuals, _RANKS[rank] if rank < len(_RANKS) else np.int32(rank), s

    if weights is None and is_for_numpy(a=a, b=b):
        return np.linalg.lstsq(a, b, rcond)  # type: ignore[arg-type]
    for array in (a, b):
        if isinstance(array, np.ndarray) and array.dtype.char in "egG":
            raise TypeError(f"array type {array.dtype.name} is unsupported in linalg")
    design, response = hold(a, "a").by_position(), hold(b, "b").by_position()
    for array, allowed in ((design.values, (2,)), (response.values, (1, 2))):
        if array.ndim not in allowed:
            raise LinAlgError(f"{array.ndim}-dimensional array given. Array must be two-dimensional")
    if len(design.values) != len(response.values):
        raise LinAlgError("Incompatible dimensions")
    scales = None if weights is None else hold(weights, "weights").by_position()
    if scales and scales.values.ndim > 1:
        raise ValueError("weights must be a scalar or 1-D; fastwls.solve takes weights for each response")
    problem = prepare(design, response, scales, None, Method())
    answer = solve_like_numpy(problem, rcond, ("a", "b", "weights"))

    real = "f" if problem.is_single else "d"
    dtype = real.upper() if problem.is_complex else real
    x = (answer.coef.T if problem.has_responses else answer.coef[0]).astype(dtype, order="C")
    residuals = answer.squares.astype(real, copy=False)
    if isinstance(b, np.matrix):
        x, residuals = np.matrix(x), np.matrix(residuals)
    return x, residuals, answer.rank, answer.singular.astype(real, copy=False)


def is_for_numpy(**arguments: Any) -> bool:
    """Whether an argument is a quantity, whose own library gives NumPy's result its units.

    NumPy would drop a mask, so a call with one stays here, where its units are refused.
    """
    given = {name: value for name, value in arguments.items() if value is not None}
    return any(map(is_quantity, given.values())) and not any(
        np.any(getattr(value, "mask", False)) if is_quantity(value) else hold(value, name).mask is not None
        for name, value in given.items()
    )


def solve_like_numpy(
    problem: Problem,
    rcond: float | None,
    names: tuple[str, str, str],
    detail: Detail = Detail.NORMS,
    *,
    unit_columns: bool = False,
) -> Answer:
    """Solve with a leading response axis. A response that is not finite gives NaN, as in NumPy."""
    X, y, weights = problem[:3]
    is_complex, k = problem.is_complex, len(y) if problem.has_responses else 1
    # The rank and the singular values need some response, and are returned once. So a row that is masked in
    # one response leaves them all.
    y = y.reshape(k, X.shape[-2]) if k else np.zeros((1, X.shape[-2]))
    anywhere = None
    if weights is not None and weights.ndim == 2:
        weights, anywhere = weights.min(axis=0), weights.max(axis=0)

    def attempt(responses: Array, weights: Array | None = weights) -> tuple[tuple[Any, ...], Array, bool]:
        real = embed(Problem(X, responses, weights))[:3] if is_complex else (X, responses, weights)
        return _core.solve_like_numpy(*real, rcond, unit_columns, is_complex, detail)

    try:
        fields, singular, cut = attempt(y)
    except _core.InvalidValue:
        spoilt = (~np.isfinite(y) & (Problem(X, y, weights).plain_weights() != 0)).any(axis=-1)
        try:
            fields, singular, cut = attempt(np.where(spoilt[:, None], 0, y))
        except _core.InvalidValue:
            error = explain(problem._replace(y=np.zeros(problem.y.shape)), names, can_drop=False)
            raise LinAlgError(str(error)) from None
        for field in (fields[0], fields[3])[: detail + 1]:
            field[spoilt] = np.nan
    results = Results._make(fields)
    if anywhere is not None and results.rank.item(0) < X.shape[-1] * (1 + is_complex):
        usable = np.where(
            np.isfinite(X).all(axis=-1).ravel() & (anywhere > 0) & (anywhere < np.inf), anywhere, 0
        )
        if results.rank.item(0) < Results._make(attempt(np.zeros(y.shape), usable)[0]).rank.item(0):
            raise LinAlgError(
                f"the rows that are masked in no column of {names[1]} do not determine the coefficients; "
                "fastwls.solve gives each response its own rows"
            )
    if cut:
        warn(_CUT_COLUMN, RankWarning)

    coef, rank, nobs = results.coef[:k], results.rank.item(0), results.nobs.item(0)
    if nobs == 0:
        coef[...] = 0
    if is_complex:
        coef, rank, nobs, singular = coef.view(complex), (rank + 1) // 2, nobs // 2, singular[::2].copy()
    squares = np.empty(0)
    if results.norm is not None and nobs > rank == X.shape[-1]:
        with np.errstate(over="ignore"):
            squares = np.ldexp(results.norm[:k], results.exponent[:k]) ** 2
    return Answer(coef, squares, np.int32(rank), singular, nobs, results)
