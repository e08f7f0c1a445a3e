"""Print how time and memory grow with the rows, and what importing costs. Linux only."""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import fastwls
import numpy as np
from cases import data
from report import duration, print_header, print_row
from suites import SUITES, absorbed
from timing import measure


def peak_megabytes():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def print_footprint(name, call):
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_megabytes()
    seconds = measure(call)[1]
    print_row(name, duration(seconds), f"{peak_megabytes() - before:.1f} MB")


def robust_errors(X, y, w):
    return fastwls.fit(X, y, w, copy=False).robust().stderr


def main():
    print_header("case", "time", "added to peak memory")
    for n in (2_000_000, 20_000_000):
        print_footprint(f"`solve`, {n:,} x 20", partial(fastwls.solve, *data(n, 20)))
    print_footprint("`robust()`, 1,000,000 x 20, `copy=False`", partial(robust_errors, *data(10**6, 20)))
    X, y, _ = data(2_000_000, 5)
    rows = np.random.default_rng(0).integers(len(X), size=(20_000, 100))
    print_footprint("`rows=`, 20,000 of 100 x 5", partial(fastwls.solve, X, y, rows % 7 + 1.0, rows=rows))
    if "absorbed" in SUITES:
        panel = absorbed.table(absorbed.million(), 5)
        print_footprint("`absorb=`, 1,000,000 x 5, clustered", partial(absorbed.ours, panel))
        print_footprint("the same in pyfixest", partial(absorbed.theirs, panel))
    command = [sys.executable, "-X", "importtime", "-c", "import numpy, fastwls"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    microseconds = int(report.splitlines()[-1].split("|")[1])
    print_row("`import fastwls`, after NumPy", duration(microseconds / 1e6), "")


if __name__ == "__main__":
    main()
