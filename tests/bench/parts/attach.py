"""The time from starting `jitline record` on a busy Numba process to its first sample."""

import time

from figures import Goal, progress
from tools import HZ, WITHOUT_RECOVERY
from workloads import service, warmed_up


def milliseconds(target):
    """jitline says when sampling is on. The first sample is then at most one period away."""
    target.work(0.5)  # Attaching waits until the kernel has freed the last capture's programs.
    target.tell(0.5)
    start = time.monotonic()
    with WITHOUT_RECOVERY.attached(target):
        ready = time.monotonic()
        target.answer()
    return 1000 * (ready - start + 1 / HZ)


def run(options):
    progress("attach")
    with warmed_up(service("dithering")) as (target,):
        times = [milliseconds(target) for _ in range(options.rounds)]
    return [Goal("attach to first sample", times, 100, " ms", ".0f")]
