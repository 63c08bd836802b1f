"""Runs the builds that the tests of installing need."""

import os

from support import JITLINE, ROOT, Process

BUILD_PATIENCE_S = 1500  # for compiling everything on a loaded machine


def build_with(*command, **options):
    with Process(command, **options) as process:
        _, errors = process.communicate(timeout=BUILD_PATIENCE_S)
    assert process.returncode == 0, errors.decode()[-4000:]


def make(*arguments):
    """The program under test stays as it is, whatever flags built it."""
    build = os.path.relpath(JITLINE.parent, ROOT)
    build_with("make", "-C", ROOT, f"BUILD={build}", f"--assume-old={build}/jitline", *arguments)
