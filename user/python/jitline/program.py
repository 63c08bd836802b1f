"""Finds and runs the C program, which does all the work."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path


class Error(RuntimeError):
    """The program failed. The message is its own: what failed, why, and what to do."""


def locate() -> str:
    """The program that came with this package: in the wheel, or in the same checkout or prefix."""
    package = Path(__file__).resolve().parent
    places = [
        package / "native/bin/jitline",
        package / "../../../build/jitline",
        package / "../../../../bin/jitline",
    ]
    for place in places:
        if os.access(place, os.X_OK):
            return str(place.resolve())
    found = shutil.which("jitline")
    if not found:
        raise Error("the jitline program was not found. Build it with `make`, or put it on PATH.")
    return found


def failure(stderr: bytes) -> Error:
    text = stderr.decode(errors="replace").strip()
    prefix = "jitline: "
    return Error(text[len(prefix) :] if text.startswith(prefix) else text or "jitline failed")


def output(*arguments: str) -> bytes:
    result = subprocess.run([locate(), *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode != 0:
        raise failure(result.stderr)
    return result.stdout
