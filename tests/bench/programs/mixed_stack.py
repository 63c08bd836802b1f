"""mixed_stack.py LIBRARY: as native_stack.c, under 30 Python frames and 30 or so native ones."""

import ctypes
import itertools
import sys

DEPTH = 30


def descend(levels, crossings, leaf, arguments):
    """Calls the leaf `levels` frames down. The first `crossings` calls go through C."""
    if levels == 1:
        return leaf(*arguments)
    if crossings:
        return next(itertools.starmap(descend, [(levels - 1, crossings - 1, leaf, arguments)]))
    return descend(levels - 1, 0, leaf, arguments)


def deep_caller(library):
    """A function that calls one of the library's at the bottom of the mixed stack."""

    def call(leaf, *arguments):
        frame, above = sys._getframe(), 0
        while frame:
            frame, above = frame.f_back, above + 1
        return descend(DEPTH - above, crossings, leaf, arguments)

    crossings = 0
    while call(library.native_depth) < DEPTH:
        crossings += 1
    return call


def main():
    library = ctypes.CDLL(sys.argv[1])
    call = deep_caller(library)
    print("ready", flush=True)
    for line in sys.stdin:
        call(library.spin, ctypes.c_double(float(line)))


if __name__ == "__main__":
    main()
