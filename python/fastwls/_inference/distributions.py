"""Reference distributions. Degrees of freedom of None mean a known scale: normal and chi-squared."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import require


def _special() -> Any:
    return require("scipy.special", "stats")


def _positive(df: Any) -> Any:
    if type(df) is int:
        return df if df > 0 else np.nan
    return np.where(np.greater(df, 0), df, np.nan)


def two_sided_pvalue(statistic: Any, df: Any) -> Any:
    below = -np.abs(statistic)
    return 2 * (_special().ndtr(below) if df is None else _special().stdtr(_positive(df), below))


def critical_value(level: float, df: Any) -> Any:
    if not 0 < level < 1:
        raise ValueError(f"level is {level}; expected a probability strictly between 0 and 1, such as 0.95")
    tail = (1 - level) / 2
    if df is None:
        return -_special().ndtri(tail)
    if type(df) is int:
        return -_special().stdtrit(_positive(df), tail)
    distinct, position = np.unique(_positive(df), return_inverse=True)  # the quantile is slow
    return -_special().stdtrit(distinct, tail)[position].reshape(np.shape(df))


def chi2_pvalue(statistic: Any, df: Any) -> Any:
    return _special().chdtrc(_positive(df), statistic)


def f_pvalue(statistic: Any, restrictions: Any, df: Any) -> Any:
    if df is None:
        return chi2_pvalue(statistic * restrictions, restrictions)
    return _special().fdtrc(_positive(restrictions), _positive(df), statistic)


def normal_quantile(probability: Any) -> Any:
    return _special().ndtri(probability)
