"""One workload for each bound and finding, each in a child process of its own.

Prints each one's name and pid. Only the workqueue threading layer survives the fork.
"""

import ctypes
import mmap
import os
import queue
import threading
import time

import numpy as np
from numba import njit, prange

SECONDS = 0.3
WAITS = 6


def repeat(work, *arguments):
    end = time.process_time() + SECONDS
    while time.process_time() < end:
        work(*arguments)


@njit
def logistic(steps):
    x = 0.3
    for _ in range(steps):
        x = 3.9 * x * (1.0 - x)  # @gil
    return x


@njit(nogil=True)
def logistic_without_gil(steps):
    return logistic(steps)


@njit
def chase(following, steps):
    at = np.uint32(0)
    for _ in range(steps):
        at = following[at]  # @memory
    return at


@njit
def sum_columns(matrix):
    total = 0.0
    for column in range(matrix.shape[1]):
        for row in range(matrix.shape[0]):
            total += matrix[row, column]  # @strided
    return total


@njit
def add_one(x):
    return x + 1


@njit
def with_scratch(steps, size):
    total = 0.0
    for step in range(steps):
        scratch = np.empty(size)  # @allocation
        scratch[0] = step
        total += scratch[0]
    return total


@njit(parallel=True)
def spread(steps, out):
    for i in prange(len(steps)):  # @idle_workers
        out[i] = logistic(steps[i])


def call_often():
    for i in range(100_000):
        add_one(i)  # @dispatch


def add_tiny_arrays(x):
    for _ in range(20_000):
        x + x  # @small_arrays


def interpret():
    x = 0.3
    for _ in range(50_000):
        x = 3.9 * x * (1.0 - x) + 0.0 * x * x * x  # @python_loop


def touch_new_pages():
    with mmap.mmap(-1, 16 << 20) as memory:
        pages = np.frombuffer(memory, np.uint8)
        pages[:: mmap.PAGESIZE] = 1  # @page_faults
        del pages


def ask_for_randomness():
    os.urandom(1 << 18)  # @system_calls


def sum_roots(values):
    return np.sqrt(values + 1.0).sum()


def mean_exponential(values):
    return np.exp(values - 1.0).mean()


def largest_sine(values):
    return np.sin(values * 2.0).max()


def compile_each_once():
    """Repeating one until the time is up would be recompiling, on a machine that is fast enough."""
    for formula in (sum_roots, mean_exponential, largest_sine):
        njit(formula)(np.ones(3))  # @compile


def in_threads(work, count):
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def share_the_gil(kernel):
    in_threads(lambda: repeat(kernel, 3_000_000), 3)


def run_parallel(steps):
    repeat(spread, np.array(steps), np.empty(len(steps)))


def sleep_beside_idle_threads():
    tasks = queue.SimpleQueue()

    def take_a_task():
        tasks.get()  # @idle

    for _ in range(8):
        threading.Thread(target=take_a_task, daemon=True).start()
    start = time.monotonic()
    for _ in range(WAITS):
        time.sleep(SECONDS)  # @sleep
    with open("slept", "w") as file:
        print(time.monotonic() - start, file=file)


def read_a_slow_pipe():
    reader, writer = os.pipe()
    if os.fork() == 0:
        for _ in range(WAITS):
            time.sleep(SECONDS)
            os.write(writer, b"x")
        os._exit(0)
    for _ in range(WAITS):
        os.read(reader, 1)  # @network


def wait_for_a_lock():
    lock = threading.Lock()
    lock.acquire()
    for _ in range(WAITS):
        lock.acquire(timeout=SECONDS)  # @lock


def scattered_cycle():
    """A linear congruential generator with a full period visits every element."""
    size = 1 << 23
    return (np.arange(size, dtype=np.uint32) * np.uint32(1664525) + np.uint32(1)) % np.uint32(size)


CYCLE = scattered_cycle()
MATRIX = np.ones((2048, 2048))

WORKLOADS = {
    "arithmetic": lambda: repeat(logistic, 3_000_000),
    "memory": lambda: repeat(chase, CYCLE, 500_000),
    "strided": lambda: repeat(sum_columns, MATRIX),
    "dispatch": lambda: repeat(call_often),
    "allocation": lambda: repeat(with_scratch, 200_000, 3),
    "small_arrays": lambda: repeat(add_tiny_arrays, np.ones(2)),
    "large_arrays": lambda: repeat(np.sqrt, np.ones(200_000), np.ones(200_000)),
    "python_loop": lambda: repeat(interpret),
    "foreign_calls": lambda: repeat(ctypes.CDLL(None).strlen, b"x" * (4 << 20)),
    "page_faults": lambda: repeat(touch_new_pages),
    "system_calls": lambda: repeat(ask_for_randomness),
    "compile": compile_each_once,
    "gil": lambda: share_the_gil(logistic),
    "nogil": lambda: share_the_gil(logistic_without_gil),
    "uneven_workers": lambda: run_parallel([30_000_000, 1]),
    "even_workers": lambda: run_parallel([30_000_000, 30_000_000]),
}
WAITING = {"sleep": sleep_beside_idle_threads, "network": read_a_slow_pipe, "lock": wait_for_a_lock}


def start(name, work):
    child = os.fork()
    if child == 0:
        work()
        os._exit(0)
    print(name, child, flush=True)
    return child


def finish(child):
    assert os.waitpid(child, 0)[1] == 0


def main():
    logistic_without_gil(1)
    logistic(1)
    chase(CYCLE, 1)
    sum_columns(MATRIX)
    add_one(1)
    with_scratch(1, 1)
    spread.compile("(int64[::1], float64[::1])")
    waiting = [start(name, work) for name, work in WAITING.items()]
    for name, work in WORKLOADS.items():
        finish(start(name, work))
    for child in waiting:
        finish(child)


main()
