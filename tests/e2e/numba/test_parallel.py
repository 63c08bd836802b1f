"""A parallel loop's time is on its own lines, on each threading layer, and idle workers apart."""

import pytest
from support import PYPI_PYTHON, cpu
from support.accuracy import about
from support.interpreters import debian_numba
from support.marks import matrix

from .hot_lines import WORKLOADS, beneath

PARALLEL = WORKLOADS / "hot_parallel.py"


# Debian builds Numba without TBB, and its other layers differ only in being stripped.
LAYERS = ["omp", *matrix("workqueue", "tbb", "debian workqueue", "debian omp")]


@pytest.fixture(scope="module", params=LAYERS)
def parallel(request, capture):
    build, _, layer = request.param.rpartition(" ")
    python = debian_numba() if build else PYPI_PYTHON
    settings = {"NUMBA_THREADING_LAYER": layer, "NUMBA_NUM_THREADS": 2}
    profile, measured = capture(python, PARALLEL, env=settings)
    assert measured["layer"] == layer
    return profile, measured


def test_workers_time_is_on_the_loop_bodys_line_under_the_users_function(parallel):
    profile, seconds = parallel
    (row,) = profile.lines_at(PARALLEL, "prange")
    assert (row["function"], row["signature"]) == ("__main__.rows", "int64[::1], float64[::1]")
    assert cpu(row) == about(seconds["prange"])
    assert [f["version"] for f in profile.functions("__main__.rows")] == [0]


def test_fused_array_expression_is_on_its_costly_line(parallel):
    profile, _ = parallel
    (row,) = profile.lines_at(PARALLEL, "fused")
    (function,) = profile.functions("__main__.fused")
    in_function = [each for each in profile["lines"] if each["function"] == "__main__.fused"]
    idle = cpu(*(b for each in in_function for b in each["beneath"] if b["name"] == "idle workers"))
    assert row["function"] == "__main__.fused"
    assert cpu(row) >= 0.7 * (cpu(function) - idle)


def test_waiting_workers_are_apart_from_work(parallel):
    profile, _ = parallel
    idle = profile["totals"]["idle_worker_s"]
    on_lines = cpu(*(r for r in profile["lines"] if r["kind"] == "numba" and r["line"]))
    assert idle > 0.01
    assert "idle workers" not in beneath(profile, PARALLEL, "prange")
    assert idle + on_lines >= 0.95 * profile["categories"]["numba"]


def test_threads_view_shows_that_one_thread_did_the_work(parallel):
    profile, seconds = parallel
    threads = profile.with_flags("--function", "__main__.rows")["threads"]
    busiest = max(threads, key=lambda row: cpu(row) - row["idle_worker_s"])
    alone = profile.with_flags("--thread", busiest["tid"])
    assert alone.seconds_at(PARALLEL, "prange") == about(seconds["prange"])
    view = profile.report("--view", "threads")
    assert "idle" in view and str(busiest["tid"]) in view
