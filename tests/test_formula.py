"""Formulas, against statsmodels' own, on tables as people hold them."""

import copy
import pickle
import subprocess
import sys

import fastwls
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from fastwls.formula import fit
from numpy.testing import assert_allclose, assert_array_equal


def table(n=300, levels=4, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 5, n),
            "g": rng.choice([f"level {j:02}" for j in range(levels)], n),
            "year": rng.integers(2000, 2006, n),
            "firm": rng.integers(20, size=n),
            "w": rng.uniform(0.5, 2, n),
            "secret": "confidential",
        },
        index=rng.integers(50, size=n),  # with repeats
    )
    return data.assign(y=data.x + np.log(data.z) + data.year % 3 + rng.normal(size=n))


def with_nulls(data):
    rows = np.arange(len(data))
    return data.assign(
        x=data.x.mask(rows % 17 == 0), g=data.g.mask(rows % 19 == 1), w=data.w.mask(rows % 23 == 2)
    )


def assert_same(ours, theirs):
    frame = ours.to_frame().loc[theirs.params.index]
    assert len(frame) == len(ours.names)
    assert_allclose(frame.coef, theirs.params, rtol=1e-8)
    assert_allclose(frame.stderr, theirs.bse, rtol=1e-8)


CONTAINERS = {
    "pandas": lambda data: data,
    "nullable": lambda data: data.convert_dtypes(),
    "arrow-backed": lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda data: data.astype(object).astype({"year": int}),
    "unused categories": lambda data: data.astype(
        {"g": pd.CategoricalDtype(["none", *sorted(data.g.dropna().unique())])}
    ),
    "polars": pl.from_pandas,
    "polars categories": lambda data: pl.from_pandas(data).cast({"g": pl.Categorical}),
    "arrow": lambda data: pa.Table.from_pandas(data, preserve_index=False),
    "dict": lambda data: data.to_dict("list"),
}


@pytest.mark.parametrize(
    "formula", ["y ~ x + np.log(z) + g", "y ~ x * g + C(year)", "y ~ 0 + g + I(x**2)", "np.abs(y) ~ 1"]
)
@pytest.mark.parametrize("levels", [4, 55])
def test_agrees_with_statsmodels(formula, levels):
    data = table(900, levels)
    ours, theirs = fit(formula, data, "w"), smf.wls(formula, data, weights=data.w).fit()
    ours_names = {name.replace(" ", "") for name in ours.names}
    assert ours_names == {name.replace(" ", "") for name in theirs.params.index}
    assert_allclose(np.sort(ours.coef), np.sort(theirs.params), rtol=1e-8)
    assert_allclose(np.sort(ours.stderr), np.sort(theirs.bse), rtol=1e-8)
    assert ours.r2 == pytest.approx(theirs.rsquared, abs=1e-12)
    assert_allclose(ours.predict(data[:7]), theirs.fittedvalues[:7])
    bands = theirs.get_prediction(data[:7]).conf_int()
    assert_allclose(ours.predict_interval(data[:7]), np.broadcast_to(bands, (7, 2)))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("levels", [4, 55])
def test_labels_follow_dropped_rows(container, levels):
    data, formula = with_nulls(table(900, levels)), "y ~ x + g + C(year)"
    complete, given = data.dropna(), CONTAINERS[container](data)
    ours = fit(formula, given, "w", missing="drop")
    model = smf.wls(formula, complete, weights=complete.w)
    assert_same(ours, model.fit())
    assert_same(
        ours.robust(cluster="firm"), model.fit(cov_type="cluster", cov_kwds={"groups": complete.firm})
    )
    assert_array_equal(np.isnan(ours.resid), data.isna().any(axis=1))
    predicted = ours.predict(given)
    assert_array_equal(np.isnan(predicted), data[["x", "g"]].isna().any(axis=1))
    assert_allclose(predicted[data.notna().all(axis=1)], model.fit().fittedvalues)


def test_a_null_is_an_error_that_names_it_unless_its_row_is_absent():
    data = with_nulls(table())
    with pytest.raises(ValueError, match=r"column 'g' is null in row 1 .*missing='drop'"):
        fit("y ~ z + g", data)
    with pytest.raises(ValueError, match=r"^log\(z - 2\) is NaN in row"):
        fit("y ~ poly(z, 2) + log(z - 2)", data)
    assert fit("y ~ g", data, data.g.notna()).nobs == data.g.count()


@pytest.mark.parametrize("term", ["g", "C(g)"])
@pytest.mark.parametrize("null", ["x", "w"])
def test_a_level_of_dropped_rows_alone_gets_no_column(term, null):
    data = table()
    data[null] = data[null].mask(data.g == "level 00")
    ours = fit(f"y ~ x + {term}", data, "w", missing="drop")
    assert_same(ours, smf.wls(f"y ~ x + {term}", data.dropna(), weights=data.dropna().w).fit())


@pytest.mark.parametrize("term", ["center(x)", "scale(x)", "poly(x, 2)", "bs(x, df=4)"])
def test_transforms_keep_their_state_and_survive_nulls(term):
    data = with_nulls(table())
    ours, present = fit(f"y ~ {term}", data, missing="drop"), data[data.x.notna()]
    assert_allclose(ours.fitted[data.x.notna()], fit(f"y ~ {term}", present).fitted)
    assert_allclose(ours.predict(present[:3]), ours.fitted[data.x.notna()][:3])


