"""Writes the debug metadata of a line table into a module of llvmlite IR.

Numba's own DIBuilder is not used: it describes variables, knows one file per function,
and in some versions forbids inlining.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from llvmlite import ir

_UNITS = "llvm.dbg.cu"
_PRODUCER = "jitline"
_WARN_ON_MISMATCH = 2


class Place(NamedTuple):
    """A line of a file, whose name is absolute or a pseudo-file such as `<stdin>`."""

    file: str
    line: int


class Subprogram(NamedTuple):
    """What DWARF says of a function."""

    symbol: str
    name: str
    start: Place
    first_line: int = 0  # of the whole function, if this is a piece of one


def _string(text: str) -> Any:
    # Escaped here because llvmlite cannot encode a path that is not valid UTF-8.
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02x}"
        for byte in os.fsencode(text)
    )
    return ir.DIToken(f'"{escaped}"')


class LineTable:
    """The compile unit of one module."""

    def __init__(self, module: Any, file: str) -> None:
        self._module = module
        self._files: dict[str, Any] = {}
        self._scopes: dict[tuple[Subprogram, str], Any] = {}
        self._locations: dict[tuple[Subprogram, Place, int], Any] = {}
        self._type = module.add_debug_info("DISubroutineType", {"types": module.add_metadata([])})
        unit = {
            "language": ir.DIToken("DW_LANG_C_plus_plus"),
            "file": self._file(file),
            "producer": _PRODUCER,
            "runtimeVersion": 0,
            "isOptimized": True,
            # LineTablesOnly would leave out the linkage names of inlined functions.
            "emissionKind": ir.DIToken("FullDebug"),
        }
        self._unit = module.add_debug_info("DICompileUnit", unit, is_distinct=True)
        module.add_named_metadata(_UNITS, self._unit)
        int32 = ir.IntType(32)
        # The same as Numba's, so that the two kinds of module can be linked.
        for flag, value in (("Dwarf Version", 4), ("Debug Info Version", 3)):
            module.add_named_metadata(
                "llvm.module.flags", [int32(_WARN_ON_MISMATCH), flag, int32(value)]
            )

    def attach(self, function: Any, subprogram: Subprogram) -> None:
        """Says that the IR function is `subprogram`."""
        function.set_metadata("dbg", self._scope(subprogram, subprogram.start.file))

    def location(self, subprogram: Subprogram, place: Place, inlined_at: Any = None) -> Any:
        """The `!dbg` value for instructions at `place`, which may be in any file."""
        key = (subprogram, place, id(inlined_at))
        if key not in self._locations:
            fields = {"line": place.line, "column": 1, "scope": self._scope(subprogram, place.file)}
            if inlined_at is not None:
                fields["inlinedAt"] = inlined_at
            self._locations[key] = self._module.add_debug_info("DILocation", fields)
        return self._locations[key]

    def fill_gaps(self, function: Any, subprogram: Subprogram) -> None:
        """Gives each instruction without a location that of its neighbour in the block.

        Numba hides some reference counting from debuggers, and LLVM rejects a call
        that could be inlined but has no location.
        """
        start = self.location(subprogram, subprogram.start)
        for block in function.blocks:
            known = (each.metadata["dbg"] for each in block.instructions if "dbg" in each.metadata)
            location = next(known, start)
            for instruction in block.instructions:
                location = instruction.metadata.setdefault("dbg", location)

    def sign(self, stamps: Callable[[Iterable[str]], str]) -> None:
        """Adds what `stamps` says of the table's files to the name of its producer."""
        self._unit.operands = tuple(
            (key, _PRODUCER + stamps(self._files) if key == "producer" else value)
            for key, value in self._unit.operands
        )

    def _file(self, path: str) -> Any:
        if path not in self._files:
            fields = {"filename": _string(path), "directory": ""}
            self._files[path] = self._module.add_debug_info("DIFile", fields)
        return self._files[path]

    def _scope(self, subprogram: Subprogram, file: str) -> Any:
        key = (subprogram, file)
        if key not in self._scopes:
            if file == subprogram.start.file:
                self._scopes[key] = self._subprogram(subprogram)
            else:
                parent = self._scope(subprogram, subprogram.start.file)
                fields = {"scope": parent, "file": self._file(file), "discriminator": 0}
                self._scopes[key] = self._module.add_debug_info("DILexicalBlockFile", fields)
        return self._scopes[key]

    def _subprogram(self, subprogram: Subprogram) -> Any:
        file = self._file(subprogram.start.file)
        fields = {
            "name": _string(subprogram.name),
            "linkageName": _string(subprogram.symbol),
            "scope": file,
            "file": file,
            "line": subprogram.first_line or subprogram.start.line,
            "scopeLine": subprogram.start.line,
            "type": self._type,
            "isLocal": False,
            "isDefinition": True,
            "isOptimized": True,
            "unit": self._unit,
        }
        return self._module.add_debug_info("DISubprogram", fields, is_distinct=True)


def strip(module: Any) -> None:
    """Takes a line table, however incomplete, out of a module."""
    for function in module.functions:
        function.metadata.pop("dbg", None)
        function._clear_string_cache()
        for block in function.blocks:
            for instruction in block.instructions:
                instruction.metadata.pop("dbg", None)
                instruction._clear_string_cache()
    module.namedmetadata.pop(_UNITS, None)
    module.metadata[:] = [node for node in module.metadata if not isinstance(node, ir.DIValue)]
