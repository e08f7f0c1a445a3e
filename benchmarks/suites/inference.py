"""Standard errors, plain and robust, beside statsmodels."""

from functools import partial

import fastwls
import numpy as np
from cases import data, versus


def fits():
    import statsmodels.api as sm

    def ours(rows, copy=True, **robust):
        fit = fastwls.fit(*rows, copy=copy)
        return (fit.robust(**robust) if robust else fit).stderr

    def theirs(rows, **options):
        return sm.WLS(rows[1], rows[0], rows[2]).fit(**options).bse

    for n, p, copy in [
        (100, 5, True),
        (10**5, 10, True),
        (10**5, 10, False),
        (10**5, 50, True),
    ]:
        rows = data(n, p)
        yield versus(
            f"stderr, {n:,} x {p}{'' if copy else ', copy=False'}",
            partial(ours, rows, copy),
            "statsmodels",
            partial(theirs, rows),
        )
    rows, cluster = data(10**5, 10), np.random.default_rng(0).integers(0, 1000, 10**5)
    yield versus(
        "HC3, 100,000 x 10",
        partial(ours, rows, kind="HC3"),
        "statsmodels",
        partial(theirs, rows, cov_type="HC3"),
    )
    yield versus(
        "clustered, 100,000 x 10",
        partial(ours, rows, cluster=cluster),
        "statsmodels",
        partial(theirs, rows, cov_type="cluster", cov_kwds={"groups": cluster}),
    )
