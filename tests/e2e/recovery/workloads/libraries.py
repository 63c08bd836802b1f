"""Warms up a library written with Numba. Each line on stdin gives CPU seconds to use it for."""

import sys
import time

import numpy as np

random = np.random.default_rng(1)


def stumpy():
    import stumpy

    series = random.random(4000)
    return lambda: stumpy.stump(series, 50)


def pynndescent():
    import pynndescent

    points = random.random((3000, 24), np.float32)
    return lambda: pynndescent.NNDescent(points, n_neighbors=15, random_state=1)


def quantecon():
    import quantecon

    transitions = random.random((60, 60))
    transitions /= transitions.sum(axis=1, keepdims=True)
    chain = quantecon.MarkovChain(transitions)
    incomes = random.random(1500)

    def work():
        chain.simulate(200_000, init=0, random_state=1)
        quantecon.gth_solve(transitions)
        quantecon.gini_coefficient(incomes)

    return work


def numbagg():
    import numbagg

    table = random.random((20, 50_000))
    table[table < 0.1] = np.nan

    def work():
        numbagg.move_mean(table, window=20)
        numbagg.move_exp_nanmean(table, alpha=0.1)
        numbagg.nanstd(table, axis=1)

    return work


work = globals()[sys.argv[1]]()
work()
print("ready", flush=True)
for line in sys.stdin:
    end = time.process_time() + float(line)
    while time.process_time() < end:
        work()
    print("done", flush=True)
