"""Floyd-Steinberg dithering, written the obvious way. One line takes most of the time.

    jitline run -- python examples/dither.py [SECONDS | --images COUNT]

dither_fast.py gives the same picture after acting on the profile.
"""

import argparse
import time
import zlib

import numpy as np
from numba import njit


@njit
def dither(image):
    rows, columns = image.shape
    work = np.zeros((rows + 1, columns + 2), np.int16)  # A border takes stray error.
    for y in range(rows):
        for x in range(columns):
            work[y, x + 1] = image[y, x]
    result = np.empty_like(image)
    for y in range(rows):
        for x in range(columns):
            value = work[y, x + 1]
            shade = 255 * min(max(int(np.round(value / 255.0)), 0), 1)
            result[y, x] = shade
            error = value - shade
            work[y, x + 2] += (error * 7) >> 4
            work[y + 1, x] += (error * 3) >> 4
            work[y + 1, x + 1] += (error * 5) >> 4
            work[y + 1, x + 2] += error >> 4
    return result


def ripples(size=512):
    """An 8-bit grey picture of rings on a gradient."""
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    return (127.5 + 64 * x + 63 * np.cos(20 * np.hypot(x, y))).astype(np.uint8)


def main(function):
    parser = argparse.ArgumentParser()
    parser.add_argument("seconds", nargs="?", type=float, default=4.0)
    parser.add_argument("--images", type=int, help="a set amount of work instead")
    goal = parser.parse_args()
    image = ripples()
    picture = function(image)  # The first call compiles.
    count, start = 0, time.process_time()
    while count < goal.images if goal.images else time.process_time() - start <= goal.seconds:
        function(image)
        count += 1
    rate = count / (time.process_time() - start)
    print(f"{rate:.0f} images/s, checksum {zlib.crc32(picture):08x}")


if __name__ == "__main__":
    main(dither)
