"""The compiled solver.

Unless a function says otherwise, X is (..., n, p), y is (..., n), and weights are (..., n), 0-D or None.
Each is a plain ndarray of float64, float32, int64, int32, uint8 or bool, with any strides.
"""

import enum
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypedDict, Unpack, final

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Doubles: TypeAlias = NDArray[np.float64]
_Integers: TypeAlias = NDArray[np.int64]

instruction_set: str
lapack_file: bytes
lapack_integer_bits: int

def check_sparse(design: object, /) -> None:
    """Raise ValueError if a SparseDesign is malformed. Wherever X is (n, p) or (1, n, p), it may be one."""

def thread_count() -> int: ...
def rank_tolerance(epsilon: float, /) -> float: ...

class InvalidValue(ValueError):
    """A weight is invalid, or a present row is not finite; the extension does not know which."""

class Detail(enum.IntEnum):
    """How much of Results to compute. Each level includes those before it."""

    COEFFICIENTS = 0
    NORMS = 1
    COVARIANCE = 2
    INFLUENCE = 3

class Path(enum.IntEnum):
    lanes = ...
    windows = ...
    projection = ...
    cholesky = ...
    cholesky_refined = ...
    lanes_double_double = ...
    windows_double_double = ...
    dual_ridge = ...
    active_set = ...
    active_set_refined = ...
    active_set_householder = ...
    transposed = ...
    underdetermined = ...
    householder = ...
    lapack = ...
    refined = ...
    multiprecision = ...
    minimum_norm = ...
    truncated_svd = ...
    empty = ...

class _Options(Protocol):
    @property
    def sigma(self) -> bool: ...
    @property
    def intercept(self) -> bool: ...
    @property
    def drop_missing(self) -> bool: ...
    @property
    def lapack(self) -> bool: ...
    @property
    def rcond(self) -> float | None: ...
    @property
    def min_rows(self) -> int: ...
    @property
    def stored_intercept(self) -> bool: ...
    @property
    def epsilon(self) -> _Array | None: ...
    @property
    def unwhitened(self) -> _Array | None: ...
    @property
    def side(self) -> tuple[Any, ...] | None: ...

@final
class Results:
    """Arrays over the members, as cpp/support/results.hpp defines them.

    A field that was not asked for is None. Those typed `Any` hold one number for each member, and are Python
    numbers if there are no batch axes.
    """

    @property
    def coef(self) -> _Doubles: ...
    @property
    def rank(self) -> Any: ...
    @property
    def nobs(self) -> Any: ...
    @property
    def error_bound(self) -> Any: ...
    @property
    def path(self) -> Any: ...
    @property
    def residual_norm(self) -> Any: ...
    @property
    def exponent(self) -> Any: ...
    @property
    def roundoff(self) -> Any: ...
    @property
    def cov_factor(self) -> _Doubles: ...
    @property
    def unit_stderr(self) -> _Doubles: ...
    @property
    def residual(self) -> _Doubles: ...
    @property
    def one_minus_leverage(self) -> _Doubles: ...

# These four take a caller's own arguments, and return None unless they are plain and valid.
def solve_plain(
    X: object,
    y: object,
    weights: object,
    sigma: object,
    rcond: object,
    missing: object,
    ridge: object,
    penalty: object,
    bounds: object,
    constraints: object,
    method: object,
    report_rank: Callable[[_Integers | int, _Integers | int, int, bool], None],
    rows: object,
    /,
) -> _Array | None: ...
def nnls_plain(A: object, b: object, /) -> tuple[_Doubles, float] | None: ...
def lstsq_plain(
    a: object, b: object, weights: object, rcond: float | None, warn_of_cut: Callable[[], None], /
) -> tuple[_Array, _Array, np.int32, _Array] | None: ...
def fit_plain(
    X: object, y: object, weights: object, sigma: object, rcond: object, missing: object, intercept: bool, /
) -> Results | None: ...

# In these, `report` asks for each member's path and error bound.
def solve(
    X: _Array,
    y: _Array,
    weights: _Array | None,
    options: _Options,
    detail: Detail,
    report: bool = False,
    rows: _Array | None = None,
) -> Results: ...
def solve_groups(
    X: _Array,
    y: _Array,
    weights: _Array | None,
    options: _Options,
    detail: Detail,
    codes: _Integers,
    groups: int,
    report: bool = False,
) -> Results: ...

