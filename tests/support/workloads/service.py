"""Runs `steady` for ever. A line on stdin adds a specialisation and a function from the cache."""

import math
import select
import sys

import numpy as np
from numba import njit


@njit
def steady(values):
    total = 0.0
    for value in values:
        total = math.sin(total + value)
    return total


@njit(cache=True)
def cached(values):
    total = 0.0
    for value in values:
        total = math.sqrt(total + value)
    return total


def serve(*calls):
    while True:
        for function, argument in calls:
            function(argument)
        if select.select([sys.stdin], [], [], 0)[0]:
            sys.stdin.readline()
            return


doubles, singles = np.ones(200_000), np.ones(200_000, np.float32)
if sys.argv[1:] == ["fill-cache"]:
    cached(doubles)
    sys.exit()

steady(doubles)
print("ready", flush=True)
serve((steady, doubles))
steady(singles)
cached(doubles)
print(f"cache hits: {sum(cached.stats.cache_hits.values())}", flush=True)
serve((steady, doubles), (steady, singles), (cached, doubles))
