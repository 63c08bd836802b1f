"""NumPy's arrays and Python's objects, in known amounts."""

import collections
import json
import mmap
import os
import signal
import threading
import time

import numpy as np
import stage

MB = 1_000_000
kept = []
before_the_attach = np.ones(60 * MB, np.uint8)  # @before


def steps(seconds, count):
    """Paced by the clock, so that a rate is the same on any machine that can keep up."""
    start = time.monotonic()
    for step in range(count):
        time.sleep(max(0, start + seconds * step / count - time.monotonic()))
        yield step
    print("took", time.monotonic() - start, flush=True)


def work(megabytes):
    return np.sqrt(np.ones(int(megabytes * MB) // 8)).sum()  # @temporaries


def leak():
    row = np.ones(10_000)
    for _ in steps(3, 100):
        work(40)
        kept.append(np.tile(row, 25))  # @leak


def leak_into_freed_pages(temporaries=8, leaked=MB):
    for step in steps(2.5, 100 * MB // leaked):
        work(temporaries)
        kept.append(np.full(leaked, 2 + step % 100, np.uint8))  # @reuses


def leak_into_small_freed_pages():
    leak_into_freed_pages(0.08, 160_000)


def leak_into_freed_objects():
    text = json.dumps([{"number": number, "text": str(number) * 5} for number in range(2000)])
    for _ in steps(2.5, 400):
        json.loads(text)  # @parses
        kept.append([str(number) for number in range(2000)])


def leak_objects():
    for _ in steps(2.5, 400):
        kept.append([(number, number + 0.5) for number in range(1500)])  # @leaks_objects


def churn():
    for step in steps(2, 100):
        work((1, 8, 40)[step % 3])
        sum(len(word) for word in [str(number) for number in range(20_000)])


def fill_slowly():
    kept.append(out := np.empty(200 * MB, np.uint8))  # @filled_slowly
    for step in steps(2, 100):
        out[2 * MB * step : 2 * MB * (step + 1)] = 1


cache = collections.deque((np.ones(2 * MB, np.uint8) for _ in range(50)), maxlen=50)


def turn_over():
    for _ in steps(2, 50):
        cache.append(np.ones(2 * MB, np.uint8))


def brief_peak():
    time.sleep(1.2)
    block = np.ones(300 * MB, np.uint8)  # @peak
    time.sleep(0.05)
    del block
    kept.append(np.ones(100 * MB, np.uint8))  # @after_the_peak
    time.sleep(1)


def in_a_thread():
    kept.append(np.ones(70 * MB, np.uint8))  # @thread
    time.sleep(0.5)  # a name can be read only while its thread lives


def assorted():
    kept.append(np.empty(500 * MB, np.uint8))  # @untouched
    kept.append(zeros := np.zeros(300 * MB, np.uint8))  # @only_read
    zeros.sum()
    kept.append(first := np.empty(120 * MB, np.uint8))  # @allocated
    kept.append(second := np.empty(400 * MB, np.uint8))  # @partly_filled
    first[:] = 1  # @fills
    second[: 100 * MB] = 1
    kept.append([(number, number + 0.5) for number in range(600_000)])  # @objects
    kept.append(grown := bytearray())
    piece = bytes(100_000)
    for _ in range(900):
        grown += piece  # @remapped
    kept.append(shared := mmap.mmap(-1, 200 * MB))  # @mapped
    for _ in range(500):
        shared.write(piece)
    kept.append(dropped := mmap.mmap(-1, 80 << 20, mmap.MAP_PRIVATE))  # @half_dropped
    dropped.write(bytes(80 << 20))
    dropped.madvise(mmap.MADV_DONTNEED, 0, 40 << 20)
    thread = threading.Thread(target=in_a_thread, name="loader")
    thread.start()
    thread.join()


def forks():
    table = np.ones(200 * MB, np.uint8)  # @parents
    children = []
    for _ in range(3):
        if not (child := os.fork()):
            table.sum()
            kept.append(np.ones(50 * MB, np.uint8))  # @childs
            table[: 30 * MB] = 2  # @copies
            os._exit(0)
        children.append(child)
    for child in children:
        os.waitpid(child, 0)
    kept.append(table)


def forked_early():
    for _ in range(2):
        ours, theirs = os.pipe()
        if not os.fork():
            kept.append(np.ones(40 * MB, np.uint8))
            os.write(theirs, b"!")
            signal.pause()
        os.read(ours, 1)
    print("ready", flush=True)
    signal.pause()


def endless():
    kept.append(np.ones(20 * MB, np.uint8))
    while True:
        kept.append(np.ones(5 * MB, np.uint8))  # @fills_the_cgroup


stage.play(globals())
