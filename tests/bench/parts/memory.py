"""Each profiler's peak memory on one Numba process, and jitline's on twenty more."""

import statistics

from figures import MB, Goal, print_table, progress, spread
from tools import PROFILA, SAMPLERS, WITHOUT_RECOVERY, ToolError
from usage import memory_bytes, polled
from workloads import service, warmed_up, work_together

MORE_PROCESSES = 20


def peak_mb(tool, targets, seconds, check=None):
    """From its start to its exit. `check` gets the profile."""
    with tool.launched(*targets) as session:
        with polled(memory_bytes, session.process.pid) as readings:
            session.wait_until_ready()
            work_together(targets, seconds)
            session.stop()
        if tool is WITHOUT_RECOVERY and len(tool.profile(session)["processes"]) < len(targets):
            raise session.error("it missed some of the processes")
        if check:
            check(tool.profile(session))
    return max(readings) / MB


def run(options):
    progress("memory")
    seconds, rows, peaks = 5 * options.seconds, [], {}
    with warmed_up(service("dithering"), service("dithering", debug_build=True)) as (plain, debug):
        for tool in [*SAMPLERS, PROFILA]:
            targets = [debug if tool is PROFILA else plain]
            try:
                peaks[tool] = [peak_mb(tool, targets, seconds) for _ in range(options.long_rounds)]
                rows.append([tool.name, spread(peaks[tool], ".1f")])
            except ToolError as error:
                rows.append([tool.name, error])

        progress(f"memory: {MORE_PROCESSES} more processes")
        with warmed_up(*[service("dithering")] * MORE_PROCESSES) as more:
            many = [
                peak_mb(WITHOUT_RECOVERY, [plain, *more], 2 * seconds)
                for _ in range(options.long_rounds)
            ]
    rows.insert(1, [f"jitline, on {MORE_PROCESSES} more processes", spread(many, ".1f")])
    print_table("memory", ["on one Numba process", "peak MB"], rows)
    one = peaks[WITHOUT_RECOVERY]
    added = [peak - statistics.median(one) for peak in many]
    return [
        Goal("memory with BPF maps, one Numba process", one, 50, " MB", ".1f"),
        Goal(f"added by {MORE_PROCESSES} processes of the same Python", added, 20, " MB", ".1f"),
    ]