@final
class WindowLayout:
    def __init__(self, rows: int, units: _Integers | None, length: int, halflife: float = 0.0) -> None: ...
    def set_times(self, times: _Array, duration: float | None) -> int | None: ...
    def held(self, is_present: _Array) -> tuple[WindowLayout, _Doubles]: ...
    def sum(self, values: _Array, power: float) -> _Doubles: ...
    def extents(self) -> tuple[_Integers, _Integers, _Integers]: ...
    def decay(self, start: _Integers, end: _Integers) -> _Doubles: ...
    @property
    def longest(self) -> int: ...

def fill_windows(
    X: _Array, y: _Array, weights: _Array | None, options: _Options, layout: WindowLayout, with_root: bool
) -> tuple[Results, _Doubles, _Doubles | None, _Doubles, _Doubles]: ...
def solve_rolling(
    X: _Array,
    y: _Array,
    weights: _Array | None,
    options: _Options,
    detail: Detail,
    layout: WindowLayout,
    report: bool = False,
) -> Results: ...

@final
class NumPyResults:
    results: Results
    singular: _Doubles
    cut_tiny_column: bool

def solve_like_numpy(
    X: _Array,
    y: _Array,
    weights: _Array | None,
    options: _Options,
    detail: Detail,
    unit_columns: bool,
    embedded: bool,
) -> NumPyResults:
    """Take the rank from NumPy's cut-off. `embedded` says that the problem is a complex one in real form."""

@final
class Numbering:
    codes: _Integers
    first: _Integers  # where each code first appears

def number_labels(keys: NDArray[np.uint64], /) -> Numbering:
    """Number the rows of `keys` by first appearance."""

def is_nested(codes: _Integers, count: int, clusters: _Integers, is_present: _Array, /) -> bool:
    """Whether all the present rows that share a code share a cluster too."""

signature_modulus: int

class Singletons(enum.Enum):
    KEPT = 0
    DROPPED = 1
    DROPPED_UNLESS_REPEATED = 2

@final
class AbsorbedColumns:
    """As cpp/stats/absorb.hpp defines them."""

    residuals: _Doubles  # (n, p + k)
    effects: _Doubles
    size: _Doubles
    weighted_size: _Doubles
    residual_size: _Doubles

@final
class Panel:
    """As cpp/stats/absorb_panel.hpp and absorb_rank.hpp define it."""

    rank: int  # of all the dummies
    largest: int
    singletons: int
    is_present: NDArray[np.bool_]
    numbers: list[_Integers]
    signatures: NDArray[np.uint64]
    anchors: _Integers  # each unit's row

    def __init__(
        self, codes: list[_Integers], counts: list[int], weights: _Array | None, rule: Singletons, /
    ) -> None: ...
    def absorb(self, X: _Array, Y: _Array, /) -> AbsorbedColumns:
        """X is (n, p) and Y is (k, n)."""

    def leverage(self) -> tuple[_Doubles, float]:
        """Return each row's, from the dummies alone, and a bound on their errors."""

class LeverageCorrection(enum.Enum):
    NONE = 0
    ROOT = 1
    FULL = 2

@final
class Filling:
    """Arrays over the members, as cpp/stats/sandwich.hpp defines them."""

    results: Results  # at Detail.COVARIANCE
    root: _Doubles
    blind: _Doubles
    rounding: _Doubles | None  # None unless y is stored more coarsely than in float64
    score_error: _Doubles
    counts: _Integers
    repeated_row: _Integers
    has_fitted_row: _Array

def sum_scores(
    X: _Array,
    y: _Array,
    weights: _Array | None,
    options: _Options,
    correction: LeverageCorrection,
    frequency: bool,
    lags: float,
    clusters: _Integers | None,
    second_clusters: _Integers | None = None,
    units: _Integers | None = None,
    times: _Integers | None = None,
    absorbed_leverage: _Doubles | None = None,
) -> Filling:
    """The last five are (m, n): the members, in C order, fall into m equal runs that each have their own."""

@final
class Smoothing:
    """Arrays over the members, as cpp/stats/sandwich.hpp and cpp/support/results.hpp define them."""

    results: Results  # at Detail.COVARIANCE
    root: _Doubles
    residual: _Doubles
    leverage: _Doubles
    one_minus_leverage: _Doubles
    trace: _Doubles
    residual_trace: _Doubles

def describe_smoother(X: _Array, y: _Array, weights: _Array | None, options: _Options) -> Smoothing:
    """Solve a penalised problem, and describe its rows and Q'Q in one pass."""

def copy_bytes(source: _Array, target: _Array, /) -> None:
    """Copy between contiguous arrays of one layout, on every thread."""

