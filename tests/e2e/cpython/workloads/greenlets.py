"""Greenlets whose starters have long returned. Prints the CPU seconds of two functions."""

import collections
import json
import time

import greenlet

spent = collections.Counter()


def spin(name, seconds):
    start = time.thread_time()
    while time.thread_time() < start + seconds:
        sum(range(2000))
    spent[name] += time.thread_time() - start


def heavy():
    spin("heavy", 0.009)


def light():
    spin("light", 0.003)


def nap():
    time.sleep(0.002)  # @nap


def nothing():
    pass


def serve(work):
    while True:
        main.switch()
        work()


def starter(depth, work):
    """Goes through C at each level, so that every greenlet starts at another depth of the stack."""
    if depth:
        return next(map(starter, [depth - 1], [work]))
    started = greenlet.greenlet(serve)
    started.switch(work)
    return started


def schedule(greenlets, turns):
    for _ in range(turns):
        for each in greenlets:
            each.switch()


main = greenlet.getcurrent()
schedule([starter(2, heavy), starter(5, light), starter(8, nap)], 100)
schedule([starter(1, nothing), starter(7, nothing)], 200_000)
print(json.dumps(spent))
