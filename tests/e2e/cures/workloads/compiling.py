"""Ways to compile too much: compiling.py NAME. It starts after a line on stdin."""

import multiprocessing
import sys
import time

import numpy as np
from numba import njit, vectorize

TABLE = np.arange(300_000.0)


@njit  # @size
def size(shape):
    count = 1
    for length in shape:
        count *= length
    return count


def lengths():
    for rank in range(1, 13):
        size((2,) * rank)


def lengths_cured():
    for rank in range(1, 13):
        size(np.full(rank, 2))


def closures():
    for factor in range(8):

        @njit  # @scaled
        def scaled(x, factor=factor):
            return x * factor + x.sum()

        scaled(TABLE[:4], 2)


@njit  # @scaled_once
def scaled_once(x, factor):
    return x * factor + x.sum()


def closures_cured():
    for factor in range(8):
        scaled_once(TABLE[:4], factor)


def workers(warm=False):
    if warm:
        scaled_once(TABLE[:4], 1)
    forking = multiprocessing.get_context("fork")
    for _ in range(3):
        worker = forking.Process(target=scaled_once, args=(TABLE[:4], 1))
        worker.start()
        worker.join()


def workers_cured():
    workers(warm=True)


@njit(cache=True)  # @twice
def twice(x):
    return 2 * x


@njit(cache=True)  # @apply
def apply(function, x):
    return np.cumsum(function(x)).max()


@njit(cache=True)
def apply_twice(x):
    return np.cumsum(twice(x)).max()


def passed():
    apply(twice, TABLE[:4])


def passed_cured():
    apply_twice(TABLE[:4])


@njit(cache=True)  # @either
def either(function, x):
    if function is None:
        return np.median(x)
    return np.cumsum(function(x)).max()


def passed_or_not():
    either(None, TABLE[:4])
    either(twice, TABLE[:4])


@njit(cache=True)  # @look_up
def look_up(at):
    return np.cumsum(TABLE[at:]).max()


@njit(cache=True)
def look_up_in(table, at):
    return np.cumsum(table[at:]).max()


def large_global():
    look_up(5)


def large_global_cured():
    look_up_in(TABLE, 5)


@njit
def uncachable(function, x):
    return np.cumsum(function(x)).max()


def off_and_uncachable():
    uncachable(scaled_by_two, TABLE[:4])


@njit  # @inner
def scaled_by_two(x):
    return np.sort(2 * x)


@njit  # @outer
def outer(x):
    return scaled_by_two(x)[0]


def nested():
    began = time.thread_time()
    scaled_by_two(TABLE[:4].astype("f4"))  # Numba sets itself up.
    middle = time.thread_time()
    outer(TABLE[:4])
    print(middle - began, time.thread_time() - middle)
    vectorize(["f8(f8)"])(lambda x: x + 1)  # @ufunc


if __name__ == "__main__":
    print("ready", flush=True)
    sys.stdin.readline()
    started = time.perf_counter()
    globals()[sys.argv[1]]()
    print(time.perf_counter() - started, "done", sep="\n", flush=True)
    sys.stdin.readline()
