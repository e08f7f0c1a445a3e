"""From a formula and its columns to X and y, and from new rows to the same X."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._errors import require
from .._input.arrays import coerce, coerce_design
from .._input.axes import LABELS
from .._input.coerced import CoercedArray
from .._input.sparse import MOST_COLUMNS
from .._native import Array
from .parts import Parts, expressions_of, mentioned

# Beyond this many columns, which only dummies bring, a sparse X is faster to build and to fit.
_MOST_DENSE_COLUMNS = 48
_CATEGORICAL = re.compile(r"\bC\(")


class Encoded(NamedTuple):
    """X leaves out the intercept. Both have all the table's rows, with NaN in those that were dropped."""

    X: CoercedArray
    y: CoercedArray
    is_dropped: Array
    spec: Any  # formulaic's, of the regressors


def encode(parts: Parts, columns: Any, context: Mapping[str, Any], absent: Array, *, dense: bool) -> Encoded:
    """Drop the rows that are `absent` or give a null, and learn the levels from the others."""
    formula = require("formulaic", "formula").Formula(lhs=parts.responses, rhs=parts.regressors)
    for name in expressions_of(parts.responses, parts.regressors):
        if name in columns and columns[name].dtype.kind in "mM":
            raise TypeError(
                f"column {name!r} holds times; convert it to numbers, or write C({name}) for dummies"
            )
    columns = _with_used_levels(_amounts_as_floats(columns, parts), absent)
    if any(_is_categorical(expression, columns) for expression in expressions_of(parts.responses)):
        raise _categorical_response(parts)
    if (width := _width(parts, columns)) > MOST_COLUMNS:
        _require_few_dummies(parts, columns, context, absent)
    output = "pandas" if dense or width <= _MOST_DENSE_COLUMNS else "sparse"
    matrices, is_dropped = _evaluate(formula, columns, context, absent, output=output)
    rows = np.arange(len(columns))
    if is_dropped.all() and (is_complete := columns.notna().all(axis=1).to_numpy() & ~absent).any():
        # One null has spoilt a transform of its whole column, such as center(x).
        rows, columns = rows[is_complete], columns[is_complete].reset_index(drop=True)
        matrices, is_dropped = _evaluate(formula, columns, context, absent[rows], output=output)
    if (fewer := _with_used_levels(columns, is_dropped)) is not columns:
        matrices, is_dropped = _evaluate(formula, fewer, context, is_dropped, output=output)
    kept, is_dropped = rows[~is_dropped], np.ones(len(absent), bool)
    is_dropped[kept] = False
    if matrices.lhs.model_spec.factor_contrasts:
        raise _categorical_response(parts)
    y = _as_array(matrices.lhs, is_dropped, "y", dense=True)
    if y.values.shape[1] == 1:
        y = CoercedArray(y.values[:, 0], epsilon=y.epsilon, name=matrices.lhs.model_spec.column_names[0])
    return Encoded(_as_array(matrices.rhs, is_dropped, "X"), y, is_dropped, matrices.rhs.model_spec)


def encode_new(parts: Parts, spec: Any, columns: Any, context: Mapping[str, Any]) -> CoercedArray:
    """A row that gives a null is NaN."""
    none = np.zeros(len(columns), bool)
    columns = _with_used_levels(_amounts_as_floats(columns, parts), none)
    for factor, contrasts in spec.factor_contrasts.items():
        _require_known_levels(factor, contrasts.levels, columns, context)
    return _as_array(*_evaluate(spec, columns, context, none), "X")


def first_null_factor(parts: Parts, columns: Any, context: Mapping[str, Any], row: int) -> str | None:
    """Return the expression of a factor that is null in this row."""
    columns = _amounts_as_floats(columns, parts)
    for term in (*parts.responses, *parts.regressors):
        for factor in term.factors if term != "1" else ():
            with np.errstate(all="ignore"), suppress(ValueError):  # a basis of several columns is no series
                if _evaluate_alone(factor, columns, context).isna().iloc[row : row + 1].any():
                    return str(factor.expr)
    return None


def _require_known_levels(factor: Any, known: Any, columns: Any, context: Mapping[str, Any]) -> None:
    """formulaic would only warn, and encode an unseen level as the base level."""
    values = _evaluate_alone(factor, columns, context)
    known = set(known)
    if unseen := [level for level in values.dropna().unique().tolist() if level not in known]:
        more = f" and {len(unseen) - 1} more" * (len(unseen) > 1)
        raise ValueError(f"{factor.expr} has the level {unseen[0]!r}{more}, which the fit did not see")


def _evaluate_alone(factor: Any, columns: Any, context: Mapping[str, Any]) -> Any:
    if factor.eval_method.value == "lookup":
        values = columns[factor.expr] if factor.expr in columns else context[factor.expr]
    else:
        materializer = require("formulaic.materializers", "formula").PandasMaterializer(columns, context)
        evaluate = require("formulaic.utils.stateful_transforms", "formula").stateful_eval
        values = evaluate(factor.expr, materializer.layered_context, None, {}, None)
    return require("pandas", "formula").Series(getattr(values, "__wrapped__", values))


