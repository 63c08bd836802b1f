"""Makes an older Numba place its phi nodes in the order that it did in the target.

It takes them from a set of names, whose order follows the process's secret for hashing strings, and
that order can change the machine code. Numba 0.60 has an ordered set there.
"""

from __future__ import annotations

import ctypes
import struct
import sys
from typing import Any

_MASK = (1 << 64) - 1
_SIPHASH_START = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")


def _mix(v: list[int], rounds: int) -> None:
    for _ in range(rounds):
        for a, b, turn in ((0, 1, 13), (2, 3, 16), (0, 3, 21), (2, 1, 17)):
            v[a] = (v[a] + v[b]) & _MASK
            v[b] = (v[b] << turn & _MASK | v[b] >> 64 - turn) ^ v[a]
            if b == 1:
                v[a] = v[a] << 32 & _MASK | v[a] >> 32


def hash_with(secret: bytes, text: str) -> int:
    """What `hash(text)` is in a process with that secret: SipHash, which Python cannot re-key."""
    widest = max(map(ord, text))
    data = text.encode(
        "latin-1" if widest < 256 else "utf-16-le" if widest < 65536 else "utf-32-le"
    )
    each, last = (1, 3) if sys.hash_info.algorithm == "siphash13" else (2, 4)
    v = [start ^ key for start, key in zip(_SIPHASH_START, struct.unpack("<2Q", secret) * 2)]
    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])
    for (word,) in struct.iter_unpack("<Q", padded):
        v[3] ^= word
        _mix(v, each)
        v[0] ^= word
    v[2] ^= 0xFF
    _mix(v, last)
    return ctypes.c_int64(v[0] ^ v[1] ^ v[2] ^ v[3]).value


class _Hashed:
    def __init__(self, secret: bytes, name: str) -> None:
        self.name = name
        self._hash = hash_with(secret, name)

    def __hash__(self) -> int:
        return self._hash


def install(secret: bytes) -> None:
    from numba.core import ir, ssa

    find = ssa._find_defs_violators

    def find_in_live_order(blocks: Any, *rest: Any) -> Any:
        found = find(blocks, *rest)
        if type(found) is not set:
            return found
        assignments = (each for block in blocks.values() for each in block.find_insts(ir.Assign))
        as_added = dict.fromkeys(each.target.name for each in assignments)
        hashed = {_Hashed(secret, name) for name in as_added if name in found}
        return [each.name for each in hashed] if len(hashed) == len(found) else found

    ssa._find_defs_violators = find_in_live_order
