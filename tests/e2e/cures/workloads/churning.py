"""Runs a gufunc while it keeps relinking the garbage collector's list of young objects."""

import gc
import random
import time

import numpy as np
from numba import guvectorize


@guvectorize(["void(f4[:], f4[:])"], "(n)->(n)")
def doubled(row, out):
    for _ in range(50):
        for i in range(len(row)):
            out[i] = row[i] + row[i]  # doubled: unknown_layout


row, out = np.ones((2, 2000), np.float32)
kept = [None] * 30_000
gc.disable()
end = time.thread_time() + 2
while time.thread_time() < end:
    doubled(row, out)
    for _ in range(30):
        kept[random.randrange(len(kept))] = []
