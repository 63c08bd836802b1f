"""Stamps a line table with the text that it was made from, for user/capture/sources.c.

A file's age cannot tell: a table may come from Numba's cache, which outlives edits to a callee's
file, and an old file may have been moved into place.
"""

from __future__ import annotations

import os
import types
from collections.abc import Iterable
from typing import Any

from numba.core import targetconfig

from . import source_check
from .places import is_numbas

_codes: dict[str, list[types.CodeType]] = {}  # that the compilation under way has read, by file


def identify(original: Any, function: Any) -> Any:
    """Stands in for `FunctionIdentity.from_function`, which sees inlined functions too."""
    identity = original(function)
    if not targetconfig.ConfigStack():
        _codes.clear()
    code = identity.code
    # An array expression is compiled from a syntax tree, under its user's file name.
    if not code.co_name.startswith("__numba_") and not is_numbas(code.co_filename):
        known = _codes.setdefault(os.path.abspath(code.co_filename), [])
        if not any(code is each for each in known):
            known.append(code)
    return identity


def stamps(files: Iterable[str]) -> str:
    """Text to put in the table."""
    return "".join(
        f" jitline-source {source_check.path_checksum(file)} "
        f"{source_check.checksum(source_check.read(file), _codes[file])}"
        for file in files
        if file in _codes
    )
