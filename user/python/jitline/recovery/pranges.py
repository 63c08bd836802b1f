"""Finds the `prange` loops of copied functions that were compiled without `parallel=True`.

It reads their bytecode and the values of their globals, and so needs neither Numba nor a file.
"""

from __future__ import annotations

import dis
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import source_check
from .copier import Recipe, reachable


class SerialLoop(NamedTuple):
    function: str
    file: str
    lines: range


def _option_names(dispatcher: Recipe) -> list[Any]:
    """Those that its decorator was given."""
    options = dispatcher.parts[2][0]
    return [name for name, _ in options.parts[0]] if getattr(options, "kind", "") == "dict" else []


def _is_prange(value: Any, attribute: str | None) -> bool:
    if not isinstance(value, Recipe) or value.kind != "named":
        return False
    module, name = value.parts
    return module.partition(".")[0] == "numba" and (name or attribute) == "prange"


def _loops(code: types.CodeType, values: dict[str, Any]) -> Iterator[range]:
    """The lines of each loop that goes over a call of `prange`."""
    instructions = list(dis.get_instructions(code))
    starts = [(offset, line) for offset, line in dis.findlinestarts(code) if line]
    called = None
    for this, following in zip(instructions, instructions[1:]):
        if this.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            attribute = following.argval if following.opname.startswith("LOAD_") else None
            called = this.offset if _is_prange(values.get(this.argval), attribute) else called
        elif this.opname == "FOR_ITER" and called is not None:
            first = [line for offset, line in starts if offset <= called][-1]
            inside = [line for offset, line in starts if this.offset < offset < this.argval]
            yield range(first, max(inside, default=first) + 1)
            called = None


def serial_loops(root: Any) -> Iterator[SerialLoop]:
    """Those of all that `root` leads to. To write `parallel=False` is to mean it."""
    for dispatcher in reachable(root):
        if dispatcher.kind != "dispatcher" or "parallel" in _option_names(dispatcher):
            continue
        if (function := dispatcher.parts[1]).kind == "function":
            code, _, _, values, closed = function.parts
            file = source_check.locate(code, values["__file__"])
            for lines in _loops(code, {**values, **dict(zip(code.co_freevars, closed))}):
                yield SerialLoop(code.co_name, file, lines)
