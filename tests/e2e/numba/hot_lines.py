"""Holds the lines of a profile against the CPU time that a workload measured for itself."""

from pathlib import Path

import pytest
from support import cpu

WORKLOADS = Path(__file__).with_name("workloads")


def about(seconds):
    """A thread that is often preempted is sampled unevenly, so this is wide."""
    return pytest.approx(seconds, rel=0.35)


def assert_hot(profile, path, marker, function, seconds):
    """The marked line has that time, shows its own text, and is most of its function's."""
    rows = profile.lines_at(path, marker)
    assert cpu(*rows) == about(seconds), profile.report("--view", "lines")
    assert {(row["function"], row["kind"], row["file"]) for row in rows} == {
        (function, "numba", str(path))
    }
    assert all(row["source"].endswith(f"# @{marker}") for row in rows)
    assert cpu(*rows) >= 0.8 * cpu(*profile.functions(function))


def beneath(profile, path, marker):
    return {each["name"] for row in profile.lines_at(path, marker) for each in row["beneath"]}
