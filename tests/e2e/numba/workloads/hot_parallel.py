"""Parallel loops on two threads of the layer that NUMBA_THREADING_LAYER names.

Speaks as hot_kinds.py does.
"""

import json
import sys
import time
from math import sqrt
from pathlib import Path

import numba
import numpy as np


@numba.njit(parallel=True)
def rows(steps, out):
    for row in numba.prange(len(steps)):
        x = out[row]
        for _ in range(steps[row]):
            x = sqrt(sqrt(x + 1.5) + 2.5)  # @prange
        out[row] = x


@numba.njit(parallel=True)
def fused(a):
    shifted = a + 1.0
    roots = np.sqrt(np.sqrt(np.sqrt(np.sqrt(np.sqrt(np.sqrt(shifted))))))  # @fused
    return roots.sum()


def seconds_by_thread():
    files = Path("/proc/self/task").glob("*/schedstat")
    return {file.parent.name: int(file.read_text().split()[0]) / 1e9 for file in files}


def repeat(work, seconds):
    start = time.process_time()
    while time.process_time() < start + seconds:
        work()


def main():
    out, values = np.ones(2), np.ones(2_000_000)
    # One thread gets all the work, and the other waits for it.
    uneven = np.array([1, 30_000_000])
    rows(np.array([1, 1]), out)
    fused(values)
    print("ready", flush=True)
    sys.stdin.readline()
    before = seconds_by_thread()
    rows(uneven, out)
    # A worker with nothing to do spins only briefly, so the busiest is the one with the work.
    seconds = {"prange": max(now - before.get(tid, 0) for tid, now in seconds_by_thread().items())}
    repeat(lambda: fused(values), 0.4)
    # Short pauses between tiny loops keep the workers spinning.
    tiny = np.array([1, 1])
    repeat(lambda: (rows(tiny, out), time.sleep(0.0002)), 0.3)
    print(json.dumps(seconds | {"layer": numba.threading_layer()}), flush=True)
    sys.stdin.readline()


main()
