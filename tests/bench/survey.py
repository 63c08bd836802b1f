"""What a survey at 99 Hz costs on a busy host: 200 processes, 30 binaries, 20 Pythons.

They run in a PID namespace of the benchmark's own, all runnable, so they take turns on every CPU.
Their priority is low, so that jitline gets the CPU that it asks for.

"Own CPU" is the time of jitline's processes, as a share of all CPUs, in its first seconds and after
them. It leaves out the sampling interrupt, which runs in the targets' time. "Slowdown" includes
that: it compares the native processes' rounds with the unprofiled spells before and after.
Memory is measured as in overhead.py.
"""

import argparse
import contextlib
import os
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from namespaces import pid_namespace
from overhead import memory_bytes
from support import JITLINE, execute, family, wait_until, wait_until_sampling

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
    source = Path(__file__).with_name("crowd_member.c")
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


def own_seconds(profiler):
    total = 0
    for pid in family(profiler.pid):
        for path in Path(f"/proc/{pid}/task").glob("*/schedstat"):
            with contextlib.suppress(OSError):
                total += int(path.read_text().split()[0])
    return total / 1e9


def measure(host, directory, options):
    """The crowd's speed, jitline's shares of the CPUs at first and later, and its memory."""
    with host.start(JITLINE, "record", "-a", "-q", cwd=directory) as profiler:
        wait_until_sampling(profiler)
        time.sleep(options.warm_up)
        start, at_first = time.monotonic(), own_seconds(profiler)
        speed = rounds_per_second(directory, options.seconds)
        later = (own_seconds(profiler) - at_first) / (time.monotonic() - start)
        memory = memory_bytes(profiler)
        profiler.send_signal(signal.SIGINT)
        if (result := profiler.finish()).returncode:
            sys.exit(f"jitline failed:\n{result.stderr}")
    return speed, at_first, 100 * later / os.cpu_count(), memory / 1e6


def compare(host, directory, options):
    rows = []
    before = rounds_per_second(directory, options.seconds)
    for number in range(1, options.rounds + 1):
        print(f"round {number} of {options.rounds}", file=sys.stderr)
        speed, *costs = measure(host, directory, options)
        after = rounds_per_second(directory, options.seconds)
        rows.append((*costs, 100 * ((before + after) / 2 / speed - 1)))
        before = after
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=3, help="spells under jitline")
    parser.add_argument("--seconds", type=float, default=15.0, help="the length of a spell")
    parser.add_argument("--warm-up", type=float, default=10.0, help="seconds before each spell")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name, pid_namespace() as host:
        directory = Path(name)
        with host.started("nice", "-n", 19, "sh", "-c", crowd_script(directory), cwd=directory):
            wait_until(lambda: all(rounds(directory)), "every process has run")
            rows = compare(host, directory, options)
    titles = [
        f"own CPU in the first {options.warm_up:g} s, in seconds",
        "own CPU after that, % of the host",
        "memory with BPF maps, MB",
        "slowdown, %",
    ]
    print(f"{'':44}{'median':>8}{'least':>8}{'most':>8}")
    for title, values in zip(titles, zip(*rows, strict=True), strict=True):
        print(f"{title:44}{statistics.median(values):8.2f}{min(values):8.2f}{max(values):8.2f}")
    print(f"\n{os.cpu_count()} CPUs, Linux {os.uname().release}.")


if __name__ == "__main__":
    main()
