"""`%%jitline` for a cell and `%jitline` for a statement."""

from __future__ import annotations

import base64
import html
import importlib
import importlib.util
from typing import Any

from .recording import Profile
from .region import profile, turn_on_line_tables


class InlineReport:
    """What a magic shows: annotated source, and a flame graph where pictures can be shown."""

    def __init__(self, recording: Profile) -> None:
        self.profile = recording

    def __repr__(self) -> str:
        return self.profile.report()

    def _repr_html_(self) -> str:
        # As an image, the graph can run no script and cannot restyle the notebook.
        graph = base64.b64encode(self.profile.export("svg")).decode()
        return (
            f"<pre>{html.escape(repr(self))}</pre>"
            '<img alt="flame graph" style="max-width:100%" '
            f'src="data:image/svg+xml;base64,{graph}">'
        )


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext jitline`."""

    def jitline(line: str, cell: str | None = None) -> InlineReport:
        """Profiles a statement (`%jitline work()`) or a cell (`%%jitline`).

        Afterwards, `_.profile` is the recording: `_.profile.save("work.jitline")` keeps it.
        """
        if (cell is None) != bool(line.strip()):
            errors = importlib.import_module("IPython.core.error")
            raise errors.UsageError(
                "write `%jitline STATEMENT`, or `%%jitline` on a line of its own"
            )
        source = shell.transform_cell(line if cell is None else cell)
        # Registering the text gives it a file name, by which its functions find their source.
        code = shell.compile(source, shell.compile.cache(source, shell.execution_count), "exec")
        with profile() as recording:
            exec(code, shell.user_global_ns, shell.user_ns)
        return InlineReport(recording)

    if importlib.util.find_spec("numba"):
        importlib.import_module("numba")
        turn_on_line_tables()
    shell.register_magic_function(jitline, "line_cell")
