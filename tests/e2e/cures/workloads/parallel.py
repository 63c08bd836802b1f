"""Parallel code with one fault each, and its cured form: parallel.py NAME [SECONDS].

It prints the seconds that a call takes on the clock.
"""

import multiprocessing
import sys
import time

import numpy as np
from numba import njit, prange

X = np.random.default_rng(1).random(4096)
OUT = np.zeros_like(X)
MATRIX = np.random.default_rng(1).random((8, 160, 160))


@njit
def settle(x, turns):
    for _ in range(turns):
        x = 3.9 * x * (1 - x)
    return x


def spread(x, out):
    for i in prange(len(x)):  # @spread
        out[i] = settle(x[i], 400)


def rows(matrix):
    total = 0.0
    for page in prange(len(matrix)):  # @rows
        for row in matrix[page]:
            total += settle(row[0], 1000)
    return total


def nudge(x, out):
    for _ in range(200):
        for i in prange(64):  # @nudge
            out[i] += x[i]


def nudge_once(x, out):
    for i in prange(8):  # @nudge_once
        out[i] = x[i] * 2


def then_serial(x, out):
    for i in prange(len(x)):
        out[i] = settle(x[i], 200)
    level = out[0]
    for _ in range(1_000_000):
        level = 3.9 * level * (1 - level)  # @then_serial
    return level


def then_parallel(x, out):
    for i in prange(len(x)):
        out[i] = settle(x[i], 200 + 1_000_000 // len(x))


def sort_between(kernel):
    kernel(X, OUT)
    for _ in range(200):
        np.sort(X)  # @sort_between


def sort_once(kernel):
    kernel(X, OUT)
    np.sort(X)


def products(matrix):
    total = 0.0
    for page in prange(len(matrix)):
        total += np.dot(matrix[page], matrix[page])[0, 0]  # @products
    return total


def serially(function):
    return njit(function)


def in_parallel(function):
    return njit(parallel=True)(function)


CALLS = {
    "spread": (serially(spread), X, OUT),
    "spread_cured": (in_parallel(spread), X, OUT),
    "spread_on_purpose": (njit(parallel=False)(spread), X, OUT),
    "rows": (serially(rows), MATRIX),
    "rows_cured": (in_parallel(rows), MATRIX),
    "nudge": (in_parallel(nudge), X, OUT),
    "nudge_cured": (njit(parallel=False)(nudge), X, OUT),
    "nudge_once": (in_parallel(nudge_once), X, OUT),
    "nudge_once_cured": (njit(parallel=False)(nudge_once), X, OUT),
    "then_serial": (in_parallel(then_serial), X, OUT),
    "then_serial_cured": (in_parallel(then_parallel), X, OUT),
    "sort_between": (sort_between, in_parallel(spread)),
    "sort_between_cured": (sort_once, in_parallel(spread)),
    "products": (in_parallel(products), MATRIX),
}


def work(name, seconds, together=None):
    function, *arguments = CALLS[name]
    function(*arguments)
    if together:
        together.wait()
        together.wait()
    else:
        print("ready", flush=True)
        sys.stdin.readline()
    began, spent, calls = time.perf_counter(), time.process_time(), 0
    while time.process_time() - spent < seconds:
        for _ in range(10):
            function(*arguments)
        calls += 10
    print((time.perf_counter() - began) / calls, flush=True)


def in_workers(seconds):
    spawning = multiprocessing.get_context("spawn")
    together = spawning.Barrier(3)
    workers = [
        spawning.Process(target=work, args=("spread_cured", seconds, together)) for _ in range(2)
    ]
    for worker in workers:
        worker.start()
    together.wait()
    print("ready", flush=True)
    sys.stdin.readline()
    together.wait()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    length = float(sys.argv[2]) if len(sys.argv) > 2 else 1.5
    if sys.argv[1] == "workers":
        in_workers(length)
    else:
        work(sys.argv[1], length)
    print("done", flush=True)
    sys.stdin.readline()
