"""Profiles the workloads, which wait for a line before they work and another before they end."""

import re
from pathlib import Path

from support import PYPI_PYTHON, recording, run, started

WORKLOADS = Path(__file__).with_name("workloads")
KERNELS = WORKLOADS / "kernels.py"


def launched(directory, *command, flags=(), python=PYPI_PYTHON, **options):
    return run(directory, python, *command, flags=flags, input="\n\n", **options)


def attached(directory, *command, flags=(), python=PYPI_PYTHON, **options):
    with started(python, *command, **options) as program:
        with recording(directory, program, flags) as profile:
            program.tell()
            while program.read_line() != "done":
                pass
        return profile


def marks(path, name):
    """The codes that the comments of a workload expect for a kernel, with their lines."""
    lines = enumerate(path.read_text().splitlines(), 1)
    return {(it[1], at) for at, text in lines if (it := re.search(rf"# {name}: (\w+)$", text))}


def found(profile):
    return {(finding["code"], finding["line"]) for finding in profile["findings"]}


def codes(profile):
    return sorted(finding["code"] for finding in profile["findings"])


def of_kernel(profile, name):
    return profile.with_flags("--thread", f"{name}_0")
