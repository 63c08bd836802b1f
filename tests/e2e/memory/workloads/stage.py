"""Runs one of a workload's scenes: `WORKLOAD.py SCENE [small] [attached]`."""

import ctypes
import sys

PR_SET_THP_DISABLE = 41


def play(scenes):
    if "small" in sys.argv:
        ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (PR_SET_THP_DISABLE, 1, 0, 0, 0)))
    if "attached" in sys.argv:
        print("ready", flush=True)
        input()
    scenes[sys.argv[1]]()
    if "attached" in sys.argv:
        print("done", flush=True)
        input()
