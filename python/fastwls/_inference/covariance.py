"""The covariance of the coefficients, kept as factors so that no digits are lost to squaring."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._native import Array
from .._solving.members import Solved
from .equalities import Equalities
from .scaling import normalized, row_lengths
from .smoother import Loadings

# Each of these is relative, and tells a quantity that is zero in theory from one that is merely small.
_ESTIMABLE = 1e-8  # L times a null vector, beside its terms; half the digits, since the caller rounded L
_ESTIMABLE_PLACES = 32  # or this many last places of the coarsest column in the null vector
_PROJECTOR_ROUNDOFF = 1e-14  # an entry of a unit vector or a projector: a few dozen roundings
_INDEPENDENT = 1e-13  # a singular value of rows of size one, beside the largest: the SVD's own error
_SEES_BLIND = 1e-6  # a unit direction's part along the rows of leverage one; its square is the twelfth digit
_CONSISTENT = 1e-6  # the disagreement among redundant restrictions, whose values the caller rounded


class Wald(NamedTuple):
    statistic: Array  # chi-squared
    restrictions: Array  # that are independent


class Sandwich(NamedTuple):
    """A robust covariance is S S' with S = F root. `root` and `blind` are in the thin Q's coordinates."""

    cov_factor: Array  # the F that made this Q; another solve may choose other signs, or another basis
    root: Array
    blind: Array  # spans the rows of leverage one, whose variance no residual can tell
    floor: Any  # `root` leaves a unit direction no longer than this where the scores vanish
    df: Any
    most_restrictions: Any  # that one test can take; clusters limit them


class Covariance:
    """Methods take L (..., m, p), whose rows are linear functions of the coefficients."""

    def __init__(
        self,
        results: Solved,
        deviation: Any,
        filling: Sandwich | Loadings | None,
        epsilon: Any,
        equalities: Equalities | None,
    ) -> None:
        """`epsilon` is that of the type that stored each coefficient's column."""
        self.cov_factor = (filling or results).cov_factor
        self.sandwich = filling if isinstance(filling, Sandwich) else None
        self.root = filling.root if isinstance(filling, Loadings) else None
        self.deviation, self.epsilon, self.equalities = deviation, epsilon, equalities
        self.kept = np.arange(self.cov_factor.shape[-1]) < np.expand_dims(results.rank, -1)

    def loadings(self, L: Array | None) -> Array:
        """Return G with G G' = L cov L', NaN in the rows that cannot be estimated. None is the identity."""
        return self._times_errors(self._in_basis(L, self.equalities))

    def _in_basis(self, L: Array | None, equalities: Equalities | None) -> Array:
        """Return L in the thin Q's coordinates: NaN in rows that are not estimable, zero in fixed ones."""
        dropped = ~self.kept[..., None, :]
        both = self.cov_factor if L is None else L @ self.cov_factor
        if dropped.any():
            coarsest = np.where(self.cov_factor != 0, np.expand_dims(self.epsilon, -1), 0).max(
                -2, keepdims=True
            )
            tolerance = np.maximum(_ESTIMABLE, _ESTIMABLE_PLACES * coarsest)
            roundoff = 0 if L is None else tolerance * (np.abs(L) @ np.abs(self.cov_factor))
            undefined = (dropped & ~(np.abs(both) <= roundoff)).any(axis=-1, keepdims=True)
            both = np.where(undefined, np.nan, np.where(dropped, 0, both))
        if equalities and L is not None:  # F itself has zeros for the coefficients that are fixed
            both = both * ~equalities.fix(L)[..., None]
        return both

    def matrix(self) -> Array:
        loadings = self.loadings(None)
        product = loadings @ loadings.swapaxes(-1, -2)
        symmetric: Array = (product + product.swapaxes(-1, -2)) / 2
        return symmetric

    def deviations(self, L: Array | None) -> Array:
        return row_lengths(self.loadings(L))

    def wald(self, L: Array, coef: Array, value: Array, equalities: Equalities | None) -> Wald:
        """Return d' (L cov L')^-1 d, with d = L coef - value. What `equalities` fix is not counted."""
        rows, difference = self._in_basis(L, equalities), coef @ L.T - value
        direction, size = normalized(self._times_errors(rows))
        most = None
        if equalities:
            most = equalities.leave_free(L)
            is_met = np.abs(difference) <= _ESTIMABLE * (np.abs(coef) @ np.abs(L.T))
            difference = np.where(is_met & ~rows.any(axis=-1), 0, difference)
        statistic, count = self._distance(
            direction, np.where((size == 0) & (difference == 0), 0, difference / size), most
        )
        statistic = np.where(self._spans_no_variance(rows, most), np.nan, statistic)
        count = np.where(np.isnan(statistic), L.shape[-2], count)
        return Wald(statistic if most is None else np.where(count > 0, statistic, np.nan), count)

    def distance_from_constant(self, coef: Array, constant: Array) -> Array:
        """Return the Wald statistic for a fit that is only a multiple of `constant`, which may be zero."""
        vectors = np.stack(np.broadcast_arrays(coef, constant), axis=-1)
        rotated, whole = self._coordinates(vectors)
        direction = normalized(rotated[..., 1]).direction
        direction = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
        # Where there is no constant, this also turns NaN into zero.
        direction = np.where(np.abs(direction) > _PROJECTOR_ROUNDOFF, direction, 0)
        projector = whole - direction[..., None] * direction[..., None, :]
        projector[np.abs(projector) < _PROJECTOR_ROUNDOFF] = 0
        statistic = self._distance(
            self._times_errors(projector), np.einsum("...ij,...j->...i", projector, rotated[..., 0])
        ).statistic
        return np.where(self._spans_no_variance(projector), np.nan, statistic)

    def _coordinates(self, vectors: Array) -> tuple[Array, Array]:
        """Return z with F z = `vectors` up to null vectors, and the projector onto all such z."""
        kept = self.kept[..., None]
        if not self.equalities:
            return np.linalg.solve(_regular(self.cov_factor)[0], vectors) * kept, np.eye(
                kept.shape[-2]
            ) * kept
        # Null vectors have any length, and the SVD would lose them unless it is like that of F's columns.
        factor, is_kept = np.nan_to_num(self.cov_factor), self.kept[..., None, :]
        size = normalized(factor * is_kept).size[..., None]
        length = np.where(size > 0, np.abs(factor) / size, 0).max(axis=-2, keepdims=True, initial=0)
        rows, size = normalized(factor / np.where(is_kept | (length == 0), 1, length))
        left, singular, right = np.linalg.svd(rows)
        is_free = _leading(singular, singular.shape[-1] - self.equalities.count)[..., None]
        scaled = np.where(size[..., None] > 0, vectors / size[..., None], 0)
        along = np.where(is_free, left.swapaxes(-1, -2) @ scaled / singular[..., None], 0)
        return right.swapaxes(-1, -2) @ along * kept, right.swapaxes(-1, -2) @ (right * is_free) * kept

    def condition(self) -> Array:
        """Return |F| |F^-1|. Largest singular values are accurate where smallest ones are not."""
        if self.equalities:  # which leave F no inverse
            singular = np.linalg.svd(np.nan_to_num(self.cov_factor), compute_uv=False)
            is_free = _leading(singular, singular.shape[-1] - self.equalities.count)
            ratio = np.fmax.reduce(np.where(is_free, singular[..., :1] / singular, np.nan), axis=-1)
            return np.where(self.kept.all(axis=-1), ratio, np.inf)
        cov_factor, regular = _regular(self.cov_factor)
        factor, finite = _regular(np.linalg.inv(cov_factor))
        singular = np.linalg.svd(np.stack([cov_factor, factor]), compute_uv=False)
        product = singular.max(axis=-1, initial=0).prod(axis=0)
        return np.where(regular & finite & self.kept.all(axis=-1), product, np.inf)

    def _times_errors(self, rows: Array) -> Array:
        """Multiply rows in Q's coordinates by a root of the covariance of Q'y."""
        if not self.sandwich:
            rows = rows if self.root is None else rows @ self.root
            scaled: Array = rows * np.expand_dims(self.deviation, (-1, -2))
            return scaled
        direction, size = normalized(rows)
        floor = np.expand_dims(self.sandwich.floor, -1) * np.linalg.norm(direction, axis=-1)
        vanishes = (row_lengths(direction @ self.sandwich.root) <= floor) & (size > 0)
        is_blind = np.linalg.norm(direction @ self.sandwich.blind, axis=-1) > _SEES_BLIND
        product: Array = rows @ self.sandwich.root
        product[vanishes | is_blind] = np.nan
        return product

    def _spans_no_variance(self, rows: Array, most: Any = None) -> Any:
        """Whether the scores vanish along some combination of these rows, which are in Q's coordinates."""
        if not self.sandwich:
            return False
        _, singular, span = np.linalg.svd(np.nan_to_num(normalized(rows).direction), full_matrices=False)
        independent = _independent(singular, most)
        lengths = np.linalg.svd(
            np.nan_to_num(span * independent[..., None] @ self.sandwich.root), compute_uv=False
        )
        floor = np.expand_dims(self.sandwich.floor, -1)
        return (independent & (floor > 0) & (lengths <= floor)).any(axis=-1)

    def _distance(self, rows: Array, offset: Array, most: Any = None) -> Wald:
        """Return |z|^2 for the minimum-norm z with rows z = offset, or NaN if there is none."""
        known: Any = np.isfinite(rows).all(axis=(-1, -2))
        left, singular, _ = np.linalg.svd(np.where(known[..., None, None], rows, 0), full_matrices=False)
        independent = _independent(singular, most)
        rotated, count = np.einsum("...i,...ik->...k", offset, left) * independent, independent.sum(axis=-1)
        # Redundant restrictions are harmless if they agree with the others.
        unmet = np.abs(offset - np.einsum("...ik,...k->...i", left, rotated)).max(axis=-1, initial=0)
        size = np.maximum(singular.max(axis=-1, initial=0), np.abs(offset).max(axis=-1, initial=0))
        known = known & (unmet <= _CONSISTENT * size)
        if self.sandwich:
            known = known & (count <= self.sandwich.most_restrictions)
        squared_length = np.square(np.where(independent, rotated / singular, 0)).sum(axis=-1)
        return Wald(np.where(known, squared_length, np.nan), count)


def _leading(singular: Array, count: Any) -> Array:
    flags: Array = np.arange(singular.shape[-1]) < np.expand_dims(count, -1)
    return flags


def _independent(singular: Array, most: Any) -> Array:
    """Which singular values are more than rounding. If theory allows only the first `most`, no others are."""
    flags: Array = singular > _INDEPENDENT * singular[..., :1]
    return flags if most is None else flags & _leading(singular, most)


def _regular(matrices: Array) -> tuple[Array, Any]:
    """Put the identity in place of each matrix that would stop LAPACK, and say which are as they were."""
    identity = np.eye(matrices.shape[-1])
    regular: Any = np.isfinite(matrices).all(axis=(-1, -2))
    regular = regular & (np.linalg.slogdet(np.where(regular[..., None, None], matrices, identity)).sign != 0)
    return np.where(regular[..., None, None], matrices, identity), regular
