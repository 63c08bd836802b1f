"""For each number of seconds on stdin, dithers that long and prints images per wall second."""

import sys
import time

from dither import dither, ripples

image = ripples()
dither(image)
print("ready", flush=True)
for line in sys.stdin:
    count, start = 0, time.perf_counter()
    while time.perf_counter() - start < float(line):
        dither(image)
        count += 1
    print(count / (time.perf_counter() - start), flush=True)
