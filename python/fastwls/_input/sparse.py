"""`SparseDesign`: a SciPy sparse X in the place of an array."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NoReturn, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._native import Array
from .dtypes import readable

MOST_COLUMNS = 20_000  # at which each p x p matrix takes 3.2 GB
_BLOCK_VALUES = 2**20  # that are dense at a time


class SciPySparse(Protocol):
    """What all of SciPy's sparse types have, named without importing SciPy."""

    def tocsr(self) -> Any: ...


MatrixLike: TypeAlias = ArrayLike | SciPySparse


def is_scipy_sparse(value: Any) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(value))


@dataclass(frozen=True, eq=False)
class SparseDesign:
    """The arrays of CSR or CSC, which may be the caller's. The extension reads the fields by name.

    It has an array's shape and dtype, and can gain and lose leading axes of length 1. The structure is
    checked at each use, since whoever owns the arrays may have changed them.
    """

    by_rows: bool
    data: Array
    indices: Array
    indptr: Array
    zeros: Array  # one zero, broadcast to the shape

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.zeros.shape)

    @property
    def ndim(self) -> int:
        return self.zeros.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.data.dtype)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("X is a sparse matrix, which this does not take; pass X.toarray()")

    def __getitem__(self, index: Any) -> Any:
        """Index the leading axes, or select no columns."""
        zeros = self.zeros[index]
        return self.reshape(zeros.shape) if zeros.size or self.shape[-2:] == zeros.shape[-2:] else zeros

    def reshape(self, *shape: Any) -> SparseDesign:
        zeros = self.zeros.reshape(*shape)
        assert zeros.shape[-2:] == self.shape[-2:]
        return replace(self, zeros=zeros)

    def __matmul__(self, right: Array) -> Array:
        """`right` is (p,) or (..., p, m)."""
        columns = np.moveaxis(right[:, None] if right.ndim == 1 else right, -2, 0)
        product = self.matrix() @ columns.reshape(len(columns), np.prod(columns.shape[1:]))
        product = np.moveaxis(product.reshape(len(product), *columns.shape[1:]), 0, -2)
        product = product[(None,) * (self.ndim - product.ndim)]
        return product[..., 0] if right.ndim == 1 else product  # type: ignore[no-any-return]

    def with_arrays(self, convert: Callable[[Array], Array]) -> SparseDesign:
        return replace(
            self, data=convert(self.data), indices=convert(self.indices), indptr=convert(self.indptr)
        )

    def matrix(self) -> Any:
        """Return it as SciPy's, on the same memory. Many of SciPy's methods would sort that in place."""
        sparse = import_module("scipy.sparse")
        # The values play no part in the check, and complex ones could not.
        flags = self.data.view(bool)[: len(self.data)]
        _core.check_sparse(replace(self, data=flags, zeros=np.broadcast_to(False, self.shape)))
        kind = sparse.csr_array if self.by_rows else sparse.csc_array
        return kind((self.data, self.indices, self.indptr), shape=self.shape[-2:])

    def real_form(self) -> SparseDesign:
        """Return what `real_form.embed` makes of a dense matrix."""
        sparse = import_module("scipy.sparse")
        entries, (n, p) = _in_doubles(self.matrix()).tocoo(), self.shape[-2:]
        i, j, values = entries.row.astype(np.int64), 2 * entries.col.astype(np.int64), entries.data
        parts = [(values.real, i, j), (values.real, i + n, j + 1)]
        if values.dtype.kind == "c":
            parts += [(values.imag, i + n, j), (-values.imag, i, j + 1)]
        values, i, j = map(np.concatenate, zip(*parts, strict=True))
        real = sparse.csr_array((values.astype(float), (i, j)), shape=(2 * n, 2 * p))
        return read_sparse(real).reshape(*self.shape[:-2], 2 * n, 2 * p)

    def row(self, i: int) -> Array:
        values: Array = _in_doubles(self.matrix()[i : i + 1]).toarray()[0]
        return values

    def row_blocks(self) -> Iterator[Array]:
        """Yield the rows as dense arrays, a few at a time and at least once."""
        matrix, (n, p) = self.matrix().tocsr(), self.shape[-2:]
        step = max(1, _BLOCK_VALUES // max(p, 1))
        for first in range(0, max(n, 1), step):
            block = _in_doubles(matrix[first : first + step]).toarray()
            yield block.reshape(*self.shape[:-2], *block.shape)

    def rows_with(self, test: Callable[[Array], Array]) -> Array:
        """Return whether each row has a value that passes a test which no finite value does."""
        found = np.zeros(self.shape[:-1], bool)
        with np.errstate(all="ignore"):
            if np.isfinite(np.abs(self.data).sum(dtype=float)):  # and so is any sum of duplicates
                return found
            entries = _in_doubles(self.matrix()).tocoo(copy=True)
            entries.sum_duplicates()
        found[..., entries.row[test(entries.data)]] = True
        return found


def _in_doubles(matrix: Any) -> Any:
    """Duplicates add up in doubles, whatever stores them. SciPy's astype would add them first."""
    data = matrix.data.astype(np.result_type(matrix.dtype, float))
    return type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def read_sparse(matrix: Any) -> SparseDesign:
    """Borrow the arrays of CSR or CSC, or convert another format."""
    if matrix.ndim != 2:
        raise ValueError(f"X is sparse and has shape {matrix.shape}; a sparse X must be 2-D, (n, p)")
    if matrix.format not in ("csr", "csc"):
        matrix = _compressed(matrix)
    data, indices, indptr = map(np.asarray, (matrix.data, matrix.indices, matrix.indptr))
    by_rows = matrix.format == "csr"
    lines = matrix.shape[not by_rows]
    if data.ndim != 1 or indices.shape != data.shape:
        raise _malformed("its indices and its data must be 1-D and equally long")
    if indptr.shape != (lines + 1,):
        raise _malformed(f"its indptr has shape {indptr.shape}; expected {lines + 1} entries")
    if not {indices.dtype.kind, indptr.dtype.kind} <= {"i", "u"}:
        raise _malformed("its indices and its indptr must be integers")
    data = readable(data, "X")
    index_type = np.int32 if indices.dtype == indptr.dtype == np.int32 else np.int64
    return SparseDesign(
        by_rows,
        data := np.require(data, data.dtype.newbyteorder("="), ("C", "A")),
        np.require(indices, index_type, ("C", "A")),
        np.require(indptr, index_type, ("C", "A")),
        np.broadcast_to(np.zeros((), data.dtype), matrix.shape),
    )


def _malformed(reason: str) -> ValueError:
    return ValueError(f"X is a malformed sparse matrix: {reason}")


def _compressed(matrix: Any) -> Any:
    """SciPy's conversions trust the structure, which making a copy checks only in part."""
    try:
        if matrix.format == "lil":
            lengths = list(map(len, matrix.rows))
            if len(lengths) != matrix.shape[0] or lengths != list(map(len, matrix.data)):
                raise ValueError("its rows and its data must hold equally long lists, one for each row")
            return matrix.tocsr()
        matrix = matrix.copy()
        if matrix.format == "bsr":
            matrix.check_format(full_check=True)
            if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # which that overlooks if it ends at 0
                raise ValueError("its indptr must never decrease")
        # CSR has a pointer for every row, and a few entries may claim billions of them.
        return matrix.tocsc() if matrix.shape[0] > matrix.nnz + matrix.shape[1] else matrix.tocsr()
    except (ValueError, OverflowError) as error:
        raise _malformed(str(error)) from None


def made_dense(matrix: Any, name: str) -> Array:
    """For a sparse argument other than X. SciPy's own `toarray` would trust its structure."""
    try:
        design = read_sparse(matrix if matrix.ndim != 1 else matrix.reshape(1, -1))
        checked = design.matrix()
    except (ValueError, TypeError) as error:
        raise type(error)(re.sub(r"\bX\b", name, str(error))) from None
    dense: Array = _in_doubles(checked).toarray().reshape(matrix.shape)
    return dense.astype(design.dtype, copy=False) if design.dtype.kind in "fc" else dense


def require_narrow(X: Any) -> None:
    if X.ndim > 1 and (p := X.shape[-1]) > MOST_COLUMNS:
        raise ValueError(
            f"X is sparse and has {p:,} columns, but fastwls takes at most {MOST_COLUMNS:,}, since it works "
            f"on dense p x p factors ({8e-9 * p * p:,.1f} GB each); use an iterative solver such as "
            "scipy.sparse.linalg.lsmr, on the rows times sqrt(weights)"
        )


def refuse_sparse(X: Any, what: str) -> None:
    if isinstance(X, SparseDesign) or is_scipy_sparse(X):
        raise TypeError(f"X is a sparse matrix, which {what} does not take; pass X.toarray()")
