"""A loop that LLVM vectorises, one that it cannot, and one that calls the maths library."""

import math
import time

import numpy as np
from numba import njit


@njit
def scale(values):
    for i in range(len(values)):
        values[i] = values[i] * np.float32(0.5) + np.float32(1)


@njit
def chain(values):
    total = 1.0
    for value in values:
        total = value / (total + 1.0)  # @divide
    return total


@njit
def waves(values):
    total = 0.0
    for value in values:
        total = math.sin(total + value)  # @sine
    return total


def spend(function, seconds):
    values = np.ones(50_000, np.float32)
    function(values)
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        function(values)  # @call


spend(scale, 0.2)
spend(chain, 0.4)
spend(waves, 0.2)
