"""A thread in each state: in Numba's code, in Python's, deep in recursion, and on a pipe."""

import os
import sys
import threading
import time


def halve(x):
    while x >= 0:  # @loop
        x = x / 2 + 1  # @step
    return x


def descend(depth):
    if depth:
        descend(depth - 1)  # @recurse
    time.sleep(3600)  # @sleep


def listen():
    os.read(os.pipe()[0], 1)  # @read


def main():
    spin = halve
    if sys.argv[1] == "numba":
        import numba

        spin = numba.njit("float64(float64)", nogil=True)(halve)
    threading.Thread(target=descend, args=[40], name="diver", daemon=True).start()
    threading.Thread(target=listen, name="listener", daemon=True).start()
    print("ready", flush=True)
    spin(1.0)  # @call


main()
