"""Holds the lines of a profile against the CPU time that a workload measured for itself."""

from pathlib import Path

from support import cpu
from support.accuracy import nearly_all_of

WORKLOADS = Path(__file__).with_name("workloads")


def assert_hot(profile, path, marker, function, seconds):
    """The marked line has that time, shows its own text, and is most of its function's."""
    rows = profile.lines_at(path, marker)
    assert cpu(*rows) == nearly_all_of(seconds), profile.report("--view", "lines")
    assert {(row["function"], row["kind"], row["file"]) for row in rows} == {
        (function, "numba", str(path))
    }
    assert all(row["source"].endswith(f"# @{marker}") for row in rows)
    assert cpu(*rows) >= 0.8 * cpu(*profile.functions(function))


def beneath(profile, path, marker):
    return {each["name"] for row in profile.lines_at(path, marker) for each in row["beneath"]}
