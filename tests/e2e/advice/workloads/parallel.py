"""Runs a parallel loop for ever. The arguments are the steps of each iteration."""

import sys

import numpy as np
from numba import njit, prange


@njit(parallel=True)
def spread(steps, out):
    for i in prange(len(steps)):
        x = 0.3
        for _ in range(steps[i]):
            x = 3.9 * x * (1.0 - x)
        out[i] = x


steps = np.array([int(word) for word in sys.argv[1:]])
out = np.empty(len(steps))
spread(steps, out)
print("ready", flush=True)
while True:
    spread(steps, out)
