"""A module of recovered.py's. Importing it leaves a mark."""

import math
import os

from numba import njit

print("imported", file=open(os.environ["MARKS"], "a"))

LIMITS = None  # Set by the script.


@njit
def damp(x):
    return math.cos(x) * 0.5  # @callee


@njit(fastmath=True)
def first_caller(x):
    return inherits_fastmath(x)


@njit
def inherits_fastmath(x):
    return x / 3.0 + x / 7.0
