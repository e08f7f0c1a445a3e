"""The C++ folders depend on each other in one direction, and only the bindings know Python."""

import graphlib
import re
from pathlib import Path

CPP = Path(__file__).parents[1] / "cpp"
LAYERS = [
    "support",
    "lapack",
    "kernel",
    "rows",
    "factor",
    "accuracy",
    "rank",
    "constrain",
    "stats",
    "driver",
    "bindings",
]
SOURCES = {path.relative_to(CPP): path.read_text() for path in CPP.glob("*/*.?pp")}


def includes(text):
    return [Path(name) for name in re.findall(r'#include "(\w+/[\w.]+)"', text)]


def test_no_folder_includes_a_higher_one():
    assert {str(path.parent) for path in SOURCES} == set(LAYERS)
    for path, text in SOURCES.items():
        for header in includes(text):
            assert LAYERS.index(str(header.parent)) <= LAYERS.index(str(path.parent)), (path, header)


def test_no_module_depends_on_itself_through_others():
    graph = {}
    for path, text in SOURCES.items():
        if path == Path("kernel/kernel.cpp"):  # it only gathers the parts, which all include its header
            continue
        module = path.with_suffix("")
        graph.setdefault(module, set()).update(
            {header.with_suffix("") for header in includes(text)} - {module}
        )
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(graph)


def test_only_the_bindings_know_python():
    assert {str(path.parent) for path, text in SOURCES.items() if re.search("pybind11|Python.h", text)} == {
        "bindings"
    }
