"""What format version 2 added. Run under the release that introduced it, this writes that release's file:

cd tests && python -m stored.cases_2 stored/everything-v2.pickle
"""

import pickle
import sys

import fastwls
import numpy as np
import pandas as pd
import scipy.sparse

from . import cases
from .cases import X, Y, t, w, y

firm, year = np.divmod(np.arange(24), 6)
DAYS = pd.Timestamp("2024-03-01") + pd.to_timedelta(t**1.2, "D").round("h")
TABLE = pd.DataFrame({"x": X[:, 0], "t": t, "y": y, "w": w, "firm": np.array(list("abcd"))[firm]}, DAYS)
DUMMIES = scipy.sparse.csr_array(np.c_[X, np.eye(4)[firm]])
SMOOTH = [[1.0, -1.0]]


def by_rows(**options):
    accumulator = fastwls.Accumulator(**options)
    for row in zip(X[:20], y[:20], w[:20], strict=True):
        accumulator.add_row(*row)
    return accumulator


def accumulators():
    """Each with the rows that it has yet to see."""
    rest, named = [X[20:], y[20:], w[20:]], TABLE[["x", "t"]]
    return cases.accumulators() | {
        "single rows": (by_rows(intercept=True), rest),
        "forgetful": (by_rows(intercept=True, forget=0.9), rest),
        "named": (fastwls.Accumulator().add(named[:20], y[:20]), [named[20:][["t", "x"]], y[20:]]),
    }


def fits():
    plain, panel = fastwls.fit(X, y, w, intercept=True), np.c_[firm, year]
    return cases.fits() | {
        "ridge": fastwls.fit(X, Y, w, ridge=[1, 2], intercept=True),
        "penalty": fastwls.fit(X, y, w, penalty=SMOOTH),
        "equalities": fastwls.fit(X, y, w, constraints=([1, 1], 1)),
        "CSR": fastwls.fit(DUMMIES, y, w),
        "CSC": fastwls.fit(DUMMIES.tocsc(), y, w).robust(),
        "absorbed": fastwls.fit(X[:, 0], y, w, absorb=panel).robust(cluster=firm),
        "two-way": plain.robust(cluster=panel),
        "Newey-West by unit": plain.robust(lags=1, by=firm, time=year),
        "Driscoll-Kraay": plain.robust(lags=1, time=year),
        "groups of two columns": fastwls.fit_groups(X, y, by=pd.DataFrame({"a": firm // 2, "b": year // 3})),
        "expanding by unit": fastwls.fit_rolling(X, y, by=firm, time=year, min_rows=4),
        "duration": fastwls.fit_rolling(X, y, window="20D", time=DAYS, min_rows=4),
        "half-life": fastwls.fit_rolling(X, y, w, halflife=5, min_rows=4),
        "labelled": fastwls.fit(TABLE[["x", "t"]], TABLE.y),
        "formula": fastwls.formula.fit("y ~ center(x) + I(t**2) + firm", TABLE, "w"),
        **{f"streamed, {name}": accumulator.fit() for name, (accumulator, _) in accumulators().items()},
    }


def factors():
    return {
        "dense": fastwls.factor(X, sigma=w),
        "penalised": fastwls.factor(X, w, ridge=0.5, penalty=SMOOTH),
        "sparse": fastwls.factor(DUMMIES),
    }


if __name__ == "__main__":
    everything = {
        "accumulators": {name: accumulator for name, (accumulator, _) in accumulators().items()},
        "fits": fits(),
        "results": {name: cases.results_of(fit) for name, fit in fits().items()},
        "factors": factors(),
        "estimators": cases.estimators(),
    }
    with open(sys.argv[1], "wb") as file:
        pickle.dump(everything, file, protocol=4)
