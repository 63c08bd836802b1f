"""Calls a second and time a call, held to the programs' own counts and clocks."""

import json
import re
from pathlib import Path

import pytest
from support import PYPI_PYTHON, Profile, cpu, jitline, recording, run, started
from support.marks import matrix

WORKLOADS = Path(__file__).with_name("workloads")
TIMED = WORKLOADS / "timed.py"
KEYS = "calls_per_s", "per_call_s"
# The figures are within 5%. The rest is room for a hypervisor's stalls, and a change of speed.
TOLERANCE = 0.12


def figures(profile, name):
    (row,) = profile.functions(name) or profile.functions(f"__main__.{name}")
    return {key: row[key] for key in KEYS}


def assert_true_to(profile, printed, **known_otherwise):
    """A program's CPU clock also counts the interrupts that strike it, which are no call's."""
    own_share = 1 - profile["totals"]["interrupt_s"] / cpu(profile["totals"])
    for name, counted in json.loads(printed).items():
        truth = counted | {"per_call_s": counted["per_call_s"] * own_share} | known_otherwise
        assert figures(profile, name) == pytest.approx(truth, rel=TOLERANCE), profile.report()


def timed(directory, *arguments, flags=()):
    return run(directory, PYPI_PYTHON, TIMED, *arguments, flags=flags)


@pytest.fixture(scope="module")
def native(build):
    return build(WORKLOADS / "native.c")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Two functions that take turns, with calls of 1 and 3 ms."""
    return timed(tmp_path_factory.mktemp("pair"), 3, "mixed", 1000, 3000)


def test_functions_that_take_turns_are_each_counted(pair):
    assert_true_to(pair, pair.result.stdout)


def test_the_summary_and_the_functions_view_give_the_figures(pair):
    expected = figures(pair, "step_1")
    heading = re.search(r"step_1\(int64\) .*   ([\d.]+) ms a call, ([\d.]+) calls/s", pair.report())
    table = pair.report("--view", "functions")
    row = re.search(r" ([\d.]+) +([\d.]+) ms +__main__.step_1\(", table)
    assert "calls/s   a call" in table and heading.groups() == row.groups()[::-1]
    shown = {"per_call_s": float(heading[1]) / 1000, "calls_per_s": float(heading[2])}
    assert shown == pytest.approx(expected, rel=0.01)


def test_a_filter_or_a_trim_keeps_the_figures(pair, tmp_path):
    expected = pytest.approx(figures(pair, "step_1"), rel=0.01)
    assert figures(pair.with_flags("--function", "*step_1"), "step_1") == expected
    jitline("trim", pair.path, "--function", "*step_1", "-o", tmp_path / "part.jitline")
    part = Profile(tmp_path / "part.jitline")
    assert figures(part, "step_1") == expected
    assert not part.functions("__main__.step_0")


def test_a_stretch_of_time_has_its_own_rate(tmp_path, native):
    """Calls are written down some time after they are made."""
    profile = run(tmp_path, native, 4, 500)
    stretch = "--since", 1, "--until", 3
    part = profile.with_flags(*stretch)
    expected = figures(part, "step")
    rate = part.seconds_in("step") / expected["per_call_s"] / part["totals"]["wall_s"]
    assert expected["calls_per_s"] == pytest.approx(rate, rel=0.02)
    assert_true_to(part, profile.result.stdout, calls_per_s=rate)
    jitline("trim", profile.path, *stretch, "-o", tmp_path / "part.jitline")
    assert figures(Profile(tmp_path / "part.jitline"), "step") == pytest.approx(expected)


@pytest.mark.parametrize(
    "arguments",
    [
        "3 mixed 100",
        *matrix("3 mixed 100000", "3 paced 2000", "3 threads 1000", "3 workers 1000"),
    ],
)
def test_a_launched_program_is_counted(tmp_path, arguments):
    profile = timed(tmp_path, *arguments.split())
    assert_true_to(profile, profile.result.stdout)


@pytest.mark.matrix
def test_more_functions_than_registers_take_turns(tmp_path):
    profile = timed(tmp_path, 4, "mixed", 2000, 4000, 6000, 7000, 8000, 9000)
    assert_true_to(profile, profile.result.stdout)


@pytest.mark.parametrize("microseconds", [10_000, *matrix(100)])
def test_a_running_program_is_counted(tmp_path, microseconds):
    with started(PYPI_PYTHON, TIMED, 0, "mixed", microseconds) as target:
        with recording(tmp_path, target, ["--no-recover-lines"]) as profile:
            target.tell()
            target.wait_for_cpu(3)
            target.tell()
            printed = target.read_line()
        assert_true_to(profile, printed)


@pytest.mark.parametrize("flags", ["-q", "--reduced"])
def test_a_native_function_is_counted_and_main_is_not(tmp_path, native, flags):
    profile = run(tmp_path, native, 2, 1000, flags=[flags])
    assert_true_to(profile, profile.result.stdout)
    assert figures(profile, "main") == dict.fromkeys(KEYS)


def test_a_loop_beside_the_start_of_its_function_is_not_slowed(tmp_path, build):
    profile = run(tmp_path, build(WORKLOADS / "native.c", "-DTIGHT"), 2, 1000)
    assert_true_to(profile, profile.result.stdout)


@pytest.mark.matrix
def test_a_small_recursive_function_is_not_slowed_by_its_wrappers_breakpoint(tmp_path):
    profile = timed(tmp_path, 3, "recursive", 2000)
    assert_true_to(profile, profile.result.stdout)


def test_calls_that_are_too_frequent_are_not_guessed(tmp_path, native):
    profile = run(tmp_path, native, 1, 5)
    assert figures(profile, "step") == dict.fromkeys(KEYS)
    assert re.search(r"step +\d+\.\d% +calls too brief to count", profile.report())


def test_calls_that_are_too_few_are_not_guessed(tmp_path, native):
    assert figures(run(tmp_path, native, 0.9, 500_000), "step") == dict.fromkeys(KEYS)


def test_no_calls_sets_no_breakpoint(tmp_path, native):
    profile = run(tmp_path, native, 1, 1000, flags=["--no-calls"])
    assert figures(profile, "step") == dict.fromkeys(KEYS)
    assert "a call" not in profile.report("--view", "functions")
