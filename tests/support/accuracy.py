"""How near a profile must come to what a CPU clock measured."""

import pytest


def about(seconds):
    """For some hundred samples or more. A timer's samples are evenly spread, so they err little."""
    return pytest.approx(seconds, rel=0.15)


def nearly_all_of(seconds):
    """For the one hot line of a loop that was timed whole: from 80% to 115% of it.

    The calls around the line, and interrupts, take up to a tenth.
    """
    return pytest.approx(0.975 * seconds, abs=0.175 * seconds)
