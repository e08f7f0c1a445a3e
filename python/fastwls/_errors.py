"""Warnings and errors that more than one module raises."""

import importlib
import sys
import traceback
import warnings
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

if TYPE_CHECKING or np.__version__ >= "2":
    from numpy.exceptions import RankWarning as NumPyRankWarning
else:
    from numpy import RankWarning as NumPyRankWarning


CONTRADICTORY = -3  # the rank that the extension gives a member whose constraints cannot all hold


class RankWarning(NumPyRankWarning):
    """The columns are dependent, or some members of a batch have no answer."""

    __module__ = "fastwls"


class AccuracyWarning(RuntimeWarning):
    """An Accumulator is certain of fewer than eight digits, or a streamed fit has lost its residual."""

    __module__ = "fastwls"


_CHOICE = {False: "the minimum-norm solution", True: "a solution that the bounds may not make unique"}


def _is_ours(frame: FrameType) -> bool:
    return (frame.f_globals.get("__package__") or "").partition(".")[0] == "fastwls"


def unreadable(name: str, error: Exception) -> NoReturn:
    """Turn what an argument's own library raised while it was read into an error that names the argument."""
    if isinstance(error, ImportError | MemoryError | OSError | Warning):
        raise error
    *_, (origin, _) = traceback.walk_tb(error.__traceback__)
    if type(error) in (TypeError, ValueError) and _is_ours(origin) and name in str(error):
        raise error
    raise TypeError(f"{name} cannot be read as an array: {error}") from error


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and _is_ours(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def require(module: str, extra: str) -> Any:
    """Import an optional dependency."""
    try:
        return sys.modules.get(module) or importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"this needs {module}, which the extra fastwls[{extra}] installs") from error


def first_index(flags: Any) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(np.argmax(flags), np.shape(flags)))


def subscript(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def report_rank(
    rank: Any, count: Any, columns: int, is_batch: bool = False, min_rows: int = 0, is_bounded: bool = False
) -> None:
    """Raise if a single problem has no answer, and warn once of all members that have none or several.

    Members with fewer than `min_rows` rows are expected to be NaN, and pass in silence unless all are.
    """
    if type(rank) is not int:
        if rank.size == 0 or 0 < columns == rank.min():
            return
        if is_batch or rank.min() < rank.max() or count.min() == 0 < count.max():
            return _report_members(rank, count, columns, min_rows, is_bounded)
        rank, count = rank.min(), count.min()
    if count == 0:
        raise ValueError(
            "no rows are left to fit: there are none, or all have weight zero or are masked or dropped"
        )
    if rank == CONTRADICTORY:
        raise ValueError(
            "the constraints contradict each other or the bounds: no coefficients satisfy them all"
            if is_bounded
            else "the constraints contradict each other: no coefficients satisfy them all"
        )
    if rank < columns:
        warn(f"X has rank {rank} but {columns} columns; returning {_CHOICE[is_bounded]}", RankWarning)


def _report_members(rank: Any, count: Any, columns: int, min_rows: int, is_bounded: bool) -> None:
    empty = (count == 0) & (min_rows == 0)
    deficient = (rank < columns) & (rank != CONTRADICTORY) & (count >= max(min_rows, 1))
    findings = [
        f"{np.count_nonzero(flags)} of {flags.size} members {state} "
        f"(first at index {', '.join(map(str, first_index(flags)))})"
        for flags, state in (
            (deficient, f"are rank deficient and get {_CHOICE[is_bounded]}"),
            (rank == CONTRADICTORY, "have contradictory bounds or constraints and get NaN"),
            (empty, "have no rows and get NaN"),
        )
        if flags.any()
    ]
    if min_rows and (most := count.max(axis=0).min()) < min_rows:
        findings.append(
            f"no group or window reaches min_rows={min_rows}: the fullest has {most} present rows, "
            "so all are NaN" + " for some response" * bool(count.max() >= min_rows)
        )
    if findings:
        warn("; ".join(findings), RankWarning)
