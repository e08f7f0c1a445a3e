"""What crosses into the extension. `_core.pyi` describes the names that come from there."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ._core import (
    Detail,
    NumPyResults,
    Results,
    fit_plain,
    solve,
    solve_groups,
    solve_like_numpy,
    solve_stream,
)

__all__ = [
    "Array",
    "Detail",
    "NumPyResults",
    "Results",
    "SideConditions",
    "SolveOptions",
    "fit_plain",
    "solve",
    "solve_groups",
    "solve_like_numpy",
    "solve_stream",
]

Array = np.ndarray[Any, Any]


class SideConditions(NamedTuple):
    """Contiguous float64 arrays. Their leading axes are the batch's first few, or none."""

    ridge: Array | None = None  # (..., p)
    penalty: Array | None = None  # (m, p)
    low: Array | None = None  # (..., p); both of these or neither
    high: Array | None = None
    matrix: Array | None = None  # (..., m, p), of the equalities
    target: Array | None = None  # (..., m)
    epsilon: float = 2.0**-52  # of the coarser type that stored those two


class SolveOptions(NamedTuple):
    """The extension reads these by name."""

    sigma: bool = False  # the weights are standard deviations
    intercept: bool = False
    drop_missing: bool = False
    lapack: bool = False
    rcond: float | None = None
    min_rows: int = 1
    stored_intercept: bool = False  # X's own first column is an intercept
    epsilon: Array | None = None  # of the type that stored each column of X, if X's own dtype does not tell
    unwhitened: Array | None = None  # X before whitening, in the same shape; the rank belongs to it
    side: SideConditions | None = None
