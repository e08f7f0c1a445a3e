"""The suites whose peers are installed, by name. Calling one prints its table."""

from functools import partial
from importlib.util import find_spec

import fused
from report import print_cases

from . import (
    absorbed,
    batches,
    compiled,
    constrained,
    dropins,
    ecosystem,
    escalation,
    formulas,
    inference,
    inputs,
    kept,
    losses,
    neighbours,
    ordinary,
    panel_errors,
    partitions,
    real,
    recursive,
    shapes,
    sparse,
    windows,
)

_OF_CASES = [
    shapes.solve,
    shapes.yardstick,
    shapes.lapack,
    ordinary.ordinary,
    escalation.escalation,
    dropins.dropins,
    batches.batches,
    compiled.compiled,
    neighbours.neighbours,
    constrained.constrained,
    sparse.sparse,
    kept.kept,
    inference.fits,
    absorbed.absorbed,
    panel_errors.panel_errors,
    formulas.formulas,
    partitions.partitions,
    windows.windows,
    recursive.recursive,
    ecosystem.ecosystem,
    inputs.inputs,
    losses.losses,
]
_ALL = {"real": real.print_summary} | {suite.__name__: partial(print_cases, suite) for suite in _OF_CASES}
_NEEDS = {
    "real": [find_spec("statsmodels"), find_spec("sklearn")],
    "yardstick": [fused.COMPILER],
    "ordinary": [find_spec("sklearn")],
    "losses": [find_spec("sklearn")],
    "compiled": [find_spec("numba"), find_spec("scipy")],
    "constrained": [find_spec("scipy")],
    "sparse": [find_spec("scipy")],
    "neighbours": [find_spec("statsmodels")],
    "absorbed": [find_spec("pyfixest")],
    "formulas": [find_spec("statsmodels"), find_spec("formulaic"), find_spec("polars")],
    "fits": [find_spec("statsmodels")],
    "panel_errors": [find_spec("statsmodels"), find_spec("pyfixest")],
    "partitions": [find_spec("polars_ols")],
    "ecosystem": [find_spec("dask"), find_spec("sklearn")],
}
SUITES = {name: suite for name, suite in _ALL.items() if all(_NEEDS.get(name, []))}
