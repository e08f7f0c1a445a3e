"""Published results. The data sets stay outside the project."""

import json
import re
from decimal import Decimal

import fastwls
import numpy as np
import pytest
from problems import shared_file

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))]


def assert_digits(values, certified, digits):
    certified = np.asarray(certified, float)
    assert np.all(
        np.abs(values - certified) <= np.where(certified == 0, 1e-9, 10.0**-digits * np.abs(certified))
    )


@pytest.mark.parametrize("name", NIST)
def test_nist(name):
    path = shared_file(f"reference/nist/{name}.dat")
    text, data = path.read_text(), np.loadtxt(path, skiprows=60)
    powers, coef, stderr = np.array(
        re.findall(r"^\s+B(\d+)\s+(\S+)\s+(\S+)\s*$", text, re.MULTILINE), float
    ).T
    y = data[:, 0]
    X = np.column_stack([np.ones(len(y)), data[:, 1:]])
    if data.shape[1] == 2:  # NumPy's vectorised power can be inexact even for small integers
        X = np.array([[x**power for power in powers.tolist()] for x in data[:, 1].tolist()])
    fit, digits = fastwls.fit(X, y), 7 if name == "Filip" else 10
    for answer in (fastwls.solve(X, y), fastwls.lstsq(X, y)[0], fit.coef):
        assert_digits(answer, coef, 7 if name == "Filip" else 11.5)
    assert_digits(fit.stderr, stderr, digits)
    assert_digits(np.sqrt(fit.scale), re.search(r"Standard Deviation +([\d.]\S*)", text)[1], digits)
    assert_digits(fit.r2, re.search(r"R-Squared +(\S+)", text)[1], digits)


@pytest.mark.parametrize(
    "name", ["gsl_multifit_quadratic", "gsl_wlinear", "matlab_lscov", "weisberg_strongx"]
)
def test_every_printed_digit(name):
    case = json.loads(shared_file(f"reference/weighted/{name}.json").read_text())
    fit = fastwls.fit(
        case["X"], case["y"], case["w"], scale=1 if case["cov_kind"] == "absolute" else "estimate"
    )
    renamed = {"chi2": fit.rss, "mse": fit.scale, "sigma": np.sqrt(fit.scale), "f": fit.fvalue}
    for key, printed in case["published"].items():
        for value, text in zip(
            np.ravel(renamed[key] if key in renamed else getattr(fit, key)), np.ravel(printed), strict=True
        ):
            assert abs(value - float(text)) <= 0.5 * 10.0 ** Decimal(str(text)).as_tuple().exponent, key


def test_petersens_panel():
    path = shared_file("reference/petersen/PetersenCL.csv")
    firm, year, x, y = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    fit = fastwls.fit(x, y, intercept=True)
    two_way = fit.robust(cluster=np.c_[firm, year])
    # Printed in the tests of the R package sandwich 3.1-1, from Stata, vcovCL and Stata's xtscc.
    for values, printed in [
        (fit.robust(cluster=firm).stderr ** 2, ["0.0044907", "0.00255993"]),
        (two_way.stderr**2, ["4.23e-03", "2.87e-03"]),
        (fit.robust("HC0", lags=1, time=year).stderr, ["0.0243573", "0.0281633"]),
    ]:
        for value, text in zip(values, printed, strict=True):
            assert abs(value - float(text)) <= 0.5 * 10.0 ** Decimal(text).as_tuple().exponent

    # From pyfixest 0.60: CRV1 with G_df="conventional", DK with its defaults, and NW with no corrections.
    driscoll_kraay = fit.robust(lags=2, time=year)
    within = fit.robust("HC0", lags=2, by=firm, time=year)
    assert_digits(two_way.stderr, [0.06506391819938934, 0.053558022944937826], 11)
    assert_digits(two_way.pvalues, [0.6590810488977101, 1.2306313079690767e-08], 7)
    assert_digits(driscoll_kraay.stderr, [0.024126975335841294, 0.025738159514079918], 11)
    assert_digits(driscoll_kraay.pvalues[0], 0.24982597602001988, 11)
    assert_digits(within.stderr, [0.038786633048864594, 0.03381597447576102], 11)
