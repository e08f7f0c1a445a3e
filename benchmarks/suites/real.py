"""Regressions on real tables beside NumPy, summarised by width."""

from functools import partial
from statistics import geometric_mean

import fastwls
import numpy as np
import peers
from report import print_header, print_row, require_agreement, times
from timing import TURNS, best_seconds, let_threads_sleep

PEERS = {"NumPy's normal equations": peers.numpy_normal, "NumPy's lstsq": peers.numpy_lstsq}


def _seconds(solver, problems):
    """One solver takes all the problems in turn, so one pause serves them all."""
    let_threads_sleep()
    return np.array([best_seconds(partial(solver, *rows), round_seconds=0.0003) for rows in problems])


def _require_same_fit(name, X, y, w):
    """The reference has columns of unit norm, since lstsq's cut-off drops directions of some raw designs."""
    norms = np.linalg.norm(X, axis=0)
    reference = peers.numpy_lstsq(X / norms, y, w)
    require_agreement(name, "NumPy's lstsq", fastwls.solve(X, y, w) * norms, reference)


def print_summary():
    import regressions

    against = (heading for peer in PEERS for heading in (f"{peer}, geometric mean", "worst"))
    print_header("columns", "problems", *against, "certified in one pass")
    for width in (5, 11, 21):
        names, problems = zip(*regressions.draw(width), strict=True)
        for name, rows in zip(names, problems, strict=True):
            _require_same_fit(name, *rows)
        solvers, cells = [fastwls.solve, *PEERS.values()], []
        ours, *theirs = np.min(
            [[_seconds(solver, problems) for solver in solvers] for _ in range(TURNS)], axis=0
        )
        for seconds in theirs:
            ratios = seconds / ours
            cells += [times(geometric_mean(ratios)), f"{times(ratios.min())} ({names[ratios.argmin()]})"]
        certified = np.mean([fastwls.solve(*rows, full=True).path == "cholesky" for rows in problems])
        print_row(str(width), str(len(problems)), *cells, f"{certified:.0%}")
