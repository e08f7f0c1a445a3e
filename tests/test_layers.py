"""The package's imports point one way, wherever in a module they stand."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import fastwls
import pytest

PACKAGE = Path(fastwls.__file__).parent
# Each may import itself and those before it. All of the statistics come after _solving.
LAYERS = [
    "_core", "_native", "_errors", "_config", "_input", "_solving", "_numba", "scipy", "_data", "_inference",
    "_storage", "_results", "_fitting", "_formula", "formula", "_dask", "dask", "sklearn", "__init__",
]  # fmt: skip


def name_of(path):
    return ".".join(("fastwls", *path.relative_to(PACKAGE).with_suffix("").parts))


MODULES = {name_of(path): path for pattern in ("*.py", "*.pyi") for path in PACKAGE.rglob(pattern)}


def imports_of(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names = [name if (name := f"{base}.{alias.name}") in MODULES else base for alias in node.names]
        else:
            continue
        for name in names:
            if name.partition(".")[0] == "fastwls":
                yield name if name in MODULES else f"{name}.__init__"


def layer_of(module):
    return LAYERS.index(module.split(".")[1])


def test_no_cycle():
    graph = {module: set(imports_of(module)) for module in MODULES}
    assert "fastwls._dask.frames" in graph["fastwls._dask.tasks"]  # an import inside a function
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    members = [module for module in MODULES if layer_of(module) == LAYERS.index(layer)]
    assert members
    assert [(a, b) for a in members for b in imports_of(a) if layer_of(b) > layer_of(a)] == []
