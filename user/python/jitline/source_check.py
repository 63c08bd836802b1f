"""Finds the text that a code object was compiled from, and says whether it still is."""

from __future__ import annotations

import ast
import itertools
import os
import stat
import sys
import types
import warnings
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_LARGEST_SOURCE = 16 << 20
_PICKLED_FILE = "<dynamic-code>"  # see user/code/cpython/code.h
NOT_THE_SOURCE = -1

# Where the program has been, and so what a relative name may be relative to.
directories = [os.environ.get("PWD", ""), *sys.path[:1]]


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


def _read_file(path: str) -> bytes | None:
    """A path may lead into a zip archive."""
    archive = path
    while archive != os.path.dirname(archive) and not os.path.lexists(archive):
        archive = os.path.dirname(archive)
    try:
        if not os.path.isabs(path) or not stat.S_ISREG(os.stat(archive).st_mode):
            return None
        if archive == path:
            with open(path, "rb") as file:
                return file.read(_LARGEST_SOURCE)
        import zipfile

        with zipfile.ZipFile(archive) as members, members.open(path[len(archive) + 1 :]) as member:
            return member.read(_LARGEST_SOURCE)
    except Exception:  # An archive can be damaged in many ways.
        return None


def _read_cell(path: str) -> bytes | None:
    """Text that is in no file, as user/code/cpython/modules.c reads it."""
    entry = getattr(sys.modules.get("linecache"), "cache", {}).get(path, ())
    if len(entry) < 3 or entry[1] is not None:
        return None
    lines = (line if line.endswith("\n") else line + "\n" for line in entry[2])
    return "".join(lines).encode(errors="replace")


@lru_cache(maxsize=64)
def _functions(text: bytes, optimize: int, in_turn: bool) -> list[types.CodeType]:
    """A notebook compiles a cell's statements in turn, which changes how methods are called."""
    options: Any = {"flags": ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, "optimize": optimize}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            parts = [ast.Module([it], []) for it in ast.parse(text).body] if in_turn else [text]
            modules = [compile(it, "", "exec", dont_inherit=True, **options) for it in parts]
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [code for module in modules for code in _nested(module)]


def compiled_at(text: bytes, first_line: int) -> Iterator[types.CodeType]:
    """What starts at that line of `text`, in each way that it may have been compiled."""
    for in_turn, optimize in itertools.product((False, True), range(3)):
        for code in _functions(text, optimize, in_turn):
            if code.co_firstlineno == first_line:
                yield code


def checksum(path: str, codes: list[types.CodeType]) -> int:
    """The CRC-32 of the text at `path` if it compiles to each of `codes`, or NOT_THE_SOURCE."""
    for read in (_read_file, _read_cell):
        text = read(path)
        if text is not None and all(
            essence(code) in map(essence, compiled_at(text, code.co_firstlineno)) for code in codes
        ):
            return zlib.crc32(text)
    return NOT_THE_SOURCE


def default_path(name: str) -> str:
    """What a code object's name for its file stands for, if nothing says otherwise."""
    return name if name.startswith("<") and name.endswith(">") else os.path.abspath(name)


def locate(code: types.CodeType, module_file: object) -> str:
    """The path of the code's source. `module_file` is what its globals have as `__file__`."""
    name = code.co_filename
    own = module_file if isinstance(module_file, str) else ""
    guesses = [own] if name == _PICKLED_FILE else []
    if not name.startswith(("/", "<")):
        guesses = [os.path.join(it, name) for it in (os.path.dirname(own), *directories, "")]
        guesses.insert(0, own if own.endswith("/" + name) else "")
    paths = (os.path.abspath(it) for it in guesses if it)
    return next((it for it in paths if checksum(it, [code]) != NOT_THE_SOURCE), default_path(name))


def path_checksum(path: str) -> int:
    """Names a file in ASCII, whatever bytes its path has."""
    return zlib.crc32(os.fsencode(path))
