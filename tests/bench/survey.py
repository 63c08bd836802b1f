"""What a survey at 99 Hz costs on a busy host: 200 processes, 30 binaries, 20 Pythons.

They run in a PID namespace of the benchmark's own, all runnable, so they take turns on every CPU.
Their priority is low, so that jitline gets the CPU that it asks for.

"Own CPU" is the time of jitline's processes, in its first seconds and after them. It leaves out the
sampling interrupt, which runs in the targets' time. A second survey is of a host that does nothing
but start 5,000 processes, one after another.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from figures import (
    MB,
    Goal,
    options_parser,
    positive,
    print_goals,
    print_machine,
    print_table,
    progress,
    spread,
)
from support import execute, wait_until
from support.namespaces import pid_namespace
from usage import memory_bytes, running_cpu_seconds
from workloads import SOURCES

PROCESSES, BINARIES, PYTHONS = 200, 30, 20
NATIVE = PROCESSES - PYTHONS
SHORT_PROCESSES = 5000
SLOT_WORDS = 8
PYTHON_WORK = """
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
while True:
    sorted(str(fibonacci(n)) for n in range(16))
"""


def crowd_script(directory):
    source = SOURCES / "crowd_member.c"
    for number in range(BINARIES):
        flags = ["-O2", "-g", "-fomit-frame-pointer", f"-Ddescend=descend_{number}"]
        execute("cc", *flags, source, "-o", directory / f"member-{number}")
    (directory / "work.py").write_text(PYTHON_WORK)
    (directory / "counts").write_bytes(bytes(1 << 16))
    commands = [f"./member-{slot % BINARIES} counts {slot}" for slot in range(NATIVE)]
    commands += [f"'{sys.executable}' -S work.py"] * PYTHONS
    return " & ".join([*commands, "echo ready", "wait"])


def rounds(directory):
    return memoryview((directory / "counts").read_bytes()).cast("Q")[::SLOT_WORDS][:NATIVE].tolist()


def survey_crowd(host, directory, options):
    """jitline's CPU at first and later, and its memory."""
    progress("survey")
    with host.recording(directory, "-a", "-q") as profile:
        time.sleep(options.warm_up)
        start, at_first = time.monotonic(), running_cpu_seconds(profile.recorder_pid)
        time.sleep(options.seconds)
        later = (running_cpu_seconds(profile.recorder_pid) - at_first) / (time.monotonic() - start)
        return at_first, 100 * later / os.cpu_count(), memory_bytes(profile.recorder_pid) / MB


def survey_short_processes(host, directory):
    """Milliseconds for each, up to the end of the interval in which it is forgotten."""
    progress("short processes")
    with host.recording(directory, "-a", "-q") as profile:
        time.sleep(1)
        before = running_cpu_seconds(profile.recorder_pid)
        host.execute("bash", "-c", f"for i in {{1..{SHORT_PROCESSES}}}; do /bin/true; done")
        time.sleep(3)
        return 1000 * (running_cpu_seconds(profile.recorder_pid) - before) / SHORT_PROCESSES


def main():
    parser = options_parser(__doc__)
    parser.add_argument("--rounds", type=positive(int), default=6, help="surveys of each kind")
    parser.add_argument("--seconds", type=positive(float), default=10, help="after the warm-up")
    parser.add_argument("--warm-up", type=positive(float), default=10, help="the first seconds")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        with pid_namespace() as host:
            each = [survey_short_processes(host, directory) for _ in range(options.rounds)]
            crowd = ["nice", "-n", 19, "sh", "-c", crowd_script(directory)]
            with host.started(*crowd, cwd=directory):
                wait_until(lambda: all(rounds(directory)), "every process has run")
                costs = [survey_crowd(host, directory, options) for _ in range(options.rounds)]
    at_first, later, memory = zip(*costs, strict=True)
    rows = [
        [f"own CPU after {options.warm_up:g} s, of the host's", spread(later, unit="%")],
        ["memory with BPF maps", spread(memory, ".1f", " MB")],
    ]
    print_table("survey", ["", "`jitline record -a`"], rows)
    goals = [
        Goal(f"own CPU in the first {options.warm_up:g} s", at_first, 0.3, " s"),
        Goal("own CPU for each short process", each, 0.1, " ms", ".3f"),
    ]
    print_goals("goals", goals)
    print_machine()


if __name__ == "__main__":
    main()
