"""Stamps a line table with the text that it was made from, for user/capture/recorder/originals.c.

A file's age cannot tell: a table may come from Numba's cache, which outlives edits to a callee's
file, and an old file may have been moved into place.
"""

from __future__ import annotations

import types
from collections.abc import Iterable

from numba.core import targetconfig

from . import places, source_check

_codes: dict[str, list[types.CodeType]] = {}  # that the compilation under way has read, by file
_paths: dict[str, set[str]] = {}  # that each of their names for a file stands for


def meet(code: types.CodeType, module_file: object) -> None:
    """Numba is about to read this code, whose globals have that as `__file__`."""
    if not targetconfig.ConfigStack():
        _codes.clear()
        _paths.clear()
    # An array expression is compiled from a syntax tree, under its user's file name.
    if not code.co_name.startswith("__numba_") and not places.is_numbas(code.co_filename):
        path = source_check.locate(code, module_file)
        paths = _paths.setdefault(code.co_filename, set())
        paths.add(path)
        # Numba's IR has only the name, so one that stands for two files must stand for neither.
        places.paths[code.co_filename] = path if len(paths) == 1 else "<several files>"
        known = _codes.setdefault(path, [])
        if not any(code is each for each in known):
            known.append(code)


def stamps(files: Iterable[str]) -> str:
    """Text to put in the table."""
    return "".join(
        f" jitline-source {source_check.path_checksum(file)} "
        f"{source_check.checksum(file, _codes[file])}"
        for file in files
        if file in _codes
    )
