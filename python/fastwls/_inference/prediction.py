"""New rows for a fit: their coercion, their means and their own variance."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from .._data.absorbed import Absorbed
from .._data.groups import Groups
from .._errors import first_index
from .._input.arrays import coerce
from .._input.axes import LABELS, Known, KnownAxes, meet, meet_units, roles_of
from .._input.coerced import filled, unmasked
from .._input.companions import as_new_rows
from .._input.labels import find_known, number_labels
from .._input.problem import Problem, meet_weights
from .._input.shapes import as_matrix
from .._input.sparse import SparseDesign, refuse_sparse
from .._native import Array
from .absorbed_prediction import find_levels
from .state import FitState

_BLOCK_VALUES = 2**22  # of padded rows at a time: 32 MB


class NewRows:
    """Every member predicts every row."""

    def __init__(self, state: FitState, X: Any) -> None:
        model, coef = state.model, state.results.coef
        given = as_new_rows(X, model.names)
        rows, expected = as_matrix(filled(given, "X"), "X"), coef.shape[-1] - model.intercept
        if rows.shape[-1] != expected:
            besides = " besides its intercept" * model.intercept
            remedy = "; a 1-D X is one column, so pass X[None] for one row" * (given.values.ndim == 1)
            raise ValueError(f"X has {rows.shape[-1]} columns, but the fit used {expected}{besides}{remedy}")
        batch = coef.shape[: -1 - model.has_responses]
        if rows.ndim > 2 and any(
            a != b and 1 not in (a, b) for a, b in zip(rows.shape[-3::-1], batch[::-1], strict=False)
        ):
            raise ValueError(f"the leading axes of X {rows.shape} do not broadcast with the fit's {batch}")

        self.state, self.given = state, given
        if given.axes or given.units:
            self._meet_axes()
        self.rows = rows[..., None, :, :] if model.has_responses else rows

    @cached_property
    def mean(self) -> Array:
        coef, intercept = self.state.results.coef, self.state.model.intercept
        slopes: Array = (self.rows @ coef[..., intercept:, None])[..., 0]
        return slopes + coef[..., :1] if intercept else slopes

    def by_row(self, values: Any) -> Any:
        """Arrange one value for each member so that it broadcasts with `mean`."""
        return values[..., None] if type(values) is np.ndarray else values

    def as_problem(self) -> Problem:
        """Return the shape and the labels that an argument with a label for each new row must have."""
        axes = meet({}, self.given.axes, roles_of(self.given.values.ndim, "rows", "columns"), "X")
        return Problem(self.rows, np.broadcast_to(0.0, self.rows.shape[-2]), None, axes=axes or None)

    def _meet_axes(self) -> KnownAxes:
        """Check the labels of X against the fit's, and return both.

        The rows are new, and the columns' labels have been matched; every other axis is the fit's own.
        """
        fitted = self.state.given.known_axes or {}
        known = {
            (role, key): Known("the fit", found.value)
            for (role, key), found in fitted.items()
            if role != "rows" and (role, key) != ("columns", LABELS)
        }
        known = meet_units(known, self.given.units, "columns", "X")
        return meet(known, self.given.axes, roles_of(self.given.values.ndim, "rows", "columns"), "X")

    def mean_deviation(self) -> Array:
        blocks = self.rows.row_blocks() if isinstance(self.rows, SparseDesign) else [self.rows]
        return np.concatenate(
            [self.state.covariance.deviations(self.state.design(rows)) for rows in blocks], axis=-1
        )

    def observation_deviation(self, weights: Any, sigma: Any) -> Array:
        unit = self.by_row(np.ldexp(self.state.deviation, self.state.with_norms.exponent))
        deviation: Array = np.hypot(self.mean_deviation(), unit * self._sigma(weights, sigma))
        return deviation

    def _sigma(self, weights: Any, sigma: Any) -> Any:
        model, shape = self.state.model, self.mean.shape
        if weights is None and sigma is None:
            if model.is_weighted and not model.frequency:
                raise ValueError(
                    "the fit was weighted, so a new observation needs its own weights= or sigma="
                )
            return 1.0
        if weights is not None and sigma is not None:
            raise ValueError("give weights or sigma, not both")
        name, rule = ("weights", "finite and non-negative") if sigma is None else ("sigma", "positive")
        given = coerce(weights if sigma is None else sigma, name)
        per_response = model.has_responses and given.values.ndim == len(shape)
        given, known = meet_weights(self._meet_axes(), given, name, per_response=per_response)
        if sigma is not None:
            meet_units(known, given.units, "responses", name)
        values = unmasked(given, name).astype(float)
        valid = (values >= 0) & (values < np.inf) if sigma is None else values > 0
        if not valid.all():
            raise ValueError(f"{name} must be {rule}, but holds {values[first_index(~valid)]}")
        if model.has_responses and values.ndim:
            values = values.swapaxes(-1, -2) if per_response else values[..., None, :]
        broadcasts = all(1 in (a, b) or a == b for a, b in zip(values.shape[::-1], shape[::-1], strict=False))
        if values.ndim > len(shape) or values.shape[-1:] not in ((), shape[-1:]) or not broadcasts:
            raise ValueError(
                f"{name} has shape {given.values.shape}; expected a scalar or {shape[-1]} values"
            )
        return values**-0.5 if sigma is None else values


class NewRowsInGroups(NewRows):
    """Each row is predicted by its own group, and is NaN if its label is null."""

    def __init__(self, state: FitState, X: Any, by: Any, groups: Groups) -> None:
        refuse_sparse(X, "predict with by=")
        super().__init__(state, X)
        if self.given.values.ndim > 2:
            raise ValueError(
                f"with by=, X has one row for each label, but its shape is {self.given.values.shape}"
            )
        self.members = groups.members
        self.codes = find_known(
            number_labels(by, "by", self.as_problem()), groups.labels, groups.titles, "by"
        )
        self.design = state.design(self.rows.reshape(self.rows.shape[-2:]))

    @cached_property
    def mean(self) -> Array:
        mean: Array = np.einsum("...ji,ij->...i", self.by_row(self.state.results.coef), self.design)
        return mean

    def by_row(self, values: Any) -> Any:
        if np.ndim(values) == 0:
            return values
        return np.where(self.codes < 0, np.nan, np.moveaxis(values[self.codes], 0, -1))

    def mean_deviation(self) -> Array:
        """A batch holds each group's next few rows, padded with zeros."""
        rows = np.flatnonzero(self.codes >= 0)
        rows = rows[np.argsort(self.codes[rows], kind="stable")]
        groups, p = self.codes[rows], self.design.shape[1]
        place = np.arange(len(rows)) - np.searchsorted(groups, groups)
        longest = place.max(initial=0) + 1
        width = min(longest, max(1, _BLOCK_VALUES // (self.members * p)))
        deviations = np.full(self.mean.shape, np.nan)
        for first in range(0, longest, width):
            here = place // width == first // width
            batch = np.zeros((self.members, width, p))
            batch[groups[here], place[here] - first] = self.design[rows[here]]
            found = self.state.covariance.deviations(
                batch[:, None] if self.state.model.has_responses else batch
            )
            deviations[..., rows[here]] = found[groups[here], ..., place[here] - first].T
        return deviations


class NewRowsWithEffects(NewRows):
    """Each row has its own absorbed effects added, and is NaN if the data do not determine their sum."""

    def __init__(self, state: FitState, X: Any, by: Any, data: Absorbed) -> None:
        refuse_sparse(X, "predict after absorb")
        super().__init__(state, X)
        if self.given.values.ndim > 2:
            raise ValueError(f"after absorb, X must be 2-D, but its shape is {self.given.values.shape}")
        self.data, self.codes = data, find_levels(data.factors, by, self.as_problem())

    @cached_property
    def mean(self) -> Array:
        return self.data.predict(self.state.results.coef, self.rows.reshape(self.rows.shape[-2:]), self.codes)

    def mean_deviation(self) -> Array:
        raise ValueError(
            "predict_interval does not apply after absorb, whose effects have no standard errors"
        )


def new_rows(state: FitState, X: Any, by: Any) -> NewRows:
    if isinstance(state.source, Absorbed):
        return NewRowsWithEffects(state, X, by, state.source)
    if by is None:
        return NewRows(state, X)
    if not isinstance(state.source, Groups):
        raise ValueError("by= gives each new row's group, but this fit has no groups")
    return NewRowsInGroups(state, X, by, state.source)
