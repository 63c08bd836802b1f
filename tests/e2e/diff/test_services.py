"""jitline diff, where the two sides do not do equal work."""

import re
import signal
import time
from pathlib import Path

import pytest
from support import EXAMPLES, PYPI_PYTHON, diff, jitline, marked_line, recording, run, started

SERVICE = Path(__file__).with_name("workloads") / "service.c"
STRETCHES = "--before", "..9", "--after", "9..12"
SUM = """\
import numpy as np
from numba import njit

@njit("float64({}, int64)", fastmath={})
def total(values, passes):
    result = 0.0
    for weight in range(passes):
        for i in range(len(values)):
            result += values[i] * weight
    return result

total(np.ones(1000), 1_000_000)
"""


def function(result, name):
    (row,) = (row for row in result["functions"] if row["name"] in (name, f"__main__.{name}"))
    return row


@pytest.fixture(scope="module")
def service(tmp_path_factory, build):
    """A recording of 12 s. After 9 s, `score` takes 20% longer.

    At the default rate the rest of the program has under 400 samples after that. Chance then
    raises it by a tenth now and again, which hides the change as `in step`.
    """
    with started(build(SERVICE)) as target:
        with recording(tmp_path_factory.mktemp("service"), target, ["-F", 4999]) as profile:
            time.sleep(9)
            target.send_signal(signal.SIGUSR1)
            time.sleep(3.1)
        return profile.path


def test_windows_of_different_length_are_compared_as_rates(service, tmp_path):
    short, long = tmp_path / "short.jitline", tmp_path / "long.jitline"
    jitline("trim", service, "--since", 3, "--until", 6, "-o", short)
    jitline("trim", service, "--until", 9, "-o", long)
    text = jitline("diff", short, long, "--fail-above", 5).stdout
    assert text.startswith("Comparing rates") and "No significant difference" in text
    totals = diff(short, long, "--basis", "total")
    assert totals["basis"] == "total"
    assert totals["totals"]["change_percent"] == pytest.approx(200, abs=50)
    jitline("diff", short, long, "--basis", "total", "--fail-above", 5, status=3)


def test_a_slowdown_between_two_stretches_is_found_on_its_line(service):
    result = diff(service, *STRETCHES)
    text = jitline("diff", service, *STRETCHES).stdout
    assert result["basis"] == "rate"
    score = function(result, "score")
    each = [score["before_per_call_s"], score["after_per_call_s"]]
    assert each == pytest.approx([0.0015, 0.0018], rel=0.12), text
    line = result["lines"][0]
    assert (line["line"], line["finding"]) == (marked_line(SERVICE, "score"), "changed"), text
    assert re.search(r"A call of score is 1\.\d× slower", text)


def test_stretches_that_make_no_sense_are_refused(service):
    for arguments, status, cause in (
        (["--before", "0..3"], 2, "both --before and --after"),
        (["--before", "3", "--after", "4..5"], 2, "'3' is not a stretch"),
        (["--before", "3..1", "--after", "4..5"], 2, "ends before it starts"),
        ([*STRETCHES, "--since", "1"], 2, "take the place of --since"),
        ([*STRETCHES, "--basis", "calls"], 2, "total or rate"),
        (["--before", "..3", "--after", "1h.."], 1, "holds nothing from 1h.."),
    ):
        assert cause in jitline("diff", service, *arguments, status=status).stderr


@pytest.mark.matrix
def test_the_examples_run_for_a_set_time_show_their_true_ratio(tmp_path_factory):
    slow, fast = (
        run(tmp_path_factory.mktemp("example"), PYPI_PYTHON, EXAMPLES / name, 3)
        for name in ("dither.py", "dither_fast.py")
    )
    truth = int(fast.result.stdout.split()[0]) / int(slow.result.stdout.split()[0])
    result = diff(slow.path, fast.path)
    row = function(result, "dither")
    assert row["before_per_call_s"] / row["after_per_call_s"] == pytest.approx(truth, rel=0.15)
    assert "unequal_work" in [note["code"] for note in result["notes"]]
    assert all(
        row["function"] == "__main__.dither" for row in result["lines"] if row["significant"]
    )
    text = jitline("diff", slow.path, fast.path, "--fail-above", 30).stdout
    assert text.startswith("Comparing totals")
    assert re.search(r"A call of dither is [\d.]+× faster \(-\d+%\)", text)


@pytest.mark.matrix
def test_a_function_is_followed_when_its_file_and_signature_both_change(tmp_path_factory):
    paths = []
    for name, edit in (("first.py", ("float64[:]", False)), ("second.py", ("float64[::1]", True))):
        directory = tmp_path_factory.mktemp("version")
        (directory / name).write_text(SUM.format(*edit))
        paths.append(run(directory, PYPI_PYTHON, name).path)
    row = function(diff(*paths), "total")
    assert row["significant"] and row["before_s"] > 2 * row["after_s"] > 0
    assert row["before_signature"] != row["signature"]
