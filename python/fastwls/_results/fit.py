"""`Fit`: the statistics, with their reports and their stored form."""

from __future__ import annotations

import operator
from typing import Any, Literal

from .._errors import first_index
from .._inference.robust import KINDS, Robust
from .._input.labels import number_labels
from .._storage.fits import load_fit, save_fit
from .plot import plot
from .statistics import Statistics
from .summary import Summary, summarize
from .table import to_frame


class Fit(Statistics):
    """The immutable result of a fit. Batch, group or window axes come first, and a response axis last."""

    __module__ = "fastwls"

    def __getstate__(self) -> dict[str, Any]:
        return save_fit(self._state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__["_state"] = load_fit(state)

    def robust(
        self,
        kind: Literal["HC0", "HC1", "HC2", "HC3"] = "HC1",
        *,
        cluster: Any = None,
        lags: int | None = None,
    ) -> Fit:
        """Return this fit with a sandwich covariance: by row, by `cluster`, or Newey-West over `lags`."""
        data = self._state.data
        if kind not in KINDS:
            raise ValueError(f"kind is {kind!r}; expected one of {', '.join(KINDS)}")
        if lags is not None and operator.index(lags) < 0:
            raise ValueError(f"lags is {lags}; it must not be negative")
        codes = None
        if cluster is not None:
            if lags is not None:
                raise ValueError("give cluster or lags, not both")
            if kind not in ("HC0", "HC1"):
                raise ValueError(f"clustered errors take kind 'HC0' or 'HC1', not {kind!r}")
            codes = number_labels(cluster, "cluster", data.observed).codes
            if (codes < 0).any() and (null := (codes < 0) & (data.weights > 0)).any():
                raise ValueError(f"cluster[{first_index(null)[-1]}] is null, in a row that counts in the fit")
        return Fit(
            self._state.with_robust(Robust(kind, codes, None if lags is None else operator.index(lags)))
        )

    def summary(self) -> Summary:
        """Return a table of the results, which prints as text and shows as HTML in a notebook."""
        return summarize(self)

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each coefficient of each member."""
        return to_frame(self)

    def plot(self) -> Any:
        """Draw the residual diagnostics of a single fit, and return the matplotlib Figure."""
        return plot(self)
