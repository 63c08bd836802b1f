"""How near a profile must come to what a CPU clock measured."""

import pytest


def about(seconds):
    """For some hundred samples or more. A timer's samples are evenly spread, so they err little."""
    return pytest.approx(seconds, rel=0.15)


def nearly_all_of(seconds):
    """For the one hot line of a loop that was timed whole. The rest of it takes up to a tenth."""
    return pytest.approx(seconds, rel=0.2)
