"""Python and Numba in turn: trivial calls, object mode, and NumPy on tiny arrays."""

import time

import numpy as np
from numba import njit, objmode


@njit
def trivial(x):
    return x + 1


@njit
def innermost(count):
    total = 0.0
    for i in range(count):
        total += np.sin(i)  # @innermost
    return total


def between(count):
    return innermost(count)  # @between


@njit
def outermost(count):
    with objmode(total="float64"):
        total = between(count)
    return total


def warm_up():
    trivial(1)  # @compile
    innermost(1)
    outermost(1)


def call_often():
    for i in range(10_000_000):
        trivial(i)  # @call


def nest():
    outermost(15_000_000)


def add_tiny_arrays():
    x = np.ones(3)
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        for _ in range(1000):
            _ = x + x  # @add


warm_up()
call_often()
nest()
add_tiny_arrays()
