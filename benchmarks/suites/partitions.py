"""Groups and rolling windows, beside polars-ols."""

import fastwls
import numpy as np
from cases import data, versus


def partitions():
    import polars as pl
    import polars_ols  # noqa: F401  (registers the namespace)

    X, y, w = data(10**6, 5)
    by = np.random.default_rng(0).integers(0, 10_000, len(y))
    frame = pl.DataFrame(X).with_columns(y=y, w=w, by=by)
    model, options = pl.col("y").least_squares, {"sample_weights": pl.col("w"), "mode": "coefficients"}
    columns = [pl.col(name) for name in frame.columns[:5]]

    def coefficients(result):
        return result.to_series(-1).struct.unnest().to_numpy()

    yield versus(
        "1,000,000 x 5 in 10,000 shuffled groups",
        lambda: fastwls.fit_groups(X, y, w, by=by).coef,
        "polars-ols",
        lambda: coefficients(frame.group_by("by", maintain_order=True).agg(model.wls(*columns, **options))),
    )
    for window in (25, 250, 25_000):
        yield versus(
            f"1,000,000 x 5, window {window:,}",
            lambda window=window: fastwls.fit_rolling(X, y, w, window=window).coef[window:],
            "polars-ols",
            lambda window=window: coefficients(
                frame.select(model.rolling_ols(*columns, window_size=window, **options))
            )[window:],
        )
