"""Starts the programs under programs/, and has them work."""

import contextlib
import os
from pathlib import Path

from support import EXAMPLES, JITLINE, PYPI_PYTHON, Process

SOURCES = Path(__file__).resolve().with_name("programs")
BUILT = JITLINE.parent / "tests/bench/programs"
CPUS = sorted(os.sched_getaffinity(0))


class Workload(Process):
    """Prints `ready`, and then answers each number of seconds with figures about that long."""

    def work(self, seconds):
        self.tell(seconds)
        return self.answer()

    def answer(self):
        return [float(word) for word in self.read_line().split()]


@contextlib.contextmanager
def warmed_up(*commands, **options):
    """Yields a Workload for each command. They warm up side by side."""
    with contextlib.ExitStack() as stack:
        workloads = [stack.enter_context(Workload(command, **options)) for command in commands]
        for workload in workloads:
            assert workload.read_line() == "ready"
        yield workloads


def service(*arguments, debug_build=False):
    """The command for one of service.py's workloads."""
    settings = [f"PYTHONPATH={EXAMPLES}", f"NUMBA_DEBUGINFO={debug_build:d}"]
    return ["env", *settings, PYPI_PYTHON, SOURCES / "service.py", *arguments]


def work_together(workloads, seconds):
    """The first one's figures."""
    for workload in workloads:
        workload.tell(seconds)
    return [workload.answer() for workload in workloads][0]
