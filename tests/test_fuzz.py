"""Any shape, stride, dtype and special value gives a right answer or a clear error."""

import contextlib
import math
import os
import traceback
from fractions import Fraction
from pathlib import Path

import exact
import fastwls
import numpy as np
import pytest
from fastwls import _core
from fastwls._inference.state import NoRowsError
from fastwls._native import SideConditions, SolveOptions
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

pytestmark = pytest.mark.filterwarnings("ignore::fastwls.RankWarning", "ignore::fastwls.AccuracyWarning")
EXAMPLES = int(os.environ.get("FASTWLS_FUZZ_EXAMPLES", "400"))
fuzz = settings(
    max_examples=EXAMPLES,
    deadline=None,
    database=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)

slow_fuzz = settings(fuzz, max_examples=EXAMPLES // 4)  # for tests that check many answers in each example

SPECIAL = st.sampled_from([0.0, -0.0, 1.0, 5e-324, 1e-300, 1e300, 1.7e308, np.nan, np.inf, -np.inf])
DTYPES = st.sampled_from(["f8", "f8", "f8", "f4", ">f8", "i8", "i2", "u1", "?", "c16"])


@st.composite
def arrays(draw, shape, low=-4, special=True):
    elements = st.integers(low, 4).map(float)
    values = draw(
        npst.arrays(float, shape, elements=elements, fill=st.nothing() if np.prod(shape) < 60 else elements)
    )
    if special and values.size and draw(st.integers(0, 3)) == 0:
        values.flat[draw(st.integers(0, values.size - 1))] = draw(SPECIAL)
        values = values.astype(draw(st.sampled_from(["f8", ">f8"])))
    else:
        values = values.astype(int).astype(draw(DTYPES))
    layout = draw(st.integers(0, 3)) if values.ndim else 0
    return [
        values,
        values.T.copy().T,
        np.flip(np.flip(values).copy()),
        np.stack([values, values], -1)[..., 0],
    ][layout]


@st.composite
def problems(draw, batches=((),), special=True):
    n, p, lead = draw(st.integers(0, 12)), draw(st.integers(0, 4)), draw(st.sampled_from(batches))
    return tuple(
        draw(arrays(shape, low, special))
        for shape, low in (((*lead, n, p), -4), ((*lead, n), -4), ((*lead, n), 0))
    )


@fuzz
@given(problems([(), (5,), (2, 3)], special=False))
def test_small_integers_get_the_exact_answer(problem):
    X, y, w = problem
    w = w.real
    if X.ndim == 2 and not w.any():
        with pytest.raises(ValueError, match="no rows"):
            fastwls.solve(X, y, w)
        return
    coef = fastwls.solve(X, y, w)
    for member in np.ndindex(X.shape[:-2]):
        rows = [array[member].real.astype(float) for array in problem]
        expected = exact.solve(*rows) if w[member].any() else np.nan
        np.testing.assert_allclose(
            coef[member], expected, rtol=1e-6, atol=1e-9 * np.abs(expected).max(initial=1)
        )


def assert_twelve_digits_or_out_of_range(coef, X, y, w):
    """The promise, in rational arithmetic, since its own terms may overflow. A float may still underflow."""
    truth = exact.minimiser(X, y, w)
    if max(abs(truth)) > np.finfo(float).max:
        assert np.isinf(coef[abs(truth) > np.finfo(float).max]).all()
        return
    X, y, w = (exact.rational(array[w > 0]) for array in (X, y, w))
    size = abs(X).max(axis=0)
    scale_squared = max(max(abs(truth * size)) ** 2, (w * y**2).sum() / w.sum())
    error = (abs(exact.rational(coef) - truth) - Fraction(math.ulp(0))) * size
    assert max(*error, 0) ** 2 <= scale_squared / 10**24


@fuzz
@given(problems(), st.sampled_from(["raise", "drop"]))
def test_special_values_are_solved_or_named(problem, missing):
    X, y, w = (array.real.astype(float) for array in problem)
    dropped = (np.isnan(X).any(axis=1) | np.isnan(y) | np.isnan(w)) & (missing == "drop")
    present = (w > 0) & ~dropped
    invalid = (
        (w < 0)
        | np.isinf(w)
        | (np.isnan(w) & ~dropped)
        | (present & ~(np.isfinite(X).all(axis=1) & np.isfinite(y)))
    )
    if invalid.any() or not present.any():
        with pytest.raises(ValueError, match=r"(X|y|weights)\[\d|no rows"):
            fastwls.fit(X, y, w, missing=missing)
        return
    fit = fastwls.fit(X, y, w, missing=missing)
    assert fit.nobs == present.sum()
    assert not np.isnan(fit.coef).any()
    if 0 < fit.rank == X.shape[1]:
        assert_twelve_digits_or_out_of_range(fit.coef, X, y, w * present)


@contextlib.contextmanager
def only_our_errors():
    """Let a refusal pass if our own code raised it, and not NumPy on our behalf."""
    try:
        yield
    except (ValueError, TypeError) as error:
        *_, origin = traceback.extract_tb(error.__traceback__)
        is_ours = Path(origin.filename).is_relative_to(Path(fastwls.__file__).parent)
        if not (is_ours and (origin.line.startswith("raise"))):
            raise


def everything(fit):
    for name in dir(fastwls.Fit):
        if not name.startswith("_") and name not in ("plot", "groups"):
            with contextlib.suppress(NoRowsError):
                member = getattr(fit, name)
                if name in ("conf_int", "breusch_pagan", "white_test", "summary", "to_frame"):
                    member()
                elif name == "robust":
                    assert member("HC3").stderr.shape == fit.coef.shape
                    assert np.shape(member(lags=1).fvalue) == np.shape(fit.rank)


@pytest.mark.filterwarnings("ignore:overflow encountered")  # a result out of range warns, as in NumPy
@fuzz
@given(
    problems([(), (), (), (0,), (4,)]),
    st.integers(0, 8),
    st.booleans(),
    st.sampled_from([None, None, 0, 0.1]),
)
def test_public_functions(problem, choice, intercept, rcond):
    X, y, w = problem
    options = {"intercept": intercept, "rcond": rcond}
    calls = [
        lambda: fastwls.solve(X, y, sigma=w, ridge=0.5 * intercept, rcond=rcond, method="lapack"),
        lambda: fastwls.lstsq(X, y, rcond, weights=w),
        lambda: fastwls.polyfit(y, X, 2, rcond, w=w, cov=intercept),
        lambda: fastwls.fit(X, y, w, missing="drop", **options),
        lambda: fastwls.fit(X, X, w, **options),
        lambda: fastwls.fit_groups(X, y, by=w, min_rows=1, **options),
        lambda: fastwls.fit_rolling(X, y, w, window=4, min_rows=2, **options),
        lambda: fastwls.fit_feasible(X, y, intercept=intercept),
        lambda: fastwls.Accumulator(intercept=intercept).add(X, y, w).add(X, y).fit(),
    ]
    result = None
    with only_our_errors():
        result = calls[choice]()
    if isinstance(result, fastwls.Fit):
        everything(result)


ANY_ARRAY = npst.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3).flatmap(arrays) | st.none()
NUMBER = st.integers(-2, 5)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")  # Python refuses complex values first
@fuzz
@given(
    problems() | st.tuples(ANY_ARRAY, ANY_ARRAY, ANY_ARRAY),
    st.builds(
        SolveOptions, *[st.booleans()] * 4, st.none() | SPECIAL, NUMBER, st.booleans(), ANY_ARRAY, ANY_ARRAY
    ),
    st.sampled_from(_core.Detail),
    NUMBER,
    ANY_ARRAY,
)
def test_the_extension_is_safe_when_called_directly(problem, options, detail, number, other):
    X, y, weights = problem

    def factored():
        stream = _core.Stream.from_rows(X, np.atleast_2d(y), weights, options.drop_missing)
        fields = stream.factor.fields()
        fields["r"].flat[number % fields["r"].size] = options.rcond or 1
        return _core.Stream(_core.Factor(**fields), other if options.sigma else stream.origin, None)

    def solve_stream(stream, ridge, epsilon, run_pass):
        model = {"intercept": options.intercept, "with_x": options.sigma, "of_ones": options.lapack}
        return _core.solve_stream(
            stream,
            detail,
            **model,
            ridge=ridge,
            column_epsilon=epsilon,
            response_epsilon=1e-7,
            run_pass=run_pass,
        )

    calls = [
        lambda: _core.solve_plain(
            *problem,
            None,
            options.rcond,
            "drop",
            0.0 if other is None else other,
            None,
            None,
            None,
            "auto",
            lambda *_: None,
            None,
        ),
        lambda: _core.solve_plain(
            *problem, None, None, "drop", 0, None, None, None, "auto", lambda *_: None, other
        ),
        lambda: _core.solve(*problem, options, detail, rows=other),
        lambda: _core.solve(*problem, options, detail, rows=np.arange(12).reshape(4, 3) % 3 * number),
        lambda: _core.fit_plain(*problem, None, options.rcond, "drop", options.intercept),
        lambda: _core.lstsq_plain(*problem, options.rcond, lambda: None),
        lambda: _core.solve(*problem, options, detail, report=True),
        lambda: _core.solve(*problem, options._replace(side=SideConditions(other)), detail),
        lambda: _core.solve_like_numpy(*problem, options, detail, options.sigma, options.intercept),
        lambda: _core.solve_groups(*problem, options, detail, np.arange(np.size(y)) % 4 - 1, number),
        lambda: _core.solve_rolling(
            *problem, options, detail, _core.WindowLayout(np.size(y), None, number, options.sigma)
        ),
        lambda: _core.sum_scores(
            *problem, options, _core.LeverageCorrection.FULL, options.sigma, number, None
        ),
        lambda: _core.sum_scores(*problem, options, _core.LeverageCorrection.NONE, False, 0, other),
        lambda: _core.sum_scores(
            *problem, options, _core.LeverageCorrection.ROOT, True, 0, np.arange(np.size(y))[None] * number
        ),
        lambda: _core.number_labels(other),
        lambda: _core.whiten(X, other),
        lambda: factored().merged(factored().with_response(number)),
        lambda: solve_stream(factored().without_weights(), None, other, None),
        lambda: solve_stream(factored(), other, None, lambda _: other),
    ]
    outcomes = []
    for call in calls:
        try:
            outcomes.append(call())
        except (ValueError, TypeError, RuntimeError) as error:
            outcomes.append(error)
    assert not [
        outcome for outcome in outcomes if isinstance(outcome, Exception) and "fastwls bug" in str(outcome)
    ]
