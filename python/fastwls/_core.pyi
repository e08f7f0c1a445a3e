"""The compiled solver.

Unless a function says otherwise, X is (..., n, p), y is (..., n), and weights are (..., n), 0-D or None.
Each is a plain ndarray of a dtype that `_input.dtypes.readable` returns, with any strides. `method` is a
`_native.SolveOptions`, `detail` a `_native.Detail`, and results are the fields of a `_native.Results`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict, TypeVar, Unpack

from numpy.typing import NDArray

_Function = TypeVar("_Function")
_Array: TypeAlias = NDArray[Any]
_Fields: TypeAlias = tuple[Any, ...]

class InvalidValue(ValueError): ...

class Request:
    """A further pass that `Stream.solve` needs over every part of the rows. y is (k, n)."""

    def scan(
        self, X: _Array, y: _Array, weights: _Array | None, intercept: bool, drop: bool, /
    ) -> _Array: ...
    def merge(self, first: _Array, second: _Array, /) -> _Array: ...

def rank_tolerance(epsilon: float, /) -> float: ...
def config() -> tuple[bytes, int, str, int]: ...
def wrap_solve(general: _Function, report_rank: Callable[[int, int, int], None], doc: str, /) -> _Function:
    """Return a builtin that solves plain calls itself and passes all others to `general`."""

def fit_plain(X: object, y: object, weights: object, intercept: bool, /) -> _Fields | None:
    """Return float64 results with the covariance, or None unless the call is plain and valid."""

def lstsq_plain(
    a: object, b: object, weights: object, rcond: float | None, /
) -> tuple[_Array, _Array, int, _Array, bool] | None:
    """Return lstsq's results and whether a small column was cut, or None unless plain and valid."""

def solve(
    X: _Array, y: _Array, weights: _Array | None, method: _Fields, detail: int, ridge: _Array | None, /
) -> _Fields: ...
def solve_like_numpy(
    X: _Array,
    y: _Array,
    weights: _Array | None,
    rcond: float | None,
    unit_columns: bool,
    embedded: bool,
    detail: int,
    /,
) -> tuple[_Fields, _Array, bool]:
    """Return the results, the singular values, and whether a small column was cut."""

def solve_groups(
    X: _Array, y: _Array, weights: _Array | None, method: _Fields, detail: int, group: _Array, groups: int, /
) -> _Fields: ...
def solve_rolling(
    X: _Array, y: _Array, weights: _Array | None, method: _Fields, detail: int, window: int, /
) -> _Fields: ...
def number_labels(keys: _Array, /) -> tuple[_Array, _Array]:
    """Number the rows of uint64 `keys` by first appearance; also return where each first appears."""

def sum_by_label(values: _Array, factors: _Array, codes: _Array, labels: int, /) -> _Array:
    """Sum values (m, p, n) times factors (m, n) within the int64 codes (m, n), to (m, p, labels)."""

def triangles(values: _Array, weights: _Array | None, /) -> _Array:
    """For values (m, p, n) and weights (m, n), return each R with R'R = (values * weights) @ values.T."""

def whiten(covariance: _Array, columns: _Array, /) -> tuple[_Array, _Array] | None:
    """With covariance = L D L', return L^-1 times each row of `columns`, and sqrt(D); or None."""

class FactorFields(TypedDict):
    count: int
    weight_sum: float
    weight_max: float
    weight_min: float
    log_weight_sum: float
    sizes: _Array
    r: _Array
    squares: _Array
    exponents: list[int]
    root_exponent: int

class Factor:
    def __init__(self, **fields: Unpack[FactorFields]) -> None: ...
    def fields(self) -> FactorFields: ...

class Stream:
    """Rows folded to the factor of [1 X y'], where y is (k, n)."""

    responses: int
    log_weight_sum: float
    factor: Factor
    origin: _Array | None
    unweighted: Factor | None
    def __init__(self, factor: Factor, origin: _Array | None, unweighted: Factor | None, /) -> None: ...
    @staticmethod
    def fold(X: _Array, y: _Array, weights: _Array | None, drop: bool, /) -> Stream: ...
    def merged(self, other: Stream, /) -> Stream: ...
    def with_response(self, response: int, /) -> Stream: ...
    def without_weights(self) -> Stream: ...
    def solve(
        self,
        intercept: bool,
        with_x: bool,
        of_ones: bool,
        detail: int,
        ridge: _Array | None,
        epsilon: _Array,
        response_epsilon: float,
        run_pass: Callable[[Request], _Array] | None,
        /,
    ) -> tuple[_Fields, float]:
        """Return the results and, without `run_pass`, a bound on their relative error."""
