"""Fixtures for the tests of line recovery's sandbox."""

import os
import tempfile
from pathlib import Path

import pytest
from support import DEBIAN_PYTHON, started

from .driver import WAIT


@pytest.fixture
def shared():
    """A directory that any user can enter, which pytest's are not."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


@pytest.fixture(scope="module")
def target():
    """Root's, so that no file permission does a guard's work."""
    with started(DEBIAN_PYTHON, "-c", WAIT) as process:
        yield process
