"""`objmode` blocks, which Numba lifts out of their function and compiles apart.

The function carries each block as a pickle, whose length is part of its machine code and depends
on the process that made it. So the live pickles stand in for ours. Neither is ever loaded here.
"""

from __future__ import annotations

import io
import pickletools
import re
from collections.abc import Iterator
from typing import Any

_BLOCK_CLASS = "ObjModeLiftedWith"
_PICKLE_START = re.compile(rb"\x80[\x04\x05]\x95.{8}\x8c\x14numba\.core\.serialize", re.DOTALL)


def has_blocks(data: bytes) -> bool:
    return _BLOCK_CLASS.encode() in data


def takes_only_objects(arguments: str) -> bool:
    """Whether these mangled types can be a block's."""
    return re.fullmatch(r"v?|(8pyobject)+", arguments) is not None


def _pickles(data: bytes) -> Iterator[bytes]:
    end = 0
    for found in _PICKLE_START.finditer(data) if has_blocks(data) else ():
        if found.start() >= end:
            stream = io.BytesIO(data)
            stream.seek(found.start())
            for _ in pickletools.genops(stream):
                pass
            end = stream.tell()
            yield data[found.start() : end]


def _is_block(value: Any) -> bool:
    return type(value).__name__ == _BLOCK_CLASS


class LivePickles:
    """There can be only one, as it patches Numba."""

    def __init__(self) -> None:
        from numba.core import serialize

        self._unused: list[bytes] = []
        self._given: dict[Any, bytes] = {}
        check = "is_serializable" if hasattr(serialize, "is_serializable") else "is_serialiable"
        dumps, is_serializable = serialize.dumps, getattr(serialize, check)

        def dumps_as_live(value: Any) -> Any:
            is_call = type(value) is tuple and value and _is_block(value[0])
            return (is_call and self._stand_in(value[0])) or dumps(value)

        def is_serializable_as_live(value: Any) -> Any:
            return bool(self._stand_in(value)) if _is_block(value) else is_serializable(value)

        serialize.dumps = dumps_as_live
        setattr(serialize, check, is_serializable_as_live)

    def take_from(self, data: bytes) -> None:
        """`data` is the live object that is about to be compiled again."""
        self._unused = [each for each in _pickles(data) if has_blocks(each)]

    def _stand_in(self, block: Any) -> bytes:
        """Blocks are compiled in the order in which the object holds them."""
        if block not in self._given:
            name = block.py_func.__name__.encode()
            self._given[block] = next((each for each in self._unused if name in each), b"")
            if self._given[block]:
                self._unused.remove(self._given[block])
        return self._given[block]
