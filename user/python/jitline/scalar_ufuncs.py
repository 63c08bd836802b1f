"""Keeps the lines of NumPy calls on scalars, such as `np.exp(x)`.

Numba compiles each as a loop of one trip. LLVM moves the work out of that loop and
forgets its line, so the time would go to a neighbour. Leaving the loop out changes the
machine code, and so can printing and parsing a module; so the location is put back
where it was. llvmlite has no call for that, but it is one pointer in the instruction,
to a node that lives as long as LLVM does. Its offset is found, and proved, on a sample.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

_WORD = ctypes.sizeof(ctypes.c_void_p)
_SEARCHED_WORDS = 8  # No instruction is smaller.
_MOVED_PAST_LOOP = ".le"  # what LLVM adds to the name

_SAMPLE = """
define i32 @sample(i32 %x) !dbg !2 {
  %first = add i32 %x, 1, !dbg !3
  %second = add i32 %x, 2, !dbg !3
  %other = add i32 %x, 3, !dbg !4
  %bare = add i32 %x, 4
  ret i32 %x
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!5}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "sample", directory: "")
!2 = distinct !DISubprogram(name: "sample", unit: !0, spFlags: DISPFlagDefinition)
!3 = !DILocation(line: 1, scope: !2)
!4 = !DILocation(line: 2, scope: !2)
!5 = !{i32 2, !"Debug Info Version", i32 3}
"""


def _is_one_trip_test(instruction: Any) -> bool:
    if not isinstance(instruction, ir.ICMPInstr):
        return False
    index, count = instruction.operands
    is_one = isinstance(count, ir.Constant) and count.constant == 1
    return is_one and isinstance(index, ir.PhiInstr) and index.name.startswith("loop.index")


def find(module: Any) -> dict[str, set[str]]:
    """By function, the instructions in the one-trip loops of a module of llvmlite IR."""
    found: dict[str, set[str]] = {}
    for function in module.functions:
        for block in function.blocks:
            branch = block.terminator
            if isinstance(branch, ir.ConditionalBranch) and _is_one_trip_test(branch.operands[0]):
                body = branch.operands[1].instructions
                found.setdefault(function.name, set()).update(each.name for each in body)
    return found


def _word(instruction: Any, offset: int) -> ctypes.c_void_p:
    address = ctypes.cast(instruction._ptr, ctypes.c_void_p).value
    assert address
    return ctypes.c_void_p.from_address(address + offset)


@lru_cache(maxsize=None)
def _location_offset() -> int:
    module = llvm.parse_assembly(_SAMPLE)
    (block,) = module.get_function("sample").blocks
    first, second, other, bare, _ = block.instructions
    for offset in range(0, _SEARCHED_WORDS * _WORD, _WORD):
        one, same, two, none = (_word(each, offset) for each in (first, second, other, bare))
        if one.value and two.value and one.value == same.value != two.value and not none.value:
            none.value = two.value
            proved = str(bare).partition("!dbg")[2] == str(other).partition("!dbg")[2] != ""
            none.value = None
            if proved:
                return offset
    raise RuntimeError("this LLVM keeps an instruction's location in an unknown place")


def _locations(
    module: Any, names: dict[str, set[str]]
) -> Iterator[tuple[tuple[str, str], ctypes.c_void_p]]:
    for function in module.functions if names else ():
        wanted = names.get(function.name)
        for block in function.blocks if wanted else ():
            for instruction in block.instructions:
                name = instruction.name.partition(_MOVED_PAST_LOOP)[0]
                if wanted and name in wanted:
                    yield (function.name, name), _word(instruction, _location_offset())


class Locations:
    """Where the instructions that `find()` named are, before passes run on a parsed module."""

    def __init__(self, module: Any, names: dict[str, set[str]]) -> None:
        self._module = module
        self._names = names
        self._saved = {key: location.value for key, location in _locations(module, names)}

    def restore(self) -> None:
        """Goes by name, because the passes free instructions and hand their names on."""
        for key, location in _locations(self._module, self._names):
            location.value = self._saved.get(key) or location.value
