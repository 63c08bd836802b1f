"""`%%jitline` for a cell and `%jitline` for a statement."""

from __future__ import annotations

import base64
import html
import importlib
import importlib.util
import os
import re
import shlex
from collections.abc import Sequence
from typing import Any

from . import program
from .recording import Profile
from .region import profile, turn_on_line_tables

_OPTION = re.compile(r"\s*(--(\w|\s|$)|-[hop](\s|$))")  # `-x + 1` is a statement
_WORD = re.compile(r"""\s*(?:[^\s'"\\]|\\.|'[^']*'|"(?:\\.|[^"\\])*")+""")


def _take_word(line: str) -> tuple[str, str]:
    """The first word, as a shell would read it, and the rest as it was written."""
    found = _WORD.match(line)
    if not found or line[found.end() : found.end() + 1].strip():
        raise program.Error("an option lacks its value, or a quote is not closed")
    return os.path.expanduser(shlex.split(found[0])[0]), line[found.end() :]


def _is_complete(option: str) -> bool:
    """Asks `jitline report`: an option that needs a value takes `--help` for it, and then fails."""
    try:
        program.output("report", option, "--help", f"{os.devnull}/none")
    except program.Error:
        return False
    return True


def split_options(line: str) -> tuple[list[str], str]:
    """The options of `jitline report` that start the line, and what follows them."""
    options = []
    while _OPTION.match(line):
        option, line = _take_word(line)
        if option == "--":
            break
        options.append(option)
        if "=" not in option and not _is_complete(option):
            if not line.strip():
                program.output("report", option)  # which says that it is unknown, or needs a value
            value, line = _take_word(line)
            options.append(value)
    if options:
        program.output("report", *options, "--help")  # fails now, and not after a long cell
    return options, line.strip()


def _image(svg: bytes) -> str:
    # As an image, the graph can run no script and cannot restyle the notebook.
    return (
        '<img alt="flame graph" style="max-width:100%" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'
    )


class InlineReport:
    """What a magic shows: the report, and a flame graph where pictures can be shown."""

    def __init__(self, recording: Profile, options: Sequence[str] = ()) -> None:
        self.profile = recording
        self._options = options
        try:
            self._output = self._report()
        except program.Error as error:  # the recording is worth keeping
            self._output = f"jitline: {error}".encode()

    def _report(self, format: str | None = None) -> bytes:
        instead = [f"--format={format}", "--output=-"] if format else []
        return program.output("report", *self._options, *instead, str(self.profile.path))

    def _is(self, start: bytes) -> bool:
        return self._output.startswith(start)

    def __repr__(self) -> str:
        if not self._output or self._is(b"<"):  # it went to a file, or is not for a terminal
            return self._report("text").decode()
        try:
            return self._output.decode()
        except UnicodeDecodeError:
            return "That format is not text. Write it to a file with -o FILE."

    def _repr_html_(self) -> str | None:
        if self._is(b"jitline: "):
            return None
        if self._is(b"<?xml"):
            return _image(self._output)
        if self._is(b"<!doctype html"):
            page = html.escape(self._output.decode())
            size = "width:100%;height:48em;border:0"
            return f'<iframe sandbox="allow-scripts" style="{size}" srcdoc="{page}"></iframe>'
        return f"<pre>{html.escape(repr(self))}</pre>{_image(self._report('svg'))}"


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext jitline`."""
    usage_error = importlib.import_module("IPython.core.error").UsageError

    def jitline(line: str, cell: str | None = None) -> InlineReport | None:
        """Profiles a statement (`%jitline [OPTIONS] work()`) or a cell (`%%jitline [OPTIONS]`).

        The options are those of `jitline report`, which `%jitline --help` lists.
        Afterwards, `_.profile` is the recording: `_.profile.save("work.jitline")` keeps it.
        """
        try:
            options, statement = split_options(line)
        except program.Error as error:
            raise usage_error(str(error)) from None
        if {"-h", "--help"} & set(options):
            print(program.output("report", "--help").decode(), end="")
            return None
        if (cell is None) != bool(statement):
            raise usage_error(
                "write `%jitline [OPTIONS] STATEMENT`, or `%%jitline [OPTIONS]` above a cell"
            )
        source = shell.transform_cell(statement if cell is None else cell)
        # Registering the text gives it a file name, by which its functions find their source.
        code = shell.compile(source, shell.compile.cache(source, shell.execution_count), "exec")
        with profile() as recording:
            exec(code, shell.user_global_ns, shell.user_ns)
        return InlineReport(recording, options)

    if importlib.util.find_spec("numba"):
        importlib.import_module("numba")
        turn_on_line_tables()
    shell.register_magic_function(jitline, "line_cell")
