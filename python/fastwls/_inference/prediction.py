"""New rows for a fit: their coercion, their means and their own variance."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import first_index
from .._input.arrays import coerce
from .._input.axes import LABELS, Known, KnownAxes, meet, meet_units, roles_of
from .._input.coerced import filled, unmasked
from .._input.companions import as_new_rows
from .._input.problem import meet_weights
from .._input.shapes import as_matrix
from .._input.sparse import SparseDesign
from .._native import Array
from .state import FitState


class NewRows:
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
        self.mean: Array = (self.rows @ coef[..., model.intercept :, None])[..., 0]
        if model.intercept:
            self.mean += coef[..., :1]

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
        unit = np.expand_dims(np.ldexp(self.state.deviation, self.state.with_norms.exponent), -1)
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
