"""Physical units. Results are plain arrays, so a quantity is refused rather than stripped."""

from __future__ import annotations

from typing import Any

import numpy as np


def unit_of(value: Any) -> str | None:
    """Return the unit that an array states, as astropy, pint, unyt and netCDF variables do."""
    unit = getattr(value, "unit", None)
    unit = getattr(value, "units", None) if unit is None else unit
    return None if unit is None else str(unit)


def is_quantity(value: Any) -> bool:
    """Whether the unit takes part in arithmetic, unlike a note on a table's column or a file's variable."""
    dispatch = getattr(type(value), "__array_function__", None)
    return dispatch not in (None, np.ndarray.__array_function__) and unit_of(value) is not None


def pure_number(value: Any, name: str) -> Any:
    """Return `value`, or its magnitude if it is a dimensionless quantity. Refuse any other quantity."""
    if not is_quantity(value):
        return value
    if unit_of(value) not in ("", "dimensionless"):
        raise has_units(name, unit_of(value))
    return getattr(value, "magnitude", value)


def has_units(name: str, unit: Any) -> TypeError:
    return TypeError(
        f"{name} has units ({unit}), which the result cannot carry; convert the arguments to consistent "
        "units and pass their magnitudes, as .to_value(unit) or .m_as(unit) gives them"
    )
