"""A fit and its panel errors, beside statsmodels and pyfixest."""

from functools import partial

import fastwls
import numpy as np
from cases import Case, data


def panel_errors():
    import pandas as pd
    from statsmodels.datasets import grunfeld

    for units, periods, p, is_shuffled in [
        (20_000, 50, 5, False),
        (20_000, 50, 5, True),
        (300, 250, 12, True),
        (30, 10, 3, False),
    ]:
        n = units * periods
        X, y, _ = data(n, p)
        unit, time = np.divmod(
            np.random.default_rng(0).permutation(n) if is_shuffled else np.arange(n), periods
        )
        table = pd.DataFrame(X).add_prefix("x").assign(y=y, unit=unit, time=time)
        yield from _cases(f"{units:,} x {periods} x {p}{', shuffled' * is_shuffled}", table)
    firms = grunfeld.load_pandas().data
    table = firms[["value", "capital"]].assign(
        y=firms.invest, unit=firms.firm.factorize()[0], time=firms.year
    )
    yield from _cases("Grunfeld", table.astype({"time": int}))


def _cases(title, table):
    import pyfixest
    import statsmodels.api as sm

    names = list(table.columns[:-3])
    X, y, unit, time = (table[key].to_numpy() for key in (names, "y", "unit", "time"))
    both = np.c_[unit, time]

    def ours(**options):
        return fastwls.fit(X, y, copy=False).robust(**options).stderr

    def by_statsmodels(cov_type, **keywords):
        return sm.OLS(y, X).fit(cov_type=cov_type, cov_kwds=keywords).bse

    def within_units():
        rows = np.lexsort([time, unit])  # statsmodels takes the rows as they come
        keywords = {"groups": unit[rows], "maxlags": 4}
        return sm.OLS(y[rows], X[rows]).fit(cov_type="hac-panel", cov_kwds=keywords).bse

    def by_pyfixest(vcov, keywords=None, **corrections):
        formula, ssc = f"y ~ 0 + {' + '.join(names)}", pyfixest.ssc(G_df="conventional", **corrections)
        return pyfixest.feols(formula, table, vcov=vcov, vcov_kwargs=keywords, ssc=ssc).se().to_numpy()

    lagged = {"lag": 4, "time_id": "time", "panel_id": "unit"}
    for name, options, first, second in [
        (
            "clustered",
            {"cluster": unit},
            partial(by_statsmodels, "cluster", groups=unit),
            partial(by_pyfixest, {"CRV1": "unit"}),
        ),
        (
            "two-way",
            {"cluster": both},
            partial(by_statsmodels, "cluster", groups=both),
            partial(by_pyfixest, {"CRV1": "unit+time"}),
        ),
        (
            "Newey-West",
            {"lags": 4, "by": unit, "time": time},
            within_units,
            # Its own correction counts the periods.
            lambda: by_pyfixest("NW", lagged, k_adj=False, G_adj=False) / np.sqrt(1 - len(names) / len(y)),
        ),
        (
            "Driscoll-Kraay",
            {"lags": 4, "time": time},
            partial(by_statsmodels, "hac-groupsum", time=time - time.min(), maxlags=4),
            partial(by_pyfixest, "DK", lagged),
        ),
    ]:
        rivals = {"statsmodels": {"statsmodels": first}, "pyfixest": {"pyfixest": second}}
        yield Case(f"{name}, {title}", partial(ours, **options), rivals)
