"""Five phases on five lines. Prints how long each took by the program's own clocks."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from numba import njit


@njit
def logistic(steps):
    x = 0.3
    for _ in range(steps):  # @numba_head
        x = 3.9 * x * (1.0 - x)  # @numba
    return x


@njit
def add_one(x):
    return x + 1


def compile_it():
    logistic(1)  # @compile


def run_numba():
    logistic(100_000_000)


def run_python():
    x = 0.3
    for _ in range(2_000_000):  # @python_head
        x = 3.9 * x * (1.0 - x) + 0.0 * x * x * x  # @python


def run_numpy(values):
    for _ in range(6):
        np.sort(values, kind="stable")  # @numpy


def sleep():
    time.sleep(0.4)  # @sleep


def call_often(times):
    for i in range(times):
        add_one(i)  # @call


def off_the_run_queue():
    """A wall clock that stands still while the thread waits for a CPU."""
    return time.monotonic() - int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9


def timed(clock, phase, *arguments):
    start = clock()
    phase(*arguments)
    return clock() - start


values = np.sin(np.arange(400_000.0) ** 2)
seconds = {
    "compile": timed(time.thread_time, compile_it),
    "numba": timed(time.thread_time, run_numba),
    "python": timed(time.thread_time, run_python),
    "numpy": timed(time.thread_time, run_numpy, values),
    "sleep": timed(off_the_run_queue, sleep),
}
add_one(0)
call_often(int(sys.argv[1]))
print(json.dumps(seconds))
