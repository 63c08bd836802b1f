"""Greenlets share their thread's stack, but each has a root of its own."""

import json
from pathlib import Path

import pytest
from support import PYPI_PYTHON, run
from support.accuracy import about

GREENLETS = Path(__file__).with_name("workloads") / "greenlets.py"


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return run(tmp_path_factory.mktemp("greenlets"), PYPI_PYTHON, GREENLETS)


def test_a_greenlets_stack_is_whole_and_has_no_frame_of_its_starter(profile):
    assert profile.complete_share >= 0.98
    for name, seconds in json.loads(profile.result.stdout).items():
        assert profile.seconds_in(f"__main__.{name}") == about(seconds)
    served = [frames for frames, _ in profile.stacks if "__main__.spin" in frames]
    assert served
    for frames in served:
        assert "inner_bootstrap" in frames[0], frames
        assert next(name for name in frames if name.startswith("__main__.")) == "__main__.serve"


def test_greenlets_that_run_one_function_are_one_tree(profile):
    tree = profile.report("--view", "top-down", "--function", "spin")
    assert tree.count(" serve ") == tree.count(" heavy ") == tree.count(" light ") == 1, tree
    assert "greenlet::" not in tree


def test_a_switch_is_given_no_python_frames_of_either_side(profile):
    switches = [frames for frames, _ in profile.stacks if "slp_switch" in frames]
    assert switches
    assert all(frames[0] == "slp_switch" for frames in switches)


def test_a_greenlet_waits_on_its_own_line(profile):
    (row,) = profile.lines_at(GREENLETS, "nap")
    assert row["wait_s"] >= 0.15


def test_a_copied_stack_ends_at_the_greenlets_root_too(tmp_path):
    profile = run(tmp_path, PYPI_PYTHON, GREENLETS, flags=["--reduced"])
    inside = [frames for frames, _ in profile.stacks if "inner_bootstrap" in ";".join(frames)]
    assert inside
    assert all("inner_bootstrap" in frames[0] for frames in inside)
    assert profile.complete_share >= 0.95
