import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "Agg"


# What `.ci/foreign` cannot run, by the emulator and the start of the test's name.
NOT_EMULATED = {
    ("Wine", "test_more_data_than_the_workers_can_hold"): "starting a Dask cluster hangs",
    ("Wine", "test_a_worker_killed_midway"): "starting a Dask cluster hangs",
    ("Wine", "test_on_a_cluster"): "starting a Dask cluster hangs",
    ("Wine", "test_page[large-data.md]"): "starting a Dask cluster hangs",
    ("QEMU", "test_under_a_memory_cap"): "a limit on the address space is ignored",
    ("QEMU", "test_each_is_answered_or_refused_in_little_memory"): "a limit on the address space is ignored",
    ("QEMU", "test_solve_copies_nothing"): "/proc counts the emulator's memory too",
    ("QEMU", "test_a_million_calls_leak_nothing"): "/proc counts the emulator's memory too",
    ("QEMU", "test_more_than_two_billion_elements"): "floating point is a hundred times too slow",
    (
        "QEMU",
        "test_the_bound_holds_near_the_promise_on_repeated_rows[17]",
    ): "floating point is a hundred times too slow",
}


def pytest_collection_modifyitems(items):
    for (emulator, name), reason in NOT_EMULATED.items():
        for item in items if emulator == os.environ.get("FASTWLS_EMULATOR") else ():
            if item.name.startswith(name):
                item.add_marker(pytest.mark.skip(f"under {emulator}, {reason}"))


def fail_unexpected_skip(report):
    """If FASTWLS_ALLOWED_SKIPS is set, a skip whose reason that pattern does not match is a failure."""
    allowed = os.environ.get("FASTWLS_ALLOWED_SKIPS")
    if allowed and report.skipped and not hasattr(report, "wasxfail"):
        *_, reason = report.longrepr
        if not re.search(allowed, reason):
            report.outcome, report.longrepr = "failed", f"this test must run here. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_unexpected_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_unexpected_skip((yield))


@pytest.fixture
def run_python():
    """Run code in a new interpreter, from the tests' folder, and return what it printed."""

    def run(code, **environment):
        done = subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | environment,
            cwd=Path(__file__).parent,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
