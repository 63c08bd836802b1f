"""A kernel that frees its array two lines below the one that makes it, and is cached."""

import sys

import numba
import numpy as np


@numba.njit(cache=True)
def kernel(count):
    total = 0.0
    for i in range(count):
        scratch = np.empty(4 + i % 8)  # @allocates
        scratch[:] = i
        total += scratch[i % 4]  # @frees
    return total


kernel(int(sys.argv[1]))  # @call
