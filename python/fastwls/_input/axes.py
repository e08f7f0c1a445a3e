"""Labelled axes, and the rules for two of them that meet."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

LABELS, DIMENSION, UNITS = "index", "dimension name", "units"

# What a container knows of one axis: its LABELS, its DIMENSION in a 1-tuple, and any further coordinates.
# Labels are a pandas index or a tuple; or a list of those, if the items of a list each have their own.
Axis = dict[str, Any]
# "rows", "columns", "responses", or a batch axis counted from the last, which is -1.
Role = str | int


class Known(NamedTuple):
    argument: str  # that gave it first
    value: Any


# For each role, and each key of an Axis. The columns and the responses may have UNITS too.
KnownAxes = dict[tuple[Role, str], Known]


def is_pandas(value: Any) -> bool:
    return hasattr(value.__class__, "iloc") and hasattr(value.__class__, "axes")  # astropy has iloc too


def pandas_index(value: Any) -> Any:
    return value.index if is_pandas(value) else None


def axes_of(value: Any) -> tuple[Axis, ...]:
    """Return the axes of a pandas or xarray object, and () for anything else."""
    if is_pandas(value):
        return tuple({LABELS: index} for index in value.axes)
    if not hasattr(value.__class__, "dims"):
        return ()
    axes: dict[Any, Axis] = {dim: {DIMENSION: (dim,)} for dim in value.dims}
    for key, coordinate in getattr(value, "coords", {}).items():
        if coordinate.ndim == 1:
            (dim,) = coordinate.dims
            axes[dim][LABELS if key == dim else f"coordinate {key!r}"] = coordinate.to_index()
    return tuple(axes[dim] for dim in value.dims)


@cache
def roles_of(ndim: int, *last: str) -> tuple[Role, ...]:
    """Return the roles of an array's axes: `last`, or as many of them as fit, after any batch axes."""
    return (*range(len(last) - ndim, 0), *last[:ndim])


def same_labels(first: Any, second: Any) -> bool:
    if first is second or first is None or second is None:
        return True
    if type(first) is list and type(second) is list and len(first) == len(second):
        return all(map(same_labels, first, second))
    if type(first) is list:
        return all(same_labels(item, second) for item in first)
    if type(second) is list:
        return same_labels(second, first)
    if type(first) is tuple or type(second) is tuple:
        first, second = as_tuple(first), as_tuple(second)
        return len(first) == len(second) and all(map(_same_label, first, second))
    return bool(first.equals(second))


def _same_label(a: Any, b: Any) -> bool:
    # A set compares hashes first, so pandas.NA is never asked for a truth value. NaN labels are alike.
    return a in {b} or (isinstance(a, float) and isinstance(b, float) and a != a and b != b)


def meet(known: KnownAxes, axes: Sequence[Axis], roles: Sequence[Role], name: str) -> KnownAxes:
    """Check an argument's axes against those known in the same roles, and return both together."""
    known = dict(known)
    for role, axis in zip(roles, axes, strict=False):
        for key, value in axis.items():
            if type(value) is list and role in ("columns", "responses"):
                raise ValueError(f"the items of {name} differ in the labels of the {role}")
            if isinstance(role, int) and key != DIMENSION and len(value) == 1:  # it broadcasts
                continue
            if (earlier := known.get((role, key))) is None:
                known[role, key] = Known(name, value)
            elif not same_labels(value, earlier.value):
                raise _mismatch(role, key, Known(name, value), earlier)
    return known


def meet_units(known: KnownAxes, units: tuple[str | None, ...], role: Role, name: str) -> KnownAxes:
    """Check the units noted on an argument, one for all or one for each, and return all that are known."""
    if not units:
        return known
    argument, earlier = known.get((role, UNITS), (name, (None,)))
    pairs = list(zip(units * len(earlier), earlier * len(units), strict=True))[
        : max(len(units), len(earlier))
    ]
    for new, old in pairs:
        if new and old and new != old:
            raise ValueError(f"{name} has the unit {new} but {argument} has {old}; convert one of them")
    return known | {(role, UNITS): Known(argument, tuple(new or old for new, old in pairs))}


