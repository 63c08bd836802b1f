"""service.py WORKLOAD [ARGUMENT]: a warmed-up workload that runs on request.

For each number of seconds on stdin, it works that long and prints its steps per wall second.
"""

import ctypes
import sys
import threading
import time

import numba
import numpy as np
from dither import dither, ripples
from mixed_stack import deep_caller


@numba.njit(parallel=True)
def row_norms(grid, norms):
    for row in numba.prange(len(grid)):
        total = 0.0
        for _ in range(40):
            for value in grid[row]:
                total = np.sqrt(total + value * value)
        norms[row] = total


@numba.njit
def increment(number):
    return number + 1


def dithering():
    image = ripples()
    return lambda: dither(image)


def parallel():
    grid = np.random.default_rng(0).random((128, 256))
    norms = np.empty(len(grid))
    return lambda: row_norms(grid, norms)


def mixed(path):
    library = ctypes.CDLL(path)
    call = deep_caller(library)
    return lambda: call(library.compute)


def tiny_calls():
    def step():
        for number in range(10_000):
            increment(number)

    return step


def idle_threads():
    """Dithers without the GIL, beside 200 threads that each wake about twice a second."""

    def doze(seconds):
        while True:
            time.sleep(seconds)

    image, released = ripples(), numba.njit(nogil=True)(dither.py_func)
    released(image)
    for number in range(200):
        threading.Thread(target=doze, args=(0.4 + number / 1000,), daemon=True).start()
    return lambda: released(image)


def steps_per_second(step, seconds):
    count, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        step()
        count += 1
    return count / (time.perf_counter() - start)


def main():
    workloads = {
        make.__name__: make for make in (dithering, parallel, mixed, tiny_calls, idle_threads)
    }
    step = workloads[sys.argv[1]](*sys.argv[2:])
    step()
    print("ready", flush=True)
    for line in sys.stdin:
        print(steps_per_second(step, float(line)), flush=True)


if __name__ == "__main__":
    main()
