"""Which line holds the memory, on programs that allocate known amounts."""

import pytest
from e2e.memory.held import (
    ARRAYS,
    COMPILED,
    MB,
    NOBODY,
    WORKLOADS,
    at_peak,
    kept,
    memory_findings,
    played,
)
from pytest import approx
from support import PYPI_PYTHON, marked_line, recording, run, started
from support.cgroups import own_cgroup
from support.interpreters import RELEASES, interpreter
from support.marks import matrix

pytestmark = pytest.mark.concurrent

WAYS = [("run", "huge"), ("attached", "small"), *matrix(("run", "small"), ("attached", "huge"))]


def about(megabytes):
    return approx(megabytes, rel=0.1)


@pytest.mark.parametrize(("way", "pages"), WAYS)
def test_each_kind_of_memory_is_on_the_line_that_got_it(tmp_path, way, pages):
    profile = played(tmp_path, ARRAYS, "assorted", way, pages)
    expected = {"allocated": 120, "partly_filled": 100, "remapped": 90, "mapped": 50}
    expected |= {"half_dropped": 42, "thread": 70, "objects": 82}
    found = {marker: kept(profile, ARRAYS, marker) for marker in expected}
    assert found == about(expected), profile.report("--view", "memory")
    for marker in ("untouched", "only_read", "fills"):
        assert kept(profile, ARRAYS, marker) < 10, profile.report("--view", "memory")
    assert kept(profile.with_flags("--thread", "loader"), ARRAYS, "thread") == about(70)

    (nobody,) = profile.functions(NOBODY) or [{"kept_bytes": 0}]
    if way == "attached":
        assert kept(profile, ARRAYS, "before") == 0 and nobody["kept_bytes"] > 160 * MB
        assert "there before the capture" in profile.report("--view", "memory")
    else:
        assert kept(profile, ARRAYS, "before") == about(60) and nobody["kept_bytes"] < 40 * MB
    rows = sum(row["peak_bytes"] for row in profile["functions"])
    assert rows == profile["totals"]["peak_bytes"]
    assert rows == approx(profile["totals"]["peak_rss_bytes"], rel=0.02)


@pytest.mark.parametrize(("way", "pages"), WAYS)
def test_numba_has_the_peak_and_leaks_when_a_callee_raises(tmp_path, way, pages):
    profile = played(tmp_path, COMPILED, "main", way, pages)
    assert at_peak(profile, COMPILED, "peak") == about(400)
    assert kept(profile, COMPILED, "leak") == about(120)
    assert kept(profile, COMPILED, "peak") + kept(profile, COMPILED, "churn") < 5
    assert ("memory_peak", marked_line(COMPILED, "peak")) in memory_findings(profile)


def test_a_peak_between_two_intervals_is_seen(tmp_path):
    profile = played(tmp_path, ARRAYS, "brief_peak")
    assert at_peak(profile, ARRAYS, "peak") == about(300)
    assert kept(profile, ARRAYS, "peak") == at_peak(profile, ARRAYS, "after_the_peak") == 0
    assert kept(profile, ARRAYS, "after_the_peak") == about(100)


def test_native_blocks_are_followed_beside_a_thread_that_churns(tmp_path, build):
    source = WORKLOADS / "native.c"
    profile = run(tmp_path, build(source))
    expected = {"small": 60, "realloc": 90, "populated": 50}
    assert {marker: kept(profile, source, marker) for marker in expected} == about(expected)
    assert kept(profile, source, "churn") < 2


def test_pages_that_forked_workers_share_count_once(tmp_path):
    profile = played(tmp_path, ARRAYS, "forks")
    expected = {"parents": 200, "childs": 3 * 50, "copies": 3 * 30}
    assert {marker: kept(profile, ARRAYS, marker) for marker in expected} == about(expected)
    assert profile["totals"]["kept_bytes"] / MB == about(sum(expected.values()) + 185)
    assert sum(row["shared_bytes"] > 300 * MB for row in profile["processes"]) == 3


def test_workers_that_were_forked_before_the_attach_count_once_too(tmp_path):
    with started(PYPI_PYTHON, ARRAYS, "forked_early") as target:
        with recording(tmp_path, target) as profile:
            pass
    assert len(profile["processes"]) == 3
    assert profile["totals"]["kept_bytes"] / MB == about(185 + 2 * 40)


@pytest.mark.parametrize("release", RELEASES)
def test_what_is_kept_is_what_the_interpreter_had_yet_to_free(tmp_path, release):
    source = WORKLOADS / "objects.py"
    profile = run(tmp_path, interpreter(release), source)
    assert kept(profile, source, "kept") == about(100)
    # Without the GIL, the allocator is mimalloc, which keeps freed pages resident for a while.
    assert kept(profile, source, "freed") < (55 if release.endswith("t") else 2)


def test_a_job_that_is_killed_is_reported_with_the_line_that_filled_its_cgroup(tmp_path):
    with own_cgroup("memory") as top:
        job = top.child("job")
        job.limit_memory(400 * MB)
        profile = run(tmp_path, *job.command(PYPI_PYTHON, ARRAYS, "endless"), status=-9)
    line = marked_line(ARRAYS, "fills_the_cgroup")
    assert kept(profile, ARRAYS, "fills_the_cgroup") == approx(400 - 195, rel=0.15)
    assert (profile["findings"][0]["code"], profile["findings"][0]["line"]) == ("memory_peak", line)
    assert "out_of_memory" in profile.note_codes
    assert [row["out_of_memory"] for row in profile["processes"]].count(True) == 1
    assert "killed for lack of memory" in profile.result.stderr
    assert f"arrays.py:{line}" in profile.result.stderr


def test_a_tiny_program_is_measured_too(tmp_path):
    profile = run(tmp_path, "sh", "-c", "true")
    assert 0 <= profile["totals"]["peak_bytes"] < 5 * MB
    assert "Record again" not in profile.report("--view", "memory")


def test_another_kill_is_not_blamed_on_memory(tmp_path):
    program = "import os; kept = b'x' * 50_000_000; os.kill(os.getpid(), 9)"
    profile = run(tmp_path, PYPI_PYTHON, "-c", program, status=-9)
    assert profile["totals"]["kept_bytes"] > 50 * MB
    assert "out_of_memory" not in profile.note_codes
    assert "lack of memory" not in profile.result.stderr


@pytest.mark.parametrize(
    ("flag", "words"), [("--no-memory", "Record again with --memory"), ("--reduced", "as root")]
)
def test_a_recording_without_memory_says_how_to_get_it(tmp_path, flag, words):
    profile = run(tmp_path, PYPI_PYTHON, WORKLOADS / "objects.py", flags=[flag])
    assert profile["totals"]["peak_bytes"] is None
    assert words in profile.report("--view", "memory")
    assert words in profile.report("--view", "top-down", "--weight", "memory")