@final
class Whitened:
    columns: _Doubles  # L^-1 times each given row, where covariance = L D L'
    sigma: _Doubles  # sqrt(D)

def whiten(covariance: _Array, columns: _Array, /) -> Whitened | None:
    """Return None if the covariance is not positive definite."""

class FactorFields(TypedDict):
    count: int
    weight_sum: float
    weight_max: float
    weight_min: float
    log_weight_sum: float
    sizes: _Doubles
    r: _Doubles
    squares: _Doubles
    exponents: list[int]
    root_exponent: int

@final
class Factor:
    def __init__(self, **fields: Unpack[FactorFields]) -> None: ...
    def fields(self) -> FactorFields: ...

class Pass:
    """A further pass that `solve_stream` needs over every part of the rows. y is (k, n)."""

    def scan(
        self, X: _Array, y: _Array, weights: _Array | None, intercept: bool, drop_missing: bool, /
    ) -> _Doubles: ...
    def merge(self, first: _Doubles, second: _Doubles, /) -> _Doubles: ...

@final
class Decay:
    """How the rows of a Stream fade; cpp/driver/stream.hpp defines the fields."""

    forget: float
    span: float
    idle: float
    sum: float
    square_sum: float
    silence: _Doubles
    squared: Factor
    def __init__(
        self,
        *,
        forget: float,
        span: float,
        idle: float,
        sum: float,
        square_sum: float,
        silence: _Array,
        squared: Factor,
    ) -> None: ...

@final
class Stream:
    """Rows reduced to the triangular factor of [1 X y'], where y is (k, n)."""

    responses: int
    log_weight_sum: float
    factor: Factor
    origin: _Doubles | None
    unweighted: Factor | None
    decay: Decay | None
    def __init__(
        self, factor: Factor, origin: _Array | None, unweighted: Factor | None, decay: Decay | None, /
    ) -> None: ...
    @staticmethod
    def from_rows(
        X: _Array, y: _Array, weights: _Array | None, drop_missing: bool, forget: float, /
    ) -> Stream: ...
    def merged(self, other: Stream, /) -> Stream: ...
    def with_response(self, response: int, /) -> Stream: ...
    def without_weights(self) -> Stream: ...

@final
class StreamResults:
    results: Results
    error_bound: float  # the worst response's, in the promise's measure
    decayed_q: _Doubles  # with a covariance under decay D: sqrt(W) D X cov_factor, reduced to a few rows

@final
class RecentRows:
    """Single rows that have yet to be factored, and the solution of earlier streams together with them."""

    is_following: bool
    def __init__(
        self,
        columns: int,
        responses: int | None,
        is_float32: bool,
        is_weighted: bool,
        finest_epsilon: float,
        coarsest_epsilon: float,
        response_epsilon: float,
        intercept: bool,
        tolerance: float,
        /,
    ) -> None: ...
    def follow(self, earlier: tuple[Stream, ...], /) -> None: ...
    def follow_deficient(self, earlier: Stream, /) -> None: ...
    def solve_deficient(self, ridge: object, /) -> tuple[_Doubles, int] | None:
        """Return the minimum norm and the rank, if there is no ridge and the rows keep their relations."""
    def rows(self) -> _Doubles: ...

def add_recent(recent: RecentRows, x: object, y: object, weight: object, /) -> bool:
    """Return False, with nothing changed, unless the row is plain and valid and there is room for it."""

def solve_recent(recent: RecentRows, ridge: object, /) -> _Array | None:
    """Return None unless it follows streams, the ridge is plain and valid, and the answer is certain."""

def solve_stream(
    stream: Stream,
    detail: Detail,
    *,
    intercept: bool,
    with_x: bool,
    of_ones: bool,
    ridge: _Array | None,
    column_epsilon: _Array,
    response_epsilon: float,
    run_pass: Callable[[Pass], _Doubles] | None,
) -> StreamResults: ...

c_api: object  # the capsule that fastwls.h imports
numba_address: int  # of the function that numba's compiled code calls

def last_error() -> str:
    """Describe the calling thread's latest failure in the C interface."""

@final
class KeptDesign:
    """Borrows X, the weights and the options, which nobody may change. Only the shape of y matters."""

    rank: int
    nobs: int
    solved_afresh: int  # responses so far that the kept factor could not certify
    def __init__(self, X: _Array, y: _Array, weights: _Array | None, options: _Options, /) -> None: ...
    def solve(self, y: object, /) -> _Doubles | None:
        """Return None unless y is a plain and valid array, (n,) or (n, k)."""
