"""The version, the C header, and what the extension found when it was imported."""

import os

import numpy as np

from . import _core

__version__ = "0.2.0"


def get_include() -> str:
    """Return the folder that holds `fastwls.h`, for a C compiler's include path."""
    return os.path.dirname(os.path.abspath(_core.__file__))  # CMake installs the two together


def show_config() -> None:
    """Print the LAPACK library in use, its integer width, the instruction set and the thread count."""
    print(f"fastwls:          {__version__}")
    print(f"NumPy:            {np.__version__}")
    print(f"LAPACK library:   {os.path.realpath(os.fsdecode(_core.lapack_file))}")
    print(f"LAPACK integers:  {_core.lapack_integer_bits}-bit")
    print(f"instruction set:  {_core.instruction_set}")
    print(f"threads:          {_core.thread_count()}")
