"""Compiles the examples and a few other kernels, and saves each object that LLVM emits."""

import itertools
import sys
from pathlib import Path

import dither
import dither_fast
import numpy as np
from numba import njit
from numba.core.registry import cpu_target


@njit
def small_helper(value):
    return value * value + 1


@njit
def mixed(values):
    counts = {}
    for value in values:
        counts[value] = small_helper(value)
    return len(counts) + (values * 2.5 + 1).sum()


def save(module, contents, numbers=itertools.count()):  # noqa: B008
    Path(sys.argv[1], f"{next(numbers):03}.o").write_bytes(contents)


cpu_target.target_context.codegen()._engine.set_object_cache(save, lambda module: None)
dither.dither(dither.ripples(8))
dither_fast.dither(dither.ripples(8))
mixed(np.arange(10))
