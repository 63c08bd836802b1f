"""Functions that every_kind.py inlines from another file."""

import numba


@numba.njit
def inlined_by_llvm(x):
    return x / 17.0  # has code: inlined by LLVM


@numba.njit(inline="always")
def inlined_by_numba(x):
    return x / 19.0  # has code: inlined by Numba
