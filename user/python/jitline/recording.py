"""A recording, read through the C program's reports."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from . import program

Row = TypeVar("Row", "Line", "Function")
_APPLICATION_ID = slice(68, 72)  # in SQLite's header


@dataclasses.dataclass(frozen=True)
class Line:
    """The seconds and bytes charged to one source line. What was not measured is None."""

    file: str
    line: int
    function: str
    signature: str | None
    kind: str
    source: str | None
    user_s: float
    sys_s: float | None
    wait_s: float | None
    total_s: float  # CPU time with all that it called
    peak_bytes: int | None  # of memory, held at its process's peak
    kept_bytes: int | None  # and at the end
    growth_bytes_per_s: float | None  # None unless it grows steadily


@dataclasses.dataclass(frozen=True)
class Function:
    """The seconds and bytes charged to one function. What was not measured is None."""

    name: str
    signature: str | None
    kind: str
    file: str | None
    user_s: float
    sys_s: float | None
    self_s: float
    total_s: float
    peak_bytes: int | None
    kept_bytes: int | None


def _rows(kind: type[Row], rows: list[dict[str, Any]]) -> list[Row]:
    names = [field.name for field in dataclasses.fields(kind)]
    return [kind(**{name: row[name] for name in names}) for row in rows]


def _is_replaceable(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with open(path, "rb") as file:
        header = file.read(_APPLICATION_ID.stop)
    return not header or header[_APPLICATION_ID] == b"JITL"


class Profile:
    """A recording. `load()` and `profile()` make one."""

    def __init__(self, path: str | os.PathLike[str], mine: str | Iterable[str] = ()) -> None:
        self._path = Path(path).absolute()
        self._mine = [mine] if isinstance(mine, str) else list(mine)

    @property
    def path(self) -> Path:
        """The recording's file."""
        return self._path

    @functools.cached_property
    def data(self) -> dict[str, Any]:
        """All of `jitline report --format json`."""
        data: dict[str, Any] = json.loads(self.export("json"))
        return data

    @property
    def lines(self) -> list[Line]:
        """The lines, most CPU time first."""
        return _rows(Line, self.data["lines"])

    @property
    def functions(self) -> list[Function]:
        """The functions, most CPU time first."""
        return _rows(Function, self.data["functions"])

    def report(self, view: str = "summary", **filters: object) -> str:
        """A view as text. Filters are `jitline report`'s, such as `function="*.dither"`."""
        return self.export("text", view=view, **filters).decode()

    def export(self, format: str, **options: object) -> bytes:
        """The recording in one of `jitline report`'s formats, such as "html" or "pprof"."""
        flags = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, given in [("mine", self._mine), *options.items()]
            for value in (given if isinstance(given, (list, tuple)) else [given])
            if value is not None and value is not False
        ]
        return program.output("report", f"--format={format}", *flags, str(self.path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Copies the recording to `path`, whole or not at all, for only its owner to read.

        Raises `jitline.Error` rather than replace a file that is not a recording.
        """
        if os.path.lexists(path) and not _is_replaceable(Path(path)):
            raise program.Error(f"{path} is not a jitline recording. Save under another name.")
        descriptor, partial = tempfile.mkstemp(dir=Path(path).absolute().parent, prefix=".jitline-")
        try:
            with open(descriptor, "wb") as copy, open(self.path, "rb") as original:
                shutil.copyfileobj(original, copy)
                copy.flush()
                os.fsync(descriptor)
            os.replace(partial, path)
        except BaseException:
            os.unlink(partial)
            raise


def load(path: str | os.PathLike[str], *, mine: str | Iterable[str] = ()) -> Profile:
    """Reads a recording. Raises `jitline.Error` if it is missing or is not one.

    `mine` names packages, paths or binaries that count as your own code, as `--mine` does.
    """
    profile = Profile(path, mine)
    _ = profile.data
    return profile
