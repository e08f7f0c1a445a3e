"""`solve` inside numba's compiled functions. Only numba imports this, through an entry point."""

# mypy: disable-error-code="call-arg, import-untyped, no-untyped-call"
# Numba is only partly typed, and calls an intrinsic without its first argument.

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload

from . import _core
from ._solving.solve import solve

# Compiled code finds the extension by this name. An address would be wrong once read from a cache.
_SYMBOL = "fastwls_numba_solve_1"

# The types that the extension reads in place, with their numbers in fastwls.h.
_TYPE_CODES = {
    types.float64: 1,
    types.float32: 2,
    types.int64: 3,
    types.int32: 4,
    types.uint8: 5,
    types.boolean: 5,
}

_BYTES, _INT, _INDEX = cgutils.voidptr_t, ir.IntType(32), ir.IntType(64)
_OPERAND = ir.LiteralStructType([_BYTES, _INDEX, _INDEX, _INDEX, _INDEX, _INDEX])  # as in bindings/numba.cpp
_FUNCTION = ir.FunctionType(_INT, [_OPERAND.as_pointer()] * 3 + [_BYTES, _INT])


class _WithLastError(Exception):
    """Takes its message from the extension, since code to format one is slow to compile."""

    def __init__(self, message: str | None = None) -> None:
        super().__init__(message or _core.last_error())


class InputError(_WithLastError, ValueError):
    pass


class SolverError(_WithLastError, RuntimeError):
    pass


def register() -> None:
    """Numba calls this before it first compiles a function or loads one from its cache."""
    binding.add_symbol(_SYMBOL, _core.numba_address)
    overload(solve, strict=False)(_choose_solve)


def _choose_solve(X: Any, y: Any, weights: Any = None, **options: Any) -> Callable[..., Any]:
    """Return the implementation for arguments of these numba types."""
    if options:
        raise TypingError(
            f"in compiled code fastwls.solve takes only X, y and weights, not {', '.join(options)}; "
            "call it from Python for the other options"
        )
    if isinstance(weights, types.Optional):
        return lambda X, y, weights=None: solve(X, y) if weights is None else solve(X, y, _present(weights))
    if cgutils.is_nonelike(weights):
        return lambda X, y, weights=None: solve(X, y, 1.0)
    _check("X", X, (1, 2))
    _check("y", y, (1, 2))
    _check("weights", weights, (0, 1))
    if not all(map(_is_read_in_place, (X, y, weights))):
        return lambda X, y, weights=None: solve(_readable(X), _readable(y), _readable(weights))

    dtype = np.float32 if X.dtype == y.dtype == types.float32 else np.float64
    is_column, has_responses = X.ndim == 1, y.ndim == 2

    def implementation(X: Any, y: Any, weights: Any = None) -> Any:
        columns = 1 if is_column else X.shape[-1]
        coef = np.empty((y.shape[-1], columns), dtype).T if has_responses else np.empty(columns, dtype)
        outcome: int = _call_extension(X, y, weights, coef)
        if outcome == 0:  # Outcome, in bindings/numba.cpp
            return coef
        if outcome == 1:
            raise InputError
        if outcome == 2:
            raise MemoryError("there is not enough memory for this problem")
        raise SolverError

    return implementation


def _check(name: str, given: Any, dimensions: tuple[int, int]) -> None:
    ndim, element = 0, given
    while isinstance(element, types.UniTuple | types.List | types.ListType):
        ndim, element = ndim + 1, element.dtype
    if isinstance(given, types.Array):
        ndim, element = given.ndim, given.dtype
    if not isinstance(element, types.Float | types.Integer | types.Boolean):
        raise TypingError(f"in compiled code {name} must be an array of real numbers, but is {given}")
    if ndim not in dimensions:
        raise TypingError(
            f"in compiled code fastwls.solve takes one problem, so {name} must have "
            f"{dimensions[0]} or {dimensions[1]} dimensions, but has {ndim}"
        )


def _is_read_in_place(given: Any) -> bool:
    return given.dtype in _TYPE_CODES if isinstance(given, types.Array) else given in _TYPE_CODES


def _readable(given: Any) -> Any:
    raise NotImplementedError("only compiled code calls this")


@overload(_readable, strict=False)
def _choose_readable(given: Any) -> Callable[..., Any]:
    if _is_read_in_place(given):
        return lambda given: given
    if isinstance(given, types.Array):
        return lambda given: given.astype(np.float64)
    if isinstance(given, types.Number | types.Boolean):
        return lambda given: np.float64(given)
    return lambda given: np.asarray(given)


@intrinsic
def _present(typing_context: Any, optional: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, optional.type, arguments[0])
        return arguments[0]

    return optional.type(optional.type), generate  # numba casts the argument


@intrinsic
def _call_extension(typing_context: Any, X: Any, y: Any, weights: Any, coef: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = builder.extract_value(context.make_array(X)(context, builder, arguments[0]).shape, 0)
        operands = [
            _operand(context, builder, kind, value, rows)
            for kind, value in zip((X, y, weights), arguments, strict=False)
        ]
        output = builder.bitcast(context.make_array(coef)(context, builder, arguments[3]).data, _BYTES)
        function = cgutils.get_or_insert_function(builder.module, _FUNCTION, _SYMBOL)
        return builder.call(function, [*operands, output, _INT(int(coef.dtype == types.float32))])

    return types.int32(X, y, weights, coef), generate


def _operand(context: Any, builder: Any, kind: Any, value: Any, rows: Any) -> Any:
    """Describe an array or a number on the stack. It is broadcast to `rows` rows and one column."""
    shape, strides = [rows, _INDEX(1)], [_INDEX(0), _INDEX(0)]
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        data, element = array.data, kind.dtype
        shape[: kind.ndim] = cgutils.unpack_tuple(builder, array.shape, kind.ndim)
        strides[: kind.ndim] = cgutils.unpack_tuple(builder, array.strides, kind.ndim)
    else:
        data, element = (
            cgutils.alloca_once_value(builder, context.get_value_as_data(builder, kind, value)),
            kind,
        )
    fields = [builder.bitcast(data, _BYTES), *strides, _INDEX(_TYPE_CODES[element]), *shape]
    return cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, fields, _OPERAND))
