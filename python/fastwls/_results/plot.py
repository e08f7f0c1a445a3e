"""Residual diagnostics."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import require
from .._inference.distributions import normal_quantile
from .._native import Array
from .statistics import Statistics

_GRID = 300  # cells along each side of a panel; a crowded cell draws one point
_MOST_POINTS = 5000
_ACCENT = "C3"


def plot(fit: Statistics) -> Any:
    state = fit._state
    present = state.sample.weights > 0
    if np.ndim(state.results.rank):
        raise ValueError(
            "plot() draws a single fit, but this has several members or responses; "
            "fit the one to see by itself"
        )
    pyplot = require("matplotlib.pyplot", "plot")
    X, y = state.sample.observed.X, state.sample.observed.y[present]
    first = X[present.argmax()]
    varying = [j for j in range(X.shape[1]) if (X[:, j] != first[j])[present].any()]

    layout = [["residuals", "quantiles"], ["spread", "leverage"]]
    if len(varying) == 1:
        layout.insert(0, ["data", "data"])
    figure, panels = pyplot.subplot_mosaic(layout, figsize=(9, 3.2 * len(layout)), layout="constrained")
    with np.errstate(all="ignore"):
        fitted, standardized = fit.fitted[present], state.standardized[present]

    _scatter(
        panels["residuals"],
        fitted,
        fit.weighted_resid[present],
        "Residuals against fitted",
        "fitted value",
        "weighted residual",
    )
    _scatter(
        panels["spread"],
        fitted,
        np.sqrt(np.abs(standardized)),
        "Scale-location",
        "fitted value",
        "√|standardised residual|",
    )
    _scatter(
        panels["leverage"],
        fit.leverage[present],
        standardized,
        "Residuals against leverage",
        "leverage",
        "standardised residual",
    )
    ordered = np.sort(standardized[np.isfinite(standardized)])
    expected = normal_quantile((np.arange(len(ordered)) + 0.5) / max(1, len(ordered)))
    _scatter(panels["quantiles"], expected, ordered, "Normal Q-Q", "normal quantile", "standardised residual")
    panels["quantiles"].axline((0, 0), slope=1, color=_ACCENT, linewidth=1)
    for name in ("residuals", "leverage"):
        panels[name].axhline(0, color=_ACCENT, linewidth=1)

    if len(varying) == 1:
        panel, x = panels["data"], X[present, varying[0]].astype(float)
        _scatter(panel, x, y, "Data and fit", fit.names[state.model.intercept + varying[0]], "y")
        grid = np.tile(first.astype(float), (200, 1))
        along = grid[:, varying[0]] = np.linspace(x.min(), x.max(), len(grid))
        panel.plot(along, fit.predict(grid), color=_ACCENT, label="fit")
        panel.fill_between(
            along,
            *fit.predict_interval(grid).T,
            color=_ACCENT,
            alpha=0.2,
            linewidth=0,
            label="95% band for the mean",
        )
        panel.legend(loc="upper left" if fit.coef[state.model.intercept + varying[0]] > 0 else "upper right")
    return figure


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
