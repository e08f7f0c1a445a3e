"""Labels, masks, units and stored precision are honoured, or refused by name."""

import pickle

import astropy.table
import fastwls
import formulaic
import numpy as np
import pandas as pd
import patsy
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray
from astropy import units
from fastwls._input.problem import prepare
from fastwls._native import SolveOptions
from fastwls._solving.real_form import embed
from fastwls.sklearn import WeightedLinearRegression
from numpy.testing import assert_allclose, assert_array_equal
from problems import LINE_W, LINE_X, LINE_Y, changed, ordinary

X, y, w = LINE_X, LINE_Y, LINE_W
x = X[:, 1]
FRAME = pd.DataFrame({"a": x, "b": np.cos(x)})
FLOAT16, FLOAT32, FLOAT64 = (float(np.finfo(dtype).eps) for dtype in "efd")


def test_masks_inside_a_list():
    masked = np.ma.masked_equal(changed(y, 3, 999), 999)
    expected = [np.polyfit(np.delete(x, 3), np.delete(y, 3), 1)[::-1], np.polyfit(x, y, 1)[::-1]]
    assert_allclose(fastwls.solve(X[None], [masked, y]), expected)
    assert_allclose(fastwls.solve(X[None, None], ([masked, y.tolist()],))[0], expected)


def test_a_mask_does_not_switch_on_dropping():
    with pytest.raises(ValueError, match=r"by\[2\] is null"):
        fastwls.fit_groups(X, y, by=np.ma.array(changed(0 * x, 2, np.nan), mask=x == 0))
    with pytest.raises(ValueError, match="variance_on is not finite in row 2"):
        fastwls.fit_feasible(X, y, variance_on=np.ma.array(changed(x, 2, np.nan), mask=x == 0))


@pytest.mark.parametrize("kept", [0, 1])
def test_the_drop_ins_do_not_let_one_response_mask_away_the_others(kept):
    Y = np.ma.array(np.c_[y, y], mask=np.c_[x >= kept, x < 0])
    for drop_in in (lambda: fastwls.lstsq(X, Y), lambda: fastwls.polyfit(x, Y, 1)):
        with pytest.raises(ValueError, match=r"masked.*fastwls.solve"):
            drop_in()


def test_the_drop_ins_go_by_position():
    series = pd.Series(y)
    assert_allclose(fastwls.polyfit(series[:-1], series[1:], 1), np.polyfit(y[:-1], y[1:], 1))


def test_the_drop_ins_leave_quantities_to_numpy():
    coef = fastwls.lstsq(X * units.m, y * units.s)[0]
    assert_allclose(coef.to_value(units.s / units.m), fastwls.solve(X, y))
    with pytest.raises(TypeError, match=r"a has units \(m\)"):
        fastwls.lstsq(X * units.m, y, weights=w)
    with pytest.raises(TypeError, match=r"a has units \(m\)"):
        fastwls.lstsq(X * units.m, np.ma.array(y, mask=x == 3))


def test_units():
    with pytest.raises(TypeError, match=r"sigma has units \(mJy\)"):
        fastwls.fit(X, y, sigma=300 * units.mJy)
    with pytest.raises(TypeError, match="scale has units"):
        fastwls.fit(X, y, scale=2 * units.Jy**2)
    assert_array_equal(fastwls.solve(X, y * units.one), fastwls.solve(X, y))
    masked = np.ma.array(y, mask=x == 3)
    assert_array_equal(fastwls.solve(X, pint.Quantity(masked, "")), fastwls.solve(X, masked))
    for noted in (astropy.table.Column, lambda values, unit: xarray.DataArray(values, attrs={"units": unit})):
        flux = noted(y, unit="Jy")
        assert_array_equal(fastwls.solve(X, flux, sigma=noted(w, unit="Jy")), fastwls.solve(X, y, sigma=w))
        with pytest.raises(ValueError, match="sigma has the unit mJy but y has Jy"):
            fastwls.solve(X, flux, sigma=noted(w, unit="mJy"))


