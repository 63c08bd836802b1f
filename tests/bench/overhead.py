"""What profiling costs at 999 Hz: the target's slowdown and the profiler's memory, beside perf's.

One dithering process runs throughout. Each profiler attaches to it in turn, with an unprofiled
spell before and after, and its slowdown is taken against the mean of those two. Machines drift, so
that is steadier than comparing separate runs. The row "nothing" shows the noise that remains.

Memory is the sum of the peak resident sizes of the profiler's processes, plus the locked memory of
its BPF maps, less those maps' own mappings. Shared libraries count once for each process, and the
peaks need not coincide, so it errs on the high side.
"""

import argparse
import contextlib
import os
import random
import re
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support import EXAMPLES, JITLINE, Process, family, started, wait_until_sampling

TARGET = Path(__file__).with_name("target.py")
WARM_UP_S = 1.0


def profilers(perf, pid):
    perf_record = [perf, "record", "-e", "cpu-clock", "-F", 999, "--no-buildid-cache", "-p", pid]
    perf_record += ["-o", "perf.data"]  # Or it would write into the pipe that is its stdout.
    return {
        "nothing": None,
        "jitline record": [JITLINE, "record", "-q", "--no-recover-lines", "-F", 999, "-p", pid],
        "perf record -g": [*perf_record, "-g"],
        "perf record --call-graph dwarf": [*perf_record, "--call-graph", "dwarf"],
    }


def images_per_second(target, seconds):
    target.tell(seconds)
    return float(target.read_line())


def field(text, name):
    found = re.search(rf"^{name}:\s+(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 0


def memory_bytes(profiler):
    resident, maps = 0, {}
    for pid in family(profiler.pid):
        resident += field(Path(f"/proc/{pid}/status").read_text(), "VmHWM") * 1024
        for mapping in Path(f"/proc/{pid}/smaps").read_text().split("anon_inode:bpf-map")[1:]:
            resident -= field(mapping, "Rss") * 1024
        for path in Path(f"/proc/{pid}/fdinfo").iterdir():
            with contextlib.suppress(OSError):
                if map_id := field(info := path.read_text(), "map_id"):
                    maps[map_id] = field(info, "memlock")
    return resident + sum(maps.values())


def measure(target, command, seconds):
    """The target's speed under a profiler, the profiler's memory, and the size of its file."""
    if not command:
        return images_per_second(target, seconds), 0, 0
    with tempfile.TemporaryDirectory() as directory, Process(command, cwd=directory) as profiler:
        wait_until_sampling(profiler)
        images_per_second(target, WARM_UP_S)
        speed = images_per_second(target, seconds)
        memory = memory_bytes(profiler)
        profiler.send_signal(signal.SIGINT)
        result = profiler.finish()
        if result.returncode not in (0, -signal.SIGINT):
            sys.exit(f"{command[0]} failed:\n{result.stderr}")
        return speed, memory, sum(path.stat().st_size for path in Path(directory).iterdir())


def compare(target, commands, rounds, seconds):
    results = {name: [] for name in commands}
    order = random.Random(0)
    before = images_per_second(target, seconds)
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}: {before:.0f} images/s unprofiled", file=sys.stderr)
        for name in order.sample(list(commands), len(commands)):
            speed, memory, size = measure(target, commands[name], seconds)
            after = images_per_second(target, seconds)
            results[name].append((100 * ((before + after) / 2 / speed - 1), memory, size))
            before = after
    return results


def print_table(results):
    print(f"{'':32}{'slowdown':>9}{'quartiles':>20}{'memory':>11}{'file':>11}")
    for name, rows in results.items():
        slowdowns, memories, sizes = zip(*rows, strict=True)
        low, median, high = statistics.quantiles(slowdowns, method="inclusive")
        spread = f"{low:+.1f}% to {high:+.1f}%"
        costs = f"{max(memories) / 1e6:8.1f} MB{max(sizes) / 1e6:8.2f} MB" if any(sizes) else ""
        print(f"{name:32}{median:+8.1f}%{spread:>20}{costs}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--perf", default="perf", help="the perf to compare with")
    parser.add_argument("--rounds", type=int, default=12, help="spells under each profiler")
    parser.add_argument("--seconds", type=float, default=2.0, help="the length of a spell")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("a spread needs at least 2 rounds")

    start = time.monotonic()
    with started(sys.executable, TARGET, env={"PYTHONPATH": EXAMPLES}) as target:
        commands = profilers(options.perf, target.pid)
        print_table(compare(target, commands, options.rounds, options.seconds))
    print(
        f"\nMedians of {options.rounds} spells of {options.seconds:g} s, {os.cpu_count()} CPUs, "
        f"Linux {os.uname().release}; took {time.monotonic() - start:.0f} s."
    )


if __name__ == "__main__":
    main()
