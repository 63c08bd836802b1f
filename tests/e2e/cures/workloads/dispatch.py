"""Calls with arguments that Numba is slow to take, and their cured forms, as in kernels.py."""

import kernels
import numpy as np
from numba import njit

X, NUMBERS = np.ones(4), [1.0] * 200
ARRAY = np.array(NUMBERS)


@njit
def first(x, mode="plain", shape=(1, 2)):
    return x[0]


@njit
def first_plainly(x):
    return x[0]


@njit
def increment(x):
    return x + 1


@njit
def apply(function, x):
    return function(x)


@njit
def apply_increment(x):
    return increment(x)


def omitted():
    for _ in range(100):
        first(X)  # omitted: slow_dispatch


def omitted_cured():
    for _ in range(100):
        first(X, "plain", (1, 2))


def function():
    for _ in range(100):
        apply(increment, 1.0)  # function: slow_dispatch


def function_cured():
    for _ in range(100):
        apply_increment(1.0)


def listed():
    for _ in range(100):
        first_plainly(NUMBERS)  # listed: slow_dispatch


def listed_cured():
    for _ in range(100):
        first_plainly(ARRAY)


kernels.KERNELS.clear()
for each in (omitted, omitted_cured, function, function_cured, listed, listed_cured):
    kernels.kernel()(each)
kernels.main()
