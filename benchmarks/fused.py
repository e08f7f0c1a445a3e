"""Compile and call fused.cpp."""

import ctypes
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

COMPILER = shutil.which("c++")
_FLAGS = ["-std=c++17", "-O3", "-march=native", "-fno-math-errno", "-fopenmp", "-shared", "-fPIC"]


class _Problem(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.POINTER(ctypes.c_double)) for name in ("X", "y", "w", "shift", "coef")),
        ("n", ctypes.c_long),
    )


@cache
def _compiled(columns):
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".cpp"), f"{folder}/fused{columns}.so"
        subprocess.run([COMPILER, *_FLAGS, f"-DCOLUMNS={columns}", source, "-o", library], check=True)
        return ctypes.CDLL(library).solve


def bind(X, y, w, shift):
    """Return a call that solves this problem of C-ordered doubles, with no argument left to convert."""
    solve, coef = _compiled(X.shape[1]), np.empty(X.shape[1])
    arrays = (np.ctypeslib.as_ctypes(array.reshape(-1)) for array in (X, y, w, shift, coef))
    problem = ctypes.byref(_Problem(*arrays, len(y)))

    def call():
        solve(problem)
        return coef

    return call
