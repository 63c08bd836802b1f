"""The picture of dither.py, sooner.

    jitline run -- python examples/dither_fast.py [SECONDS | --images COUNT]

Each pixel waits for the one before it, so what counts is the length of that chain. Rounding
`value / 255.0` put two conversions and a division in it, only to ask whether `value` exceeds 127.
The error for the next pixel now also stays in a register, and one row of errors replaces a copy
of the image.
"""

import numpy as np
from dither import main
from numba import njit


@njit
def dither(image):
    rows, columns = image.shape
    result = np.empty_like(image)
    from_above = np.zeros(columns + 1, np.int64)  # Column x is at x + 1.
    for y in range(rows):
        right = below_left = below = 0
        for x in range(columns):
            value = image[y, x] + from_above[x + 1] + right
            shade = 255 if value > 127 else 0
            result[y, x] = shade
            error = value - shade
            right = (error * 7) >> 4
            from_above[x] = below_left + ((error * 3) >> 4)
            below_left = below + ((error * 5) >> 4)
            below = error >> 4
        from_above[columns] = below_left
    return result


if __name__ == "__main__":
    main(dither)
