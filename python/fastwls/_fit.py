"""`Fit`: the public face of an Estimate, in the caller's layout and dtype."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from . import _distributions as distributions
from ._errors import first_index
from ._estimate import Estimate
from ._heteroscedasticity import lagrange_test, require_finite
from ._input.companions import as_regressors, as_restrictions
from ._input.labels import number_labels
from ._native import Array
from ._partitions import Groups, Partition
from ._prediction import NewRows
from ._robust import KINDS, Robust

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ._summary import Summary


class HypothesisTest(NamedTuple):
    """`df` is one number for a chi-squared statistic, and (numerator, denominator) for an F statistic."""

    statistic: Any
    df: Any
    pvalue: Any


def _present(estimate: Estimate, values: Any, tail: int = 0, *, rounded: bool = True) -> Any:
    """Move the response axis past `tail` axes, and round to the caller's precision."""
    values = np.asarray(values)
    if tail and estimate.model.has_responses:
        values = np.moveaxis(values, -1 - tail, -1)
    if rounded and estimate.model.is_single and values.dtype.kind == "f":
        values = values.astype(np.float32)
    return values[()]


class _Result:
    """A read-only attribute, computed on first use. Undefined statistics are NaN, with no warning."""

    def __init__(self, compute: Callable[[Estimate], Any], doc: str, tail: int = 0) -> None:
        self.compute, self.tail, self.__doc__ = compute, tail, doc

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, fit: Fit | None, owner: type) -> Any:
        if fit is None:
            return self
        value = fit.__dict__[self.name] = self.evaluate(fit._estimate)
        if type(value) is np.ndarray:
            value.setflags(write=False)
        return value

    def evaluate(self, estimate: Estimate) -> Any:
        with np.errstate(all="ignore"):
            return _present(estimate, self.compute(estimate), self.tail)


class _PValue(_Result):
    """Always float64: float32 would round the small ones to zero."""

    def evaluate(self, estimate: Estimate) -> Any:
        with np.errstate(all="ignore"):
            return _present(estimate, self.compute(estimate), self.tail, rounded=False)


class _StandardErrors(_Result):
    """Hot loops read this, and for one plain problem NumPy's overhead would be most of the call."""

    def evaluate(self, estimate: Estimate) -> Any:
        results, model = estimate.results, estimate.model
        rank, nobs, norm, spread = results.rank, results.nobs, results.norm, results.spread
        if (
            type(norm) is float
            and spread is not None
            and nobs > rank
            and model.scale is None
            and not (model.is_single or model.frequency or estimate.robust)
        ):
            return spread * (norm / math.sqrt(nobs - rank))
        return super().evaluate(estimate)


def _r2_adj(e: Estimate) -> Any:
    return np.where(e.df_resid > 0, 1 - e.unexplained * (e.df_resid + e.df_model) / e.df_resid, np.nan)


