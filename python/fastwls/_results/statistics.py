"""The numbers that a Fit shows, which its summary and its plot are made from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from .._data.partitions import Groups, Partition
from .._inference import distributions
from .._inference.heteroscedasticity import lagrange_test, require_finite
from .._inference.prediction import NewRows
from .._inference.state import FitState
from .._input.companions import as_regressors, as_restrictions
from .._native import Array
from .attributes import Attribute, PValue, StandardErrors, for_caller

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class HypothesisTest(NamedTuple):
    """`df` is one number for a chi-squared statistic, and (numerator, denominator) for an F statistic."""

    statistic: Any
    df: Any
    pvalue: Any


def _r2_adj(e: FitState) -> Any:
    return np.where(e.df_resid > 0, 1 - e.unexplained * (e.df_resid + e.df_model) / e.df_resid, np.nan)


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

    coef = Attribute(lambda e: e.results.coef, "The coefficients, (..., p).", 1)
    rank = Attribute(lambda e: e.results.rank, "The rank of the present rows of X.")
    nobs = Attribute(
        lambda e: e.nobs, "The number of present rows; with frequency=True, the sum of the weights."
    )
    df_resid = Attribute(lambda e: e.df_resid, "nobs - rank.")
    rss = Attribute(lambda e: e.rss, "The weighted residual sum of squares.")

    cov = Attribute(lambda e: e.covariance.matrix(), "The coefficients' covariance, (..., p, p).")
    stderr = StandardErrors(
        lambda e: e.stderr, "Standard errors; NaN for coefficients that are not estimable.", 1
    )
    estimable = Attribute(
        lambda e: ~np.isnan(e.detailed.unit_stderr), "Whether the data determine each coefficient.", 1
    )
    scale = Attribute(lambda e: e.scale, "The variance of a row of weight one, estimated or as given.")
    tvalues = Attribute(lambda e: e.tvalues, "coef / stderr; NaN where both are zero but for rounding.", 1)
    pvalues = PValue(
        lambda e: distributions.two_sided_pvalue(
            e.tvalues, None if e.test_df is None else np.expand_dims(e.test_df, -1)
        ),
        "Two-sided p-values: from Student's t, or from the normal under a known scale.",
        1,
    )
    r2 = Attribute(
        lambda e: 1 - e.unexplained, "R-squared, centred on the weighted mean if the columns span a constant."
    )
    r2_adj = Attribute(_r2_adj, "R-squared adjusted for the degrees of freedom.")
    fvalue = Attribute(lambda e: e.fvalue, "The F statistic against the model that r2 compares with.")
    f_pvalue = PValue(
        lambda e: distributions.f_pvalue(e.fvalue, e.df_model, e.test_df), "The p-value of fvalue."
    )
    loglik = Attribute(
        lambda e: e.loglik, "The Gaussian log-likelihood, at the known scale or else the likeliest."
    )
    aic = Attribute(lambda e: 2 * e.results.rank - 2 * e.loglik, "2 rank - 2 loglik.")
    bic = Attribute(lambda e: np.log(e.nobs) * e.results.rank - 2 * e.loglik, "rank log(nobs) - 2 loglik.")
    chi2 = Attribute(lambda e: e.chi2, "rss / scale under a known scale, and otherwise NaN.")
    chi2_pvalue = PValue(
        lambda e: distributions.chi2_pvalue(e.chi2, e.df_resid),
        "The goodness of fit: P(chi-squared > chi2).",
    )
    cond = Attribute(lambda e: e.cond, "The 2-norm condition number of sqrt(weights) * X.")

    weights = Attribute(lambda e: e.sample.weights, "The weights used, zero in absent rows.", 1)
    fitted = Attribute(lambda e: e.fitted, "X @ coef, for absent rows too.", 1)
    resid = Attribute(lambda e: e.resid, "y - fitted.", 1)
    weighted_resid = Attribute(
        lambda e: e.weighted_resid, "sqrt(weights) * resid, zero in absent rows; whitened after GLS.", 1
    )
    leverage = Attribute(lambda e: 1 - e.one_minus_leverage, "The diagonal of the weighted hat matrix.", 1)
    studentized_resid = Attribute(
        lambda e: e.studentized,
        "Residuals over their deviation, with the scale estimated without the row.",
        1,
    )
    cooks_distance = Attribute(lambda e: e.cooks_distance, "Cook's distance.", 1)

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
        """After fit_groups, the labels in order of first appearance."""
        if not isinstance(self._state.source, Groups):
            raise AttributeError("only the result of fit_groups has groups")
        return self._state.source.labels.copy()

    def conf_int(self, level: float = 0.95) -> Array:
        """Return confidence intervals for the coefficients, with (low, high) on the last axis."""
        with np.errstate(all="ignore"):
            return self._interval(self._state.tested_coef, self._state.stderr, level)

    def predict(self, X: ArrayLike) -> Array:
        """Return every member's prediction for each row of X. Labelled columns are matched by name."""
        with np.errstate(all="ignore"):
            mean: Array = for_caller(self._state, NewRows(self._state, X).mean, 1)
            return mean

    def predict_interval(
        self,
        X: ArrayLike,
        kind: Literal["mean", "observation"] = "mean",
        level: float = 0.95,
        *,
        weights: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
    ) -> Array:
        """Return intervals for the mean at each row of X, or for a new observation there.

        If the fit was weighted, an observation needs its own `weights` or `sigma`, on the fit's scale.
        """
        if kind not in ("mean", "observation"):
            raise ValueError(f"kind is {kind!r}; expected 'mean' or 'observation'")
        with np.errstate(all="ignore"):
            new = NewRows(self._state, X)
            deviation = new.mean_deviation() if kind == "mean" else new.observation_deviation(weights, sigma)
            return self._interval(new.mean, deviation, level)

    def wald_test(self, L: ArrayLike, value: ArrayLike = 0) -> HypothesisTest:
        """Test L @ coef == value: by F, or by chi-squared under a known scale. NaN if it is not estimable.

        Labels on L's columns are matched to `names`, and labels on `value` to L's rows.
        """
        state = self._state
        matrix, target = as_restrictions(L, value, self.names)
        df: Any
        with np.errstate(all="ignore"):
            statistic, count = state.wald(matrix, target)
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

    def _interval(self, centre: Array, deviation: Array, level: float) -> Array:
        width = deviation * np.expand_dims(distributions.critical_value(level, self._state.test_df), -1)
        return np.stack([for_caller(self._state, centre + sign * width, 1) for sign in (-1, 1)], axis=-1)

    def _test_variance(self, Z: ArrayLike | None, *, with_products: bool) -> HypothesisTest:
        state, sample = self._state, self._state.sample
        observed = sample.observed
        if Z is None:
            regressors = observed.X[..., 0, :, :] if observed.has_responses else observed.X
        else:
            regressors = as_regressors(Z, "Z", observed, allow_batch=not isinstance(sample, Partition))[0]
            require_finite(observed.align(regressors), "Z", sample.weights)
        with np.errstate(all="ignore"):
            epsilon = observed.options.epsilon if Z is None else None
            statistic, df = lagrange_test(
                sample, regressors, epsilon, state.model.frequency, with_products=with_products
            )
            statistic = np.where(state.is_exact, np.nan, statistic)
        pvalue = distributions.chi2_pvalue(statistic, df)
        return HypothesisTest(
            for_caller(state, statistic), for_caller(state, df), for_caller(state, pvalue, rounded=False)
        )
