"""The numbers that a Fit shows, which its summary and its plot are made from."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from .._data.groups import Groups
from .._data.partitions import Partition
from .._inference import distributions
from .._inference.covariance import Wald
from .._inference.diagnostics import Diagnostics
from .._inference.heteroscedasticity import lagrange_test, require_finite
from .._inference.nested import compare_nested
from .._inference.prediction import new_rows
from .._inference.state import FitState
from .._inference.windows import FadedDiagnostics
from .._input.companions import as_regressors, as_restrictions
from .._input.equations import are_equations, read_equations
from .._input.sparse import refuse_sparse
from .._native import Array
from . import shortcuts
from .attributes import Attribute, CovarianceMatrix, PValue, RowAttribute, StandardErrors, Stored, for_caller

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._input.sparse import MatrixLike


class HypothesisTest(NamedTuple):
    """`df` is one number for a chi-squared statistic, and (numerator, denominator) for an F statistic."""

    statistic: Any
    df: Any
    pvalue: Any


def _tvalues(state: FitState) -> Array:
    return (
        state.tvalues if (errors := shortcuts.tested_stderr(state)) is None else state.results.coef / errors
    )


def _r2(state: FitState) -> Any:
    return state.r2 if (r2 := shortcuts.r2(state)) is None else r2


def _along_last_axis(values: Any) -> Any:
    """Let one value for each member broadcast over an axis of its own. A scalar, or None, already does."""
    return values[..., None] if type(values) is np.ndarray else values


class Statistics:
    """A FitState in the caller's layout and dtype."""

    _state: FitState

    def __init__(self, state: FitState) -> None:
        self.__dict__["_state"] = state

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Fit is immutable; cannot set {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a Fit is immutable; cannot delete {name!r}")

    def __repr__(self) -> str:
        return f"Fit(names={self.names}, coef={np.array2string(self.coef, separator=', ', threshold=30)})"

    coef = Stored(lambda state: state.results.coef, "The coefficients, (..., p).", 1)
    rank = Stored(
        lambda state: state.rank,
        "The rank of the present rows of X beyond any absorbed effects, with any penalty and constraints.",
    )
    nobs = Attribute(
        lambda state: state.nobs, "The number of present rows; with frequency=True, the sum of the weights."
    )
    df_resid = Attribute(
        lambda state: state.df_resid,
        "nobs less the sum of the leverages, which is rank in a plain fit; faded rows count for less.",
    )
    rss = Attribute(lambda state: state.rss, "The weighted residual sum of squares, without any penalty.")

    cov = CovarianceMatrix(
        lambda state: state.covariance.matrix(), "The coefficients' covariance, (..., p, p)."
    )
    stderr = StandardErrors(
        lambda state: state.stderr, "Standard errors; NaN for coefficients that are not estimable.", 1
    )
    estimable = Attribute(
        lambda state: ~np.isnan(state.with_covariance.unit_stderr),
        "Whether the data determine each coefficient.",
        1,
    )
    scale = Attribute(
        lambda state: state.scale, "The variance of a row of weight one, estimated or as given."
    )
    tvalues = Attribute(_tvalues, "coef / stderr; NaN where both are zero but for rounding.", 1)
    pvalues = PValue(
        lambda state: distributions.two_sided_pvalue(_tvalues(state), _along_last_axis(state.test_df)),
        "Two-sided p-values: from Student's t, or from the normal under a known scale.",
        1,
    )
    r2 = Attribute(
        _r2,
        "R-squared, centred on the weighted mean if the columns span a constant.",
    )
    r2_within = Attribute(
        lambda state: state.r2_within,
        "The share of what absorbed effects leave that X explains, or else NaN.",
    )
    r2_adj = Attribute(lambda state: state.r2_adj, "R-squared adjusted for the degrees of freedom.")
    fvalue = Attribute(lambda state: state.fvalue, "The F statistic against the model that r2 compares with.")
    f_pvalue = PValue(
        lambda state: distributions.f_pvalue(state.fvalue, state.df_model, state.test_df),
        "The p-value of fvalue.",
    )
    loglik = Attribute(
        lambda state: state.loglik, "The Gaussian log-likelihood, at the known scale or else the likeliest."
    )
    aic = Attribute(lambda state: 2 * state.parameters - 2 * state.loglik, "2 (nobs - df_resid) - 2 loglik.")
    bic = Attribute(
        lambda state: np.log(state.nobs) * state.parameters - 2 * state.loglik,
        "(nobs - df_resid) log(nobs) - 2 loglik.",
    )
    chi2 = Attribute(lambda state: state.chi2, "rss / scale under a known scale, and otherwise NaN.")
    chi2_pvalue = PValue(
        lambda state: distributions.chi2_pvalue(state.chi2, state.chi2_df),
        "The goodness of fit: P(chi-squared > chi2).",
    )
    cond = Attribute(
        lambda state: state.cond,
        "The 2-norm condition number of sqrt(weights) * X, with any penalty and constraints.",
    )

    weights = RowAttribute(lambda rows: rows.data.weights, "The weights used, zero in absent rows.")
    fitted = RowAttribute(lambda rows: rows.fitted, "X @ coef and any absorbed effects, for absent rows too.")
    resid = RowAttribute(lambda rows: rows.resid, "y - fitted.")
    weighted_resid = RowAttribute(
        lambda rows: rows.weighted_resid, "sqrt(weights) * resid, zero in absent rows; whitened after GLS."
    )
    leverage = RowAttribute(lambda rows: rows.leverage, "The diagonal of the weighted hat matrix.")
    studentized_resid = RowAttribute(
        lambda rows: rows.studentized,
        "Residuals over their deviation, with the scale estimated without the row.",
    )
    cooks_distance = RowAttribute(lambda rows: rows.cooks_distance, "Cook's distance.")

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return (FadedDiagnostics if self._state.decay else Diagnostics)(self._state)

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names: a data frame's columns, or x0, x1 and so on."""
        model = self._state.model
        columns = model.names or [
            f"x{j}" for j in range(self._state.results.coef.shape[-1] - model.intercept)
        ]
        return ("intercept",) * model.intercept + tuple(map(str, columns))

    @property
    def groups(self) -> Array:
        """After fit_groups, each group's label, which is a tuple if `by` had several columns."""
        if not isinstance(self._state.source, Groups):
            raise AttributeError("only the result of fit_groups has groups")
        return self._state.source.labels.copy()

    def conf_int(self, level: float = 0.95) -> Array:
        """Return confidence intervals for the coefficients, with (low, high) on the last axis."""
        with np.errstate(all="ignore"):
            state = self._state
            if (errors := shortcuts.tested_stderr(state)) is not None:
                return self._interval(state.results.coef, errors, level)
            # A coefficient that is only rounding gets an interval that holds both it and zero.
            half = (state.results.coef - state.tested_coef) / 2
            return self._interval(state.tested_coef + half, state.stderr, level, np.abs(half))

    def predict(self, X: MatrixLike, *, by: Any = None) -> Array:
        """Return every member's prediction for each row of X. Labelled columns are matched by name.

        With `by`, which labels the rows of X, each is predicted by its own group or absorbed effects.
        """
        with np.errstate(all="ignore"):
            mean: Array = for_caller(self._state, new_rows(self._state, X, by).mean, 1)
            return mean

    def predict_interval(
        self,
        X: MatrixLike,
        kind: Literal["mean", "observation"] = "mean",
        level: float = 0.95,
        *,
        weights: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
        by: Any = None,
    ) -> Array:
        """Return intervals for the mean at each row of X, or for a new observation there.

        If the fit was weighted, an observation needs its own `weights` or `sigma`, on the fit's scale.
        """
        if kind not in ("mean", "observation"):
            raise ValueError(f"kind is {kind!r}; expected 'mean' or 'observation'")
        with np.errstate(all="ignore"):
            new = new_rows(self._state, X, by)
            deviation = new.mean_deviation() if kind == "mean" else new.observation_deviation(weights, sigma)
            return self._interval(new.mean, deviation, level, spread=new.by_row)

    def wald_test(self, L: ArrayLike | str, value: ArrayLike = 0) -> HypothesisTest:
        """Test L @ coef == value: by F, or by chi-squared under a known scale. NaN if it is not estimable.

        L may instead be equations in the `names`, such as "a = b, c = 1". Restrictions that the constraints
        already impose are not counted. Labels on L's columns are matched to `names`, and labels on `value` to
        L's rows.
        """
        if are_equations(L):
            if np.any(value):
                raise ValueError("equations hold their own values, so `value` does not apply")
            L, value = read_equations(L, self.names, "L")  # type: ignore[arg-type]
        matrix, target = as_restrictions(L, value, self.names)
        with np.errstate(all="ignore"):
            return self._test(self._state.wald(matrix, target))

    def compare(self, smaller: Statistics) -> HypothesisTest:
        """Test a smaller fit of the same rows against this one: by F, or chi-squared at a known scale."""
        if not isinstance(smaller, Statistics):
            raise TypeError(f"can only compare with another Fit, not {type(smaller).__name__}")
        with np.errstate(all="ignore"):
            return self._test(compare_nested(self._state, smaller._state))

    def _test(self, wald: Wald) -> HypothesisTest:
        state, (statistic, count) = self._state, wald
        df: Any
        with np.errstate(all="ignore"):
            pvalue, df = distributions.f_pvalue(statistic / count, count, state.test_df), count[()]
            if state.test_df is not None:
                statistic, df = statistic / count, (df, np.asarray(state.test_df)[()])
        return HypothesisTest(for_caller(state, statistic), df, for_caller(state, pvalue, rounded=False))

    def breusch_pagan(self, Z: ArrayLike | None = None) -> HypothesisTest:
        """Test whether the variance of weighted_resid depends on Z (by default X), in Koenker's form."""
        return self._test_variance(Z, with_products=False)

    def white_test(self) -> HypothesisTest:
        """Test whether the variance of weighted_resid depends on X's columns, squares or products."""
        return self._test_variance(None, with_products=True)

    def _interval(
        self,
        centre: Array,
        deviation: Array,
        level: float,
        widening: Any = 0,
        spread: Callable[[Any], Any] = _along_last_axis,
    ) -> Array:
        width = widening + deviation * spread(distributions.critical_value(level, self._state.test_df))
        ends = [for_caller(self._state, end, 1)[..., None] for end in (centre - width, centre + width)]
        return np.concatenate(ends, axis=-1)

    def _test_variance(self, Z: ArrayLike | None, *, with_products: bool) -> HypothesisTest:
        state, data = self._state, self._state.data
        if state.decay:
            raise ValueError("a fit with a halflife has no test of heteroscedasticity, since its rows fade")
        observed = data.observed
        if Z is None:
            if with_products:
                refuse_sparse(observed.X, "white_test")
            regressors = observed.X[..., 0, :, :] if observed.has_responses else observed.X
            epsilon = observed.options.epsilon
        else:
            given = as_regressors(Z, "Z", observed, allow_batch=not isinstance(data, Partition))
            regressors, epsilon = given.values, given.epsilon
            require_finite(observed.align(regressors), "Z", data.weights)
        with np.errstate(all="ignore"):
            statistic, df = lagrange_test(
                data, regressors, epsilon, state.model.frequency, with_products=with_products
            )
            statistic = np.where(state.is_exact, np.nan, statistic)
        pvalue = distributions.chi2_pvalue(statistic, df)
        return HypothesisTest(
            for_caller(state, statistic), for_caller(state, df), for_caller(state, pvalue, rounded=False)
        )
