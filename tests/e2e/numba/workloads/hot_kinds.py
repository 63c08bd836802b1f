"""Every kind of Numba code, each with one line that takes nearly all of its time.

Compiles, prints `ready`, and waits for a line. Then runs each kind, prints the CPU seconds of
each as JSON, and waits again, so that an attached profiler can still read the process.
"""

import ctypes
import json
import sys
import time
from math import sqrt

import numba
import numpy as np
from hot_kinds_helpers import inlined_by_llvm, inlined_by_numba
from numba.experimental import jitclass
from numba.extending import overload
from numba.typed import Dict, List

SECONDS = 0.3
COUNT = 100_000


@numba.njit
def calls_inlined_by_llvm(x):
    for _ in range(COUNT):
        x = inlined_by_llvm(x)
    return x


@numba.njit
def calls_inlined_by_numba(x):
    for _ in range(COUNT):
        x = inlined_by_numba(x)
    return x


@numba.njit
def recurse(x, depth):
    for _ in range(10_000):
        x = sqrt(sqrt(x + 1.5) + 2.5)  # @recursion
    return x if depth == 0 else 1.0 + recurse(x, depth - 1)


def overloaded(x):
    raise NotImplementedError


@overload(overloaded)
def overload_it(x):
    def implementation(x):
        return sqrt(sqrt(x + 1.5) + 3.5)  # @overload

    return implementation


@numba.njit
def calls_overloaded(x):
    for _ in range(COUNT):
        x = overloaded(x)
    return x


@numba.vectorize(["float64(float64)"])
def ufunc(x):
    x += 1.0
    return sqrt(sqrt(sqrt(sqrt(sqrt(sqrt(x))))))  # @vectorize


@numba.vectorize
def lazy_ufunc(x):
    x += 2.0
    return sqrt(sqrt(sqrt(sqrt(sqrt(sqrt(x))))))  # @lazy vectorize


@numba.guvectorize(["(float64[:], float64[:])"], "(n)->()")
def gufunc(values, out):
    x = 0.0
    for value in values:
        x = sqrt(sqrt(x + value) + 4.5)  # @guvectorize
    out[0] = x


@numba.stencil
def smooth(a):
    x = a[-1] + a[1]
    for _ in range(40):
        x = sqrt(sqrt(x + 1.5) + 8.5)  # @stencil
    return x


@numba.njit
def calls_smooth(values, out):
    smooth(values, out=out)


@numba.cfunc("float64(float64)")
def callback(x):
    for _ in range(COUNT):
        x = sqrt(sqrt(x + 1.5) + 5.5)  # @cfunc
    return x


@jitclass([("level", numba.float64)])
class Tank:
    def __init__(self):
        self.level = 1.0

    def settle(self):
        for _ in range(COUNT):
            self.level = sqrt(sqrt(self.level + 1.5) + 6.5)  # @jitclass


@numba.njit
def generate(x):
    while True:
        for _ in range(COUNT):
            x = sqrt(sqrt(x + 1.5) + 7.5)  # @generator
        yield x


@numba.njit
def rotate(items):
    for _ in range(10):
        items.insert(0, 1.0)  # @typed list
        items.pop()


@numba.njit
def look_up(table):
    key = 0
    for _ in range(COUNT):
        key = table[key]  # @typed dict
    return key


def interpreted():
    total = 0
    for number in range(COUNT):
        total += number
    return total


@numba.njit
def leaves_numba(x):
    with numba.objmode(y="int64"):  # @objmode block
        y = interpreted()  # @objmode call
    for _ in range(COUNT):
        x = sqrt(sqrt(x + y) + 8.5)  # @objmode
    return x


@numba.njit
def truncate(x):
    for _ in range(COUNT):
        x = int(x) + 0.5  # @int
    return x


@numba.njit
def calls_numpy(values, out):
    for i in range(len(values)):
        x = values[i] + 1.0
        y = np.arctan(np.exp(np.log(x)))  # @scalar ufunc
        out[i] = y


def main():
    values, out = np.ones(COUNT), np.ones(COUNT)
    tank, generator = Tank(), generate(1.0)
    items, table = List(), Dict.empty(numba.int64, numba.int64)
    for key in range(20_000):
        items.append(1.0)
        table[key] = (key * 7 + 1) % 20_000
    from_c = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(callback.address)
    kinds = {
        "inlined by LLVM": lambda: calls_inlined_by_llvm(1.0),
        "inlined by Numba": lambda: calls_inlined_by_numba(1.0),
        "recursion": lambda: recurse(1.0, 9),
        "overload": lambda: calls_overloaded(1.0),
        "vectorize": lambda: ufunc(values, out),
        "lazy vectorize": lambda: lazy_ufunc(values, out),
        "guvectorize": lambda: gufunc(values),
        "stencil": lambda: calls_smooth(values[: COUNT // 10], out[: COUNT // 10]),
        "cfunc": lambda: from_c(1.0),
        "jitclass": lambda: tank.settle(),
        "generator": lambda: next(generator),
        "typed list": lambda: rotate(items),
        "typed dict": lambda: look_up(table),
        "objmode": lambda: leaves_numba(1.0),
        "scalar ufunc": lambda: calls_numpy(values, out),
        "int": lambda: truncate(1.0),
    }
    for work in kinds.values():
        work()
    print("ready", flush=True)
    sys.stdin.readline()
    seconds = {}
    for kind, work in kinds.items():
        start = time.thread_time()
        while time.thread_time() < start + SECONDS:
            work()
        seconds[kind] = time.thread_time() - start
    print(json.dumps(seconds), flush=True)
    sys.stdin.readline()


main()
