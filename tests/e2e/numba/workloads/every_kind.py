"""Compiles every kind of Numba code. Comments mark the lines that must get machine code."""

import math
from collections import namedtuple

import numba
import numpy as np
from every_kind_helpers import inlined_by_llvm, inlined_by_numba
from numba.experimental import jitclass
from numba.extending import overload

Point = namedtuple("Point", "x y")


@numba.njit
def rounds(image):
    total = 0.0
    for value in image.ravel():
        total += np.round(value / 255.0)  # has code: np.round
        total += math.sin(total)  # has code: math.sin
        total += np.exp(np.log(total))  # has code: np.log
        total += inlined_by_llvm(inlined_by_numba(total))
    return total


@numba.njit
def arrays(values):
    scaled = values * 2.5 + 1.0  # has code: array expression
    return np.sum(scaled)  # has code: np.sum


@numba.njit(parallel=True)
def parallel(values):
    for i in numba.prange(len(values)):
        values[i] = values[i] / 3.0  # has code: prange
    values[0] = 1.0
    return np.sum(values)  # has code: parallel np.sum


@numba.njit
def containers(count, point, text, größe=1.25):
    items = [1]
    for i in range(count):
        items.append(i)  # has code: list.append
    return len(items) + point.x + len(text) + größe


@numba.vectorize(["float64(float64)"])
def ufunc(x):
    return x / 7.0  # has code: vectorize


@numba.guvectorize(["(float64[:], float64[:])"], "(n)->(n)")
def gufunc(values, out):
    for i in range(len(values)):
        out[i] = values[i] / 9.0  # has code: guvectorize


@numba.cfunc("float64(float64)")
def callback(x):
    return x / 11.0  # has code: cfunc


@numba.stencil
def smooth(a):
    return (a[-1] + a[1]) / 3.0  # has code: stencil


@numba.njit
def generate(count):
    for i in range(count):
        yield i / 13.0  # has code: generator


@jitclass([("total", numba.float64)])
class Account:
    def __init__(self):
        self.total = 1.0

    def shrink(self, x):
        self.total /= x  # has code: jitclass


def third(x):
    raise NotImplementedError


@overload(third)
def overload_third(x):
    return lambda x: x / 3.0  # has code: overload


@numba.njit
def recurse(n):
    return 1.0 if n < 2 else third(n) / recurse(n - 1)  # has code: recursion


@numba.njit(fastmath=True)
def counts(values):
    seen = {0.0: 0}
    for value in values:
        seen[value] = seen.get(value, 0) + 1  # has code: dict
    try:
        if len(seen) > 3:
            raise ValueError("too many")
    except Exception:
        return 0.0
    return np.sort(values)[0]


def main():
    values = np.ones(9)
    rounds(np.ones((3, 3), np.uint8))
    arrays(values)
    parallel(values)
    containers(3, Point(1, 2.0), "text")
    smooth(values)
    list(generate(3))
    Account().shrink(2.0)
    recurse(4)
    counts(values)