def in_table(**units):
    return astropy.table.Table({name: astropy.table.Column(y, unit=unit) for name, unit in units.items()})


def test_noted_units_agree_wherever_they_meet():
    metres, millimetres = (astropy.table.Column(w, unit=unit) for unit in ("m", "mm"))
    fit = pickle.loads(pickle.dumps(fastwls.fit(metres, metres, sigma=metres)))
    assert_array_equal(
        fit.predict_interval(metres, "observation", sigma=metres),
        fit.predict_interval(w, "observation", sigma=w),
    )
    table = astropy.table.Table({"a": metres, "b": astropy.table.Column(y, unit="s")})
    by_table, estimator = fastwls.fit(table, y), WeightedLinearRegression().fit(in_table(a="m"), metres)
    assert_allclose(by_table.predict(table["b", "a"]), y)
    for call in (
        lambda: fastwls.fit(x, in_table(u=None, v="m"), sigma=millimetres),
        lambda: fastwls.fit(x, in_table(u="s", v="m"), sigma=in_table(v="mm", u="s")),
        lambda: fit.predict(millimetres),
        lambda: fit.predict_interval(w, "observation", sigma=millimetres),
        lambda: by_table.predict(in_table(b="s", a="mm")),
        lambda: fastwls.Accumulator().add(x, metres).add(x, y).add(x, millimetres),
        lambda: fastwls.Accumulator().add(metres, y).merge(fastwls.Accumulator().add(millimetres, y)),
        lambda: fastwls.Accumulator().add(metres, y).fit().predict(millimetres),
        lambda: estimator.predict(in_table(a="mm")),
        lambda: estimator.partial_fit(in_table(a="m"), millimetres),
        lambda: estimator.score(in_table(a="m"), millimetres),
    ):
        with pytest.raises(ValueError, match=r"has the unit mm but .* has m;"):
            call()


def test_column_coordinates_that_are_no_index():
    A = xarray.DataArray(X, {"term": ("k", ["a", "b"])}, ("t", "k"))
    sums, estimator = fastwls.Accumulator().add(A, y), WeightedLinearRegression().fit(A, y)
    for call in (
        lambda B: pickle.loads(pickle.dumps(sums)).add(B, y),
        lambda B: fastwls.solve(A, y, ridge=B[1]),
        lambda B: sums.solve(ridge=B[1]),
        pickle.loads(pickle.dumps(sums.fit())).predict,
        estimator.predict,
        lambda B: estimator.partial_fit(B, y),
    ):
        call(A)
        with pytest.raises(ValueError, match="coordinate 'term'"):
            call(A[:, ::-1])


def test_what_xarray_holds_of_a_frame():
    data = pd.DataFrame(
        {"site": pd.Categorical([10, 20] * 4), "count": pd.array([None, *range(7)])}
    ).to_xarray()
    assert_allclose(fastwls.solve(data["count"], y, missing="drop"), fastwls.solve(np.arange(7), y[1:]))
    with pytest.raises(TypeError, match="is categorical"):
        fastwls.solve(data.site, y)
    with pytest.raises(TypeError, match="X is an xarray Dataset"):
        fastwls.solve(data, y)


def test_named_tuples_are_rows_with_names():
    fit = fastwls.fit(FRAME, y)
    assert_allclose(fit.predict(list(FRAME[FRAME.columns[::-1]].itertuples(index=False))), fit.fitted)
    spaced = FRAME.add_prefix("mean ")
    assert_allclose(fastwls.fit(spaced, y).predict(list(spaced.itertuples(index=False))), fit.fitted)


def test_values_labelled_by_the_coefficients_that_restrictions_pick():
    fit = fastwls.fit(FRAME[["a", "b"]], y)
    assert fit.wald_test(np.eye(2), pd.Series({"b": 0, "a": 2})) == fit.wald_test(np.eye(2), [2, 0])
    with pytest.raises(ValueError, match="value lacks"):
        fit.wald_test([[1, 0]], pd.Series({"b": 0}))


