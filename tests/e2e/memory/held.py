"""Runs the workloads, and reads who holds memory."""

from pathlib import Path

from support import PYPI_PYTHON, recording, run, started

WORKLOADS = Path(__file__).with_name("workloads")
ARRAYS, COMPILED = WORKLOADS / "arrays.py", WORKLOADS / "compiled.py"
MB = 1e6
NOBODY = "[no known owner]"


def played(directory, workload, scene, way="run", pages="huge", flags=()):
    """`way` is "run" or "attached", and `pages` is "huge" or "small"."""
    command = [PYPI_PYTHON, workload, scene, pages, way]
    if way == "run":
        profile = run(directory, *command, flags=flags)
        profile.printed = profile.result.stdout
        return profile
    with started(*command) as target, recording(directory, target, flags) as profile:
        target.tell()
        profile.printed = "\n".join(iter(target.read_line, "done"))
    return profile


def megabytes(profile, workload, marker, key):
    return sum(row[key] or 0 for row in profile.lines_at(workload, marker)) / MB


def kept(profile, workload, marker):
    return megabytes(profile, workload, marker, "kept_bytes")


def at_peak(profile, workload, marker):
    return megabytes(profile, workload, marker, "peak_bytes")


def memory_findings(profile):
    return [(row["code"], row["line"]) for row in profile["findings"] if "memory_" in row["code"]]
