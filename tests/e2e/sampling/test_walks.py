"""What makes a sample cheap does not make it wrong, and one that is costly is accounted for."""

from pathlib import Path

import pytest
from support import PYPI_PYTHON, recording, run, started

WORKLOADS = Path(__file__).with_name("workloads")


def test_outer_frames_that_change_beneath_equal_inner_ones_are_not_reused(build, tmp_path):
    profile = run(tmp_path, build(WORKLOADS / "two_roads.c"))
    for side in "left", "right":
        whole = profile.samples_with("main", f"go_{side}", *["road"] * 31, f"{side}_end")
        assert whole == profile.samples_with(f"{side}_end") > 250


def test_periods_that_go_by_during_a_slow_sample_count_as_lost(tmp_path):
    with (
        started(PYPI_PYTHON, WORKLOADS / "abyss.py") as target,
        recording(tmp_path, target, ["-F", 10000]) as profile,
    ):
        target.tell()
        periods = 10000 * float(target.read_line())
    totals = profile["totals"]
    assert totals["samples"] + totals["lost_samples"] == pytest.approx(periods, rel=0.1)
    if totals["samples"] < 0.9 * periods:
        assert {"samples_skipped", "samples_lost"} & profile.note_codes
