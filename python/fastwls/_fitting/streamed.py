"""A Fit from factored rows, for an Accumulator and for Dask."""

from __future__ import annotations

import numpy as np

from .._data.totals import find_constant, totals_of
from .._inference.exactness import exactness_of, may_be_exact
from .._inference.state import FitState, Model, Streamed
from .._native import Detail
from .._results.fit import Fit
from .._solving.streams import StreamSolver


def fit_stream(solver: StreamSolver, scale: float | None) -> Fit:
    layout, results = solver.factored.layout, solver.solve(Detail.COVARIANCE)

    unweighted = StreamSolver(solver.factored.without_weights(), solver.intercept)
    constant = None
    if not solver.intercept:
        constant = find_constant(
            lambda intercept: unweighted.regress(Detail.NORMS, intercept, True, of_ones=True),
            layout.column_epsilon,
        )
    totals = totals_of(
        results.coef.shape[-1], constant, lambda centred: solver.regress(Detail.NORMS, centred, False)
    )
    exactness = None
    if np.any(candidates := may_be_exact(results)):
        exactness = exactness_of(
            unweighted.regress(Detail.COVARIANCE, solver.intercept, True),
            unweighted.regress(Detail.NORMS, True, False),
        ).among(candidates)
    log_weight_sums = np.concatenate(
        [np.full(stream.responses, stream.log_weight_sum) for stream in solver.factored.streams]
    )
    model = Model(
        names=layout.names,
        intercept=solver.intercept,
        has_responses=layout.responses is not None,
        is_float32=layout.is_float32,
        is_weighted=layout.is_weighted,
        scale=scale,
    )
    return Fit(
        FitState(
            model,
            Streamed(totals, log_weight_sums if layout.responses else log_weight_sums[0], exactness),
            results,
        )
    )
