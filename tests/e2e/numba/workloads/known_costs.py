"""Kernels whose costs are known by construction. Prints what the CPU clocks measured, as JSON."""

import json
import math
import os
import resource
import time

import numpy as np
from numba import njit


@njit
def three_to_one(x, count):
    # One chain of equal links, so the processor cannot overlap the lines.
    for _ in range(count):
        x = math.sqrt(math.sqrt(math.sqrt(x + 1.5) + 2.5) + 3.5)  # @three
        x = math.sqrt(x + 4.5)  # @one
    return x


@njit
def chase(successor, count):
    position = total = np.uint64(0)
    for _ in range(count):
        position = successor[position]  # @load
        total ^= position  # @cheap
    return total


@njit
def touch_pages(x, size):
    fresh = np.empty(size, np.uint8)
    for offset in range(0, size, 4096):
        fresh[offset] = 1  # @touch
    for _ in range(size >> 5):
        x = math.sqrt(x + 1.5)  # @arithmetic
    return x, fresh


@njit
def call_libm(x, count):
    for _ in range(count):
        unused = count * 12345  # noqa: F841  # @dead
        x = math.sin(x + 1.5)  # @sin
    return x


@njit
def add_up(values):
    total = values[0]
    for value in values:
        total = total * value + value  # @add
    return total


def spend(seconds, function, *arguments):
    function(*arguments)
    start = time.thread_time()
    while time.thread_time() - start < seconds:
        function(*arguments)
    return time.thread_time() - start


SLOTS = 1 << 23
# A full-period generator visits every slot, in an order that no prefetcher follows.
successor = (np.arange(SLOTS, dtype=np.uint64) * np.uint64(1664525) + np.uint64(12345)) % SLOTS

truth = {
    "three_to_one": spend(1.5, three_to_one, 1.0, 200_000),
    "chase": spend(0.7, chase, successor, 400_000),
    "touch_pages": spend(1.2, touch_pages, 1.0, 48 << 20),
    "call_libm": spend(0.5, call_libm, 1.0, 100_000),
    "float64": spend(0.6, add_up, np.full(500_000, 0.5)),
    "int32": spend(0.3, add_up, np.full(500_000, 3, np.int32)),
}
usage = resource.getrusage(resource.RUSAGE_SELF)
print(json.dumps(truth | {"user_s": usage.ru_utime, "sys_s": usage.ru_stime}), flush=True)
os._exit(0)  # Shutting Python down would take time that the figures above lack.
