"""Says whether a text compiles to a code object that user/code/cpython/body.c has read."""

from __future__ import annotations

import dis
import struct
import sys
import types
import zlib
from typing import Any

from .. import source_check

_DIGIT_BITS = 30
_REWRITTEN = ("INSTRUMENTED", "ENTER_EXECUTOR")  # by a debugger, and by CPython's JIT


def _contents(value: Any) -> bytes:
    if isinstance(value, int):
        shifts = range(0, abs(value).bit_length(), _DIGIT_BITS)
        digits = [abs(value) >> shift & (1 << _DIGIT_BITS) - 1 for shift in shifts]
        return struct.pack(f"{len(digits)}I", *digits) + b"-" * (value < 0)
    if isinstance(value, float):
        return struct.pack("d", value)
    if isinstance(value, complex):
        return struct.pack("2d", value.real, value.imag)
    if isinstance(value, str):
        widest = max(map(ord, value), default=0)
        width = "B" if widest < 1 << 8 else "H" if widest < 1 << 16 else "I"
        return struct.pack(f"{len(value)}{width}", *map(ord, value))
    if isinstance(value, slice):
        value = (value.start, value.stop, value.step)
    if isinstance(value, (tuple, frozenset)):
        digests = (sorted if isinstance(value, frozenset) else list)(map(_digest, value))
        return struct.pack(f"{len(digests)}I", *digests)
    return value if isinstance(value, bytes) else b""


def _digest(value: Any) -> int:
    return zlib.crc32(type(value).__name__.encode() + _contents(value))


def _has_instructions(code: types.CodeType, live: bytes) -> bool:
    """The interpreter specialises instructions as it runs them, and counts in the gaps between."""
    plain = getattr(dis, "_deoptop", int)
    if len(live) != len(code.co_code):
        return False
    for at in (each.offset for each in dis.get_instructions(code)):
        operation = plain(live[at])
        is_same = operation == code.co_code[at] and (
            operation < dis.HAVE_ARGUMENT or live[at + 1] == code.co_code[at + 1]
        )
        if not is_same and not dis.opname[operation].startswith(_REWRITTEN):
            return False
    return True


def _has_lines(code: types.CodeType, table: bytes) -> bool:
    field: Any = {"co_linetable" if sys.version_info >= (3, 10) else "co_lnotab": table}
    return list(dis.findlinestarts(code)) == list(dis.findlinestarts(code.replace(**field)))


def check(live: Any, data: bytes) -> str:
    """user/capture/recovery/helper.h describes the request and the verdicts."""
    table, data = data[: live["table_size"]], data[live["table_size"] :]
    instructions, text = data[: live["instructions_size"]], data[live["instructions_size"] :]
    verdict = "different"
    for code in source_check.compiled_at(text, live["first_line"]):
        if code.co_name != live["name"]:
            continue
        own = code.co_varnames + code.co_cellvars + code.co_freevars
        constants = list(map(_digest, code.co_consts))
        if (
            list(code.co_names) == live["names"]
            and list(dict.fromkeys(own)) == list(dict.fromkeys(live["locals"]))
            and constants == live["constants"]
            and _has_instructions(code, instructions)
            and _has_lines(code, table)
        ):
            return "same"
        if {*code.co_names, *own} < {*live["names"], *live["locals"]}:
            verdict = "extended"
    return verdict
