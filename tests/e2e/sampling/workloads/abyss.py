"""Works 5,000 calls deep, in 500 different functions, and prints for how long it had a CPU."""

import sys
import time
from pathlib import Path

FUNCTIONS = 500
LINK = "def level_{0}(left): return level_{1}(left - 1) if left else work()\n"


def seconds_on_a_cpu():
    """Some kernels leave interrupts out of a thread's own clock."""
    queued_ns = int(Path("/proc/self/schedstat").read_text().split()[1])
    return time.monotonic() - queued_ns / 1e9


def work():
    print("ready", flush=True)
    input()
    start = seconds_on_a_cpu()
    while seconds_on_a_cpu() < start + 1.5:
        sum(range(10000))
    print(seconds_on_a_cpu() - start, flush=True)
    input()


levels = {"work": work}
exec("".join(LINK.format(n, (n + 1) % FUNCTIONS) for n in range(FUNCTIONS)), levels)
sys.setrecursionlimit(6000)
levels["level_0"](5000)
