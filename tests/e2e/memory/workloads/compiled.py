"""Numba's own allocations: a peak, and arrays that it does not free when a callee raises."""

import contextlib

import numpy as np
import stage
from numba import njit


@njit
def peak(count):
    big = np.ones(count)  # @peak
    return big[::4096].sum()


@njit
def check(is_bad):
    if is_bad:
        raise ValueError("bad")


@njit
def leaky(count, is_bad):
    scratch = np.ones(count)  # @leak
    check(is_bad)
    return scratch


def churn():
    return np.ones(5_000_000).sum()  # @churn


def main():
    peak(50_000_000)
    for _ in range(75):
        churn()
        with contextlib.suppress(ValueError):
            leaky(200_000, True)


peak(1)
leaky(1, False)
stage.play(globals())
