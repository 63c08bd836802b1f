"""Calls Numba functions of chosen lengths, and prints its own count and clock of each as JSON.

    timed.py SECONDS ARRANGEMENT MICROSECONDS...

The n-th length is for `step_n`. With no SECONDS (0), it prints `ready`, starts on a line of input
and stops on the next.
"""

import json
import multiprocessing
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

from numba import njit, prange

SOURCE = """
def step_{0}(n):
    x = 0.{0}1
    for _ in range(n):
        x = 3.9 * x * (1 - x)
    return x
"""
BLOCK_S = 0.1


@njit(parallel=True)
def spread(n):
    total = 0.0
    for part in prange(2):
        x = 0.3 + part / 10
        for _ in range(n):
            x = 3.9 * x * (1 - x)
        total += x
    return total


@njit
def branch(n):
    return n if n < 3 else branch(n // 2) + branch(n - n // 2)


def make_step(number):
    exec(SOURCE.format(number), globals())
    return njit(nogil=True)(globals()[f"step_{number}"])


def rounds_for(function, microseconds):
    function(1)
    start = time.thread_time()
    function(1_000_000)
    return max(1, round(microseconds / (time.thread_time() - start)))


def call_in_turn(seconds, block_s=0.0, pause_s=0.0, clock=time.thread_time):
    """Calls each function once, or for `block_s`, and then the next. Gives (calls, CPU) of each."""
    totals = {function.__name__: [0, 0.0] for function, _ in STEPS}
    end = time.monotonic() + seconds
    while time.monotonic() < end and not STOP.is_set():
        for function, rounds in STEPS:
            total, start = totals[function.__name__], clock()
            while True:
                function(rounds)
                total[0] += 1
                if (spent := clock() - start) >= block_s:
                    break
            total[1] += spent
        if pause_s:
            time.sleep(pause_s)
    return totals


def in_pool(pool, seconds):
    with pool:
        return list(pool.map(call_in_turn, [seconds] * 2))


ARRANGEMENTS = {
    "mixed": lambda seconds: [call_in_turn(seconds)],
    "blocks": lambda seconds: [call_in_turn(seconds, block_s=BLOCK_S)],
    "recursive": lambda seconds: [call_in_turn(seconds)],
    "paced": lambda seconds: [call_in_turn(seconds, pause_s=0.005)],
    "parallel": lambda seconds: [call_in_turn(seconds, clock=time.process_time)],
    "threads": lambda seconds: in_pool(ThreadPoolExecutor(2), seconds),
    "workers": lambda seconds: in_pool(
        ProcessPoolExecutor(2, multiprocessing.get_context("fork")), seconds
    ),
}

SECONDS, ARRANGEMENT, LENGTHS = float(sys.argv[1]), sys.argv[2], map(float, sys.argv[3:])
STOP = threading.Event()
STEPS = []
for number, length in enumerate(LENGTHS):
    step = {"parallel": spread, "recursive": branch}.get(ARRANGEMENT) or make_step(number)
    STEPS.append((step, length))
for step, _ in STEPS:
    step.compile("(int64,)")
# The first function is not the one that is measured, so that its trial is no call of theirs.
SCALE = rounds_for(make_step(99), 1000) / 1000
STEPS = [(step, max(1, round(SCALE * length))) for step, length in STEPS]

if not SECONDS:
    print("ready", flush=True)
    input()
    threading.Thread(target=lambda: (input(), STOP.set())).start()
began = time.monotonic()
parts = ARRANGEMENTS[ARRANGEMENT](SECONDS or 1e9)
wall = time.monotonic() - began
truth = {}
for name in parts[0]:
    calls, cpu = (sum(part[name][i] for part in parts) for i in range(2))
    truth[name] = {"calls_per_s": calls / wall, "per_call_s": cpu / calls}
print(json.dumps(truth))
