"""Finds what keeps a loop slow, by compiling it again: see docs/internals/cures.md.

Its modules patch Numba, so they are imported only in a process that jitline started for that.
"""

from __future__ import annotations

from typing import NamedTuple


class Line(NamedTuple):
    file: str
    number: int


# The changes that a trial can make. The first five are the codes of the findings that they cure.
REASSOCIATE = "ordered_reduction"
UNCHECKED_DIVISION = "division_check"
CONTIGUOUS = "unknown_layout"
UNSIGNED_INDEX = "wraparound"
SINGLE_PRECISION = "promotion"
ALL_FASTMATH = "all_fastmath"
LOCAL_SUM = "local_sum"
INDEXED = "indexed"


def code_of(change: str) -> str:
    others = {ALL_FASTMATH: REASSOCIATE, LOCAL_SUM: REASSOCIATE, INDEXED: CONTIGUOUS}
    return others.get(change, change)
