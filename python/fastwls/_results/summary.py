"""A Fit's summary, as text and as HTML."""

from __future__ import annotations

import html
import math
from typing import Any, NamedTuple

import numpy as np

from .._data.rows import FitData
from .._data.whitened import Whitened
from .._inference.robust import Robust
from .statistics import Statistics
from .table import coefficient_columns, member_axes

_MOST_MEMBERS = 10
_DIGITS = {"coef": 6, "stderr": 6, "tvalue": 4, "pvalue": 3, "low": 6, "high": 6}


class _Table(NamedTuple):
    title: str
    rows: list[list[str]]  # the first is the heading
    footer: list[str]


class Summary(str):
    """Text that shows as itself at a prompt, and as HTML tables in a notebook."""

    _html = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def summarize(fit: Statistics) -> Summary:
    state, axes, columns = fit._state, member_axes(fit), coefficient_columns(fit)
    method = "Weighted" if state.model.is_weighted else "Ordinary"
    if isinstance(state.source, Whitened):
        method = "Generalised"
    kinds = ["penalised"] * bool(state.smoother) + ["constrained"] * bool(state.equalities)
    title = f"{method} least squares" + f" ({' and '.join(kinds)})" * bool(kinds)
    letter = "z" if state.test_df is None else "t"
    shape = np.shape(state.results.rank)
    solved = np.flatnonzero(~np.isnan(np.ravel(fit.rss)))
    tables = []
    for position in (solved if len(solved) else np.arange(math.prod(shape)))[:_MOST_MEMBERS]:
        member = np.unravel_index(position, shape)
        where = ", ".join(
            f"{name} {labels[i]}" for (name, labels), i in zip(axes.items(), member, strict=True)
        )
        rows = [["", "coef", "std err", letter, f"P>|{letter}|", "2.5%", "97.5%"]]
        rows += [
            [name, *(f"{columns[key][member][j]:.{digits}g}" for key, digits in _DIGITS.items())]
            for j, name in enumerate(fit.names)
        ]
        tables.append(_Table(f"{title}{where and ': ' + where}", rows, _footer(fit, member)))
    hidden = math.prod(shape) - len(tables)
    notes = [f"{hidden} more members are not shown; to_frame() lists them all."] if hidden else []
    summary = Summary("\n\n".join([*map(_as_text, tables), *notes]))
    summary._html = "\n".join([*map(_as_html, tables), *(f"<p>{note}</p>" for note in notes)])
    return summary


def _footer(fit: Statistics, member: tuple[Any, ...]) -> list[str]:
    def value(name: str, spec: str = ".6g") -> str:
        return format(np.asarray(getattr(fit, name))[member], spec)

    state = fit._state
    known, is_fractional = state.model.scale is not None, state.smoother or state.decay
    df = value("df_resid", ".6g" if is_fractional else "d")
    has_within = np.isfinite(np.broadcast_to(getattr(fit, "r2_within", np.nan), np.shape(state.rank))[member])
    within = f"within {value('r2_within', '.4f')}, " if has_within else ""
    lines = [
        f"rows {value('nobs', 'd')}, rank {value('rank', 'd')}, residual df {df}, "
        f"{'known ' * known}scale {value('scale')}",
        f"R-squared {value('r2', '.4f')}, adjusted {value('r2_adj', '.4f')}, {within}"
        f"F {value('fvalue', '.4g')} (p = {value('f_pvalue', '.3g')})",
        f"log-likelihood {value('loglik')}, AIC {value('aic')}, BIC {value('bic')}",
    ]
    if known:
        lines.append(f"chi-squared {value('chi2')} (p = {value('chi2_pvalue', '.3g')})")
    if state.equalities:
        count = np.broadcast_to(state.equalities.count, np.shape(state.rank))[member]
        lines.append(f"independent constraints {count}")
    if state.smoother:
        effective = np.asarray(state.parameters)[member]
        lines.append(f"effective df {effective:.6g}; errors and tests leave out the penalty's bias")
    if state.decay:
        lines.append("old rows fade; errors and tests assume that the coefficients stay the same meanwhile")
    if isinstance(state.source, FitData):
        lines += state.source.notes()
    if state.robust and state.sandwich:
        lines.append(f"robust errors: {_describe(state.robust, state.sandwich.counts[member].tolist())}")
        is_missing = np.isnan(state.stderr) & ~np.isnan(state.with_covariance.unit_stderr)
        if state.sandwich.subtracted and is_missing[member].any():
            lines.append("a two-way variance can come out negative, which leaves no standard error")
    if state.robust or (state.decay and not known):
        lines.append(
            f"t and F tests use {np.asarray(state.test_df)[member]:.{6 if is_fractional else 15}g} df"
        )
    if 0 < np.asarray(fit.rank)[member] < len(fit.names):
        lines.append("rank deficient: a coefficient with no standard error is not estimable")
    return lines


def _describe(robust: Robust, counts: list[int]) -> str:
    def counted(count: int, noun: str, title: str | None = None) -> str:
        return f"{count} {noun}{'s' * (count != 1)}" + ("" if title is None else f" ({title})")

    parts = []
    if robust.clusters is not None:
        ways = [counted(counts[j], "cluster", robust.titles[j]) for j in range(len(robust.labels))]
        parts = ["two-way clustered" if len(ways) > 1 else "clustered", " and ".join(ways)]
    elif robust.lags is not None:
        parts = ["Driscoll-Kraay" if robust.is_driscoll_kraay else "Newey-West", counted(robust.lags, "lag")]
        if robust.units is not None:
            parts.append(f"within {counted(counts[0], 'unit', robust.titles[0])}")
        if robust.times is not None:
            parts.append(counted(counts[1], "period", robust.titles[1]))
    return ", ".join([*parts, robust.kind])


def _printable(text: str) -> str:
    """Spell out control characters, which would break the table or drive the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _as_text(table: _Table) -> str:
    rows = [list(map(_printable, row)) for row in table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    rule = "-" * len(lines[0])
    return "\n".join([_printable(table.title), rule, *lines, rule, *map(_printable, table.footer)])


def _as_html(table: _Table) -> str:
    def cells(tag: str, texts: list[str]) -> str:
        return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

    heading, *body = table.rows
    return (
        f"<table>{cells('caption', [table.title])}<thead><tr>{cells('th', heading)}</tr></thead><tbody>"
        + "".join(f"<tr>{cells('th', row[:1])}{cells('td', row[1:])}</tr>" for row in body)
        + f"</tbody></table><p>{'<br>'.join(map(html.escape, table.footer))}</p>"
    )
