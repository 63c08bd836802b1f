"""The profiler's own CPU time and its file, over a long capture of dithering, against perf's."""

from typing import NamedTuple

from figures import MB, Goal, print_table, progress, ratios, spread
from support import execute
from tools import PERF_DWARF, WITHOUT_RECOVERY
from usage import Stopwatch
from workloads import service, warmed_up


class Cost(NamedTuple):
    record_s: float
    report_s: float
    file_mb: float


def measure(tool, target, seconds):
    with tool.launched(target) as session:
        with Stopwatch() as recording:
            session.wait_until_ready()
            target.work(seconds)
            session.stop()
        size = session.file_bytes()
        with Stopwatch() as reporting:
            execute(*tool.report_command(), cwd=session.directory)
    return Cost(recording.cpu, reporting.cpu, size / MB)


def run(options):
    costs = {WITHOUT_RECOVERY: [], PERF_DWARF: []}
    with warmed_up(service("dithering")) as (target,):
        for _ in range(options.long_rounds):
            for tool, rows in costs.items():
                progress(f"cost: {tool.name}")
                rows.append(measure(tool, target, options.long_seconds))
    length = f"{options.long_seconds:g} s"
    print_table(
        "cost",
        [f"{length} of dithering", "CPU to record, s", "CPU to report, s", "file, MB"],
        [
            [tool.name, *(spread(column, ".3f") for column in zip(*rows, strict=True))]
            for tool, rows in costs.items()
        ],
    )
    cpu = ratios(*([cost.record_s + cost.report_s for cost in rows] for rows in costs.values()))
    size = ratios(*([cost.file_mb for cost in rows] for rows in costs.values()))
    return [
        Goal(f"CPU to record {length} and report, against perf's DWARF mode", cpu, 0.333, "×"),
        Goal("recording, against perf's DWARF file", [100 * part for part in size], 1, "%", ".3f"),
    ]
