"""A late attach to the dithering example gives what `run` gives."""

import os
import re

import pytest
from support import EXAMPLES, JITLINE, Process, Profile, cpu, execute, family, recording, wait_until

from .programs import with_lines

pytestmark = pytest.mark.matrix


@pytest.fixture(scope="module")
def dithered(python, tmp_path_factory):
    """The example under `run`, and started plainly with a late attach.

    A line's true share moves by over ten points with the load on the core's other thread, which in
    a virtual machine is a stranger's. So the two share one CPU, at the same time.
    """
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0)), python, EXAMPLES / "dither.py"]
    env = {"PYTHONHASHSEED": 1}  # An older Numba's code depends on it.
    first, second = tmp_path_factory.mktemp("launched"), tmp_path_factory.mktemp("attached")
    with Process([*pinned, 1000], env=env) as plain:
        wait_until(lambda: has_compiled(plain.pid), "the plain one has compiled")
        with Process([JITLINE, "run", "--", *pinned, 4], cwd=first, env=env) as launcher:
            wait_until(lambda: any(map(has_compiled, family(launcher.pid))), "both have compiled")
            with recording(second, plain) as attached:
                launched = Profile(first / "profile.jitline", launcher.finish())
    return launched, attached


def has_compiled(pid):
    return "__main__.dither(" in execute(JITLINE, "perf-map", pid, status=None).stdout


def line_shares(profile):
    rows = with_lines(profile, "__main__.dither")
    return {row["line"]: cpu(row) / cpu(*rows) for row in rows}


def test_a_late_attach_to_the_dithering_example_gives_the_line_shares_of_run(dithered):
    launched, attached = map(line_shares, dithered)
    assert max(attached.values()) > 0.3
    for line in launched.keys() | attached.keys():
        assert attached.get(line, 0) == pytest.approx(launched.get(line, 0), abs=0.1)


def instruction_lines(profile):
    """The line of each instruction of the example's function, by its offset."""
    flags = ["--function", "__main__.dither", "--category", "numba", "--min-share", 0]
    found, line = {}, None
    for row in profile.report("--view", "asm", *flags).splitlines():
        if source := re.search(r"^[ │]{14,22}(\d+)  ", row):
            line = int(source[1])
        elif instruction := re.search(r"^[ <.%\d│┌└]*? ([\da-f]+)[: ] [a-z]", row):
            found.setdefault(int(instruction[1], 16), line)
    return found


def test_a_late_attach_puts_every_instruction_on_the_line_that_run_does(dithered):
    launched, attached = map(instruction_lines, dithered)
    assert len(launched) > 100 and len(set(launched.values())) > 10
    assert not attached.items() ^ launched.items()
