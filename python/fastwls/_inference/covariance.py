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
_CANCELLED = 2e-9  # a difference of two variances, beside the first: each is certified to nine digits


class Wald(NamedTuple):
    statistic: Array  # chi-squared
    restrictions: Array  # that are independent


class Sandwich(NamedTuple):
    """A robust covariance is S S' with S = F root. `root` and `blind` are in the thin Q's coordinates.

    Under two-way clusters it is S S' - T T', where T is the last columns of F root and S the others.
    """

    cov_factor: Array  # the F that made this Q; another solve may choose other signs, or another basis
    root: Array
    subtracted: int  # the number of columns in T
    blind: Array  # spans the rows of leverage one, whose variance no residual can tell
    floor: Any  # `root` leaves a unit direction no longer than this where the scores vanish
    df: Any
    most_restrictions: Any  # that one test can take; clusters limit them
    counts: Array  # (..., 3): each way's clusters and their cells, or else the units and the periods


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

    def _loadings(self, L: Array | None) -> tuple[Array, Array | None]:
        """Return S and T with S S' - T T' = L cov L', and NaN in the rows that cannot be estimated.

        An L of None is the identity, and a T of None is zero.
        """
        return self._split(self._times_errors(self._in_basis(L, self.equalities)))

    def _split(self, rows: Array) -> tuple[Array, Array | None]:
        """Part a product with the root into the columns that add variance and those that take it away."""
        if not self.sandwich or not (count := self.sandwich.subtracted):
            return rows, None
        # The scores of an exact fit are rounding, whose differences could have any sign.
        is_exact = np.expand_dims(self.sandwich.floor < 0, (-1, -2))
        return rows[..., :-count], np.where(is_exact, 0, rows[..., -count:])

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
        added, subtracted = self._loadings(None)
        product = added @ added.swapaxes(-1, -2)
        if subtracted is not None:
            product -= subtracted @ subtracted.swapaxes(-1, -2)
        symmetric: Array = (product + product.swapaxes(-1, -2)) / 2
        return symmetric

    def deviations(self, L: Array | None) -> Array:
        added, subtracted = self._loadings(L)
        lengths = row_lengths(added)
        return lengths if subtracted is None else lengths * np.sqrt(_share_left(lengths, subtracted))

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
        added, subtracted = self._split(direction @ self.sandwich.root)
        lengths = row_lengths(added)
        if subtracted is not None:
            lengths = lengths * (_share_left(lengths, subtracted) - _CANCELLED)
        vanishes = (lengths <= floor) & (size > 0)
        if self.sandwich.blind.any():
            vanishes |= np.linalg.norm(direction @ self.sandwich.blind, axis=-1) > _SEES_BLIND
        product: Array = rows @ self.sandwich.root
        product[vanishes] = np.nan
        return product

    def _spans_no_variance(self, rows: Array, most: Any = None) -> Any:
        """Whether some combination of these rows, in Q's coordinates, has no variance or a negative one."""
        if not self.sandwich:
            return False
        _, singular, span = np.linalg.svd(np.nan_to_num(normalized(rows).direction), full_matrices=False)
        independent = _independent(singular, most)
        added, subtracted = self._split(np.nan_to_num(span * independent[..., None] @ self.sandwich.root))
        floor = np.expand_dims(self.sandwich.floor, -1)
        if subtracted is None:
            lengths = np.linalg.svd(added, compute_uv=False)
            return (independent & (floor > 0) & (lengths <= floor)).any(axis=-1)
        left, lengths, _ = np.linalg.svd(added, full_matrices=False)
        error = np.where(independent, _CANCELLED + floor / lengths, 0)
        shares = _shares_left(left, lengths, independent, subtracted)
        margin = shares - error[..., None] * np.eye(error.shape[-1])
        is_finite: Any = np.isfinite(margin).all(axis=(-1, -2))
        least = np.linalg.eigvalsh(np.where(is_finite[..., None, None], margin, 0)).min(axis=-1, initial=1)
        return least <= 0

    def _distance(self, rows: Array, offset: Array, most: Any = None) -> Wald:
        """Return offset' V^-1 offset, where `rows` are a root of V, or NaN if V does not span the offset."""
        known: Any = np.isfinite(rows).all(axis=(-1, -2))
        added, subtracted = self._split(np.where(known[..., None, None], rows, 0))
        left, singular, _ = np.linalg.svd(added, full_matrices=False)
        independent = _independent(singular, most)
        rotated, count = np.einsum("...i,...ik->...k", offset, left) * independent, independent.sum(axis=-1)
        # Redundant restrictions are harmless if they agree with the others.
        unmet = np.abs(offset - np.einsum("...ik,...k->...i", left, rotated)).max(axis=-1, initial=0)
        size = np.maximum(singular.max(axis=-1, initial=0), np.abs(offset).max(axis=-1, initial=0))
        known = known & (unmet <= _CONSISTENT * size)
        if self.sandwich:
            known = known & (count <= self.sandwich.most_restrictions)
        whitened = np.where(independent, rotated / singular, 0)
        if subtracted is not None:
            shares, axes = np.linalg.eigh(
                np.nan_to_num(_shares_left(left, singular, independent, subtracted))
            )
            whitened = np.einsum("...i,...ik->...k", whitened, axes) / np.sqrt(shares)
        squared_length = np.square(whitened).sum(axis=-1)
        return Wald(np.where(known, squared_length, np.nan), count)


def _share_left(lengths: Array, subtracted: Array) -> Array:
    """Return the part of each variance, lengths^2, that `subtracted` leaves. It may be negative."""
    taken = row_lengths(subtracted)
    shares: Array = 1 - np.square(np.where(taken == 0, 0, taken / lengths))
    return shares


def _shares_left(left: Array, singular: Array, independent: Array, subtracted: Array) -> Array:
    """Return S S' - T T' in the coordinates that make S S' the identity, given the SVD of S."""
    taken = np.where(independent[..., None], left.swapaxes(-1, -2) @ subtracted / singular[..., None], 0)
    shares: Array = np.eye(singular.shape[-1]) - taken @ taken.swapaxes(-1, -2)
    return shares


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