@pytest.mark.parametrize("term", ["g", "C(g)", "C(g, contr.sum)", "x:g", "C(Q('g'))"])
@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_an_unseen_level_is_named(term, container):
    data = table()
    with pytest.raises(ValueError, match="level 'Mars'"):
        fit(f"y ~ {term}", data).predict(CONTAINERS[container](data[:2].assign(g=["level 00", "Mars"])))


def test_new_rows_need_only_the_regressors():
    ours = fit("y ~ x + C(year)", table())
    assert ours.predict({"x": [0], "year": [2000.0]}) == pytest.approx(ours.coef[0])
    with pytest.raises(ValueError, match="level 1999"):
        ours.predict({"x": [0], "year": [1999]})
    with pytest.raises(ValueError, match="no column 'year'"):
        ours.predict({"x": [0]})


def test_the_order_of_categories_picks_the_base_level():
    data = table()
    order = sorted(data.g.unique())[::-1]
    for given in (
        data.astype({"g": pd.CategoricalDtype(order)}),
        pl.from_pandas(data).cast({"g": pl.Enum(order)}),
    ):
        assert fit("y ~ g", given).names[1:] == tuple(f"g[T.{level}]" for level in order[1:])


def test_integers_do_not_wrap_around():
    data = table().assign(a=lambda d: (20 * d.z).astype("int8"), t=lambda d: (1e7 * d.z).astype(int))
    formula = "y ~ I(a**2) + a:t + I(t**3)"
    assert_array_equal(fit(formula, data).coef, fit(formula, data.astype({"a": float, "t": float})).coef)


def test_float32_columns_keep_their_rank_rule():
    data = table().astype({"x": "float32"}).assign(f=lambda d: d.x * np.float32(1.8) + 32)
    with pytest.warns(fastwls.RankWarning):
        assert fit("y ~ x + f", data).rank == 2


def test_odd_names_the_index_the_wildcard_and_the_callers_variables():
    data = table()
    expected = fit("y ~ x + z", data).coef
    odd = data.rename(columns={"x": "a b", "z": "scale"})
    assert_array_equal(fit("y ~ `a b` + scale", odd).coef, expected)
    assert_array_equal(fit("y ~ Q('a b') + scale", odd.set_index("scale")).coef, expected)
    assert_array_equal(fit("y ~ .", data[["y", "x", "z"]]).coef, expected)
    C, outside = 2, data.z.to_numpy()  # noqa: F841
    assert_array_equal(fit("y ~ x + outside", data).coef, expected)
    assert len(fit("y ~ C(year)", data).coef) == 6


def test_several_responses():
    data = table()
    both = fit("y + z ~ x + g", data, sigma="w")
    assert_allclose(both.to_frame().loc["z"], fit("z ~ x + g", data, sigma="w").to_frame())


def test_hypotheses_and_constraints_by_name():
    data = table()
    ours, theirs = fit("y ~ x * g + z", data), smf.ols("y ~ x * g + z", data).fit()
    for text in ("x = z", "x = 2 * z - 1, Intercept = 0", "g[T.level 01] = x:g[T.level 02]"):
        assert ours.wald_test(text).statistic == pytest.approx(theirs.f_test(text).statistic)
    curved = fit("y ~ x + I(x**2)", data)
    assert curved.wald_test("I(x**2) = 0").pvalue == pytest.approx(curved.pvalues[2])
    assert ours.wald_test(["x", "z"]).df[0] == 2
    assert fit("y ~ x + z", data, constraints="x + z = 1").coef[1:].sum() == pytest.approx(1)
    assert fastwls.fit(data[["x", "z"]], data.y).wald_test("x = z").df[0] == 1
    for text, message in (("x = q", "'q'"), ("x * z = 1", "linear"), ("x = = 1", "linear")):
        with pytest.raises(ValueError, match=message):
            ours.wald_test(text)


@pytest.mark.parametrize("container", ["pandas", "polars", "arrow"])
@pytest.mark.parametrize(
    ("bar", "dummies"), [("firm + year", "C(firm) + C(year)"), ("g:C(year)", "g:C(year)")]
)
def test_factors_after_the_bar_are_absorbed(container, bar, dummies):
    data = with_nulls(table(900))
    given = CONTAINERS[container](data)
    ours = pickle.loads(pickle.dumps(fit(f"y ~ x + z | {bar}", given, "w", missing="drop")))
    theirs = fit(f"y ~ x + z + {dummies}", data, "w", missing="drop")
    assert ours.names == ("x", "z")
    assert_allclose(ours.to_frame(), theirs.to_frame().loc[["x", "z"]], rtol=1e-8)
    for rows in (2, 50):
        assert_allclose(ours.predict(given[3 : 3 + rows]), theirs.predict(data[3 : 3 + rows]))
    with pytest.raises(ValueError, match="1999"):
        ours.predict(data[3:4].assign(year=1999))


