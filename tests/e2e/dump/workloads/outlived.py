"""The first thread ends, as a C server's does with pthread_exit(), and another works on."""

import ctypes
import threading

import numba


@numba.njit("float64(float64)", nogil=True)
def halve(x):
    while x >= 0:  # @loop
        x = x / 2 + 1  # @step
    return x


def work():
    print("ready", flush=True)
    halve(1.0)  # @call


threading.Thread(target=work, name="heir").start()
ctypes.CDLL(None).pthread_exit(None)
