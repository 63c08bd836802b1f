"""Line recovery's one-off cost: the same short capture without it, with it, and with its cache.

Also how much longer a whole capture with recovery takes when every CPU is busy.
"""

import contextlib
import os
import tempfile
from collections import ChainMap

from figures import MB, Goal, print_table, progress, ratios, spread
from support import EXAMPLES, PYPI_PYTHON, Process, jitline
from tools import Jitline
from usage import Stopwatch, memory_bytes, polled, thread_cpu_seconds
from workloads import service, warmed_up

CAPTURE_S = 1.0
RIVALS_FOR_EACH_CPU = 4
HOT_LINE = "np.round("
CASES = {
    "no recovery": "--no-recover-lines",
    "the first capture": "--recover-lines",
    "later ones, from the cache": "--recover-lines",
}


class CachingJitline(Jitline):
    def __init__(self, flag, cache):
        super().__init__(flag)
        self.cache = cache

    def command(self, pids, directory):
        return ["env", f"XDG_CACHE_HOME={self.cache}", *super().command(pids, directory)]


def share_on_lines(profile):
    rows = [row for row in profile["lines"] if row["kind"] == "numba" and row["line"]]
    return sum(row["user_s"] + row["sys_s"] for row in rows) / profile["categories"]["numba"]


def capture(tool, target, read):
    """The readings, the wait after Ctrl-C, and the share of Numba's time that has a line."""
    with tool.launched(target) as session:
        with polled(read, session.process.pid) as readings:
            session.wait_until_ready()
            target.work(CAPTURE_S)
            with Stopwatch() as ending:
                session.stop()
        return readings, ending.wall, 100 * share_on_lines(tool.profile(session))


def each_case(target, read):
    with tempfile.TemporaryDirectory() as cache:
        return [capture(CachingJitline(flag, cache), target, read) for flag in CASES.values()]


def total_cpu_seconds(readings):
    """The sandbox's processes are killed, not waited for, so their time reaches no parent."""
    return sum(ChainMap(*reversed(readings)).values())


def whole_capture_seconds(target, rivals):
    """`record -p -d 3` with an empty cache, until it has printed the hot line."""
    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        for _ in range(rivals):
            stack.enter_context(Process(["sh", "-c", "while :; do :; done"]))
        with Stopwatch() as watch:
            env = {"XDG_CACHE_HOME": directory}
            report = jitline("record", "-p", target.pid, "-d", 3, cwd=directory, env=env).stdout
    assert HOT_LINE in report, report
    return watch.wall


def on_a_full_host(rounds):
    rivals = RIVALS_FOR_EACH_CPU * len(os.sched_getaffinity(0))
    with Process([PYPI_PYTHON, EXAMPLES / "dither.py", 10_000]) as target:
        target.wait_for_cpu(8)  # It has compiled by then.
        times = [[whole_capture_seconds(target, n) for n in (0, rivals)] for _ in range(rounds)]
    idle, full = zip(*times, strict=True)
    rows = [["idle", spread(idle)], [f"with {rivals} busy processes", spread(full)]]
    print_table("recovery on a full host", ["the host", "`record -p -d 3`, s"], rows)
    return Goal(
        "a capture with recovery, on a full host against an idle one", ratios(full, idle), 3, "×"
    )


def run(options):
    progress("recovery")
    with warmed_up(service("dithering")) as (target,):
        rounds = [each_case(target, thread_cpu_seconds) for _ in range(options.long_rounds)]
        # Reading memory is slow, so it has a round of its own.
        memories = [max(readings) / MB for readings, *_ in each_case(target, memory_bytes)]
    rows = []
    for case, memory, *results in zip(CASES, memories, *rounds, strict=True):
        readings, wait, lines = zip(*results, strict=True)
        cpu = [total_cpu_seconds(each) for each in readings]
        rows.append([case, spread(cpu), spread(wait), f"{memory:.0f}", spread(lines, ".0f", "%")])
    header = ["CPU, s", "wait at the end, s", "peak memory, MB", "Numba time on a line"]
    print_table("recovery", [f"{CAPTURE_S:g} s of dithering", *header], rows)
    return [on_a_full_host(2 * options.long_rounds)]