def test_what_a_mask_hides_is_never_used():
    fit = fastwls.fit(np.ma.array(x, mask=np.arange(8) == 3), np.ma.array(y, mask=np.arange(8) == 5))
    assert np.flatnonzero(np.isnan(fit.fitted)).tolist() == [3]
    assert np.flatnonzero(np.isnan(fit.resid)).tolist() == [3, 5]


@pytest.mark.parametrize("rows", [8, 20_000])
def test_frames_behave_alike_at_any_size(rows):
    A, b, _ = ordinary(rows, 2)
    for names in (["a", "a"], [1, "1"], [("a", 1), ("a", 2)], [None, 2.5]):
        for frame in (pd.DataFrame(A, columns=names), pd.DataFrame(A, columns=names, dtype="Float64")):
            assert_allclose(fastwls.fit(frame, b).predict(frame), A @ fastwls.solve(A, b))
    assert_allclose(fastwls.solve(pa.table(list(A.T), names=["a", "a"]), b), fastwls.solve(A, b))
    with pytest.raises(TypeError, match=r"column 'site' of X.*categorical"):
        fastwls.fit(pd.DataFrame({"a": A[:, 0], "site": pd.Categorical(np.arange(rows) % 3 * 10)}), b)


def test_arrow_tables_of_mixed_types():
    table = pa.table({"one": [True] * 8, "x": pa.array(changed(x.astype(object), 3, None), pa.int8())})
    assert_allclose(fastwls.solve(table, y, w, missing="drop"), fastwls.solve(X, y, changed(w, 3, 0)))


@pytest.mark.parametrize("labels", [["u", "v"], [2**60, 2**60 + 1]])
def test_null_labels(labels):
    values = [None, None, *labels * 3]
    encoded = pa.array(values).dictionary_encode()
    for by in (pa.array(values), encoded, pa.chunked_array([encoded]), pl.Series(values)):
        fit = fastwls.fit_groups(np.ones(8), y, by=by, missing="drop")
        assert (list(fit.groups), list(fit.nobs)) == (labels, [3, 3])


def test_nan_is_a_null_label_in_an_arrow_column_too():
    by = pd.arrays.ArrowExtensionArray(pa.array(changed(np.ones(8), 2, np.nan)))
    assert list(fastwls.fit_groups(X, y, by=by, missing="drop").nobs) == [7]


def test_a_tables_row_is_not_taken_for_its_table():
    with pytest.raises(TypeError, match=r"X cannot be read.*Row"):
        fastwls.fit(FRAME, y).predict(astropy.table.Table.from_pandas(FRAME)[2])


def test_formula_matrices_keep_their_names():
    for design in (
        formulaic.model_matrix("a", FRAME),
        formulaic.model_matrix("a", FRAME, output="numpy"),
        patsy.dmatrix("a", FRAME),
    ):
        assert fastwls.fit(design, y).names == ("Intercept", "a")
    with pytest.raises(ValueError, match="index of y"):
        fastwls.solve(formulaic.model_matrix("a", FRAME), pd.Series(y)[::-1])


def test_labelled_restrictions():
    fit = fastwls.fit(FRAME, y, w, intercept=True)
    for L in (pd.Series({"b": 1, "a": 0, "intercept": 0}), pd.Series([0, 0, 1]), pd.DataFrame([[0, 0, 1]])):
        assert_allclose(fit.wald_test(L).pvalue, fit.pvalues[2])
    numbered = fastwls.fit(FRAME.set_axis([7, 3], axis=1), y, w, intercept=True)
    assert_allclose(numbered.wald_test(pd.Series({3: 1, "intercept": 0, 7: 0})).pvalue, fit.pvalues[2])
    with pytest.raises(ValueError, match=r"L lacks the coefficients \['intercept'\]"):
        fit.wald_test(pd.Series({"b": 1, "a": 0, "const": 0}))