def test_absorb_and_panel_errors_by_name():
    data = table().drop_duplicates(["firm", "year"]).set_index(["firm", "year"])
    ours, (firm, year) = fit("y ~ x", data, absorb="firm"), data.index.to_frame().to_numpy().T
    plain = fastwls.fit(data.x, data.y, absorb=firm)
    assert_allclose(ours.predict(data), plain.fitted)
    assert_array_equal(
        ours.robust(cluster=["firm", "year"]).stderr, plain.robust(cluster=[firm, year]).stderr
    )
    assert_array_equal(
        ours.robust(lags=1, by="firm", time="year").stderr, plain.robust(lags=1, by=firm, time=year).stderr
    )
    assert "firm" in ours.robust(cluster="firm").summary()


def test_a_ridge_spares_the_intercept():
    data = table()
    plain = fastwls.fit(data[["x", "z"]], data.y, intercept=True, ridge=50)
    assert_array_equal(fit("y ~ x + z", data, ridge=50).coef, plain.coef)


def test_the_plot_draws_the_fitted_line():
    ours = fit("y ~ x", table())
    x, y = ours.plot().axes[0].lines[-1].get_data()
    assert_allclose(y, ours.coef[0] + ours.coef[1] * np.ravel(x))


def test_a_copy_keeps_the_table():
    ours = fit("y ~ x", table())
    assert_array_equal(copy.deepcopy(ours).robust(cluster="firm").stderr, ours.robust(cluster="firm").stderr)


def test_times_are_levels_but_not_amounts():
    data = table().assign(day=lambda d: pd.to_datetime(d.year.astype(str)))
    assert_allclose(fit("y ~ C(day)", data).coef, fit("y ~ C(year)", data).coef)
    with pytest.raises(TypeError, match="'day' holds times"):
        fit("y ~ x:day", data)


def test_later_writes_to_the_table_change_nothing():
    data = table()
    ours, expected = fit("y ~ x", data), fit("y ~ x", data.copy()).robust(cluster="firm").stderr
    data.loc[:, ["x", "firm"]] = 0
    assert_array_equal(ours.robust(cluster="firm").stderr, expected)


@pytest.mark.parametrize(
    ("formula", "keywords", "error", "message"),
    [
        ("x + z", {}, ValueError, "expected 'y ~ x'"),
        ("y ~ x | firm | year", {}, ValueError, "expected 'y ~ x'"),
        ("y ~ x + (", {}, ValueError, "cannot parse"),
        ("y ~ nothing", {}, ValueError, "nothing"),
        ("y ~ x | log(z)", {}, ValueError, "follow the bar"),
        ("y ~ x | nothing", {}, ValueError, "no column 'nothing'"),
        ("y ~ x | firm", {"absorb": "year"}, ValueError, "not both"),
        ("g ~ x", {}, TypeError, "categorical"),
        ("y ~ x", {"weights": "nothing"}, ValueError, "no column 'nothing'"),
        ("y ~ x", {"intercept": True}, TypeError, "intercept"),
        ("y ~ x", {"weights": pd.Series(np.ones(300))}, ValueError, "weights"),
    ],
)
def test_bad_input(formula, keywords, error, message):
    with pytest.raises(error, match=message):
        fit(formula, table(), **keywords)


@pytest.mark.parametrize("column", ["g", "category"])
def test_other_functions_point_here(column):
    data = table().assign(category=lambda d: d.g.astype("category"))
    with pytest.raises(TypeError, match=r"fastwls\.formula\.fit"):
        fastwls.fit(data[["x", column]], data.y)


def square(values):
    return values**2


@pytest.mark.parametrize("container", ["pandas", "polars"])
@pytest.mark.parametrize("levels", [4, 55])
def test_a_stored_fit_predicts_and_holds_no_other_columns(container, levels):
    data, knots = CONTAINERS[container](with_nulls(table(900, levels))), [2, 3]
    ours = fit("y ~ square(x) + bs(z, knots=knots) + g", data, "w", missing="drop").robust(cluster="firm")
    stored = pickle.dumps(ours)
    assert b"confidential" not in stored
    assert b"formulaic" not in stored
    del knots
    opened = pickle.loads(pickle.dumps(pickle.loads(stored)))
    assert (opened.summary(), opened.formula) == (ours.summary(), ours.formula)
    assert_array_equal(opened.predict(data[:30]), ours.predict(data[:30]))
    with pytest.raises(ValueError, match="only the columns of its formula"):
        opened.robust(cluster="year")


def test_a_stored_fit_refuses_to_predict_with_other_columns():
    stored = pickle.dumps(fit("y ~ square(x)", table()))
    square = np.abs  # noqa: F841
    with pytest.raises(RuntimeError, match="no longer gives"):
        pickle.loads(stored).predict(table())


def test_a_stored_fit_opens_without_formulaic():
    ours = fit("y ~ x + g", table())
    code = (
        "import pickle, sys; sys.modules['formulaic'] = None; print(pickle.load(sys.stdin.buffer).summary())"
    )
    run = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(ours), capture_output=True, check=True
    )
    assert run.stdout.decode().splitlines() == ours.summary().splitlines()
