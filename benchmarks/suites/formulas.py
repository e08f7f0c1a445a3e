"""Formulas with a categorical, with their standard errors, beside statsmodels' formula interface."""

from functools import partial

import fastwls
import numpy as np
from cases import data, versus


def _ours(formula, table):
    return np.sort(fastwls.formula.fit(formula, table).stderr)


def formulas():
    import pandas as pd
    import polars as pl
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    def case(name, formula, table, ours=None):
        return versus(
            name,
            partial(_ours, formula, table if ours is None else ours),
            "statsmodels",
            lambda: np.sort(smf.ols(formula, table).fit().bse),
        )

    for n, levels in [(100_000, 10), (100_000, 200), (200, 4)]:
        X, y, _ = data(n, 2)
        group = np.random.default_rng(0).integers(levels, size=n).astype(str)
        table = pd.DataFrame({"y": y, "x": X[:, 0], "z": X[:, 1], "g": group})
        yield case(f"{n:,} rows, {levels} levels", "y ~ x + z + g", table)
        if levels == 10:
            yield case("the same from polars", "y ~ x + z + g", table, pl.from_pandas(table))
    survey = sm.datasets.fair.load_pandas().data
    yield case(
        "Fair's survey, 6,366 rows", "affairs ~ age * C(religious) + C(occupation) + I(educ**2)", survey
    )