def test_a_ridge_with_other_labels_is_refused():
    with pytest.raises(ValueError, match=r"ridge lacks the columns \['b'\]"):
        fastwls.solve(FRAME, y, ridge=pd.Series({"a": 1, "B": 2}))
    with pytest.raises(ValueError, match="'a' is repeated"):
        fastwls.solve(FRAME[["a", "b", "a"]], y, ridge=pd.Series([1, 2, 3], ["a", "a", "b"]))


@pytest.mark.parametrize("columns", [["a"], ["b", "a"]])
def test_a_series_may_be_one_row_to_predict(columns):
    fit = fastwls.fit(FRAME[columns], y, intercept=True)
    for row in (FRAME.assign(city="Oslo").iloc[2], xarray.DataArray(FRAME)[2]):
        assert_allclose(fit.predict(row), fit.fitted[2:3])


def test_a_series_may_be_the_one_column_to_predict():
    fit = fastwls.fit(FRAME["a"], y)
    assert_allclose(fit.predict(FRAME["a"]), fit.fitted)
    assert_allclose(fastwls.fit(pd.DataFrame(x), y).predict(pd.Series(x)), fit.fitted)
    with pytest.raises(ValueError, match=r"lacks the columns \['a'\]"):
        fit.predict(FRAME["b"])


def test_weights_for_each_response():
    Y, W = pd.DataFrame({"u": y, "v": y**2}), pd.DataFrame({"u": w, "v": 1 / w})
    fit = pickle.loads(pickle.dumps(fastwls.fit(X, Y, W.add_prefix("weight of "))))
    assert_array_equal(fit.coef, fastwls.fit(X, Y.to_numpy(), W.to_numpy()).coef)
    assert_array_equal(
        fit.predict_interval(X, "observation", weights=W[["v", "u"]]),
        fit.predict_interval(X, "observation", weights=W.to_numpy()),
    )
    with pytest.raises(ValueError, match=r"weights lacks the responses \['u'\]"):
        fastwls.solve(X, Y, W.set_axis(["v", "t"], axis=1))


def test_responses_are_matched_across_chunks():
    Y = pd.DataFrame({"u": y, "v": y**2})
    first = pickle.loads(pickle.dumps(fastwls.Accumulator().add(X[:4], Y[:4])))
    with pytest.raises(ValueError, match=r"y has the columns \['v', 'u'\]"):
        first.merge(fastwls.Accumulator().add(X, Y[["v", "u"]]))
    with pytest.raises(ValueError, match=r"y has the columns \['u', 't'\]"):
        first.add(X, Y.set_axis(["u", "t"], axis=1))
    assert_allclose(first.add(X[4:], Y[4:][["v", "u"]]).solve(), fastwls.solve(X, Y))


def test_batches_in_frames():
    Y, W = pd.DataFrame([y, y**2], ["u", "v"]), pd.DataFrame([w, 1 / w], ["u", "v"])
    assert_array_equal(fastwls.solve(X[None], Y, pd.Series(w)), fastwls.solve(X[None], Y.to_numpy(), w))
    for weights, axis in ((W[::-1], "a batch axis"), (W.iloc[:, ::-1], "the rows")):
        with pytest.raises(ValueError, match=f"index of weights differs from that of y along {axis}"):
            fastwls.solve(X[None], Y, weights)


def test_lists_of_labelled_members():
    designs, responses = [FRAME[:4], FRAME[4:]], [pd.Series(y)[:4], pd.Series(y)[4:]]
    expected = fastwls.solve(FRAME.to_numpy().reshape(2, 4, 2), y.reshape(2, 4))
    assert_array_equal(fastwls.solve(designs, responses), expected)
    with pytest.raises(ValueError, match="index of y"):
        fastwls.solve(designs, responses[::-1])
    with pytest.raises(ValueError, match="items of X"):
        fastwls.solve([FRAME, FRAME[["b", "a"]]], y)


def test_coordinates_that_are_no_index():
    design = xarray.DataArray(X, {"depth": ("sample", x)}, ("sample", "term"))
    with pytest.raises(ValueError, match="coordinate 'depth' of y"):
        fastwls.solve(design, design[::-1, 1])


