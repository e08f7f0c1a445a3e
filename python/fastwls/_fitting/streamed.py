"""A Fit from factored rows, for an Accumulator and for Dask."""

from __future__ import annotations

import numpy as np

from .._data.totals import find_constant, totals_of
from .._errors import AccuracyWarning, warn
from .._inference.decay import Decay
from .._inference.exactness import Exactness, exactness_of, may_be_exact
from .._inference.state import FitState, Model, Streamed
from .._native import Detail
from .._results.fit import Fit
from .._solving.members import Solved
from .._solving.streams import StreamSolver

# Round-off above this part of the typical response comes from a few huge values, and could hide the others'
# residual. It lets float32 data be a thousand times its typical size.
_MOST_ROUNDOFF = 2.0**-13


def fit_stream(solver: StreamSolver, scale: float | None) -> Fit:
    layout, results = solver.factored.layout, solver.solve(Detail.COVARIANCE)
    decay = _decay_of(solver)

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
    source = Streamed(
        totals,
        log_weight_sums if layout.responses else log_weight_sums[0],
        _exactness(results, unweighted),
        layout.column_epsilon,
        layout.axes,
    )
    return Fit(FitState(model, source, results, decay))


def _decay_of(solver: StreamSolver) -> Decay | None:
    """Of the regression that it has just solved."""
    members = []
    for stream, q in zip(solver.factored.streams, solver.decayed_q, strict=True):
        if (decay := stream.decay) is None:
            return None
        total, squared = (factor.fields()["weight_sum"] for factor in (stream.factor, decay.squared))
        mean = squared / total if total else np.nan
        root = np.zeros((solver.factored.layout.columns + solver.intercept, len(q)))
        root[: q.shape[1]] = q.T
        members += [
            Decay(root, decay.sum, decay.square_sum, mean, decay.forget**decay.idle)
        ] * stream.responses
    return (
        Decay(*map(np.array, zip(*(vars(member).values() for member in members), strict=True)))
        if solver.factored.layout.responses
        else members[0]
    )


def _exactness(results: Solved, unweighted: StreamSolver) -> Exactness | None:
    if not np.any(candidates := may_be_exact(results) & (results.nobs > results.rank)):
        return None
    fit = unweighted.regress(Detail.COVARIANCE, unweighted.intercept, True)
    total, count = np.broadcast_to(unweighted.factored.exponent_sums, (2, *np.shape(fit.rank)))
    with np.errstate(all="ignore"):
        typical = np.exp2(total / count - fit.exponent)  # NaN if unknown
        hidden = candidates & (fit.roundoff > _MOST_ROUNDOFF * typical * np.sqrt(fit.nobs))
    if np.any(hidden & (results.residual_norm == 0)):
        warn(
            "y holds values so large that their rounding hides the residual of the other rows, and a "
            "streamed fit cannot recover it; mask any fill values, or use fastwls.fit",
            AccuracyWarning,
        )
    exactness = exactness_of(fit, unweighted.regress(Detail.NORMS, True, False))
    return exactness.among(candidates & ~(hidden & (results.residual_norm > 0)))
