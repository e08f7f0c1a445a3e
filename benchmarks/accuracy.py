"""Print each solver's correct digits on hard problems: the worst of several seeds."""

import sys
import warnings
from pathlib import Path

import fastwls
import numpy as np
import peers
import scipy.linalg
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import exact
import problems

SEEDS = range(10)
SOLVERS = {
    "fastwls": fastwls.solve,
    "NumPy": peers.numpy_lstsq,
    "SciPy": lambda *rows: scipy.linalg.lstsq(*peers.scaled(*rows))[0],
    "statsmodels": lambda X, y, w: sm.WLS(y, X, w).fit().params,
    "scikit-learn": lambda *rows: LinearRegression(fit_intercept=False).fit(*rows).coef_,
    "normal equations": peers.numpy_normal,
}


def digits(solver, truth, rows):
    # An SVD can loop for ever on rows that overflowed when they were scaled.
    if solver is not fastwls.solve and not all(np.isfinite(part).all() for part in peers.scaled(*rows)):
        return 0
    try:
        error = exact.error(solver(*rows), truth, *rows)
    except ValueError:
        return 0
    return -np.log10(max(error, 1e-16)) if error < 1 else 0


def worst_digits():
    """For each kind of problem, those of each solver."""
    table = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for kind in problems.HARD_KINDS:
            cases = [(exact.solve(*rows), rows) for rows in (problems.hard(kind, seed) for seed in SEEDS)]
            table[kind.__name__.replace("_", " ")] = {
                name: min(digits(solver, *case) for case in cases) for name, solver in SOLVERS.items()
            }
    return table


def main():
    print("| kind |", " | ".join(SOLVERS), "|\n|---" + "|--:" * len(SOLVERS) + "|")
    for kind, worst in worst_digits().items():
        print(f"| {kind} |", " | ".join(f"{value:.1f}" for value in worst.values()), "|")


if __name__ == "__main__":
    main()
