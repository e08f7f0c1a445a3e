"""Ridges, penalties, bounds and equalities, matched to a problem's columns and members."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._errors import first_index, subscript
from .._native import Array, SideConditions
from .arrays import coerce
from .axes import DIMENSION, LABELS, Role, labels_in, meet, roles_of
from .coerced import CoercedArray, refuse_mask
from .dtypes import epsilon_of
from .problem import Problem
from .sparse import is_scipy_sparse, made_dense


def with_side_conditions(
    problem: Problem, ridge: Any = 0.0, penalty: Any = None, bounds: Any = None, constraints: Any = None
) -> Problem:
    """Return the problem with `options.side` set, and with y broadcast to any batch that they lengthen.

    With an intercept, an argument that has an entry for each column of X spares it. Arrays are complex only
    if the problem is, and `real_form.embed` then makes them real.
    """
    no_ridge = type(ridge) is float and ridge == 0
    if no_ridge and penalty is None and bounds is None and constraints is None:
        return problem
    if problem.options.rcond is not None and (bounds is not None or constraints is not None):
        raise ValueError("rcond cannot be combined with bounds or constraints")
    reader = _Reader(problem)
    side = SideConditions(
        None if no_ridge else reader.ridge(ridge),
        None if penalty is None else reader.penalty(penalty),
        *((None, None) if bounds is None else reader.bounds(bounds)),
        *(() if constraints is None else reader.equalities(constraints)),
    )
    return reader.laid_out(side)


def _pair(given: Any, name: str, form: str) -> tuple[Any, Any]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise ValueError(f"{name} must be a pair {form}")
    return given[0], given[1]


def _require(holds: Array, values: Array, name: str, rule: str) -> None:
    if not holds.all():
        index = first_index(~holds)
        raise ValueError(f"{subscript(name, index)} is {values[index]}; it must be {rule}")


class _Reader:
    """Each method returns arrays whose leading axes broadcast with the problem's members."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.members = problem.row_shape[:-1]

    def ridge(self, given: Any) -> Array | None:
        values = self._for_columns(self._real(given, "ridge"), "ridge", 0.0)
        _require(
            np.isfinite(values.given) & (values.given >= 0), values.given, "ridge", "finite and non-negative"
        )
        return values.ordered if values.ordered.any() else None

    def penalty(self, given: Any) -> Array | None:
        array = self._matrix(given, "penalty")
        if array.values.ndim != 2:
            raise ValueError(
                f"penalty has shape {array.values.shape}; expected a matrix with a column for each of X's"
            )
        matrix = self._columns_in_order(array, "penalty", 0.0)
        return matrix if matrix.any() else None

    def bounds(self, given: Any) -> tuple[Array | None, Array | None]:
        if hasattr(given, "lb"):  # scipy.optimize.Bounds, which keeps a scalar as one entry
            given = [side[0] if np.shape(side) == (1,) else side for side in (given.lb, given.ub)]
        sides = []
        for j, side, none in zip(
            (0, 1), _pair(given, "bounds", "(low, high)"), (-np.inf, np.inf), strict=True
        ):
            name = f"bounds[{j}]"
            values = self._for_columns(self._real(none if side is None else side, name), name, none)
            _require(
                ~np.isnan(values.given),
                values.given,
                name,
                "a number; for no bound write -inf or inf, not None",
            )
            sides.append(values.ordered)
        low, high = sides
        if low.ndim == high.ndim == 1 and (empty := (low > high) | (low == np.inf) | (high == -np.inf)).any():
            j = int(np.argmax(empty))
            raise ValueError(f"bounds leave coefficient {j} no value: low is {low[j]} and high is {high[j]}")
        if (low == -np.inf).all() and (high == np.inf).all():
            return None, None
        if self.problem.is_complex:
            raise TypeError("bounds need real coefficients, but X or y is complex")
        return low, high

    def equalities(self, given: Any) -> tuple[Array | None, Array | None, float]:
        given_matrix, given_target = _pair(given, "constraints", "(C, d), for C @ b == d")
        left, right = (
            self._matrix(given_matrix, "constraints[0]"),
            self._matrix(given_target, "constraints[1]"),
        )
        matrix = np.atleast_2d(self._columns_in_order(left, "constraints[0]", 0.0))
        self._join(left, "constraints[0]", 2)
        rows = matrix.shape[-2]
        labels = left.labels_along(-2) if left.values.ndim > 1 else None
        target = self._target(right, rows, labels)
        epsilon = max(
            epsilon_of(part.values.dtype) if part.epsilon is None else float(part.epsilon.max(initial=0))
            for part in (left, right)
        )
        return (self._spanning_responses(matrix, 2), target, epsilon) if rows else (None, None, epsilon)

    def laid_out(self, side: SideConditions) -> Problem:
        problem = self.problem
        if self.members != problem.row_shape[:-1]:
            problem = problem._replace(y=np.broadcast_to(problem.y, (*self.members, problem.y.shape[-1])))
        own_axes = {"ridge": 1, "penalty": 2, "low": 1, "high": 1, "matrix": 2, "target": 1}
        arrays: dict[str, Any] = {
            name: self._contiguous(values, axes)
            for name, axes in own_axes.items()
            if (values := getattr(side, name)) is not None
        }
        return problem.with_options(side=side._replace(**arrays)) if arrays else problem

    def _target(self, array: CoercedArray, rows: int, labels: Any) -> Array:
        """As for y, one with as many axes as X has a column for each response."""
        name, problem = "constraints[1]", self.problem
        if array.values.ndim == 0:
            return np.full(rows, array.values)
        per_response = problem.has_responses and array.values.ndim == problem.X.ndim - 1
        if per_response:
            if array.values.shape[-1] not in (1, problem.y.shape[-2]):
                raise ValueError(
                    f"{name} has shape {array.values.shape}; expected a column for each of the "
                    f"{problem.y.shape[-2]} responses"
                )
            array = array.matched(labels_in(problem.known_axes, "responses"), name, "responses")
            axes = (*array.axes[:-2], *array.axes[:-3:-1])
            array = CoercedArray(array.values.swapaxes(-1, -2), axes=axes)
        if array.values.shape[-1] != rows:
            raise ValueError(
                f"{name} has {array.values.shape[-1]} rows; expected a scalar, or one for each of the "
                f"{rows} rows of constraints[0]"
            )
        self._join(array, name, 1 + per_response)
        values = array.matched(labels, name, "constraints").values
        return values if per_response else self._spanning_responses(values, 1)

    def _real(self, given: Any, name: str) -> CoercedArray:
        array = _unmasked(given, name)
        if array.values.dtype.kind == "c":
            raise ValueError(f"{name} must be real, but is complex")
        return array

    def _matrix(self, given: Any, name: str) -> CoercedArray:
        """A sparse one is no larger when dense than the factor is."""
        if is_scipy_sparse(given):
            if name != "constraints[1]":
                self._require_columns(given.shape, name)
            given = made_dense(given, name)
        array = _unmasked(given, name) if self.problem.is_complex else self._real(given, name)
        _require(np.isfinite(array.values), array.values, name, "finite")
        return array

    def _for_columns(self, array: CoercedArray, name: str, spared: float) -> _Values:
        given = array.values
        if given.ndim == 0:
            array = CoercedArray(np.full(self.problem.X.shape[-1], given))
        ordered = self._columns_in_order(array, name, spared)
        self._join(array, name, 1)
        return _Values(given, self._spanning_responses(ordered, 1))

    def _require_columns(self, shape: tuple[int, ...], name: str) -> None:
        if shape[-1:] not in ((stored := self.problem.X.shape[-1],), (self.problem.columns,)):
            raise ValueError(f"{name} has shape {shape}; expected one entry for each of the {stored} columns")

    def _columns_in_order(self, array: CoercedArray, name: str, spared: float) -> Array:
        problem, shape, names = self.problem, array.values.shape, self.problem.names
        self._require_columns(shape, name)
        if shape[-1] > problem.X.shape[-1]:
            return array.matched(names and ("intercept", *names), name, "coefficients").values
        array = array.matched(names, name, "columns")
        if array.axes:
            coordinates = {
                key: value for key, value in array.axes[-1].items() if key not in (LABELS, DIMENSION)
            }
            meet(problem.known_axes, [coordinates], ["columns"], name)
        if not problem.options.intercept:
            return array.values
        return np.concatenate([np.full((*shape[:-1], 1), spared), array.values], axis=-1)

    def _join(self, array: CoercedArray, name: str, own_axes: int) -> None:
        """Check the axes before its own against the batch's, which it may lengthen but not add to."""
        leading, responses = array.values.shape[:-own_axes], self.problem.has_responses
        if not leading:
            return
        if len(leading) > len(self.members) - responses:
            raise ValueError(
                f"{name} has shape {array.values.shape}: only X opens a batch axis, so pass X[None] for each "
                "axis that they do not share"
            )
        try:
            self.members = np.broadcast_shapes(self.members, leading + (1,) * responses)
        except ValueError:
            batch = self.members[: len(self.members) - responses]
            raise ValueError(
                f"{name} has shape {array.values.shape}, whose leading axes do not broadcast with "
                f"those of the batch, {batch}"
            ) from None
        roles: tuple[Role, ...] = roles_of(len(leading))
        meet(self.problem.known_axes, array.axes[:-own_axes], roles, name)

    def _spanning_responses(self, values: Array, own_axes: int) -> Array:
        is_batch = values.ndim > own_axes and self.problem.has_responses
        return np.expand_dims(values, -1 - own_axes) if is_batch else values

    def _contiguous(self, values: Array, own_axes: int) -> Array:
        """Drop the last leading axes along which it is shared, and expand the others."""
        own = values.shape[-own_axes:]
        leading = (1,) * (len(self.members) + own_axes - values.ndim) + values.shape[:-own_axes]
        while leading and leading[-1] == 1:
            leading = leading[:-1]
        if leading:
            values = np.broadcast_to(values.reshape(*leading, *own), (*self.members[: len(leading)], *own))
        return np.array(values if leading else values.reshape(own), np.result_type(values, float), order="C")


class _Values(NamedTuple):
    given: Array  # as the caller indexes it
    ordered: Array


def _unmasked(given: Any, name: str) -> CoercedArray:
    array = coerce(given, name)
    refuse_mask(array, name)
    return array
