"""Decides which source line each statement of Numba's IR belongs to.

Most statements know. Those that Numba generated, or inlined from its own library, name
one of its files or `<string>`, and belong to the user's line that caused them.
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from typing import Any

import numba
from numba.core import ir

from . import source_check
from .dwarf import Place

GENERATED_FILE = "<string>"
_NUMBA_DIRECTORY = os.path.dirname(os.path.abspath(numba.__file__)) + os.sep

# By id(), as equal locations may come from different calls. Numba's objects are left
# untouched, because some of them are pickled into the machine code's constants.
_call_sites: dict[int, tuple[weakref.ref[Any], Any]] = {}

# What each name that code has for its file stands for.
paths: dict[str, str] = {}


def _absolute(file: str) -> str:
    if file not in paths:
        paths[file] = source_check.default_path(file)
    return paths[file]


def place_at(file: str, line: int | None) -> Place:
    return Place(_absolute(file), max(line or 0, 0))


def is_numbas(file: str) -> bool:
    return _absolute(file).startswith(_NUMBA_DIRECTORY)


def statements(blocks: dict[int, Any]) -> Iterator[Any]:
    """Every statement, with those inside parallel loops."""
    for block in blocks.values():
        for statement in block.body:
            yield statement
            if hasattr(statement, "loop_body"):
                yield from statements({0: statement.init_block})
                yield from statements(statement.loop_body)


def record_inlining(blocks: dict[int, Any], call: Any) -> None:
    """Notes that the library code that is new in `blocks` came from the location `call`."""
    call = _call_site(call)
    for statement in statements(blocks):
        key = id(statement.loc)
        if key not in _call_sites and is_numbas(statement.loc.filename):

            def forget(_: object, key: int = key, sites: dict[int, Any] = _call_sites) -> None:
                sites.pop(key, None)

            _call_sites[key] = (weakref.ref(statement.loc, forget), call)


def _call_site(loc: Any) -> Any:
    return _call_sites[id(loc)][1] if id(loc) in _call_sites else loc


class Places:
    """The lines of one function's statements."""

    def __init__(self, start: Place, string_locs: set[int] | None = None) -> None:
        """`string_locs` holds the id() of each `<string>` location that is the user's.

        It is needed where generated code surrounds code from `python -c` or exec().
        """
        self._start = start
        self._in_numba = is_numbas(start.file)
        self._string_locs = string_locs
        self._inherited: dict[int, Place] = {}

    def own(self, loc: Any) -> Place | None:
        """The line that `loc` stands for, if it is one that the reader would know."""
        if not self._in_numba:
            loc = _call_site(loc)
        place = place_at(loc.filename, loc.line)
        if place.line == 0 or place.file == "unknown location":
            return None
        if place.file == GENERATED_FILE:
            known = self._string_locs is None or id(loc) in self._string_locs
            return place if known and self._start.file == GENERATED_FILE else None
        return place if self._in_numba or not is_numbas(place.file) else None

    def inherit_along_control_flow(self, blocks: dict[int, Any]) -> None:
        """Gives statements with no line the last one before them.

        Inlining numbers blocks out of order, so "before" has to follow the jumps.
        """
        pending = [(min(blocks), self._start)]
        seen = set()
        for label, place in pending:
            if label in seen or label not in blocks:
                continue
            seen.add(label)
            for statement in blocks[label].body:
                place = self.own(statement.loc) or place
                self._inherited[id(statement)] = place
            pending.extend((target, place) for target in blocks[label].terminator.get_targets())

    def of(self, statement: Any) -> Place | None:
        return self.own(statement.loc) or self._inherited.get(id(statement))

    def of_uses(self, blocks: dict[int, Any], argument: str) -> set[Place]:
        """The lines that read an argument."""
        found = {
            self.of(statement)
            for statement in statements(blocks)
            if not (isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Arg))
            and not isinstance(statement, ir.Del)
            and not hasattr(statement, "loop_body")  # Its own statements come next.
            and any(variable.name == argument for variable in statement.list_vars())
        }
        return {place for place in found if place}
