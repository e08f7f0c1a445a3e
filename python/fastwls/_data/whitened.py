"""The data of a generalised least squares fit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._input.problem import Problem
from .._native import Array, SolveOptions
from .rows import FitData, Record, with_intercept
from .side import lengthened


class Whitened(FitData):
    """With error_cov = L D L', `problem` holds L^-1 X, L^-1 y and the weights 1 / D."""

    def __init__(self, problem: Problem, observed: Problem, constant: Array) -> None:
        design = with_intercept(observed.X) if observed.options.intercept else observed.X
        options = SolveOptions(
            rcond=observed.options.rcond,
            stored_intercept=observed.options.intercept,
            epsilon=np.append([np.finfo(float).eps] * observed.options.intercept, observed.column_epsilon),
            unwhitened=np.broadcast_to(design, problem.X.shape),
            side=lengthened(observed.options.side, problem.row_shape[:-1]),
        )
        super().__init__(problem._replace(options=options))
        self._observed = observed
        self.constant = constant  # L^-1 times a column of ones

    @property
    def observed(self) -> Problem:
        return self._observed

    def null_design(self) -> Array:
        return self.constant

    def map_given(self, function: Callable[..., Record], chosen: Any) -> Record:
        given = self.observed.resolved()._replace(weights=self.weights)
        return function(given.with_options(side=self.problem.options.side))
