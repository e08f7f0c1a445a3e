"""summary(), to_frame() and plot()."""

import fastwls
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from problems import LINE_W, LINE_X, LINE_Y, ordinary


def test_summary_shows_the_results_and_keeps_names_as_text():
    summary = fastwls.fit(pd.DataFrame({"<b>x\x1b": LINE_X[:, 1]}), LINE_Y, LINE_W, intercept=True).summary()
    assert repr(summary) == str(summary)
    assert summary.splitlines()[4].split()[:3] == ["<b>x\\x1b", "1.99307", "0.0631707"]
    assert "&lt;b&gt;x" in summary._repr_html_()
    assert "<b>" not in summary._repr_html_()


def test_reports_label_the_members():
    X, y, _ = ordinary(240, 2)
    fit = fastwls.fit_groups(X, np.column_stack([y, -y]), by=[f"<{i % 12}>" for i in range(240)]).robust(
        "HC2"
    )
    assert fit.to_frame().loc[("<3>", 1, "x0"), "coef"] == fit.coef[3, 0, 1]
    for text in ("group <0>, response 1", "14 more members", "HC2"):
        assert text in fit.summary()
    assert "<0>" not in fit.summary()._repr_html_()
    assert "window 9" in fastwls.fit_rolling(X, y, window=10).summary()


@pytest.mark.parametrize(("n", "p", "panels"), [(30, 1, 5), (30, 3, 4), (200_000, 1, 5)])
def test_plot(n, p, panels):
    X, y, w = ordinary(n, p)
    y[7], w[3], X[3] = 1e3, 0, np.nan
    fit = fastwls.fit(pd.DataFrame(X).add_prefix("$\\bad$"), y, w, intercept=True)
    figure = fit.plot()
    figure.canvas.draw()
    assert len(figure.axes) == panels
    drawn = (
        next(axes for axes in figure.axes if axes.get_title() == "Residuals against fitted")
        .lines[0]
        .get_ydata()
    )
    assert len(drawn) < 100_000
    assert drawn.max() == fit.weighted_resid[7]
    plt.close(figure)


def test_plot_refuses_a_batch():
    with pytest.raises(ValueError, match="single fit"):
        fastwls.fit(*ordinary(9, 2, batch=(2,))).plot()


def test_summary_says_what_the_errors_and_tests_rest_on():
    X, y, w = ordinary(240, 2)
    table = pd.DataFrame({"<firm>\n": np.arange(240) // 12, "year": np.arange(240) % 12})
    firm, year = table.iloc[:, 0], table["year"]
    fit = fastwls.fit(X, y, w * (year > 0).to_numpy())
    for options, errors, df in [
        ({}, "HC1", 218),
        ({"cluster": firm.to_numpy()}, "clustered, 20 clusters, HC1", 19),
        ({"cluster": table}, "two-way clustered, 20 clusters (<firm>\\n) and 11 clusters (year), HC1", 10),
        ({"lags": 2}, "Newey-West, 2 lags, HC1", 218),
        ({"lags": 1, "time": year}, "Driscoll-Kraay, 1 lag, 11 periods (year), HC1", 10),
        (
            {"lags": 2, "by": firm, "time": year},
            "Newey-West, 2 lags, within 20 units (<firm>\\n), 11 periods (year), HC1",
            218,
        ),
    ]:
        summary = fit.robust(**options).summary()
        assert f"robust errors: {errors}" in summary.splitlines()
        assert f"t and F tests use {df} df" in summary.splitlines()
        assert "<firm>" not in summary._repr_html_()
