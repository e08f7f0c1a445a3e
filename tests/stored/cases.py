"""The objects in the stored files. Run under a release, this writes that release's file:

python tests/stored/cases.py tests/stored/everything-v1.pickle
"""

import pickle
import sys
import warnings

import fastwls
import numpy as np

t = np.arange(24.0)
X, y, w = np.c_[np.cos(t), t], 1 + 0.5 * t + np.sin(3 * t), 1 + t % 3
Y, holed = np.c_[y, np.sin(t)], np.c_[y, np.where(t == 4, np.nan, np.sin(t))]
COV = 0.6 ** abs(t[:, None] - t) / np.sqrt(np.outer(w, w))

RESULTS = ["coef", "stderr", "cov", "rank", "nobs", "rss", "r2", "fvalue", "pvalues", "cond"]
ROW_RESULTS = ["weights", "fitted", "resid", "weighted_resid", "leverage", "studentized_resid"]


def accumulate(X, y, w, intercept=True, **options):
    accumulator = fastwls.Accumulator(intercept=intercept)
    for rows in (slice(5), slice(5, 9), slice(9, 20)):
        accumulator.add(X[rows], y[rows], None if w is None else w[rows], **options)
    return accumulator


def accumulators():
    """Each with the rows that it has yet to see."""
    cases = {
        "plain": ((X, y, w), {}),
        "no intercept": ((X, y, None), {"intercept": False}),
        "float32": ((X.astype("f"), y.astype("f"), w), {}),
        "responses": ((X, Y, w), {}),
        "responses apart": ((X, holed, w), {"missing": "drop"}),
        "scaled": ((X * [1e-100, 1e120], y * 1e90, w * 1e-201), {}),
        "unequal weights": ((X, y, 10**-t), {}),
    }
    return {
        name: (accumulate(*rows, **options), [None if array is None else array[20:] for array in rows])
        for name, (rows, options) in cases.items()
    }


def fits():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwls.RankWarning)
        return {
            "plain": fastwls.fit(X, y, w),
            "lists": fastwls.fit(X.tolist(), y.tolist(), 2, intercept=True),
            "float32": fastwls.fit(X.astype("f"), y.astype("f"), intercept=True),
            "sigma": fastwls.fit(X, y, sigma=w),
            "frequency": fastwls.fit(X, y, w, frequency=True),
            "deficient": fastwls.fit(X[:, [0, 1, 1]], y, w, intercept=True),
            "rcond": fastwls.fit(X * [1e-9, 1], y, rcond=1e-6),
            "masked": fastwls.fit(X, np.ma.masked_invalid(holed), w),
            "batch": fastwls.fit(np.broadcast_to(X, (5, 24, 2)), y + np.eye(5, 24), w),
            "HC3": fastwls.fit(X, Y, w).robust("HC3"),
            "clustered": fastwls.fit(X, y, w).robust(cluster=t % 5),
            "Newey-West": fastwls.fit(X, y, w).robust(lags=2),
            "GLS": fastwls.fit(X, y, error_cov=COV, intercept=True),
            "GLS with holes": fastwls.fit(X, holed, error_cov=COV, missing="drop", scale="estimate"),
            "GLS batch": fastwls.fit(np.stack([X, X**2]), y, error_cov=np.stack([COV, 2 * COV])).robust(),
            "groups": fastwls.fit_groups(
                X, holed, w, by=[(1, "a"), "b"] * 12, missing="drop", intercept=True
            ),
            "windows": fastwls.fit_rolling(X, y, w, window=9, min_rows=6, intercept=True),
            "feasible": fastwls.fit_feasible(X, y, intercept=True),
            **{f"streamed, {name}": accumulator.fit() for name, (accumulator, _) in accumulators().items()},
        }


def results_of(fit):
    return {name: getattr(fit, name) for name in RESULTS + ROW_RESULTS * hasattr(fit, "resid")}


def estimators():
    return {
        "tall": fastwls.sklearn.WeightedLinearRegression().fit(X[:20], y[:20], w[:20]),
        "wide": fastwls.sklearn.WeightedLinearRegression().fit(X[:1], y[:1], w[:1]),
    }


if __name__ == "__main__":
    everything = {
        "accumulators": {name: accumulator for name, (accumulator, _) in accumulators().items()},
        "fits": fits(),
        "results": {name: results_of(fit) for name, fit in fits().items()},
        "estimators": estimators(),
    }
    with open(sys.argv[1], "wb") as file:
        pickle.dump(everything, file, protocol=4)