class Fit:
    """The immutable result of a fit. Batch, group or window axes come first, and a response axis last."""

    __module__ = "fastwls"
    _estimate: Estimate

    def __init__(self, estimate: Estimate) -> None:
        self.__dict__["_estimate"] = estimate

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Fit is immutable; cannot set {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a Fit is immutable; cannot delete {name!r}")

    def __getstate__(self) -> dict[str, Any]:
        from ._storage.fits import save_fit

        return save_fit(self._estimate)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from ._storage.fits import load_fit

        self.__dict__["_estimate"] = load_fit(state)

    def __repr__(self) -> str:
        return f"Fit(names={self.names}, coef={np.array2string(self.coef, separator=', ', threshold=30)})"

    coef = _Result(lambda e: e.results.coef, "The coefficients, (..., p).", 1)
    rank = _Result(lambda e: e.results.rank, "The rank of the present rows of X.")
    nobs = _Result(
        lambda e: e.nobs, "The number of present rows; with frequency=True, the sum of the weights."
    )
    df_resid = _Result(lambda e: e.df_resid, "nobs - rank.")
    rss = _Result(lambda e: e.rss, "The weighted residual sum of squares.")

    cov = _Result(lambda e: e.covariance.matrix(), "The coefficients' covariance, (..., p, p).")
    stderr = _StandardErrors(
        lambda e: e.stderr, "Standard errors; NaN for coefficients that are not estimable.", 1
    )
    estimable = _Result(
        lambda e: ~np.isnan(e.detailed.spread), "Whether the data determine each coefficient.", 1
    )
    scale = _Result(lambda e: e.scale, "The variance of a row of weight one, estimated or as given.")
    tvalues = _Result(lambda e: e.tvalues, "coef / stderr; NaN where both are zero but for rounding.", 1)
    pvalues = _PValue(
        lambda e: distributions.two_sided_pvalue(
            e.tvalues, None if e.test_df is None else np.expand_dims(e.test_df, -1)
        ),
        "Two-sided p-values: from Student's t, or from the normal under a known scale.",
        1,
    )
    r2 = _Result(
        lambda e: 1 - e.unexplained, "R-squared, centred on the weighted mean if the columns span a constant."
    )
    r2_adj = _Result(_r2_adj, "R-squared adjusted for the degrees of freedom.")
    fvalue = _Result(lambda e: e.fvalue, "The F statistic against the model that r2 compares with.")
    f_pvalue = _PValue(
        lambda e: distributions.f_pvalue(e.fvalue, e.df_model, e.test_df), "The p-value of fvalue."
    )
    loglik = _Result(
        lambda e: e.loglik, "The Gaussian log-likelihood, at the known scale or else the likeliest."
    )
    aic = _Result(lambda e: 2 * e.results.rank - 2 * e.loglik, "2 rank - 2 loglik.")
    bic = _Result(lambda e: np.log(e.nobs) * e.results.rank - 2 * e.loglik, "rank log(nobs) - 2 loglik.")
    chi2 = _Result(lambda e: e.chi2, "rss / scale under a known scale, and otherwise NaN.")
    chi2_pvalue = _PValue(
        lambda e: distributions.chi2_pvalue(e.chi2, e.df_resid),
        "The goodness of fit: P(chi-squared > chi2).",
    )
    cond = _Result(lambda e: e.cond, "The 2-norm condition number of sqrt(weights) * X.")

    weights = _Result(lambda e: e.sample.weights, "The weights used, zero in absent rows.", 1)
    fitted = _Result(lambda e: e.fitted, "X @ coef, for absent rows too.", 1)
    resid = _Result(lambda e: e.resid, "y - fitted.", 1)
    weighted_resid = _Result(
        lambda e: e.weighted_resid, "sqrt(weights) * resid, zero in absent rows; whitened after GLS.", 1
    )
    leverage = _Result(lambda e: 1 - e.slack, "The diagonal of the weighted hat matrix.", 1)
    studentized_resid = _Result(
        lambda e: e.studentized,
        "Residuals over their deviation, with the scale estimated without the row.",
        1,
    )
    cooks_distance = _Result(lambda e: e.cooks_distance, "Cook's distance.", 1)

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names: a data frame's columns, or x0, x1 and so on."""
        model = self._estimate.model
        columns = model.names or [
            f"x{j}" for j in range(self._estimate.results.coef.shape[-1] - model.intercept)
        ]
        return ("intercept",) * model.intercept + tuple(map(str, columns))

    @property
    def groups(self) -> Array:
        """After fit_groups, the labels in order of first appearance."""
        if not isinstance(self._estimate.source, Groups):
            raise AttributeError("only the result of fit_groups has groups")
        return self._estimate.source.labels.copy()

    def conf_int(self, level: float = 0.95) -> Array:
        """Return confidence intervals for the coefficients, with (low, high) on the last axis."""
        with np.errstate(all="ignore"):
            return self._interval(self._estimate.tested_coef, self._estimate.stderr, level)

    def predict(self, X: ArrayLike) -> Array:
        """Return every member's prediction for each row of X. Labelled columns are matched by name."""
        with np.errstate(all="ignore"):
            mean: Array = _present(self._estimate, NewRows(self._estimate, X).mean, 1)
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
            new = NewRows(self._estimate, X)
            deviation = new.mean_deviation() if kind == "mean" else new.observation_deviation(weights, sigma)
            return self._interval(new.mean, deviation, level)

    def wald_test(self, L: ArrayLike, value: ArrayLike = 0) -> HypothesisTest:
        """Test L @ coef == value: by F, or by chi-squared under a known scale. NaN if it is not estimable.

        Labels on L's columns are matched to `names`, and labels on `value` to L's rows.
        """
        estimate = self._estimate
        matrix, target = as_restrictions(L, value, self.names)
        df: Any
        with np.errstate(all="ignore"):
            statistic, count = estimate.wald(matrix, target)
            pvalue, df = distributions.f_pvalue(statistic / count, count, estimate.test_df), count[()]
            if estimate.test_df is not None:
                statistic, df = statistic / count, (df, np.asarray(estimate.test_df)[()])
        return HypothesisTest(_present(estimate, statistic), df, _present(estimate, pvalue, rounded=False))

    def breusch_pagan(self, Z: ArrayLike | None = None) -> HypothesisTest:
        """Test whether the variance of weighted_resid depends on Z (by default X), in Koenker's form."""
        return self._test_variance(Z, with_products=False)

    def white_test(self) -> HypothesisTest:
        """Test whether the variance of weighted_resid depends on X's columns, squares or products."""
        return self._test_variance(None, with_products=True)

    def robust(
        self,
        kind: Literal["HC0", "HC1", "HC2", "HC3"] = "HC1",
        *,
        cluster: Any = None,
        lags: int | None = None,
    ) -> Fit:
        """Return this fit with a sandwich covariance: by row, by `cluster`, or Newey-West over `lags`."""
        sample = self._estimate.sample
        if kind not in KINDS:
            raise ValueError(f"kind is {kind!r}; expected one of {', '.join(KINDS)}")
        if lags is not None and operator.index(lags) < 0:
            raise ValueError(f"lags is {lags}; it must not be negative")
        codes = None
        if cluster is not None:
            if lags is not None:
                raise ValueError("give cluster or lags, not both")
            if kind not in ("HC0", "HC1"):
                raise ValueError(f"clustered errors take kind 'HC0' or 'HC1', not {kind!r}")
            codes = number_labels(cluster, "cluster", sample.observed).codes
            if (codes < 0).any() and (null := (codes < 0) & (sample.weights > 0)).any():
                raise ValueError(f"cluster[{first_index(null)[-1]}] is null, in a row that counts in the fit")
        return Fit(
            self._estimate.with_robust(Robust(kind, codes, None if lags is None else operator.index(lags)))
        )

    def summary(self) -> Summary:
        """Return a table of the results, which prints as text and shows as HTML in a notebook."""
        from ._summary import summarize

        return summarize(self)

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each coefficient of each member."""
        from ._summary import to_frame

        return to_frame(self)

    def plot(self) -> Any:
        """Draw the residual diagnostics of a single fit, and return the matplotlib Figure."""
        from ._plot import plot

        return plot(self)

    def _interval(self, centre: Array, deviation: Array, level: float) -> Array:
        width = deviation * np.expand_dims(distributions.critical_value(level, self._estimate.test_df), -1)
        return np.stack([_present(self._estimate, centre + sign * width, 1) for sign in (-1, 1)], axis=-1)

    def _test_variance(self, Z: ArrayLike | None, *, with_products: bool) -> HypothesisTest:
        estimate, sample = self._estimate, self._estimate.sample
        observed = sample.observed
        if Z is None:
            regressors = observed.X[..., 0, :, :] if observed.has_responses else observed.X
        else:
            regressors = as_regressors(Z, "Z", observed, allow_batch=not isinstance(sample, Partition))[0]
            require_finite(observed.align(regressors), "Z", sample.weights)
        with np.errstate(all="ignore"):
            epsilon = observed.method.epsilon if Z is None else None
            statistic, df = lagrange_test(
                sample, regressors, epsilon, estimate.model.frequency, with_products=with_products
            )
            statistic = np.where(estimate.is_exact, np.nan, statistic)
        pvalue = distributions.chi2_pvalue(statistic, df)
        return HypothesisTest(
            _present(estimate, statistic), _present(estimate, df), _present(estimate, pvalue, rounded=False)
        )
