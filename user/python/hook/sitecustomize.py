"""Turns on Numba's line tables in a program that `jitline run` launched.

Every Python that the program starts imports this, so it must parse on Python 2 (hence
the quiet syntax and type comments), import next to nothing, and never print.
"""

import os
import sys

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

DIRECTORY = os.path.dirname(os.path.abspath(__file__))

try:
    STARTED_IN = os.getcwd()
except OSError:
    STARTED_IN = ""

# Not "jitline": the program may have that package installed.
PACKAGE = "_jitline_hook"


def leave_note(code, message):
    # type: (str, str) -> None
    line = code + "\t" + " ".join(message.split()) + "\n"
    try:
        notes = os.open(os.path.join(DIRECTORY, "notes"), os.O_WRONLY | os.O_APPEND)
        try:
            os.write(notes, line.encode("utf-8", "replace"))
        finally:
            os.close(notes)
    except OSError:
        pass  # The capture is over.


def wait_until_copied():
    # type: () -> None
    """Code from a warm cache gets its lines by recovery, which reads this process's memory."""
    import fcntl
    import time

    try:
        gate = os.open(DIRECTORY, os.O_RDONLY)
    except OSError:
        return  # The capture is over.
    for _ in range(500):
        try:
            fcntl.flock(gate, fcntl.LOCK_SH | fcntl.LOCK_NB)
            break
        except OSError as error:
            if not isinstance(error, BlockingIOError):
                break
            time.sleep(0.01)
    os.close(gate)


def turn_on_line_tables():
    # type: () -> None
    if PACKAGE in sys.modules:
        return
    try:
        if sys.hexversion < 0x03090000:
            raise RuntimeError("line tables need Python 3.9 or later")
        import atexit
        import importlib.util

        atexit.register(wait_until_copied)
        path = os.path.join(DIRECTORY, "jitline-package", "__init__.py")
        spec = importlib.util.spec_from_file_location(PACKAGE, path)  # type: Any
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[PACKAGE])
        importlib.import_module(PACKAGE + ".source_check").directories.append(STARTED_IN)
        importlib.import_module(PACKAGE + ".line_tables").install(leave_note)
        log = os.path.join(DIRECTORY, "compilations")
        importlib.import_module(PACKAGE + ".compile_log").install(log)
    except Exception as error:
        version = getattr(sys.modules.get("numba"), "__version__", "of unknown version")
        leave_note(
            "line_tables_failed",
            "Could not turn on line tables in Numba " + str(version) + " (" + repr(error) + "). "
            "The program ran unchanged, but its Numba code may have no lines. "
            "Use Numba 0.56 or later, or a newer jitline.",
        )


class NumbaLoader:
    """Stands in for Numba's loader until Numba is imported."""

    def __init__(self, loader, finder):
        # type: (Any, NumbaFinder) -> None
        self._loader = loader
        self._finder = finder

    def __getattr__(self, name):
        # type: (str) -> Any
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module):
        # type: (Any) -> None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        # A new list, as another thread may be part of the way through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self._finder]
        turn_on_line_tables()


class NumbaFinder:
    """Finds Numba where the other finders would, and nothing else."""

    def __init__(self):
        # type: () -> None
        self._searching = False

    def find_spec(self, name, path=None, target=None):
        # type: (str, Any, Any) -> Any
        if name != "numba" or self._searching:
            return None
        import importlib.util

        self._searching = True
        try:
            spec = importlib.util.find_spec(name)  # type: Any
        finally:
            self._searching = False
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = NumbaLoader(spec.loader, self)
        return spec


def main():
    # type: () -> None
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != DIRECTORY]
    sys.path_importer_cache.pop(DIRECTORY, None)

    if sys.hexversion >= 0x03040000:
        if "numba" in sys.modules:  # A .pth file came first.
            turn_on_line_tables()
        else:
            sys.meta_path.insert(0, NumbaFinder())

    # Hand over to the program's own sitecustomize. If it has none, `site` gets the
    # ImportError it expects. Python 2 empties a module that nothing refers to.
    this_module = sys.modules.pop("sitecustomize")  # noqa: F841
    __import__("sitecustomize")


if __name__ == "sitecustomize":
    main()
