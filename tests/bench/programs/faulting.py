"""`faulting.py WAY` repeats one thing, and answers with how often it did so in a CPU second."""

import mmap
import os
import sys
import time

import numpy as np

PAGE = 4096
kept = []


def fault_in(advice):
    memory = mmap.mmap(-1, 64 << 20, mmap.MAP_PRIVATE)
    memory.madvise(advice)
    np.frombuffer(memory, np.uint8)[::PAGE] = 1


def make_calls():
    for _ in range(10_000):
        os.getppid()


def hold_more():
    """Too small to be allocations of their own, which is the most that can be asked of a ledger."""
    kept.extend(bytearray(b"x") * 100_000 for _ in range(10_000))


WAYS = {
    "small": lambda: fault_in(mmap.MADV_NOHUGEPAGE),
    "huge": lambda: fault_in(mmap.MADV_HUGEPAGE),
    "arrays": lambda: np.ones(5_000_000).sum(),
    "computing": lambda: sum(range(100_000)),
    "calls": make_calls,
    "gigabyte": hold_more,
}

print("ready", flush=True)
for line in sys.stdin:
    started, count = time.thread_time(), 0
    while not count or time.thread_time() < started + float(line):
        WAYS[sys.argv[1]]()
        count += 1
    print(count / (time.thread_time() - started), flush=True)
