"""Where CPython keeps an object's fields.

The helper runs the target's own release, so it measures them on objects of its own.
"""

from __future__ import annotations

import ctypes
import sys
import types
from typing import Any

VERSION = sys.version_info[:2]

# In a member descriptor, and in the PyMemberDef that it points to.
DESCRIPTOR_MEMBER, MEMBER_TYPE, MEMBER_OFFSET = 40, 8, 16


def _word(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def offset_of(holder: object, value: object) -> int:
    """Where `holder` points to `value`."""
    size = type(holder).__basicsize__
    return next(at for at in range(8, size, 8) if _word(id(holder) + at) == id(value))


def _member(cls: type, name: str) -> int:
    return _word(_word(id(vars(cls)[name]) + DESCRIPTOR_MEMBER) + MEMBER_OFFSET)


def _specimen() -> Any:
    free = 1

    def function(a: int = 1, *, b: int = 2) -> int:
        try:
            return abs(free)
        finally:
            print(a, b, "a constant")

    function.attribute = 1  # type: ignore[attr-defined]
    return function


class _Class:
    class Inner:
        pass


_function = _specimen()

FUNCTION = {
    name: offset_of(_function, getattr(_function, f"__{name}__"))
    for name in "code globals defaults kwdefaults closure name qualname module dict".split()
}

_CODE_OBJECTS = "consts names filename name" + (
    " qualname linetable exceptiontable"
    if VERSION >= (3, 11)
    else " code varnames freevars cellvars " + ("linetable" if VERSION >= (3, 10) else "lnotab")
)
CODE_OBJECTS = {
    name: offset_of(_function.__code__, getattr(_function.__code__, f"co_{name}"))
    for name in _CODE_OBJECTS.split()
}
_CODE_INTEGERS = "argcount posonlyargcount kwonlyargcount nlocals stacksize flags firstlineno"
CODE_INTEGERS = {name: _member(types.CodeType, f"co_{name}") for name in _CODE_INTEGERS.split()}
CODE_INSTRUCTIONS = types.CodeType.__basicsize__
CODE_LOCAL_NAMES, CODE_LOCAL_KINDS = CODE_OBJECTS["filename"] - 16, CODE_OBJECTS["filename"] - 8

# PyTypeObject has kept its order since Python 2.
TYPE_NAME, TYPE_SIZE, TYPE_FLAGS, TYPE_DICT = 24, 32, 168, 264
TYPE_DICT_OFFSET, TYPE_BASES, TYPE_MRO, TYPE_SUBCLASSES = 288, 336, 344, 360
TYPE_QUALNAME = offset_of(_Class.Inner, _Class.Inner.__qualname__)
TYPE_SHARED_KEYS = TYPE_QUALNAME + 8
INLINE_VALUES, MANAGED_DICT, HEAP_TYPE = 1 << 2, 1 << 4, 1 << 9

ASCII_HEADER = sys.getsizeof("") - 1
TEXT_HEADER = ASCII_HEADER + (16 if VERSION >= (3, 12) else 24)
BYTES_HEADER = bytes.__basicsize__ - 1
TUPLE_HEADER = tuple.__basicsize__
