"""jitline recovers lines with this, as the -c of a target's interpreter. It reads stdin.

The package comes as its length on a line, then a path, a NUL, the text and a NUL for each file.
"""

from __future__ import annotations

import sys

if sys.path[0] == "":  # The target's directory may hold a file named like one of Python's.
    del sys.path[0]

import importlib.machinery
import os
import types

PACKAGE = "_jitline_recovery"


class Importer:
    def __init__(self, archive: bytes) -> None:
        fields = archive.split(b"\0")
        paths = (path.decode()[len("jitline") : -len(".py")] for path in fields[0::2])
        self._texts = dict(zip((PACKAGE + path.replace("/", ".") for path in paths), fields[1::2]))

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        for origin in (name, name + ".__init__"):
            if origin in self._texts:
                return importlib.machinery.ModuleSpec(
                    name,
                    self,  # type: ignore[arg-type]
                    origin=origin,
                    is_package=origin != name,
                )
        return None

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        origin = module.__spec__.origin  # type: ignore[union-attr]
        exec(compile(self._texts[str(origin)], f"<{origin}>", "exec"), vars(module))


def main() -> None:
    # Imports may read and print, so the conversation moves off the standard streams.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    archive = requests.read(int(requests.readline()))
    sys.meta_path.insert(0, Importer(archive))
    importlib.import_module(PACKAGE + ".recovery.service").serve(requests, replies)
    os._exit(0)


main()
