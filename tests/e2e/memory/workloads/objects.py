"""Keeps a large object to its end, which only the interpreter's shutdown frees."""

import time

time.sleep(0.5)  # until the interpreter has been found, even on a busy machine
kept = b"x" * 100_000_000  # @kept
freed = len(b"y" * 50_000_000)  # @freed
