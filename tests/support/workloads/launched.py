"""One hot line, for the many ways to start a Python program."""

import math
import sys
import time

from numba import njit


@njit
def work(x):
    for _ in range(500_000):
        x = math.sqrt(x + 1.5)  # @hot
    return x


def main():
    work(1.0)
    start = time.thread_time()
    while time.thread_time() - start < 0.3:
        work(1.0)
    print(sys.prefix)


if __name__ == "__main__":
    main()
