"""Fixtures for the tests of line recovery."""

import pytest
from support import PYPI_PYTHON

from .programs import Program


@pytest.fixture
def program(tmp_path):
    return Program(PYPI_PYTHON, tmp_path)
