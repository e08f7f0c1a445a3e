"""What a formula fit keeps so that it can read new rows, and labels by name."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .._errors import require
from .._input.coerced import CoercedArray
from .._input.problem import Problem
from .._native import Array
from .._storage.labels import load_labels, save_labels
from .design import Encoded, encode, encode_new
from .parts import Parts, expressions_of, mentioned
from .table import Table

_STORED_TYPES = (bool, int, float, str, list, tuple, np.ndarray, np.generic)


class Source:
    def __init__(self, formula: str, table: Table, scope: Mapping[str, Any]) -> None:
        """`scope` holds the caller's variables, of which only those that the formula names are kept."""
        self.table, self.parts = table, Parts(formula, table.variables())
        expressions = expressions_of(self.parts.responses, self.parts.regressors)
        self.used = mentioned(table.variables(), expressions)
        transforms = require("formulaic.transforms", "formula").TRANSFORMS
        self.context = {
            name: scope[name]
            for name in mentioned(scope, expressions)
            if name not in table and (name not in transforms or callable(scope[name]))
        }
        self.absent = np.zeros(table.rows, bool)
        self.spec: Any = None

    def encode(self, absent: Array, *, dense: bool) -> Encoded:
        encoded = encode(self.parts, self.table.to_pandas(self.used), self.context, absent, dense=dense)
        self.absent, self.spec = absent, encoded.spec
        return encoded

    def encode_new(self, rows: Table) -> CoercedArray:
        needed = mentioned(self.used, expressions_of(self.parts.regressors))
        return encode_new(self.parts, self.spec, rows.to_pandas(needed), self.context)

    def saved(self) -> dict[str, Any]:
        """The table's other columns are left out, and so is all of formulaic's."""
        names = list(
            dict.fromkeys([*self.used, *(name for factor in self.parts.absorbed for name in factor)])
        )
        columns, index = self.table.to_pandas(names), require("pandas", "formula").Index
        return {
            "text": self.parts.text,
            "columns": {name: save_labels(index(columns[name].array)) for name in names},
            "variables": {
                key: value for key, value in self.context.items() if isinstance(value, _STORED_TYPES)
            },
            "absent_rows": np.flatnonzero(self.absent),
        }


class StoredSource:
    """Nothing is read until it is needed, so the results open whatever has become of formulaic."""

    def __init__(self, state: dict[str, Any], problem: Problem) -> None:
        self.state, self.problem = state, problem

    def saved(self) -> dict[str, Any]:
        return self.state

    @cached_property
    def table(self) -> Table:
        columns = {name: load_labels(saved).array for name, saved in self.state["columns"].items()}
        index = range(self.problem.y.shape[-1]) if self.problem.labels is None else self.problem.labels
        frame = require("pandas", "formula").DataFrame(columns, index=index)
        return Table(frame, "a stored fit, which keeps only the columns of its formula,")

    def rebuilt(self, scope: Mapping[str, Any]) -> Source:
        """Encode the stored columns again, and check that they give the X that was fitted."""
        source = Source(self.state["text"], self.table, {**scope, **self.state["variables"]})
        absent = np.isin(np.arange(self.table.rows), self.state["absent_rows"])
        stored = self.problem.X.reshape(self.problem.X.shape[-2:])
        X = source.encode(absent, dense=isinstance(stored, np.ndarray)).X
        mix = np.sin(np.arange(1.0, stored.shape[1] + 1))
        if X.names == (self.problem.names or ()):
            now, then = X.values @ mix, stored @ mix
            scale = np.abs(then).max(initial=0, where=np.isfinite(then))
            if np.allclose(now, then, rtol=0, atol=1e-9 * scale, equal_nan=True):
                return source
        raise RuntimeError(
            f"{self.state['text']!r} no longer gives the columns that were fitted, since formulaic or one of "
            "the formula's functions has changed; fit it again to predict"
        )
