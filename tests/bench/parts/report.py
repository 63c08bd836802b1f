"""The time and memory of `jitline report` on many distinct stacks, and on ten times as many."""

import subprocess
import tempfile
from pathlib import Path

from figures import MB, Goal, print_table, progress, ratios, spread
from many_stacks import make_recording
from support import JITLINE, execute
from usage import Stopwatch

FORMATS = ["text", "json"]


def measure(profile, format):
    """Wall seconds and peak MB. A child of this process would inherit its peak, hence GNU time."""
    command = ["time", "-f", "%M", JITLINE, "report", profile.path, "--format", format]
    with Stopwatch() as watch:
        result = execute(*command, stdout=subprocess.DEVNULL)
    return watch.wall, int(result.stderr.split()[-1]) * 1024 / MB


def run(options):
    progress("report")
    few, many = options.stacks, 10 * options.stacks
    results = {(format, count): [] for format in FORMATS for count in (few, many)}
    with tempfile.TemporaryDirectory() as name:
        profiles = {count: make_recording(Path(name, str(count)), count) for count in (few, many)}
        for _ in range(options.long_rounds):
            for (format, count), rows in results.items():
                rows.append(measure(profiles[count], format))
    times = {case: [row[0] for row in rows] for case, rows in results.items()}
    sizes = {case: [row[1] for row in rows] for case, rows in results.items()}
    print_table(
        "report",
        ["format", "distinct stacks", "seconds", "peak MB"],
        [
            [format, f"{count:,}", spread(times[format, count]), f"{max(sizes[format, count]):.0f}"]
            for format, count in results
        ],
    )
    goals = []
    for format in FORMATS:
        goals.append(Goal(f"{format} report on {few:,} stacks", times[format, few], 1, " s"))
        for what, values in ("time", times), ("memory", sizes):
            growth = ratios(values[format, many], values[format, few])
            goals.append(Goal(f"its {what} on ten times as many", growth, 12, "×", ".1f"))
    return goals
