"""`prepare_taken`: a problem whose members each take some rows of one X and y."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._native import Array, SolveOptions
from .axes import DIMENSION, KnownAxes, meet, meet_units, roles_of
from .coerced import CoercedArray
from .indices import at_rows, coerce_indices, require_in_range
from .problem import Problem, coerce_weights, meet_weights, prepare, weights_or_sigma
from .sparse import SparseDesign, read_sparse


def prepare_taken(X: Any, y: Any, weights: Any, sigma: Any, rows: Any, options: SolveOptions) -> Problem:
    """As `prepare` would for X[rows] and y[rows]. X gains the batch's axes, each of length 1."""
    name, weights = weights_or_sigma(weights, sigma, options)
    table = prepare(X, y, None, None, options._replace(sigma=False))
    if table.is_batch:
        raise ValueError(
            f"X has {table.X.ndim - table.has_responses} dimensions, but with rows it must be (n, p) or "
            "(n,); the leading axes of rows make the batch"
        )
    count = table.y.shape[-1]
    indices = coerce_indices(rows, count)
    # The table's row labels say nothing about the places within a member.
    axes = {key: known for key, known in table.known_axes.items() if key[0] != "rows"}
    axes = meet(axes, _by_place(indices, -1).axes, roles_of(indices.values.ndim, "rows"), "rows")

    absent = [] if indices.mask is None else [_laid_out(indices.mask, table)]
    taken = _laid_out(indices.values, table)
    if weights is not None:
        weights, mask, axes = _weights(coerce_weights(weights, name), name, indices.values.shape, table, axes)
        absent += [] if mask is None else [mask]
    if table.weights is not None:  # it is 0 where X or y is masked
        require_in_range(indices.values, count)
        absent.append(at_rows(table.weights == 0, taken, count))

    design: Any = table.X
    if isinstance(design, SparseDesign) and not design.by_rows:  # each row would cost a search in each column
        design = read_sparse(design.matrix().tocsr())
    ndim = max(taken.ndim, np.ndim(weights))
    problem = table._replace(
        X=design.reshape((1,) * (ndim - 1) + design.shape[-2:]),
        weights=weights,
        options=table.options._replace(sigma=options.sigma),
        labels=None,
        axes=axes or None,
        rows=taken,
    )
    for flags in absent:
        problem = problem.without(flags)
    return problem


def _laid_out(array: Array, table: Problem) -> Array:
    """Give an array (..., m) the response axis, if there is one."""
    return array[..., None, :] if table.has_responses and array.ndim else array


def _by_place(array: CoercedArray, axis: int) -> CoercedArray:
    """Keep only the dimension's name along a member's rows: columns i1 and w1 are the same neighbour's."""
    if not array.axes:
        return array
    axes = list(array.axes)
    axes[axis] = {key: value for key, value in axes[axis].items() if key == DIMENSION}
    return array._replace(axes=tuple(axes))


def _weights(
    given: CoercedArray, name: str, shape: tuple[int, ...], table: Problem, axes: KnownAxes
) -> tuple[Array, Array | None, KnownAxes]:
    """Return the weights for indices of this `shape`, their mask, and the known axes with theirs."""
    per_response = table.has_responses and given.values.ndim == len(shape) + 1
    _check_shape(given.values.shape, name, shape, table.y.shape[0] if per_response else None)
    if given.axes:
        given, axes = meet_weights(axes, _by_place(given, -1 - per_response), name, per_response=per_response)
    if name == "sigma":
        axes = meet_units(axes, given.units, "responses", name)

    def rows_last(array: Array) -> Array:
        array = array.swapaxes(-1, -2) if per_response else _laid_out(array, table)
        return np.broadcast_to(array, (*array.shape[:-1], shape[-1])) if array.shape[-1:] == (1,) else array

    return rows_last(given.values), None if given.mask is None else rows_last(given.mask), axes


def _check_shape(weights: tuple[int, ...], name: str, rows: tuple[int, ...], responses: int | None) -> None:
    found = f"{name} has shape {weights} and rows has shape {rows}"
    if responses is not None:
        if weights[-2:] != (rows[-1], responses):
            raise ValueError(
                f"{found}: with one more axis than rows, expected a column for each of the {responses} "
                f"responses, or pass rows[None] for a batch of {name}"
            )
        weights = weights[:-1]
    # A column (m, 1) beside one list of rows is far likelier a slip than a batch of m scalars.
    if weights and weights[-1] != rows[-1] and (weights[-1] != 1 or len(weights) > len(rows)):
        raise ValueError(
            f"{found}: expected one value for each index in rows; "
            f"if you have one for each row of X, pass {name}[rows]"
        )
    try:
        np.broadcast_shapes(weights[:-1], rows[:-1])
    except ValueError:
        raise ValueError(f"{found}: their leading (batch) axes do not broadcast") from None
