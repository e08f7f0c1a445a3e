"""`fit_rolling`: its own arguments, and the windows that they describe."""

from __future__ import annotations

import math
import sys
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.windows import TimeRunsBackwardsError, WindowRule, Windows
from .._inference.windows import WindowState
from .._input.labels import Numbering, number_labels
from .._input.side_conditions import with_side_conditions
from .._input.sparse import refuse_sparse
from .._input.times import Times, is_duration, read_duration, read_times
from .._results.fit import Fit
from .arguments import Missing, Scale, model_of, whole_number
from .steps import first_results, for_partition, prepare_fit, without_unlabelled

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._input.sparse import MatrixLike
    from .functions import Constraints

_MOST_TICKS = 2**63 - 1
_MOST_FLOAT = Fraction(sys.float_info.max)


def fit_rolling(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    window: Any = None,
    halflife: Any = None,
    by: Any = None,
    time: Any = None,
    min_rows: int | None = None,
    sigma: ArrayLike | None = None,
    frequency: bool = False,
    scale: Scale = None,
    intercept: bool = False,
    ridge: ArrayLike = 0.0,
    penalty: MatrixLike | None = None,
    constraints: Constraints = None,
    rcond: float | None = None,
    missing: Missing = "raise",
    copy: bool = True,
) -> Fit:
    """Fit every window of rows: member i is the window that ends at row i.

    The other arguments are as in `fit`, with a 2-D X.

    Parameters
    ----------
    window : a count of rows; a duration, if `time` is given; or None for all the rows so far.
    halflife : the age at which a row's weight has halved: in rows, or a duration if `time` is given.
    by : labels, in one column or several. No window crosses a unit, and units may be interleaved.
    time : numbers, datetimes or timedeltas, which must not decrease within a unit. A duration is a number for
        numbers, and otherwise a timedelta or text such as "30D".
    min_rows : a window with fewer present rows is NaN. By default it is `window` if that is a count, and
        otherwise one for each coefficient.
    """
    refuse_sparse(X, "fit_rolling")
    problem = prepare_fit(X, y, weights, sigma, intercept, rcond, missing, copy)
    problem = for_partition(with_side_conditions(problem, ridge, penalty, constraints=constraints), min_rows)
    units = None if by is None else number_labels(by, "by", problem)
    times = None if time is None else read_times(time, "time", problem)
    rule = _rule_in_rows(window, halflife) if times is None else _rule_in_time(window, halflife, times)
    if times is None and window is not None:
        if min_rows is None:
            problem = problem.with_options(min_rows=rule.length)
        elif problem.options.min_rows > rule.length:
            raise ValueError(f"min_rows is {min_rows}, which no window of {window} rows can reach")

    codes = None if units is None else units.codes
    if units is not None:
        problem = without_unlabelled(problem, units.codes < 0, units.mask, "by", "a label")
    if times is not None and times.null.any():
        problem = without_unlabelled(problem, times.null, times.mask, "time", "a time")
        codes = np.where(times.null, -1, 0 if codes is None else codes)
    try:
        windows = Windows(
            problem, rule._replace(units=codes, description=_describe(window, halflife, units, times))
        )
    except TimeRunsBackwardsError as error:
        raise _explain_backwards(error.args[0], codes, units, times) from None  # type: ignore[arg-type]
    model = model_of(problem, weights is not None, sigma is not None, scale, frequency)
    return Fit(WindowState(model, windows, first_results(windows)))


def _rule_in_rows(window: Any, halflife: Any) -> WindowRule:
    for name, value in (("window", window), ("halflife", halflife)):
        if is_duration(value):
            kind = "an integer" if name == "window" else "a number"
            raise TypeError(f"{name} must be {kind}, not {value!r}; a duration needs time=")
    rule = WindowRule(halflife=_read_halflife(halflife, None))
    return rule if window is None else rule._replace(length=whole_number(window, "window"))


def _rule_in_time(window: Any, halflife: Any, times: Times) -> WindowRule:
    rule = WindowRule(halflife=_read_halflife(halflife, times), times=times.values)
    if window is None:
        return rule
    duration = read_duration(window, "window", times.tick)
    if times.values.dtype.kind == "f":
        return rule._replace(duration=float(min(duration, _MOST_FLOAT)))
    # A whole number of ticks is less than a duration just when it is less than its ceiling.
    return rule._replace(duration=min(math.ceil(duration), _MOST_TICKS))


def _read_halflife(halflife: Any, times: Times | None) -> float | None:
    if halflife is None:
        return None
    return float(min(read_duration(halflife, "halflife", times and times.tick), _MOST_FLOAT))


def _describe(window: Any, halflife: Any, units: Numbering | None, times: Times | None) -> str:
    rows = " rows" if times is None else ""
    parts = ["expanding windows" if window is None else f"windows of {window}{rows}"]
    if halflife is not None:
        parts.append(f"half-life {halflife}{rows}")
    if units is not None:
        parts.append(f"within {len(units.labels)} unit" + "s" * (len(units.labels) != 1))
    return ", ".join(parts)


def _explain_backwards(row: int, codes: Any, units: Numbering | None, times: Times) -> ValueError:
    before = row - 1 if codes is None else np.flatnonzero(codes[:row] == codes[row])[-1]
    where, remedy = "", "sort the rows by time, or pass by= if they belong to several units"
    if units is not None:
        where, remedy = f" in unit {units.labels[codes[row]]}", "sort each unit's rows by time"
    return ValueError(
        f"time runs backwards{where} at row {row}: {times.given[row]} follows {times.given[before]} "
        f"at row {before}; {remedy}"
    )
