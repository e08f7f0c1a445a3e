"""A design that is factored once, for responses that come later."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._errors import report_rank
from .._input.arrays import coerce, coerce_design
from .._input.axes import meet, meet_units
from .._input.coerced import CoercedArray
from .._input.dtypes import is_float32
from .._input.messages import explain
from .._input.problem import Problem, prepare, row_roles
from .._input.shapes import as_matrix, check_shapes
from .._input.side_conditions import with_side_conditions
from .._input.sparse import SparseDesign, read_sparse
from .._native import Array, Detail, SolveOptions
from .members import solve_members
from .real_form import embed
from .solve import moderating_exponent


def design_problem(X: Any, weights: Any, sigma: Any, ridge: Any, penalty: Any) -> Problem:
    """Return the problem with a response of zeros, in arrays that the caller cannot change."""
    design = coerce_design(X)
    shape = as_matrix(design.values, "X").shape
    if len(shape) > 2:
        raise ValueError(
            f"X has shape {shape}, but factor takes one design, (n, p); "
            "factor each member, or pass the batch to solve"
        )
    scales = {"weights": weights, "sigma": sigma}
    for name, given in scales.items():
        if given is not None:
            scales[name] = array = coerce(given, name)
            if array.values.ndim > 1:
                raise ValueError(
                    f"{name} has shape {array.values.shape}, but factor takes one value for each row, "
                    f"({shape[0]},), which all responses share"
                )
    zeros = np.broadcast_to(0.0, shape[:1])
    problem = prepare(
        design, zeros, scales["weights"], scales["sigma"], SolveOptions(sigma=sigma is not None)
    )
    return with_side_conditions(problem, ridge, penalty).copy()


class FactoredDesign:
    """Keeps the arrays of a `design_problem`. Raises if they are invalid, but does not warn of the rank."""

    def __init__(self, problem: Problem) -> None:
        try:
            self.core = _factored(problem)
        except _core.InvalidValue:
            if (
                problem.options.side
                or problem.weights is None
                or not (exponent := moderating_exponent(problem))
            ):
                raise explain(problem, can_drop=False) from None
            problem = problem._replace(weights=np.asarray(np.ldexp(problem.weights, -exponent)))
            self.core = FactoredDesign(problem).core
        self.problem = problem
        self.rank = self._in_columns(self.core.rank, problem)

    def solve(self, y: Any) -> Array:
        response, kept = coerce(y, "y"), self.problem
        values = response.values
        if values.ndim > 2 or values.shape[:1] != kept.y.shape:
            check_shapes(kept.X.shape, values.shape, (), "weights")
        if response.axes:
            meet(kept.known_axes, response.axes, row_roles(values.ndim, values.ndim == 2), "y")
        meet_units(kept.known_axes, response.units, "responses", "y")

        if response.mask is not None and response.mask[kept.plain_weights() > 0].any():
            coef = self._solve_afresh(self._with_response(response))
        else:
            coef = self._solve_kept(values)
        if coef is None:
            raise explain(self._with_response(response), can_drop=False)
        if is_float32(kept.X) and is_float32(values):
            return coef.astype(np.complex64 if coef.dtype.kind == "c" else np.float32)
        return coef

    def _with_response(self, response: CoercedArray) -> Problem:
        kept = self.problem
        weights, sigma = (None, kept.weights) if kept.options.sigma else (kept.weights, None)
        return prepare(CoercedArray(kept.X), response, weights, sigma, kept.options)

    def _solve_kept(self, y: Array) -> Array | None:
        """Return None if y is invalid."""
        if self.problem.is_complex:
            coef = self.core.solve(np.concatenate([y.real, y.imag], dtype=float))
            return None if coef is None else coef.T.view(complex).T
        if y.dtype.kind != "c":
            return self.core.solve(y)
        # A real design acts on the two parts separately.
        parts = np.ascontiguousarray(y if y.ndim == 2 else y[:, None], complex).view(float)
        if (coef := self.core.solve(parts)) is None:
            return None
        return np.ascontiguousarray(coef).view(complex).reshape(len(coef), *y.shape[1:])

    def _solve_afresh(self, problem: Problem) -> Array | None:
        """Masked values leave a response with rows of its own. Warns only if that lowers the rank."""
        try:
            results = solve_members(embed(problem) if problem.is_complex else problem, Detail.COEFFICIENTS)
        except _core.InvalidValue:
            return None
        rank = self._in_columns(results.rank, problem)
        if np.any(rank < self.rank) or not np.all(results.nobs):
            report_rank(rank, results.nobs, problem.columns)
        coef: Array = results.coef.view(complex) if problem.is_complex else results.coef
        return coef.T

    @staticmethod
    def _in_columns(rank: Any, problem: Problem) -> Any:
        """The real form has two columns for each complex one."""
        return rank - rank // 2 if problem.is_complex else rank


def _factored(problem: Problem) -> _core.KeptDesign:
    real = embed(problem) if problem.is_complex else problem
    X: Any = real.X
    if isinstance(X, SparseDesign):
        real = real.with_options(epsilon=real.column_epsilon)
        X = read_sparse(replace(X, data=X.data.astype(float, copy=False)).matrix().tocsr())
    return _core.KeptDesign(X, real.y, real.weights, real.options)
