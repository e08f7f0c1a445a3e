"""Residual diagnostics."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.absorbed import Absorbed
from .._errors import require
from .._inference.distributions import normal_quantile
from .._input.sparse import SparseDesign
from .._native import Array
from .statistics import Statistics

_GRID = 300  # cells along each side of a panel; a crowded cell draws one point
_MOST_POINTS = 5000  # in a panel that draws them all
_CURVE_POINTS = 200
_ACCENT = "C3"


def plot(fit: Statistics) -> Any:
    state = fit._state
    present = state.data.weights > 0
    if np.ndim(state.results.rank):
        raise ValueError(
            "plot() draws a single fit, but this has several members or responses; "
            "fit the one to see by itself"
        )
    pyplot = require("matplotlib.pyplot", "plot")
    X = state.data.observed.X
    varying = []
    if not isinstance(X, SparseDesign) and not isinstance(
        state.data, Absorbed
    ):  # effects make it many curves
        first = X[present.argmax()]
        varying = [j for j in range(X.shape[1]) if (X[:, j] != first[j])[present].any()]

    layout = [["residuals", "quantiles"], ["scale", "leverage"]]
    if len(varying) == 1:
        layout.insert(0, ["data", "data"])
    figure, panels = pyplot.subplot_mosaic(layout, figsize=(9, 3.2 * len(layout)), layout="constrained")
    _draw_residuals(panels, fit, present)
    if len(varying) == 1:
        _draw_curve(panels["data"], fit, present, *varying)
    return figure


def _draw_residuals(panels: dict[str, Any], fit: Statistics, present: Array) -> None:
    with np.errstate(all="ignore"):
        fitted, standardized = fit.fitted[present], fit._diagnostics.standardized[present]
    weighted, leverage = fit.weighted_resid[present], fit.leverage[present]
    size, ordered = np.sqrt(np.abs(standardized)), np.sort(standardized[np.isfinite(standardized)])
    expected = normal_quantile((np.arange(len(ordered)) + 0.5) / max(1, len(ordered)))
    label = "standardised residual"
    _scatter(
        panels["residuals"], fitted, weighted, "Residuals against fitted", "fitted value", "weighted residual"
    )
    _scatter(panels["scale"], fitted, size, "Scale-location", "fitted value", f"√|{label}|")
    _scatter(panels["leverage"], leverage, standardized, "Residuals against leverage", "leverage", label)
    _scatter(panels["quantiles"], expected, ordered, "Normal Q-Q", "normal quantile", label)
    panels["quantiles"].axline((0, 0), slope=1, color=_ACCENT, linewidth=1)
    for name in ("residuals", "leverage"):
        panels[name].axhline(0, color=_ACCENT, linewidth=1)


def _draw_curve(panel: Any, fit: Statistics, present: Array, column: int) -> None:
    """Draw the data and the fit along the one column that varies."""
    observed, term = fit._state.data.observed, fit._state.model.intercept + column
    x = observed.X[present, column].astype(float)
    _scatter(panel, x, observed.y[present], "Data and fit", fit.names[term], "y")
    grid = np.tile(observed.X[present.argmax()].astype(float), (_CURVE_POINTS, 1))
    along = grid[:, column] = np.linspace(x.min(), x.max(), len(grid))
    low, high = Statistics.predict_interval(fit, grid).T
    panel.plot(along, Statistics.predict(fit, grid), color=_ACCENT, label="fit")
    panel.fill_between(along, low, high, color=_ACCENT, alpha=0.2, linewidth=0, label="95% band for the mean")
    panel.legend(loc="upper left" if fit.coef[term] > 0 else "upper right")


def _scatter(panel: Any, x: Array, y: Array, title: str, x_label: str, y_label: str) -> None:
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[finite].astype(float), y[finite].astype(float)
    crowded = len(x) > _MOST_POINTS
    if crowded:
        # Thinning by cell, unlike sampling, keeps every outlier.
        column, row = (
            ((values - values.min()) / (np.ptp(values) or 1) * (_GRID - 1)).astype(np.intp)
            for values in (x, y)
        )
        chosen = np.full(_GRID * _GRID, -1)
        chosen[column * _GRID + row] = np.arange(len(x))
        x, y = x[chosen[chosen >= 0]], y[chosen[chosen >= 0]]
    panel.plot(x, y, "o", markersize=1.5 if crowded else 4, markeredgewidth=0, alpha=0.7, rasterized=crowded)
    panel.set_title(title)
    panel.set_xlabel(x_label, parse_math=False)
    panel.set_ylabel(y_label)
