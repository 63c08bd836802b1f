"""One capture accounts for a whole program: compiling, Numba, Python, NumPy and sleep."""

import json
from pathlib import Path

import pytest
from support import cpu, run

WORKLOADS = Path(__file__).with_name("workloads")
PHASES = WORKLOADS / "phases.py"
CALLS = 10_000_000


@pytest.fixture(scope="module")
def profile(python, tmp_path_factory):
    return run(tmp_path_factory.mktemp("phases"), python, PHASES, CALLS)


def test_each_phase_is_within_five_points_of_its_own_clock_on_its_own_line(profile):
    truth = json.loads(profile.result.stdout)
    measured = {phase: profile.seconds_at(PHASES, phase) for phase in truth}
    measured["python"] += profile.seconds_at(PHASES, "python_head")
    measured["numba"] += profile.seconds_at(PHASES, "numba_head")
    measured["sleep"] = sum(row["waits"]["sleep"] for row in profile.lines_at(PHASES, "sleep"))
    assert measured == pytest.approx(truth, abs=0.05 * sum(truth.values()))


def test_each_phase_is_in_its_own_category(profile):
    truth = json.loads(profile.result.stdout)
    categories = {"compile": "compile", "python": "interpreter", "numpy": "native"}
    for phase, category in categories.items():
        only = profile.with_flags("--category", category)
        assert only.seconds_at(PHASES, phase) > 0.8 * profile.seconds_at(PHASES, phase) > 0
    assert profile["categories"]["numba"] > 0.8 * truth["numba"]


def test_compiling_is_one_row_under_the_line_that_triggered_it(profile):
    (line,) = profile.lines_at(PHASES, "compile")
    assert line["beneath"][0]["name"] == "compiling"
    assert cpu(line["beneath"][0]) > 0.9 * cpu(line)
    summary = profile.result.stderr
    assert summary.index("# @call") < summary.index("% compiling")
    assert "llvm" not in summary.lower()


def test_ten_million_trivial_calls_are_dispatch_and_interpreter_time(profile):
    calls = profile.with_flags("--function", "call_often")
    whole = cpu(calls["totals"])
    assert calls["categories"]["dispatch"] > 0.3 * whole
    assert calls["categories"]["dispatch"] + calls["categories"]["interpreter"] > 0.9 * whole
    assert cpu(*calls.functions("__main__.add_one")) < 0.05 * whole
    (line,) = calls.lines_at(PHASES, "call")
    assert line["beneath"][0]["name"] == "dispatch"


def test_python_code_is_annotated_like_numba_code(profile):
    (line,) = profile.lines_at(PHASES, "python")
    assert (line["kind"], line["function"]) == ("python", "__main__.run_python")
    listing = profile.report("--view", "lines").partition("__main__.run_python")[2]
    assert listing.index("def run_python():") < listing.index(line["source"].strip())
