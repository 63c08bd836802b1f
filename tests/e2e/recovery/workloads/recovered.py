"""Functions whose code depends on what happened at run time. Each has one hot line.

The arguments choose among them. Each line on stdin gives the CPU seconds to run each for.
"""

import collections
import ctypes
import enum
import math
import os
import sys
import time

import numba
import numpy as np
import recovered_helpers
from numba import njit
from numba.extending import intrinsic, register_jitable

print("ran", file=open(os.environ["MARKS"], "a"))

STEPS = 100_000
SCALE = 2 + os.getpid() % 1000 / 1000
TABLE = np.random.default_rng().random(16)
LARGE = np.zeros(100_000_000)  # Numba reads both its ends, to print it.
BACKWARDS = LARGE[::-3]
NAMES = np.array([str(number) for number in range(10, 20)], object)
Pair = collections.namedtuple("Pair", "low high")
RECORDS = np.ones(4, [("weight", "f8"), ("tag", "i2")])
LABS = ctypes.CDLL(None).labs
LABS.argtypes, LABS.restype = [ctypes.c_long], ctypes.c_long
recovered_helpers.LIMITS = Pair(np.float32(0.25), 1 + 2j)


class Mode(enum.IntEnum):
    FAST = 3


class Overflow(Exception):
    pass


@njit
def plain(x):
    for _ in range(STEPS):
        x = math.sin(x * 2.7)  # @plain
        x += recovered_helpers.damp(x)
    return x


@njit
def run_time_values(x, pair=Pair(1, 2.0)):  # noqa: B008
    for i in range(STEPS):
        x += TABLE[i & 15] + LARGE[i & 15] + BACKWARDS[i & 15]
        x += RECORDS[1].weight + pair.high + Mode.FAST.value
        x = math.sin(x * SCALE + recovered_helpers.LIMITS.low)  # @run_time_values
        if x > 2:
            raise Overflow("too large")
    return x + LABS(-1)


@njit
def python_objects(x):
    with numba.objmode(length="int64"):
        length = len(NAMES[0])
    for _ in range(STEPS):
        x = math.sin(x * 1.3 + length)  # @python_objects
    return x


def make(factor, function):
    @njit
    def closure(x):
        for _ in range(STEPS):
            x = function(x * factor)  # @closure
        return x

    return closure


@register_jitable
def jitable(x):
    return x + 0.5


@intrinsic
def same(context, x):
    return x(x), lambda context, builder, signature, arguments: arguments[0]


@njit(["float64(float64)", "float32(float32)"])
def signed(x):
    return x * 1.5


@njit
def extended(x):
    for _ in range(STEPS):
        x = recovered_helpers.inherits_fastmath(signed(same(jitable(x))))
        x = math.sin(x)  # @extended
    return x


@njit(parallel=True)
def twins(x):
    first, second = np.ones(STEPS), np.ones(3 * STEPS)
    for i in numba.prange(len(first)):
        first[i] = math.sin(first[i])  # @first_twin
    second[0] = first[1] + x
    for i in numba.prange(len(second)):
        second[i] = math.sin(second[i])  # @second_twin
    return second[1]


@njit
def many_variables(x):
    """An older Numba gives these their registers in the order of their names' hashes."""
    total, count, other, more = 0.0, 0, 1.0, 1
    for step in range(STEPS):
        new, old = TABLE[step & 15], TABLE[(step + 3) & 15]
        if new > 0.5 and old > 0.5:
            total += new - old
        elif new > 0.5:
            total += new
            count += 1
            other = 1 / (count + 0.5)
        elif old > 0.5:
            total -= old
            more -= 1
            other = 1 / (more + 0.5)
        x = math.sin(math.sin(x + 0.2) + other)  # @many_variables
    return x + total + count + more


RATE = 2.7
WAVE = math.sin


@njit
def changed_constant(x):
    for _ in range(STEPS):
        x = math.sin(x * RATE)
    return x


@njit
def changed_callee(x):
    for _ in range(STEPS):
        x = WAVE(x)
    return x


@njit(cache=True)
def cached(x):
    for _ in range(STEPS):
        x = math.sin(x * 1.7)  # @cached
        x += recovered_helpers.damp(x)
    return x


closure, other_closure = make(SCALE, math.sin), make(3.1, math.cos)
if "extended" in sys.argv:
    recovered_helpers.first_caller(1.0)
chosen = [globals()[name] for name in sys.argv[1:] if name != "fork"]
for function in chosen:
    function(0.5)
RATE, WAVE = 3.1, math.cos

print("ready", flush=True)
for line in sys.stdin:
    is_child = "fork" in sys.argv and os.fork() == 0
    for function in chosen:
        end = time.process_time() + float(line)
        while time.process_time() < end:
            function(0.5)
    if is_child:
        os._exit(0)
    if "fork" in sys.argv:
        os.wait()
    print("done", flush=True)
