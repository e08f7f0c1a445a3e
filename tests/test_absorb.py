"""Absorbing equals the regression with dummies."""

import pickle
import re

import fastwls
import numpy as np
import pytest
from fastwls import RankWarning, fit
from numpy.testing import assert_allclose, assert_array_equal
from panels import KINDS, balanced, chain, dummies, panel, with_dummies

SCALARS = ["nobs", "df_resid", "rss", "scale", "r2", "r2_adj", "loglik", "aic", "bic"]
ROWS = ["weights", "weighted_resid", "leverage", "studentized_resid", "cooks_distance"]


def assert_close(actual, expected, digits=10, **options):
    size = np.nanmax(np.abs(expected), initial=0)
    assert_allclose(actual, expected, rtol=0, atol=10.0**-digits * size, **options)


def assert_same_fit(ours, full, members=(*SCALARS, *ROWS)):
    p, present = len(ours.coef), full.weights > 0
    assert_allclose(ours.coef, full.coef[:p], rtol=1e-10)
    assert_allclose(ours.stderr, full.stderr[:p], rtol=1e-10)
    assert_close(ours.resid[present], full.resid[present])
    assert_close(ours.fitted[present], full.fitted[present])
    for name in members:
        assert_close(getattr(ours, name), getattr(full, name), 9, err_msg=name)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighting", ["none", "weights", "frequency"])
