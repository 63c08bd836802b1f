"""The sandbox's helper gets its share of a busy CPU."""

import contextlib
import os

import pytest
from support import cpu_seconds, family, started, wait_until

from .driver import DRIVER

pytestmark = pytest.mark.matrix


@pytest.mark.parametrize("sessions", [1, 12], ids=["one session", "many"])
def test_helper_gets_about_half_of_a_crowded_cpu(target, busy, sessions):
    """A twelfth would be its due. Its share is judged against what the crowd gets meanwhile."""
    pinned = ("taskset", "-c", max(os.sched_getaffinity(0)))
    crowd = ("sh", "-c", f'for _ in $(seq {12 // sessions}); do "$0" & done; wait', busy)
    spin = "print('ready', flush=True)\nwhile True: pass"
    with contextlib.ExitStack() as stack:
        shells = [stack.enter_context(started(*pinned, *crowd)) for _ in range(sessions)]
        driver = stack.enter_context(started(*pinned, DRIVER, target.pid, "-c", spin))
        helper = family(driver.pid)[-1]

        def seconds_once_it_has_used(goal):
            wait_until(lambda: cpu_seconds(helper) >= goal, "the helper has worked")
            others = (pid for shell in shells for pid in family(shell.pid))
            return cpu_seconds(helper), sum(map(cpu_seconds, others))

        before, after = seconds_once_it_has_used(0.5), seconds_once_it_has_used(2)
    own, others = (late - early for early, late in zip(before, after, strict=True))
    assert own / (own + others) == pytest.approx(0.575, abs=0.225)
