"""Replacements for `scipy.linalg.lstsq` and `scipy.optimize.nnls`. Neither needs SciPy."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._input.arrays import coerce
from ._input.coerced import CoercedArray
from ._input.messages import ArgumentNames, explain
from ._input.problem import Problem, prepare
from ._input.side_conditions import with_side_conditions
from ._native import Array, Detail, SolveOptions
from ._solving.lstsq import lstsq as lstsq_like_numpy
from ._solving.members import solve_members
from ._solving.real_form import embed

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

__all__ = ["lstsq", "nnls"]

_FLOAT32_CUTOFF = float(np.finfo(np.float32).eps)


def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    cond: float | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[Array, Any, Any, Array | None]:
    """Return ``(x, residues, rank, s)`` as `scipy.linalg.lstsq` does, for one problem or a batch.

    The answer is that of `fastwls.lstsq`, with `cond` as its `rcond`. Nothing is overwritten, and the driver
    decides only that "gelsy" returns no `residues` and no `s`.
    """
    if lapack_driver not in (None, "gelsd", "gelsy", "gelss"):
        raise ValueError(f'LAPACK driver "{lapack_driver}" is not found')
    design, response = coerce(a, "a"), coerce(b, "b")
    if design.values.ndim < 2:
        raise ValueError(f"Input array a should be 2D, but its shape is {design.values.shape}")
    rows = design.values.shape[-2]
    if response.values.shape[-2:][:1] != (rows,):
        raise ValueError(
            "Shape mismatch: a and b should have the same number of rows, "
            f"but their shapes are {design.values.shape} and {response.values.shape}"
        )
    dtype = _lapack_dtype(_dtype_of(a, design), _dtype_of(b, response))
    solver = _lstsq_batch if design.values.ndim > 2 or response.values.ndim > 2 else _lstsq_single
    x, residues, rank, s = solver(design, response, cond, check_finite, dtype)
    if lapack_driver == "gelsy" and design.values.size:
        return x, np.empty((*np.shape(rank), 0), dtype), rank, None
    return x, residues, rank, s


def nnls(A: ArrayLike, b: ArrayLike, *, maxiter: int | None = None) -> tuple[Array, float]:
    """Return the ``x >= 0`` that minimises ``|A @ x - b|``, and that norm, as `scipy.optimize.nnls` does.

    `maxiter` is ignored, since the solver always ends.
    """
    if plain := _core.nnls_plain(A, b):
        return plain

    design, response = coerce(A, "A"), coerce(b, "b")
    shape = response.values.shape
    if design.values.ndim != 2:
        raise ValueError(f"Expected a 2D array, but the shape of A is {design.values.shape}")
    if not shape or shape[1:] not in ((), (1,)):
        raise ValueError(f"Expected a 1D array, or 2D with one column, but the shape of b is {shape}")
    if len(design.values) != shape[0]:
        raise ValueError(f"Incompatible dimensions: A has {len(design.values)} rows, and b has {shape[0]}")
    problem = _problem(design, response)
    if problem.is_complex:
        raise TypeError("A and b must be real, since complex numbers have no sign")
    try:
        results = solve_members(with_side_conditions(problem, bounds=(0, None)), Detail.NORMS)
    except _core.InvalidValue:
        raise explain(problem, ArgumentNames(X="A", y="b"), can_drop=False) from None
    if not np.any(results.nobs):
        return np.zeros(problem.columns), 0.0
    norm = np.where(results.residual_norm > results.roundoff, results.residual_norm, 0)
    return results.coef.ravel(), np.ldexp(norm, results.exponent).item()


def _dtype_of(given: Any, array: CoercedArray) -> np.dtype[Any]:
    """Coercion widens small types, which LAPACK's choice depends on."""
    is_numeric = isinstance(given, np.ndarray) and given.dtype.kind in "biufc"
    dtype: np.dtype[Any] = (given if is_numeric else array.values).dtype
    return dtype


def _lapack_dtype(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """Return the narrowest of LAPACK's four types that holds these, or the widest if none does."""
    code = np.promote_types(np.promote_types(*dtypes), "f").char
    dtype: np.dtype[Any] = np.dtype({"g": "d", "G": "D"}.get(code, code))
    return dtype


def _bare(array: CoercedArray) -> Any:
    """Return the values alone if they say everything, since they then take the fast entry."""
    is_bare = array.mask is None and array.epsilon is None and array.values.dtype.kind != "c"
    return array.values if is_bare else array


def _lstsq_single(
    a: CoercedArray, b: CoercedArray, cond: float | None, check_finite: bool, dtype: np.dtype[Any]
) -> tuple[Array, Any, int, Array]:
    x, squares, rank, s = lstsq_like_numpy(_bare(a), _bare(b), cond)
    if check_finite and np.isnan(x if x.size else squares).any():  # it raises for a, but answers NaN for b
        raise explain(_problem(a, b), ArgumentNames(X="a", y="b"), can_drop=False)
    real = dtype.char.lower()
    # NumPy's default cut-off is float64's for every type, and SciPy's is that of the type. Follow SciPy's
    # where the rank rule confirms that columns are dependent, and not merely in other units.
    if real == "f" and cond is None and rank and s[rank - 1] <= _FLOAT32_CUTOFF * s[0] and _rank(a) < rank:
        x, squares, rank, s = lstsq_like_numpy(_bare(a), _bare(b), _FLOAT32_CUTOFF)
    if squares.size:
        residues = squares.astype(real, copy=False).reshape(x.shape[1:])[()]
    else:
        residues = np.empty(0, dtype)
    return x.astype(dtype, copy=False), residues, int(rank), s.astype(real, copy=False)


def _problem(a: CoercedArray, b: CoercedArray) -> Problem:
    return prepare(a.by_position(), b.by_position(), None, None, SolveOptions())


def _rank(a: CoercedArray) -> int:
    problem = _problem(a, CoercedArray(np.zeros(len(a.values))))
    rank: int = solve_members(embed(problem) if problem.is_complex else problem, Detail.COEFFICIENTS).rank
    return rank // 2 if problem.is_complex else rank


def _lstsq_batch(
    a: CoercedArray, b: CoercedArray, cond: float | None, check_finite: bool, dtype: np.dtype[Any]
) -> tuple[Array, Array, Array, Array]:
    """Members go one by one, since each has singular values and a cut-off of its own."""
    batch = np.broadcast_shapes(a.values.shape[:-2], b.values.shape[:-2])
    if not math.prod(batch):
        raise ValueError("`lstsq` does not support zero-size batches")
    answers = []
    for index in np.ndindex(batch):
        try:
            answers.append(_lstsq_single(_member(a, index), _member(b, index), cond, check_finite, dtype))
        except ValueError as error:
            raise type(error)(f"in member {index} of the batch, {error}") from None
    x, residues, rank, s = zip(*answers, strict=True)
    fullest = max(residues, key=np.size)
    residues = tuple(part if part.size else np.full_like(fullest, np.nan) for part in residues)

    def stacked(parts: tuple[Any, ...]) -> Array:
        return np.reshape(parts, batch + np.shape(parts[0]))

    return stacked(x), stacked(residues), stacked(rank), stacked(s)


def _member(array: CoercedArray, index: tuple[int, ...]) -> CoercedArray:
    own = array.values.shape[:-2]
    at = tuple(i % size for i, size in zip(index[len(index) - len(own) :], own, strict=True))
    mask = None if array.mask is None or not array.mask[at].any() else array.mask[at]
    return CoercedArray(array.values[at], mask, epsilon=array.epsilon)
