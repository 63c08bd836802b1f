"""python_loop.py LIBRARY: as native_stack.c, in a Python loop under 30 different functions."""

import ctypes
import sys

DEPTH = 30
LINK = """
def level_{0}(seconds):
    return level_{1}(seconds)
"""

library = ctypes.PyDLL(sys.argv[1])
library.spell_goes_on.restype = ctypes.c_bool


def spin(seconds):
    goes_on = library.spell_goes_on
    library.spell_start(ctypes.c_double(seconds))
    while goes_on():
        pass
    library.spell_print()


levels = {f"level_{DEPTH - 1}": spin}
exec("".join(LINK.format(level, level + 1) for level in range(1, DEPTH - 1)), levels)
print("ready", flush=True)
for line in sys.stdin:
    levels["level_1"](float(line))