def _evaluate(
    spec: Any, columns: Any, context: Mapping[str, Any], absent: Array, **options: str
) -> tuple[Any, Array]:
    formulaic, dropped = require("formulaic", "formula"), set(np.flatnonzero(absent).tolist())
    try:
        with np.errstate(all="ignore"):  # what is not finite is reported, or dropped, with its row
            materializer = formulaic.materializers.PandasMaterializer(columns, context)
            matrices = materializer.get_model_matrix(spec, dropped, **options)
    except formulaic.errors.FormulaicError as error:
        raise ValueError(f"cannot evaluate the formula: {error}") from error
    is_dropped = np.zeros(len(columns), bool)
    is_dropped[list(dropped)] = True
    return matrices, is_dropped


def _as_array(matrix: Any, is_dropped: Array, name: str, *, dense: bool = False) -> CoercedArray:
    spec, table = matrix.model_spec, matrix.__wrapped__
    first = int(any(term == "1" for term in spec.terms))  # formulaic puts the intercept there
    if spec.output == "pandas":
        array = coerce(table.iloc[:, first:], name)
    elif dense:
        array = coerce(table.toarray(), name)
    else:
        array = coerce_design(_sparse_with_gaps(table[:, first:], is_dropped))
    if (spec.output == "pandas" or dense) and is_dropped.any():
        shape, dtype = (len(is_dropped), array.values.shape[1]), np.result_type(array.values, np.float32)
        values = np.full(shape, np.nan, dtype, order="F")
        values[~is_dropped] = array.values
        array = array._replace(values=values)
    return array._replace(axes=({}, {LABELS: tuple(spec.column_names[first:])}))


def _sparse_with_gaps(matrix: Any, is_dropped: Array) -> Any:
    if not is_dropped.any():
        return matrix
    sparse, shape = require("scipy.sparse", "formula"), (len(is_dropped), matrix.shape[1])
    gaps = np.flatnonzero(is_dropped)
    spread = sparse.csc_array(
        (matrix.data, np.flatnonzero(~is_dropped)[matrix.indices], matrix.indptr), shape
    )
    return spread + sparse.csc_array((np.full(len(gaps), np.nan), (gaps, 0 * gaps)), shape)


def _amounts_as_floats(columns: Any, parts: Parts) -> Any:
    """Products and powers of integers would wrap around. Those in `C()` stay, since they name its levels."""
    expressions = expressions_of(parts.responses, parts.regressors)
    levels = mentioned(columns.columns, filter(_CATEGORICAL.search, expressions))
    amounts = [name for name, dtype in columns.dtypes.items() if dtype.kind in "iu" and name not in levels]
    return columns.astype(dict.fromkeys(amounts, float)) if amounts else columns


def _with_used_levels(columns: Any, absent: Array) -> Any:
    """Return `columns` itself if every category occurs in some other row."""
    changed = {}
    for name, column in columns.items():
        if column.dtype.name == "category":
            categories = column.cat.categories
            codes = column.array.codes[~absent].astype(np.intp)
            is_used = np.bincount(codes + 1, minlength=len(categories) + 1)[1:] > 0
            if not is_used.all():
                changed[name] = column.cat.remove_categories(categories[~is_used])
    return columns.assign(**changed) if changed else columns


def _is_categorical(expression: str, columns: Any) -> bool:
    """As far as can be told without evaluating it."""
    if expression in columns:
        return bool(columns[expression].dtype.name == "category")
    return bool(_CATEGORICAL.match(expression)) and expression.endswith(")")


def _categorical_response(parts: Parts) -> TypeError:
    return TypeError(f"the response in {parts.text!r} must hold numbers, but is categorical")


def _require_few_dummies(parts: Parts, columns: Any, context: Mapping[str, Any], absent: Array) -> None:
    """formulaic would take minutes or hours to build them, so count those that it is certain to make."""
    is_kept = columns.notna().all(axis=1).to_numpy() & ~absent

    def contrasts(factor: Any) -> int:
        if not _is_categorical(factor.expr, columns):
            return 1
        try:
            values = _evaluate_alone(factor, columns, context)[is_kept]
        except Exception:  # formulaic will meet it too, before it builds anything, and name the factor
            return 0
        return max(int(values.nunique()) - 1, 1)

    counts = {str(term): math.prod(map(contrasts, term.factors)) for term in parts.regressors if term != "1"}
    if (total := sum(counts.values())) > MOST_COLUMNS:
        widest = max(counts, key=counts.__getitem__)
        raise ValueError(
            f"the formula makes at least {total:,} columns, {counts[widest]:,} of them for {widest}, but may "
            f"make at most {MOST_COLUMNS:,}; absorb a factor with many levels, as in 'y ~ x | firm'"
        )


def _width(parts: Parts, columns: Any) -> int:
    """Estimate the number of X's columns."""

    def levels(expression: str) -> int:
        found = [columns[name] for name in mentioned(columns.columns, [expression])]
        if len(found) == 1 and found[0].dtype.name == "category":
            return len(found[0].cat.categories)
        return int(found[0].nunique()) if len(found) == 1 and _CATEGORICAL.match(expression) else 1

    widths = (math.prod(levels(factor.expr) for factor in term.factors) for term in parts.regressors)
    return sum(width for width in widths if width > 1)
