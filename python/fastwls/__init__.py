"""Weighted least squares: faster than the normal equations, more accurate than SVD."""

import importlib
from types import ModuleType

from ._config import __version__, get_include, show_config
from ._errors import AccuracyWarning, RankWarning
from ._fitting.accumulator import Accumulator
from ._fitting.factor import Factor, factor
from ._fitting.functions import fit, fit_feasible, fit_groups
from ._fitting.rolling import fit_rolling
from ._results.fit import Fit
from ._solving.lstsq import lstsq
from ._solving.polyfit import polyfit
from ._solving.solve import Solution, solve

__all__ = [
    "Accumulator",
    "AccuracyWarning",
    "Factor",
    "Fit",
    "RankWarning",
    "Solution",
    "__version__",
    "factor",
    "fit",
    "fit_feasible",
    "fit_groups",
    "fit_rolling",
    "get_include",
    "lstsq",
    "polyfit",
    "show_config",
    "solve",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("dask", "formula", "scipy", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
