"""Fits written as formulas, such as ``"log(wage) ~ age + C(region) | firm + year"``."""

from __future__ import annotations

import sys
from collections import ChainMap
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ._errors import require
from ._fitting import functions
from ._formula.design import Encoded, first_null_factor
from ._formula.source import Source, StoredSource
from ._formula.table import Table
from ._input.arrays import coerce
from ._input.axes import LABELS
from ._input.coerced import CoercedArray, blanked
from ._input.equations import are_equations, read_equations
from ._input.problem import drops_missing
from ._native import Array
from ._results.fit import Fit
from ._results.statistics import HypothesisTest

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

__all__ = ["FormulaFit", "fit"]


class FormulaFit(Fit):
    """A `Fit` that predicts from raw rows, and takes a column's name wherever it takes labels or weights."""

    _source: Source | StoredSource

    def __init__(self, fitted: Fit, source: Source | StoredSource) -> None:
        self.__dict__.update(_state=fitted._state, _source=source)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"formula": self._source.saved()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.__dict__["_source"] = StoredSource(state["formula"], self._state.data.observed)

    def __deepcopy__(self, memo: Any = None) -> FormulaFit:
        """It is immutable, and a copy by way of its stored form would lose the table's other columns."""
        return self

    __copy__ = __deepcopy__

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        source = self._source
        return source.parts.text if isinstance(source, Source) else str(source.state["text"])

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names, as formulaic gives them."""
        has_intercept = self._state.model.intercept
        return ("Intercept",) * has_intercept + super().names[has_intercept:]

    def robust(
        self,
        kind: Literal["HC0", "HC1", "HC2", "HC3"] = "HC1",
        *,
        cluster: Any = None,
        lags: int | None = None,
        time: Any = None,
        by: Any = None,
    ) -> FormulaFit:
        """As `Fit.robust`. `cluster`, `time` and `by` may name columns of the data."""
        cluster, time, by = map(self._source.table.resolved, (cluster, time, by))
        return FormulaFit(super().robust(kind, cluster=cluster, lags=lags, time=time, by=by), self._source)

    def predict(self, X: Any, *, by: Any = None) -> Array:
        """Predict for a table of raw rows. A row with a null gives NaN, and an unseen level is an error."""
        _, design, levels = self._read(X, by, _callers_scope())
        return super().predict(design, by=levels)

    def predict_interval(
        self,
        X: Any,
        kind: Literal["mean", "observation"] = "mean",
        level: float = 0.95,
        *,
        weights: Any = None,
        sigma: Any = None,
        by: Any = None,
    ) -> Array:
        """As `Fit.predict_interval`, for a table of raw rows. `weights` and `sigma` may name its columns."""
        rows, design, levels = self._read(X, by, _callers_scope())
        return super().predict_interval(
            design, kind, level, weights=rows.resolved(weights), sigma=rows.resolved(sigma), by=levels
        )

    def breusch_pagan(self, Z: Any = None) -> HypothesisTest:
        """As `Fit.breusch_pagan`. `Z` may name columns of the data."""
        table = self._source.table
        return super().breusch_pagan(
            Z if (names := table.names_in(Z)) is None else table.to_pandas(names).to_numpy()
        )

    def _read(self, X: Any, by: Any, scope: Mapping[str, Any]) -> tuple[Table, Any, Any]:
        source = self._source
        if isinstance(source, StoredSource):
            source = self.__dict__["_source"] = source.rebuilt(scope)
        rows = Table(X, "X")
        design = _with_index(source.encode_new(rows), rows)
        return rows, design, rows.factors(source.parts.absorbed) if by is None else rows.resolved(by)


def fit(formula: str, data: Any, weights: ArrayLike | str | None = None, **keywords: Any) -> FormulaFit:
    """Fit a formula to a pandas, polars or Arrow table, or to a dict of columns.

    Parameters
    ----------
    formula : in formulaic's grammar, which is close to R's. Factors after a bar are absorbed. It is run as
        Python code, in the caller's scope.
    weights : a column's name, or as in `fastwls.fit`.
    keywords : those of `fastwls.fit`, but for `intercept`, which the formula decides. `sigma` and `absorb`
        may name columns, and `constraints` may be text such as "a + b = 1".
    """
    if "intercept" in keywords:
        raise TypeError("a formula has an intercept unless it says '- 1'; intercept= does not apply")
    table = Table(data, "data", copy=keywords.get("copy", True))
    source = Source(formula, table, _callers_scope())
    parts = source.parts
    if (names := table.names_in(keywords.get("absorb"))) is not None and not parts.absorbed:
        parts.absorbed, keywords["absorb"] = [(name,) for name in names], None
    if parts.absorbed:
        if keywords.get("absorb") is not None:
            raise ValueError("give absorbed factors after the formula's bar or as absorb=, not both")
        keywords["absorb"] = table.factors(parts.absorbed)
    weights, keywords["sigma"] = table.resolved(weights), table.resolved(keywords.get("sigma"))
    absorbs = keywords.get("absorb") is not None

    drops = drops_missing(keywords.get("missing", "raise"))
    is_null, is_zero = _scan_weights(weights, keywords["sigma"], table.rows)
    if drops and parts.absorbed:
        labels = table.to_pandas({name for factor in parts.absorbed for name in factor})
        is_null = is_null | labels.isna().any(axis=1).to_numpy()
    encoded = source.encode(is_null & drops, dense=absorbs or keywords.get("error_cov") is not None)
    if not drops:
        _refuse_nulls(source, encoded, is_zero)

    intercept = parts.has_intercept and not absorbs
    if are_equations(keywords.get("constraints")):
        coefficients = ("Intercept",) * intercept + (encoded.X.names or ())
        keywords["constraints"] = read_equations(keywords["constraints"], coefficients, "constraints")
    X: Any = _with_index(encoded.X, table)
    y: Any = encoded.y
    return FormulaFit(functions.fit(X, y, weights, intercept=intercept, **keywords), source)


def _callers_scope() -> Mapping[str, Any]:
    frame = sys._getframe(2)
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def _with_index(design: CoercedArray, table: Table) -> CoercedArray:
    return design if table.index is None else design._replace(axes=({LABELS: table.index}, design.axes[1]))


def _scan_weights(weights: Any, sigma: Any, rows: int) -> tuple[Array, Array]:
    """Return the rows whose weight is null, and those that are absent whatever they hold."""
    given, none = weights if sigma is None else sigma, np.zeros(rows, bool)
    array = None if given is None else coerce(given, "weights" if sigma is None else "sigma")
    if array is None or array.values.shape != (rows,):
        return none, none
    values = blanked(array)
    return np.isnan(values), (values == (0 if sigma is None else np.inf)) | (
        none if array.mask is None else array.mask
    )


def _refuse_nulls(source: Source, encoded: Encoded, is_absent: Array) -> None:
    if not (is_null := encoded.is_dropped & ~is_absent).any():
        return
    row = int(np.argmax(is_null))
    columns = source.table.to_pandas(source.used)
    if nulls := [name for name in source.used if require("pandas", "formula").isna(columns[name].iloc[row])]:
        cause = f"column {nulls[0]!r} is null"
    else:
        cause = f"{first_null_factor(source.parts, columns, source.context, row) or 'a term'} is NaN"
    raise ValueError(f"{cause} in row {row} of data; fill it, or pass missing='drop' to leave such rows out")
