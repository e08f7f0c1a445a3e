"""The examples agree with independent answers, and every Python block in the docs runs."""

import re
import runpy
from pathlib import Path

import exact
import fastwls
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from problems import by_numpy, changed

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_strongx(capsys):
    example("strongx")
    assert "148.473 + 530.835" in capsys.readouterr().out  # as R's lm prints them


def test_irls():
    run = example("irls")
    assert_allclose(run["coef"], sm.Logit(run["outcome"], run["X"]).fit(disp=False).params)


def test_loess():
    run = example("loess")
    assert_allclose(
        run["smooth"], sm.nonparametric.lowess(run["y"], run["x"], frac=0.1, it=0)[:, 1], atol=1e-9
    )


@pytest.mark.parametrize("frac", [0.03, 0.5, 1])
def test_loess_on_uneven_points(frac):
    rng = np.random.default_rng(1)
    x = np.sort(2000 + rng.lognormal(size=700).round(3))
    y = np.log(x - 1999) + rng.normal(size=700)
    smooth = example("loess")["loess"](x, y, round(frac * 700))
    assert_allclose(smooth, sm.nonparametric.lowess(y, x, frac, it=0, is_sorted=True)[:, 1], atol=1e-8)


def test_voxels():
    run = example("voxels")
    signal = run["signal"][3, 4, 5]
    assert_allclose(run["tensors"][3, 4, 5], by_numpy(run["X"], np.log(signal), signal**2))


def test_bootstrap():
    run = example("bootstrap")
    rows = np.repeat(np.arange(300), run["counts"][7])
    assert_allclose(run["draws"][7], by_numpy(*(run[name][rows] for name in ("X", "y", "weights"))))


def test_unmixing():
    run = example("unmixing")
    assert_allclose(run["shares"].sum(axis=-1), 1, rtol=1e-13)
    side = {"bounds": (0, None), "constraints": (np.ones(5), 1)}
    for shares, pixel in zip(run["shares"][7, :8], run["image"][7], strict=False):
        exact.assert_minimiser(shares, run["spectra"], pixel, 1 / run["sigma"] ** 2, **side)


def test_pspline():
    """The score from one fit is that of leaving each row out in turn."""
    run = example("pspline")
    X, y, w, best = (run[name] for name in ("X", "y", "weights", "best"))
    penalty = run["strengths"][best] * run["differences"].T @ run["differences"]

    def curve(weights):
        return X @ np.linalg.solve(X.T * weights @ X + penalty, X.T @ (weights * y))

    left_out = np.array([curve(changed(w, i, 0))[i] for i in range(len(y))])
    assert run["scores"][best] == pytest.approx(w @ (y - left_out) ** 2, rel=1e-9)
    assert_allclose(run["smooth"], curve(w), atol=1e-10)
    assert 0 < best < len(run["strengths"]) - 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch, capsys):
    """A page's blocks share their names. A text block right after one is what it prints."""
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for code, printed in re.findall(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", text, re.DOTALL):
        exec(compile(code, page.name, "exec"), names)
        output = capsys.readouterr().out
        assert not printed or output == printed
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists()


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    for name in [*fastwls.__all__, *(name for name in dir(fastwls.Fit) if not name.startswith("_"))]:
        assert re.search(rf"\b{name}\b", reference), name