@pytest.mark.parametrize(
    ("design", "expected"),
    [
        (X.astype("f"), None),
        (list(X.astype("f")), None),
        (FRAME.astype("Float32"), None),
        (FRAME.astype({"a": int}), None),
        (pl.DataFrame({"a": pl.Series([None, *range(7)], dtype=pl.Int8), "b": x}), None),
        (X.astype("e"), [FLOAT16, FLOAT16]),
        (x.astype("e"), [FLOAT16]),
        (FRAME.astype("e"), [FLOAT16, FLOAT16]),
        (FRAME.astype({"b": "f"}), [FLOAT64, FLOAT32]),
        (FRAME.astype({"a": "Int8", "b": "Float32"}), [FLOAT64, FLOAT32]),
        (pl.DataFrame({"a": x.astype("f"), "b": x}), [FLOAT32, FLOAT64]),
        (pa.table({"a": x.astype("e"), "b": x.astype("f")}), [FLOAT16, FLOAT32]),
        ([X[0], *X[1:].astype("f")], [FLOAT32, FLOAT32]),
        ([[1.0, value] for value in x.astype("f")], [FLOAT64, FLOAT32]),
        (X.astype("F"), [FLOAT32] * 4),
        (FRAME.astype({"a": "F"}), [FLOAT32, FLOAT32, FLOAT64, FLOAT64]),
    ],
)
def test_stored_precision_is_kept(design, expected):
    problem = prepare(design, y, None, None, SolveOptions())
    epsilon = (embed(problem) if problem.is_complex else problem).options.epsilon
    assert (None if epsilon is None else epsilon.tolist()) == expected


def test_another_librarys_error_names_the_argument():
    class Closed:
        def __array__(self, dtype=None, copy=None):
            raise RuntimeError("the file is closed")

    with pytest.raises(TypeError, match="y cannot be read as an array: the file is closed"):
        fastwls.solve(X, Closed())
    with pytest.raises(TypeError, match="by cannot be read as an array"):
        fastwls.fit_groups(X, y, by=pd.Series([{}] * 8))


def test_a_fit_in_which_no_member_has_enough_rows_says_so():
    holed = changed(y, [2, 5], np.nan)
    with pytest.warns(fastwls.RankWarning, match="min_rows=3: the fullest has 2"):
        assert np.isnan(fastwls.fit_rolling(X, holed, window=3, missing="drop").coef).all()
    with pytest.warns(fastwls.RankWarning, match="min_rows=3.*for some response"):
        fastwls.fit_rolling(X, np.c_[y, holed], window=3, missing="drop")
    with pytest.warns(fastwls.RankWarning, match="min_rows=9: the fullest has 8"):
        fastwls.fit_rolling(X, y, window=9)
    with pytest.warns(fastwls.RankWarning, match="min_rows=2: the fullest has 1"):
        fastwls.fit_groups(X, y, by=x)


@pytest.mark.parametrize("rows", [len(FRAME), 5000])
@pytest.mark.parametrize("dtypes", ["dd", "ff", "df", "ee", "id"])
def test_small_and_large_frames_keep_each_columns_precision(rows, dtypes):
    columns = {name: np.arange(rows).astype(dtype) for name, dtype in zip("ab", dtypes, strict=True)}
    problem = prepare(pd.DataFrame(columns), np.ones(rows), None, None, SolveOptions())
    stored = {"e": FLOAT16, "f": FLOAT32, "d": FLOAT64, "i": FLOAT64}
    assert problem.column_epsilon.tolist() == [stored[dtype] for dtype in dtypes]
    assert_allclose(problem.X, np.column_stack(list(columns.values())))


def test_ragged_lists_of_floats_are_refused_even_if_they_would_fill_a_matrix():
    with pytest.raises(ValueError, match="X must be rectangular"):
        fastwls.solve([[1.0, 2.0], [3.0], [4.0, 5.0, 6.0]], [1.0, 2.0, 3.0])