def test_every_member_is_that_of_the_dummies(kind, weighting):
    X, y, levels = panel(kind)
    rng = np.random.default_rng(1)
    counts = rng.choice(4, len(y), p=[0.05, 0.55, 0.2, 0.2])
    w = {"none": None, "weights": counts * rng.lognormal(size=len(y)), "frequency": counts}[weighting]
    frequency = weighting == "frequency"
    ours = fit(X, y, w, absorb=levels, frequency=frequency)
    full = with_dummies(X, y, levels, w, frequency=frequency)
    assert_same_fit(ours, full)
    assert ours.rank == 3
    slopes = np.eye(3, len(full.coef))
    assert_allclose([ours.fvalue, ours.f_pvalue], full.wald_test(slopes)[::2], rtol=1e-7)
    effects_only = with_dummies(X[:, :0], y, levels, full.weights, frequency=frequency)
    assert_allclose(ours.r2_within, 1 - full.rss / effects_only.rss, rtol=1e-10)
    assert_allclose(ours.breusch_pagan(), full.breusch_pagan(X), rtol=1e-8)
    for errors in ("HC1", "HC3"):
        assert_allclose(ours.robust(errors).stderr, full.robust(errors).stderr[:3], rtol=1e-10)
    assert_allclose(ours.robust().fvalue, full.robust().wald_test(slopes).statistic, rtol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("decades", [6, 12, 20])
def test_weights_over_many_orders_of_magnitude(kind, decades):
    for seed in range(2):
        X, y, levels = panel(kind, seed)
        w = 10 ** np.random.default_rng(seed).uniform(-decades / 2, decades / 2, len(y))
        ours, full = fit(X, y, w, absorb=levels), with_dummies(X, y, levels, w)
        assert_same_fit(ours, full, ["df_resid", "rss", "leverage"])


@pytest.mark.parametrize("light", [1e-8, 1e-14, 1e-22])
def test_light_rows_alone_tie_two_heavy_halves(light):
    X, y, levels = panel("chain")
    w = np.where(levels[:, 0] // 2 == 8, light, 1.0)
    assert_same_fit(fit(X, y, w, absorb=levels), with_dummies(X, y, levels, w), ["df_resid", "leverage"])


def test_weights_beyond_double_double_are_refused():
    X, y, levels = panel("chain")
    with pytest.raises(ValueError, match="tied to the rest only by rows whose weights"):
        fit(X, y, np.where(levels[:, 0] // 2 == 8, 1e-60, 1.0), absorb=levels)


def test_kernel_weights_over_the_years():
    X, y, levels = panel("balanced")
    w = np.exp(-10.0 * (levels[:, 1] - 4.3) ** 2)
    assert_same_fit(fit(X, y, w, absorb=levels), with_dummies(X, y, levels, w), ["df_resid", "leverage"])


@pytest.mark.parametrize("kind", KINDS)
def test_huge_offsets_in_any_factor_cost_no_digits(kind):
    X, y, levels = panel(kind)
    X, y, D = np.round(X * 64) / 64, np.round(y * 64) / 64, dummies(levels)
    offsets = 1.7e9 + D @ np.random.default_rng(0).integers(0, 10**9, (D.shape[1], 4))  # added exactly
    plain, moved = fit(X, y, absorb=levels), fit(X + offsets[:, :3], y + offsets[:, 3], absorb=levels)
    for name in ("coef", "stderr", "weighted_resid", "tvalues", "r2_within"):
        assert_close(getattr(moved, name), getattr(plain, name), 12)


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "w_unit"), [(1e200, 1e150, 1), (1e-200, 1e-170, 1e-300), (1, 1, 1e300)]
)
def test_any_units(x_unit, y_unit, w_unit):
    X, y, levels = panel("workers")
    w = np.random.default_rng(0).uniform(1, 9, len(y))
    plain, scaled = fit(X, y, w, absorb=levels), fit(X * x_unit, y * y_unit, w * w_unit, absorb=levels)
    assert_allclose(scaled.coef * x_unit / y_unit, plain.coef, rtol=1e-11)
    assert_allclose([*scaled.tvalues, scaled.r2], [*plain.tvalues, plain.r2], rtol=1e-11)
    assert_close(scaled.predict(X * x_unit, by=levels) / y_unit, plain.fitted)


def test_the_rank_of_random_factors_is_exact():
    rng = np.random.default_rng(0)
    for _ in range(150):
        counts = rng.integers(1, 14, rng.integers(2, 6))
        levels = rng.integers(0, counts, (rng.integers(2, 45), len(counts)))
        w = rng.integers(2, 5, len(levels))
        ours = fit(np.empty((len(w), 0)), rng.normal(size=len(w)), w, absorb=levels, frequency=True)
        D = dummies(levels)
        rank = np.linalg.matrix_rank(D)
        assert ours.nobs - ours.df_resid == rank
        new = np.column_stack([rng.choice(column, 10) for column in levels.T])
        rows = dummies(np.r_[levels, new])[len(D) :]
        is_identified = [np.linalg.matrix_rank(np.r_[D, [row]]) == rank for row in rows]
        assert_array_equal(np.isfinite(ours.predict(np.empty((10, 0)), by=new)), is_identified)


def test_a_long_chain_of_firms():
    rng = np.random.default_rng(0)
    levels = chain(rng, 1500)
    x, trend = rng.normal(size=len(levels)), np.sqrt(levels[:, 1])
    y = x + rng.normal(size=len(x))
    plain = fit(x, y, absorb=levels)
    with pytest.warns(RankWarning):
        ours = fit(np.c_[x + trend, trend], y - 3 * trend, absorb=levels)
    assert_allclose([ours.coef[0], ours.stderr[0]], [plain.coef[0], plain.stderr[0]], rtol=1e-12)
    for column in levels.T:
        assert np.abs(np.bincount(column, ours.resid)).max() < 1e-11


@pytest.mark.parametrize("kind", ["balanced", "workers and years", "age, period, cohort"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("decades", [0, 10])
def test_what_the_effects_explain_is_not_estimable(kind, dtype, decades):
    X, y, levels = panel(kind)
    rng = np.random.default_rng(2)
    D, w = dummies(levels), 10 ** rng.uniform(0, decades, len(y))
    X, explained = X.astype(dtype), 1000 + D @ rng.normal(size=(D.shape[1], 2))
    plain = fit(X, y, w, absorb=levels)
    with pytest.warns(RankWarning, match="leaves 'x3', 'x4' not estimable"):
        ours = fit(np.c_[X, explained[:, 0], np.ones(len(y))].astype(dtype), y, w, absorb=levels)
    assert (ours.rank, ours.df_resid) == (3, plain.df_resid)
    assert_array_equal(ours.estimable, [1, 1, 1, 0, 0])
    assert_allclose(ours.stderr, [*plain.stderr, np.nan, np.nan], rtol=1e-10)
    assert_allclose(ours.coef, [*plain.coef, 0, 0], rtol=1e-10)

    with pytest.warns(RankWarning, match="leaves 'x1', 'x3' not estimable"):
        ours = fit(np.c_[X, explained[:, 1] - X[:, 1]].astype(dtype), y, w, absorb=levels)
    digits = 1e-10 if dtype is np.float64 else 1e-3
    assert_allclose(ours.stderr, [plain.stderr[0], np.nan, plain.stderr[2], np.nan], rtol=digits)
    assert_allclose(ours.robust().stderr[::2], plain.robust().stderr[::2], rtol=digits)
    assert_allclose(ours.coef[::2], plain.coef[::2], rtol=digits)
    assert_allclose(ours.wald_test([0, 1, 0, -1]).statistic, plain.tvalues[1] ** 2, rtol=10 * digits)
    assert np.isnan(ours.wald_test([0, 1, 0, 0]).statistic)


def test_a_rounded_combination_spares_the_others_in_a_tiny_panel():
    levels = balanced(4, 3)
    D = dummies(levels)
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(12, 3)) + 1e6 * D @ rng.normal(size=(7, 3))
        with pytest.warns(RankWarning, match="leaves 'x0', 'x3' not"):
            fit(np.c_[X, 0.3 * X[:, 0] + 1e6 * D @ rng.normal(size=7)], rng.normal(size=12), absorb=levels)


def test_a_time_stamp_that_varies_within_units_is_kept():
    X, y, levels = panel("balanced")
    X[:, 0] = np.round(X[:, 0] * 16) / 128
    stamps = X + np.outer(1.7e9 + 3.15e7 * levels[:, 1], [1, 0, 0])
    assert_same_fit(fit(stamps, y, absorb=levels), with_dummies(X, y, levels))


@pytest.mark.parametrize("kind", ["one factor", "balanced", "chain", "workers and years"])
@pytest.mark.parametrize("offset", [0, 1e7])
def test_an_exact_fit_is_recognised(kind, offset):
    X, noise, levels = panel(kind)
    rng, D = np.random.default_rng(3), dummies(levels)
    effects, w = offset + D @ rng.normal(size=D.shape[1]), rng.lognormal(size=len(D))
    y = X @ [2, 0, -1] + effects
    ours = fit(X, y, w, absorb=levels)
    assert_array_equal(np.isnan(ours.tvalues), [False, True, False])
    assert np.isnan(ours.studentized_resid).all()
    flat = fit(X, effects, w, absorb=levels)
    assert np.isnan([*flat.tvalues, flat.r2_within, flat.fvalue]).all()
    assert flat.r2 == pytest.approx(1)
    nearly = fit(X, y + 1e-12 * max(offset, 1) * rng.normal(size=len(y)), w, absorb=levels)
    assert np.isfinite(nearly.tvalues).all()
    assert np.isnan(fit(X, 0 * noise + 0.1, absorb=levels).r2)


def test_grunfeld_matches_pyfixest():
    """The figures are pyfixest 0.60's, for invest ~ value + capital | firm + year."""
    data = pytest.importorskip("statsmodels.datasets.grunfeld").load_pandas().data
    ours = fit(data[["value", "capital"]], data["invest"], absorb=data[["firm", "year"]])
    assert_allclose(
        [*ours.coef, ours.r2_within],
        [0.11668113209689095, 0.35143569415740344, 0.725266994188691],
        rtol=1e-10,
    )
    assert_allclose(
        ours.robust(cluster=data["firm"]).stderr, [0.01147547751653438, 0.04788372755702981], rtol=1e-10
    )
    assert_allclose(
        ours.robust(cluster=data["year"]).stderr, [0.01886382038088465, 0.049627714238784634], rtol=1e-10
    )


def test_effects_nested_in_the_clusters_cost_no_degrees_of_freedom():
    X, y, levels = panel("nested and repeated")
    state, year, county, *_ = levels.T
    unrelated = np.arange(len(y)) % 7
    for factors, cluster, counted in [
        ([county], county, 1),
        ([county, year], county, 5),
        ([county, year], state, 5),
        ([county, year], year, 24),
        ([county, year], unrelated, 28),
        ([county, year], np.c_[county, year], 1),
        ([county, year, state, county], county, 5),
        (levels.T, state, 1),
    ]:
        absorb = np.transpose(factors)
        ours, full = fit(X, y, absorb=absorb), with_dummies(X, y, absorb)
        expected = full.robust(cluster=cluster).stderr[:3] * np.sqrt(full.df_resid / (len(y) - 3 - counted))
        assert_allclose(ours.robust(cluster=cluster).stderr, expected, rtol=1e-10)


def test_the_f_test_of_a_factor_and_whites_test():
    X, y, levels = panel("balanced")
    ours, full = fit(X, y, absorb=levels), with_dummies(X, y, levels)
    expected = full.compare(with_dummies(X, y, levels[:, :1]))
    found = ours.compare(fit(X, y, absorb=levels[:, 0]))
    assert (found.df, found.statistic) == (expected.df, pytest.approx(expected.statistic, rel=1e-10))
    first, second = np.triu_indices(3)
    assert_allclose(ours.white_test(), full.breusch_pagan(np.c_[X, X[:, first] * X[:, second]]), rtol=1e-8)


def test_singletons_go_until_none_is_left():
    levels = np.r_[balanced(4, 3), [[4, 0], [4, 3], [5, 3], [5, 4], [6, 4]]]
    x, y = np.random.default_rng(0).normal(size=(2, 17))
    ours = fit(x, y, absorb=levels)
    assert_array_equal(ours.weights, np.arange(17) < 12)
    assert np.isnan(ours.fitted[12:]).all()
    assert "absorbed df 6, singleton rows dropped 5" in ours.summary()
    assert fit(x, y, [1] * 16 + [2], absorb=levels, frequency=True).nobs == 18
    assert fit(x, y, [1] * 16 + [2], absorb=levels).nobs == 12
    with pytest.raises(ValueError, match="alone in a level"):
        fit(x, y, absorb=np.arange(17))


@pytest.mark.parametrize("ridge", [0, 5.0])
@pytest.mark.parametrize("frequency", [False, True])
def test_penalties_constraints_and_outliers(ridge, frequency):
    X, y, levels = panel("unbalanced")
    y[np.flatnonzero(fit(X, y, absorb=levels).leverage < 0.4)[0]] = 1e4
    w = np.random.default_rng(0).integers(1, 3, len(y))
    extra = with_dummies(X, y, levels, w, frequency=frequency).coef.size - 3
    C, L = np.array([1.0, 2, 0]), ridge * np.array([[1.0, 0, -1]])
    ours = fit(X, y, w, absorb=levels, frequency=frequency, ridge=ridge, penalty=L, constraints=(C, 1))
    padded = {"ridge": np.r_[[ridge] * 3, [0] * extra], "penalty": np.pad(L, [(0, 0), (0, extra)])}
    full = with_dummies(
        X, y, levels, w, frequency=frequency, constraints=(np.pad(C, (0, extra)), 1), **padded
    )
    assert_same_fit(ours, full)
    assert "absorbed" in ours.summary()


@pytest.mark.parametrize("differ", [False, True])
def test_several_responses(differ):
    X, y, levels = panel("unbalanced")
    Y = np.c_[y, y[::-1], X @ [1, 0, 2] + levels[:, 0]]
    Y[5, 1] = 1e5
    if differ:
        Y[::7, 0] = np.nan
    ours = fit(X, Y, absorb=levels, missing="drop")
    for r, y in enumerate(Y.T):
        alone = fit(X, y, absorb=levels, missing="drop")
        names = [*SCALARS, *ROWS, "coef", "stderr", "fitted", "resid", "r2_within", "fvalue"]
        for name in names if r < 2 else ["coef", "df_resid", "studentized_resid"]:
            assert_close(getattr(ours, name)[..., r], getattr(alone, name), err_msg=name)
        assert_close(ours.predict(X, by=levels)[:, r], alone.fitted)
    assert "absorbed df" in ours.summary()


def test_absent_rows_of_every_kind():
    X, y, levels = panel("balanced")
    absent = np.arange(len(y)) % 11 == 0
    w = np.random.default_rng(0).uniform(1, 2, len(y))
    expected = fit(X[~absent], y[~absent], w[~absent], absorb=levels[~absent])
    holed, null = np.where(absent[:, None], np.nan, X), np.where(absent[:, None], np.nan, levels)
    for ours in (
        fit(holed, y, w * ~absent, absorb=null),
        fit(holed, y, w, absorb=levels, missing="drop", copy=False),
        fit(X, y, w, absorb=null, missing="drop", intercept=True),
        fit(X, np.ma.array(y, mask=absent), w, absorb=levels),
        fit(X, y, w, absorb=np.ma.array(levels, mask=np.isnan(null))),
        fit(X, y, sigma=np.where(absent, np.inf, w**-0.5), scale="estimate", absorb=levels),
    ):
        assert_allclose([ours.coef, ours.stderr], [expected.coef, expected.stderr], rtol=1e-12)
    assert_close(ours.fitted, with_dummies(X, y, levels, w * ~absent).fitted)
    assert_close(ours.resid, y - ours.fitted)


def test_bad_input_is_named():
    X, y, levels = panel("balanced")
    third = np.arange(len(y)) == 3
    for arguments, message in [
        ({"absorb": np.c_[levels, np.where(third, np.nan, 1)]}, "column 2 of absorb is null in row 3"),
        ({"X": np.where(third[:, None], np.inf, X)}, "X[3, 0] is inf"),
        ({"y": np.where(third, np.nan, y)}, "y[3] is nan"),
        ({"weights": np.where(third, -1, 1)}, "weights[3] is -1"),
        ({"sigma": np.where(third, -1, 1)}, "sigma[3] is -1"),
        ({"weights": 0 * y}, "no rows are left"),
        ({"X": X[:0], "y": y[:0], "absorb": levels[:0]}, "no rows are left"),
        ({"absorb": levels[1:]}, "one label for each"),
        ({"X": X[None]}, "absorb takes a 2-D X"),
        ({"error_cov": np.eye(len(y))}, "absorb cannot be combined with error_cov"),
    ]:
        with pytest.raises(ValueError, match=re.escape(message)):
            fit(**{"X": X, "y": y, "absorb": levels} | arguments)
    with pytest.raises(TypeError, match="absorb"):
        fit(pytest.importorskip("scipy.sparse").csr_array(X), y, absorb=levels)


def test_too_many_levels_are_refused():
    rows = np.arange(60_006)
    with pytest.raises(ValueError, match=r"20002 levels besides the 30003 .* at most 20,000"):
        fit(rows**0.5, rows, absorb=np.c_[rows // 2, rows % 20_002])


def test_frames_with_text_labels():
    pandas = pytest.importorskip("pandas")
    X, y, levels = panel("disconnected")
    frame = pandas.DataFrame(X.astype(np.float32), columns=["a", "b", "c"])
    labels = pandas.DataFrame({"firm": [f"f{i}" for i in levels[:, 0]], "<year>": 2000 + levels[:, 1]})
    ours = fit(frame, y.astype(np.float32), absorb=labels)
    assert (ours.names, ours.coef.dtype) == (("a", "b", "c"), np.float32)
    assert_allclose(ours.coef, fit(X, y, absorb=levels).coef, rtol=1e-5)
    assert "absorbed: firm (24 levels), <year> (12 levels)" in ours.summary()
    assert "&lt;year&gt;" in ours.summary()._repr_html_()
    assert_close(ours.predict(frame, by=labels[["<year>", "firm"]]), ours.fitted, 6)
    with pytest.raises(ValueError, match="column 'firm' of by has the label 'new'"):
        ours.predict(frame, by=labels.assign(firm="new"))
    with pytest.raises(ValueError, match="by has the columns"):
        ours.predict(frame, by=labels.rename(columns={"firm": "plant"}))


def test_predictions_add_each_rows_own_effects():
    X, y, levels = panel("disconnected")
    ours = fit(X, y, absorb=levels)
    with pytest.warns(RankWarning):
        full = fit(np.c_[X, dummies(levels)], y)
    new = balanced(24, 12)
    rows = np.random.default_rng(0).normal(size=(len(new), 3))
    expected = np.where(new[:, 0] % 3 == new[:, 1] // 4, full.predict(np.c_[rows, dummies(new)]), np.nan)
    assert_close(ours.predict(rows, by=new), expected)
    with pytest.raises(ValueError, match="pass each new row's levels as by="):
        ours.predict(rows)
    with pytest.raises(ValueError, match="absorbed 2 factors"):
        ours.predict(rows, by=new[:, 0])
    with pytest.raises(ValueError, match="predict_interval does not apply after absorb"):
        ours.predict_interval(rows, by=new)


def test_a_stored_fit_is_the_same():
    X, y, levels = panel("workers and years")
    ours = fit(X, y, np.arange(len(y)) % 3, frequency=True, absorb=levels).robust(cluster=levels[:, 0])
    opened = pickle.loads(pickle.dumps(ours))
    assert opened.summary() == ours.summary()
    assert_array_equal(opened.predict(X, by=levels), ours.predict(X, by=levels))


def test_the_plot_has_no_curve_that_omits_the_effects():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    X, y, levels = panel("unbalanced", columns=1)
    figure = fit(X, y, absorb=levels).plot()
    assert len(figure.axes) == 4
    pyplot.close(figure)


def test_r2_within_needs_absorb():
    X, y, _ = panel("balanced")
    assert np.isnan(fit(X, y).r2_within)


def test_many_columns_and_many_chunks():
    rng = np.random.default_rng(0)
    levels = rng.permutation(balanced(200, 300))
    table = rng.normal(size=(len(levels), 12))
    within = table
    for column in levels.T:  # in a balanced panel one sweep of each factor is exact
        means = np.array([np.bincount(column, values) / np.bincount(column) for values in within.T])
        within = within - means.T[column]
    ours, expected = fit(table[:, 1:], table[:, 0], absorb=levels), fit(within[:, 1:], within[:, 0])
    assert_close(ours.coef, expected.coef)
    assert_close(ours.leverage, expected.leverage + 1 / 200 + 1 / 300 - 1 / len(levels))


def test_the_thread_count_changes_no_bit(run_python):
    code = """
import hashlib, fastwls, numpy as np, panels
rng = np.random.default_rng(0)
levels = rng.permutation(panels.workers(rng, 30_000, 400, 4))
table = rng.normal(size=(len(levels), 3))
fit = fastwls.fit(table[:, 1:], table[:, 0], rng.lognormal(size=len(table)), absorb=levels)
print(hashlib.sha1(fit.resid.tobytes()).hexdigest())
"""
    assert len({run_python(code, OPENBLAS_NUM_THREADS=count) for count in "12"}) == 1


@pytest.mark.parametrize("keys", [[5, -3, 5, 7, -3, 6], [0, 2**40, 1, 2**40, 0, 1], [2**63 - 1, -(2**63), 0]])
def test_integer_labels_are_numbered_by_first_appearance(keys):
    groups = fastwls.fit_groups(np.ones(len(keys)), np.ones(len(keys)), by=np.array(keys)).groups
    assert groups.tolist() == list(dict.fromkeys(keys))
