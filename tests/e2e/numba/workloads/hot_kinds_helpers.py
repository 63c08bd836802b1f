"""Functions that hot_kinds.py inlines from another file."""

from math import sqrt

import numba


@numba.njit
def inlined_by_llvm(x):
    return sqrt(sqrt(x + 1.5) + 0.5)  # @inlined by LLVM


@numba.njit(inline="always")
def inlined_by_numba(x):
    return sqrt(sqrt(x + 1.5) + 1.5)  # @inlined by Numba
