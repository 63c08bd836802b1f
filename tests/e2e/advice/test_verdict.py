"""The verdict and the findings, on workloads built to have one bound each."""

from pathlib import Path

import pytest
from support import DEBIAN_PYTHON, PYPI_PYTHON, cpu, marked_line, record, run, started

WORKLOADS = Path(__file__).with_name("workloads")
BOUNDS = WORKLOADS / "bounds.py"

# Each workload's bound, and the one finding that it has, if any.
EXPECTED = {
    "arithmetic": ("arithmetic", None),
    "memory": ("memory", "memory"),
    "strided": ("memory", "memory"),
    "dispatch": ("interpreter", "dispatch"),
    "allocation": ("cpu", "allocation"),
    "small_arrays": ("cpu", "small_arrays"),
    "large_arrays": ("cpu", None),
    "python_loop": ("interpreter", "python_loop"),
    "foreign_calls": ("cpu", None),
    "page_faults": ("page_faults", "page_faults"),
    "system_calls": ("system_calls", "system_calls"),
    "compile": ("compiling", "compile"),
    "gil": ("gil", "gil"),
    "nogil": ("arithmetic", None),
    "uneven_workers": ("arithmetic", "idle_workers"),
    "even_workers": ("arithmetic", None),
    "sleep": ("sleep", "sleep"),
    "network": ("network", "network"),
    "lock": ("lock", "lock"),
}


def codes(profile):
    return [finding["code"] for finding in profile["findings"]]


@pytest.fixture(scope="module")
def workloads(python, tmp_path_factory):
    """A report on each of them, by name."""
    settings = {"NUMBA_NUM_THREADS": 2, "NUMBA_THREADING_LAYER": "workqueue"}
    # Each has about the share at which a loop is explained, so some would be and some not.
    flags = ["--no-explain"]
    profile = run(tmp_path_factory.mktemp("bounds"), python, BOUNDS, flags=flags, env=settings)
    pids = dict(line.split() for line in profile.result.stdout.splitlines())
    return {name: profile.with_flags("--pid", pid) for name, pid in pids.items()}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_workload_gets_its_own_verdict_and_finding_and_no_other(workloads, python, name):
    profile, (bound, code) = workloads[name], EXPECTED[name]
    # Debian's NumPy is stripped, so nothing tells setting a call up from its loop.
    if name == "small_arrays" and python == DEBIAN_PYTHON:
        code = None
    assert profile["verdict"]["bound"] == bound, profile.report()
    assert profile["verdict"]["likely"] == (bound in ("arithmetic", "memory"))
    assert codes(profile) == ([code] if code else []), profile.report()
    marker = name if name == "strided" else code
    for finding in profile["findings"]:
        assert (finding["file"], finding["line"]) == (str(BOUNDS), marked_line(BOUNDS, marker))
        assert f"1. bounds.py:{finding['line']}   {finding['message']}" in profile.report()


def test_evening_out_two_workers_could_at_most_halve_the_time(workloads):
    (finding,) = workloads["uneven_workers"]["findings"]
    assert finding["share"] == pytest.approx(0.5, abs=0.05)
    assert finding["max_speedup"] == pytest.approx(2, abs=0.25)


def test_idle_threads_do_not_drown_the_wait_that_matters(workloads):
    profile = workloads["sleep"]
    (sleep,), (idle,) = profile.lines_at(BOUNDS, "sleep"), profile.lines_at(BOUNDS, "idle")
    # No less than was asked for, and no more than passed on the workload's own clock.
    passed = float(profile.path.with_name("slept").read_text())
    assert 0.98 * 1.8 <= sleep["waits"]["sleep"] <= passed + 0.01
    assert idle["waits"]["lock"] >= idle["idle_wait_s"] > 6 * 1.8
    assert "time.sleep" in profile.report()
    assert "tasks.get()" not in profile.report().partition("Waits")[2].partition("\n\n")[0]
    assert "8   idle threads" in profile.report("--view", "threads")
    assert " s sleep" in profile.report("--view", "lines")


def test_page_faults_are_counted_on_the_line_that_touches_the_pages(workloads):
    profile = workloads["page_faults"]
    (line,) = profile.lines_at(BOUNDS, "page_faults")
    assert line["minor_faults"] >= 0.8 * profile["totals"]["minor_faults"] > 1000
    assert profile["totals"]["peak_rss_bytes"] > 32 << 20


def test_tiny_arrays_show_numpys_c_calls_beneath_the_python_line(workloads, python):
    profile = workloads["small_arrays"]
    (line,) = profile.lines_at(BOUNDS, "small_arrays")
    assert line["kind"] == "python"
    assert line["user_s"] > 0.7 * profile["totals"]["user_s"]
    first = line["beneath"][0]
    assert first["calls"][0]["total_s"] > 0.3 * line["user_s"]
    assert first["calls"][0]["calls"]
    if python != DEBIAN_PYTHON:
        assert (first["name"], first["calls"][0]["name"]) == ("array_add", "ufunc_generic_fastcall")
        assert "ufunc_generic_fastcall" in profile.report()


def test_the_c_library_is_native_time_when_ctypes_calls_it(workloads):
    profile = workloads["foreign_calls"]
    assert profile["categories"]["native"] > 0.8 * cpu(profile["totals"]), profile["categories"]


def test_the_interpreters_c_frames_are_hidden_unless_asked_for(workloads):
    profile = workloads["python_loop"]
    assert "_PyEval_EvalFrameDefault" not in profile.report("--view", "lines")
    assert profile.seconds_in("_PyEval_EvalFrameDefault") < 0.05
    asked = profile.with_flags(*profile.flags, "--interpreter-frames")
    assert asked.seconds_in("_PyEval_EvalFrameDefault") > 0.2
    assert profile.samples_with("_PyEval_EvalFrameDefault", "interpret") > 200


@pytest.mark.matrix
@pytest.mark.parametrize(("second", "expected"), [(1, ["idle_workers"]), (30_000_000, [])])
def test_idle_openmp_workers_are_found_too(tmp_path, second, expected):
    settings = {"NUMBA_NUM_THREADS": 2, "NUMBA_THREADING_LAYER": "omp"}
    with started(PYPI_PYTHON, WORKLOADS / "parallel.py", 30_000_000, second, env=settings) as loop:
        profile = record(tmp_path, loop, seconds=0.8)
    assert codes(profile) == expected, profile.report()