def lasting(known: KnownAxes, argument: str | None = None) -> KnownAxes:
    """Return what other rows of the same variables must agree with. Names are matched instead."""
    return {
        (role, key): Known(argument or found.argument, as_tuple(found.value))
        for (role, key), found in known.items()
        if role in ("columns", "responses") and key != LABELS
    }


def meet_known(known: KnownAxes, other: KnownAxes) -> KnownAxes:
    for (role, key), (name, value) in other.items():
        known = (
            meet_units(known, value, role, name)
            if key == UNITS
            else meet(known, [{key: value}], [role], name)
        )
    return known


def _mismatch(role: Role, key: str, given: Known, earlier: Known) -> ValueError:
    along = f"the {role}" if isinstance(role, str) else "a batch axis"
    if key == DIMENSION:
        (found,), (expected,) = given.value, earlier.value
        return ValueError(
            f"{given.argument} has the dimension {found!r} where {earlier.argument} has {expected!r}, along "
            f"{along}; transpose or rename it, or pass .to_numpy() to match by position"
        )
    return ValueError(
        f"the {key} of {given.argument} differs from that of {earlier.argument} along {along}; align them "
        "with reindex, or pass .to_numpy() to match by position"
    )


def as_tuple(labels: Any) -> tuple[Any, ...]:
    """A pandas index lists its labels much faster than it iterates over them."""
    return tuple(labels if isinstance(labels, (tuple, list)) else labels.tolist())


def common_index(**indexes: Any) -> Any:
    """Return the row labels that the arguments share, if any has them."""
    known: KnownAxes = {}
    for name, index in indexes.items():
        if index is not None:
            known = meet(known, [{LABELS: index}], ["rows"], name)
    return labels_in(known, "rows")


def labels_in(known: KnownAxes, role: Role) -> Any:
    found = known.get((role, LABELS))
    return None if found is None else found.value


def stacked_axis(axes: Sequence[Axis], name: str) -> Axis:
    """Return the axis of a stack whose items have these, such as a list of series."""
    stacked: Axis = {}
    for key in dict.fromkeys(key for axis in axes for key in axis):
        values: list[Any] = [axis.get(key) for axis in axes]
        first = next(value for value in values if value is not None)
        others = [value for value in values if not same_labels(value, first)]
        if others and (key == DIMENSION or type(first) is list or any(map(set(first).issuperset, others))):
            raise ValueError(
                f"the items of {name} differ in their {key} or its order; align them, "
                "or pass .to_numpy() of each to match by position"
            )
        stacked[key] = values if others else first
    return stacked


def find_labels(labels: Any, wanted: Sequence[Any], name: str, noun: str) -> list[int] | None:
    """Return the position of each wanted label among `labels`, or None if they are the same already."""
    if type(labels) is list:
        raise ValueError(f"the items of {name} differ in the labels of the {noun}")
    if same_labels(labels, tuple(wanted)):
        return None
    counts = Counter(labels)
    if absent := [label for label in wanted if label not in counts]:
        raise ValueError(f"{name} lacks the {noun} {absent[:10]}; it has the labels {list(labels)[:10]}")
    if repeated := [label for label, count in Counter(wanted).items() if count > 1 or counts[label] > 1]:
        raise ValueError(f"{name} cannot be matched to the {noun} by name, since {repeated[0]!r} is repeated")
    position = {label: j for j, label in enumerate(labels)}
    return [position[label] for label in wanted]


def match_labels(labels: Any, wanted: Any, name: str, noun: str) -> list[int] | None:
    """Return the order that turns `labels` into `wanted`, or None to go by position.

    pandas' default labels 0, 1, ... name nothing, unless the other side uses the same numbers.
    """
    if labels is None or wanted is None or type(wanted) is list:
        return None
    if type(labels) is not list and (found := set(labels)) != set(wanted):
        if is_default(labels) or (is_default(wanted) and found.isdisjoint(wanted)):
            return None
        if found > set(wanted):
            extra = [label for label in labels if label not in wanted]
            raise ValueError(f"{name} has the labels {extra[:10]}, which are not among the {noun}")
    order = find_labels(labels, wanted, name, noun)
    if order is not None and len(order) != len(labels):
        raise ValueError(f"{name} repeats a label, and cannot be matched to the {noun}")
    return order


def is_default(labels: Any) -> bool:
    return all(isinstance(label, int) and label == j for j, label in enumerate(labels))
