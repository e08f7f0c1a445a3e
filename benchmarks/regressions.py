"""Weighted regressions drawn from the real tables of 500 rows or more in statsmodels and scikit-learn."""

from importlib.resources import files
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets as sklearn_data
from statsmodels import datasets as statsmodels_data

DRAWS_PER_TABLE = 8


class Table(NamedTuple):
    name: str
    frame: pd.DataFrame
    response: str
    factors: tuple = ()  # columns that enter as dummies
    weights: str | None = None  # without natural weights, they are drawn from 0.1 to 2


def _statsmodels(name):
    return getattr(statsmodels_data, name).load_pandas().data


def tables():
    # Wolberg, Street and Mangasarian, Breast Cancer Wisconsin (Diagnostic), UCI Machine Learning Repository.
    yield Table("breast cancer", sklearn_data.load_breast_cancer(as_frame=True).frame, "target")
    # Greene and Hensher (1997), travel between Australian cities. A row stands for a party of psize people.
    trips = _statsmodels("modechoice").drop(columns="individual")
    yield Table("travel", trips, "choice", ("mode",), "psize")
    # The American National Election Studies, 1996.
    yield Table("election", _statsmodels("anes96"), "vote", ("PID", "educ"))
    # Alpaydin, Optical Recognition of Handwritten Digits, UCI Machine Learning Repository.
    yield Table("digits", sklearn_data.load_digits(as_frame=True).frame, "target")
    # Keeling and Whorf (2004), weekly carbon dioxide at Mauna Loa.
    air = _statsmodels("co2").dropna()
    dates = air.index
    yield Table(
        "CO2", air.assign(year=dates.year + dates.dayofyear / 366, month=dates.month), "co2", ("month",)
    )
    # Fair (1978), "A Theory of Extramarital Affairs", Journal of Political Economy.
    yield Table("affairs", _statsmodels("fair"), "affairs", ("occupation", "occupation_husb"))
    # The RAND Health Insurance Experiment, from Cameron and Trivedi (2005), Microeconometrics. A row is a
    # person's year, weighted by the part of it for which they were eligible.
    people = pd.read_csv(files(statsmodels_data.randhie) / "src" / "randhie.csv")
    columns = (
        "meddol time site year coins income xage female black educdec num child disea physlm mhi lpi fmde"
    )
    yield Table("health", people[columns.split()].dropna(), "meddol", ("site",), "time")


def _candidates(table, rng):
    """Yield the table's raw columns and dummies in random order, and then their squares and products."""
    regressors = table.frame.drop(columns=[table.response, *filter(None, [table.weights])])
    raw = pd.get_dummies(regressors, columns=list(table.factors), drop_first=True).to_numpy(float).T
    yield from rng.permutation(raw)
    for i, j in rng.permutation(list(combinations_with_replacement(range(len(raw)), 2))):
        yield raw[i] * raw[j]


def _design(table, width, rng):
    """Return a constant and the first candidates that are independent of those before them."""
    columns = [np.ones(len(table.frame))]
    basis = columns[0][None] / np.linalg.norm(columns[0])
    for column in _candidates(table, rng):
        rest = column - basis @ column @ basis
        rest -= basis @ rest @ basis  # Gram-Schmidt needs a second pass
        if np.linalg.norm(rest) > 1e-10 * np.linalg.norm(column):
            columns.append(column)
            basis = np.vstack([basis, rest / np.linalg.norm(rest)])
        if len(columns) == width:
            return np.column_stack(columns)
    raise ValueError(f"the {table.name} table has fewer than {width} independent columns")


def draw(width):
    """Yield (name, (X, y, w)), the same on every run. Each problem has all the rows of its table."""
    rng = np.random.default_rng(width)
    for table in tables():
        y = np.array(table.frame[table.response], float)
        for _ in range(DRAWS_PER_TABLE):
            w = np.array(table.frame[table.weights], float) if table.weights else rng.uniform(0.1, 2, len(y))
            yield f"{table.name}, {len(y):,} rows", (_design(table, width, rng), y, w)
