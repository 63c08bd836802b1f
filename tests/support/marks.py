"""Sends some cases of a test to `make test-matrix`."""

import pytest


def matrix(*cases):
    """Parameters, marked. A tuple is one case of a test that takes several arguments."""
    rows = (case if isinstance(case, tuple) else (case,) for case in cases)
    return [pytest.param(*row, marks=pytest.mark.matrix) for row in rows]
