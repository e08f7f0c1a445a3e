"""`Fit`: the statistics, with their reports and their stored form."""

from __future__ import annotations

from typing import Any, Literal

from .._inference.robust_arguments import with_robust_errors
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
        time: Any = None,
        by: Any = None,
    ) -> Fit:
        """Return this fit with sandwich errors: by row, by `cluster` (one column or two), or over `lags`.

        With `lags` the errors are Newey-West: within the units of `by`, if it is given, and in the order of
        `time` or else of the rows. `time` without `by` gives Driscoll-Kraay errors. The periods that `lags`
        counts are the distinct times of the rows that are present.
        """
        return Fit(with_robust_errors(self._state, kind, cluster, lags, time, by))

    def summary(self) -> Summary:
        """Return a table of the results, which prints as text and shows as HTML in a notebook."""
        return summarize(self)

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each coefficient of each member."""
        return to_frame(self)

    def plot(self) -> Any:
        """Draw the residual diagnostics of a single fit, and return the matplotlib Figure."""
        return plot(self)
