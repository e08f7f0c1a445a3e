"""Pickles open whole: new ones, and those stored by the release that introduced their format."""

import copy
import functools
import pickle
import pickletools
import warnings
from pathlib import Path

import fastwls
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from problems import LINE_W, LINE_X, LINE_Y
from sklearn.exceptions import InconsistentVersionWarning
from stored import cases, cases_2

STORED = Path(__file__).parent / "stored"


def accumulator():
    return (
        fastwls.Accumulator(intercept=True)
        .add(LINE_X[:3, 1], LINE_Y[:3], LINE_W[:3])
        .add(LINE_X[3:5, 1], LINE_Y[3:5], LINE_W[3:5])
        .add(LINE_X[5:7, 1], LINE_Y[5:7], LINE_W[5:7])
    )


def fits():
    rows = LINE_X, LINE_Y, LINE_W
    return [
        fastwls.fit(*rows),
        fastwls.fit(*rows).robust(cluster=[0, 1, 2, 3] * 2),
        fastwls.fit(LINE_X, LINE_Y, error_cov=np.diag(LINE_W) + 0.5),
        fastwls.fit_groups(*rows, by=["a", "b"] * 4),
        fastwls.fit_rolling(*rows, window=5),
        accumulator().fit(),
    ]


@pytest.mark.parametrize("stored", [False, True])
def test_accumulator(stored):
    loaded = pickle.loads(
        (STORED / "accumulator-v1.pickle").read_bytes() if stored else pickle.dumps(accumulator())
    )
    fit = loaded.add(LINE_X[7:, 1], LINE_Y[7:], LINE_W[7:]).fit()
    assert_allclose(
        [*fit.coef, *fit.stderr, fit.loglik],
        [1.1973612, 1.9930731, 0.2835654, 0.0631707, -3.059809],
        rtol=1e-6,
    )


@pytest.mark.parametrize("stored", [False, True])
def test_fits(stored):
    loaded = pickle.loads((STORED / "fits-v1.pickle").read_bytes() if stored else pickle.dumps(fits()))
    for old, new in zip(loaded, fits(), strict=True):
        for name in ["coef", "stderr", "r2", "loglik"] + ["resid", "leverage"] * hasattr(new, "resid"):
            assert_allclose(getattr(old, name), getattr(new, name), rtol=1e-10)


@functools.cache
def released(version):
    with warnings.catch_warnings():  # the estimators were stored under one release of scikit-learn
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        return pickle.loads((STORED / f"everything-v{version}.pickle").read_bytes())


def each_stored(kind):
    named = [
        (version, name) for version, made in ((1, cases), (2, cases_2)) for name in getattr(made, kind)()
    ]
    return pytest.mark.parametrize(("version", "name"), named)


new_fits = functools.cache(cases_2.fits)


def reloaded(value):
    return pickle.loads(pickle.dumps(value))


def assert_results(fit, expected):
    for name, value in cases.results_of(fit).items():
        assert_allclose(
            value,
            expected[name],
            rtol=1e-5 if fit.coef.dtype == "f" else 1e-9,
            atol=1e-300 if name != "resid" else 1e-13,
            err_msg=name,
        )


@each_stored("fits")
def test_every_kind_of_fit_gives_what_it_gave(version, name):
    old, new = released(version)["fits"][name], new_fits()[name]
    for fit in (old, reloaded(old)):
        assert_results(fit, released(version)["results"][name])
    assert_results(reloaded(new), cases.results_of(new))
    assert reloaded(new).summary() == new.summary()


@each_stored("accumulators")
def test_every_kind_of_accumulator_carries_on(version, name):
    new, rest = cases_2.accumulators()[name]
    loaded = [reloaded(released(version)["accumulators"][name]), reloaded(new)]
    for accumulator in loaded:
        assert_results(accumulator.fit(), released(version)["results"][f"streamed, {name}"])
        assert_results(accumulator.add(*rest).fit(), cases.results_of(reloaded(new).add(*rest).fit()))


@pytest.mark.parametrize("name", cases_2.factors())
def test_every_kind_of_factor_still_solves(name):
    assert_allclose(
        released(2)["factors"][name].solve(cases.Y), cases_2.factors()[name].solve(cases.Y), rtol=1e-11
    )


def test_a_stored_formula_still_predicts():
    new = cases_2.TABLE[3:9].assign(x=0.5)
    assert_allclose(
        released(2)["fits"]["formula"].predict(new), new_fits()["formula"].predict(new), rtol=1e-11
    )


@pytest.mark.parametrize("version", [1, 2])
def test_estimators_carry_on(version):
    expected = fastwls.fit(cases.X, cases.y, cases.w, intercept=True).fitted
    for name, seen in (("tall", 20), ("wide", 1)):
        model = copy.deepcopy(released(version)["estimators"][name]).partial_fit(
            cases.X[seen:], cases.y[seen:], cases.w[seen:]
        )
        assert_allclose(model.predict(cases.X), expected)


DAYS = pd.date_range("2024-03-28", periods=8, name="day")


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(2, 18, 2),
        pd.Index(list("abcdefgh")),
        pd.Index([1, "b", None, 4.5, (5, 6), 6, 7, 8], tupleize_cols=False),
        pd.Index([None, *range(7)], dtype="Int64"),
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.to_period("D"),
        DAYS - DAYS[0],
        pd.CategoricalIndex(list("abababab"), ordered=True),
        pd.interval_range(0, 8),
        pd.MultiIndex.from_product([["u", "v"], DAYS[:4]], names=["unit", "day"]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_row_labels_survive_without_pandas_or_our_own_classes(index):
    fit = fastwls.fit_rolling(pd.DataFrame(LINE_X, index, ["one", "x"]), LINE_Y, window=4)
    named = [
        argument for _, argument, _ in pickletools.genops(pickle.dumps(fit)) if isinstance(argument, str)
    ]
    assert [text for text in named if text.startswith(("pandas", "fastwls."))] == []
    pd.testing.assert_frame_equal(reloaded(fit).to_frame(), fit.to_frame())
    reloaded(fit).robust(cluster=pd.Series(LINE_W, index))
    with pytest.raises(ValueError, match="index of cluster"):
        reloaded(fit).robust(cluster=pd.Series(LINE_W, index[::-1]))


def test_version_1_kept_a_pandas_index_as_it_was():
    state = next(value for value in version_1_states() if value["rows"]["kind"] == "windows")
    state["rows"]["problem"]["labels"] = DAYS
    fit = fastwls.Fit.__new__(fastwls.Fit)
    fit.__setstate__(state)
    assert fit.to_frame().index.levels[0].equals(DAYS)


def version_1_states():
    class State(dict):
        __setstate__ = dict.update

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            return State if module == "fastwls" else super().find_class(module, name)

    with open(STORED / "fits-v1.pickle", "rb") as file:
        return Reader(file).load()


def test_the_format_is_as_documented():
    def keys_in(value):
        if isinstance(value, dict):
            yield from value
        for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            yield from keys_in(item)

    page = (Path(__file__).parents[1] / "docs/storage.md").read_text(encoding="utf-8")
    values = (
        *new_fits().values(),
        *cases_2.factors().values(),
        *(made for made, _ in cases_2.accumulators().values()),
    )
    states = [value.__getstate__() for value in values]
    assert [key for key in set(keys_in(states)) - set(cases_2.TABLE) if f"`{key}`" not in page] == []


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="version 3"):
        fastwls.Accumulator().__setstate__({"version": 3})
