"""What a survey at 99 Hz costs on a busy host: 200 processes, 30 binaries, 20 Pythons.

They run in a PID namespace of the benchmark's own, all runnable, so they take turns on every CPU.
Their priority is low, so that jitline gets the CPU that it asks for.

"Own CPU" is the time of jitline's processes, as a share of all CPUs, in its first seconds and after
them. It leaves out the sampling interrupt, which runs in the targets' time. "Slowdown" includes
that: it compares the native processes' rounds with the unprofiled spells before and after.
"""

import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from figures import MB, options_parser, positive, print_machine, print_table, progress, spread
from spells import NOTHING, interleave, percents
from support import JITLINE, execute, wait_until, wait_until_sampling
from support.namespaces import pid_namespace
from usage import memory_bytes, running_cpu_seconds
from workloads import SOURCES

PROCESSES, BINARIES, PYTHONS = 200, 30, 20
NATIVE = PROCESSES - PYTHONS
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


def rounds_per_second(directory, seconds):
    start, before = time.monotonic(), sum(rounds(directory))
    time.sleep(seconds)
    return (sum(rounds(directory)) - before) / (time.monotonic() - start)


def measure(host, directory, options, costs):
    """The crowd's speed. jitline's CPU at first and later, and its memory, are added to `costs`."""
    progress("survey")
    with host.start(JITLINE, "record", "-a", "-q", cwd=directory) as profiler:
        wait_until_sampling(profiler)
        time.sleep(options.warm_up)
        start, at_first = time.monotonic(), running_cpu_seconds(profiler.pid)
        speed = rounds_per_second(directory, options.seconds)
        later = (running_cpu_seconds(profiler.pid) - at_first) / (time.monotonic() - start)
        costs.append((at_first, 100 * later / os.cpu_count(), memory_bytes(profiler.pid) / MB))
        profiler.send_signal(signal.SIGINT)
        if (result := profiler.finish()).returncode:
            sys.exit(f"jitline failed:\n{result.stderr}")
    return [speed]


def main():
    parser = options_parser(__doc__)
    parser.add_argument("--rounds", type=positive(int), default=3, help="spells under jitline")
    parser.add_argument("--seconds", type=positive(float), default=15, help="a spell's length")
    parser.add_argument("--warm-up", type=positive(float), default=10, help="seconds before each")
    options = parser.parse_args()

    costs = []
    with tempfile.TemporaryDirectory() as name, pid_namespace() as host:
        directory = Path(name)
        with host.started("nice", "-n", 19, "sh", "-c", crowd_script(directory), cwd=directory):
            wait_until(lambda: all(rounds(directory)), "every process has run")
            spells = interleave(
                lambda: [rounds_per_second(directory, options.seconds)],
                {"jitline": lambda: measure(host, directory, options, costs)},
                options.rounds,
            )
    at_first, later, memory = zip(*costs, strict=True)
    rows = [
        [f"own CPU in the first {options.warm_up:g} s", spread(at_first, unit=" s")],
        ["own CPU after that, of the host's", spread(later, unit="%")],
        ["memory with BPF maps", spread(memory, ".1f", " MB")],
        ["slowdown", spread(percents(spells["jitline"]), "+.1f", "%")],
        ["slowdown under nothing (the noise)", spread(percents(spells[NOTHING]), "+.1f", "%")],
    ]
    print_table("survey", ["", "`jitline record -a`"], rows)
    print_machine()


if __name__ == "__main__":
    main()
