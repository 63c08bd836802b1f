"""A hot loop: here, or in as many subinterpreters as the argument says."""

import sys


def spin(seconds):
    import time

    end = time.thread_time() + seconds
    while time.thread_time() < end:
        total = 0
        for step in range(100_000):
            total += step * step % 7  # @sum


if __name__ == "__main__" and sys.argv[1:]:
    from concurrent.futures import InterpreterPoolExecutor

    with InterpreterPoolExecutor(int(sys.argv[1])) as pool:
        list(pool.map(spin, [0.3] * int(sys.argv[1])))
elif __name__ == "__main__":
    spin(1)
    print(sys._jit.is_enabled() if hasattr(sys, "_jit") else None)
