"""Profiles a block of the running program, by attaching `jitline record` to it."""

from __future__ import annotations

import ctypes
import mmap
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
import weakref
from pathlib import Path
from types import TracebackType

from . import program
from .recording import Profile

PR_SET_PTRACER = 0x59616D61

# The recorder counts only what lies between two times that we write to memory that it shares, so
# that our waiting for it is left out. This is its `struct marked_span`, before either has come.
UNMARKED_SPAN = b"\xff" * 16
START, END = 0, 1


def turn_on_line_tables() -> None:
    """Spares recovering the lines of what Numba compiles from now on. It changes no code."""
    if "numba" in sys.modules:
        try:
            from . import line_tables

            line_tables.install()
        except Exception as error:
            warnings.warn(f"jitline cannot turn on Numba's line tables: {error!r}", stacklevel=3)


def _allow_reading(pid: int) -> None:
    """Under Yama, a process may be read only by its ancestors and by one that it names."""
    unused = ctypes.c_ulong(0)
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(pid), unused, unused, unused)


def _remove(directory: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        shutil.rmtree(directory, ignore_errors=True)


class Region(Profile):
    """A context manager that profiles this process, and afterwards is the recording.

    The recording is a temporary file that goes with this object: `save()` keeps it.
    """

    def __init__(self, flags: list[str]) -> None:
        directory = tempfile.mkdtemp(prefix="jitline-region-")
        super().__init__(Path(directory, "profile.jitline"))
        self._flags = flags
        self._owner = os.getpid()
        self._recorder: subprocess.Popen[bytes] | None = None
        self._ended = False
        weakref.finalize(self, _remove, directory, self._owner)

    @property
    def path(self) -> Path:
        if not self._ended:
            raise program.Error("there is no recording until the `with` block has ended")
        return self._path

    def __enter__(self) -> Region:
        if self._recorder:
            raise program.Error("a region is profiled once. Call jitline.profile() again.")
        turn_on_line_tables()
        # The shell holds the recorder back until it may read us; it then says when it samples.
        command = ["/bin/sh", "-c", 'read go && exec "$@"', "sh", program.locate(), "record"]
        command += ["-q", "--ready-fd=1", f"-p{self._owner}", f"-o{self._path}", *self._flags]
        errors_path, span_path = self._path.with_name("errors"), self._path.with_name("span")
        span_path.write_bytes(UNMARKED_SPAN)
        with open(errors_path, "wb") as errors, open(span_path, "r+b") as span:
            self._span = memoryview(mmap.mmap(span.fileno(), 0)).cast("Q")
            self._span[END] = self._span[END]  # so that the page fault comes now
            self._recorder = subprocess.Popen(
                [*command, f"--span-fd={span.fileno()}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                pass_fds=[span.fileno()],
                bufsize=0,
            )
        assert self._recorder.stdin and self._recorder.stdout
        try:
            _allow_reading(self._recorder.pid)
            self._recorder.stdin.write(b"\n")
            started = self._recorder.stdout.read(1)
        except BaseException:
            self._stop()
            raise
        if not started:
            raise self._stop() or program.Error("the capture was ended before it began")
        self._span[START] = time.monotonic_ns()
        return self

    def _stop(self) -> program.Error | None:
        assert self._recorder
        with self._recorder:  # closes its pipes, and waits
            self._recorder.send_signal(signal.SIGINT)  # SIGTERM would skip line recovery
        self._span.release()
        if self._recorder.returncode == 0:
            return None
        return program.failure(self._path.with_name("errors").read_bytes())

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if os.getpid() != self._owner:
            return
        self._span[END] = time.monotonic_ns()
        failure = self._stop()
        if failure and exception is None:
            raise failure
        if not failure:  # The block's own exception matters more, and is not replaced.
            self._ended = True


def profile(
    *,
    hz: int | None = None,
    waits: bool = True,
    calls: bool = True,
    memory: bool = True,
    recover_lines: bool = True,
    explain: bool = True,
    sudo: bool = True,
) -> Region:
    """Profiles every thread and child of this process for the length of a `with` block.

    With `sudo` false, or where sudo is not to be had, it uses reduced mode. Entering the block
    raises `jitline.Error` if nothing can be sampled.
    """
    switches = {
        "--no-waits": not waits,
        "--no-calls": not calls,
        "--no-memory": not memory,
        "--no-recover-lines": not recover_lines,
        "--no-explain": not explain,
        "--no-sudo": not sudo,
    }
    flags = [flag for flag, wanted in switches.items() if wanted]
    return Region(flags if hz is None else [*flags, f"--frequency={hz}"])
