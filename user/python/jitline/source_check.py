"""Says whether a file is still the source of a code object."""

from __future__ import annotations

import os
import stat
import types
import warnings
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_LARGEST_SOURCE = 16 << 20
NOT_THE_SOURCE = -1


def essence(code: types.CodeType) -> tuple[Any, ...]:
    """What a function does, and on which lines. Unlike a code object, it has a stable repr()."""

    def spell(constant: Any) -> Any:
        if isinstance(constant, types.CodeType):
            return essence(constant)
        return sorted(map(repr, constant)) if isinstance(constant, frozenset) else repr(constant)

    lines = getattr(code, "co_linetable", None) or code.co_lnotab
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars
    return (*names, code.co_firstlineno, lines, code.co_code, [spell(it) for it in code.co_consts])


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def read(path: str) -> bytes | None:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return None
        with open(path, "rb") as file:
            return file.read(_LARGEST_SOURCE)
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=64)
def _functions(text: bytes, optimize: int) -> list[types.CodeType]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(_nested(compile(text, "", "exec", dont_inherit=True, optimize=optimize)))
    except (SyntaxError, ValueError, RecursionError):
        return []


def checksum(text: bytes | None, codes: list[types.CodeType]) -> int:
    """The CRC-32 of `text` if it compiles to each of `codes`, and else NOT_THE_SOURCE."""

    def compiles_to(text: bytes, code: types.CodeType) -> bool:
        return any(
            each.co_firstlineno == code.co_firstlineno and essence(each) == essence(code)
            for optimize in range(3)
            for each in _functions(text, optimize)
        )

    if text is None or not all(compiles_to(text, code) for code in codes):
        return NOT_THE_SOURCE
    return zlib.crc32(text)


def path_checksum(path: str) -> int:
    """Names a file in ASCII, whatever bytes its path has."""
    return zlib.crc32(os.fsencode(path))
