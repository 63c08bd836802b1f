"""Bounds that the machine sets: its caches, its disk and a quota."""

from pathlib import Path

import pytest
from support import DEBIAN_PYTHON, marked_line, record, run, started
from support.cgroups import own_cgroup

WORKLOADS = Path(__file__).with_name("workloads")


def codes(profile):
    return [finding["code"] for finding in profile["findings"]]


@pytest.mark.parametrize(
    ("bound", "misses", "likely"),
    [
        ("memory", "many", False),
        ("memory", "none", True),
        ("memory", "absent", True),
        ("arithmetic", "none", False),
        ("arithmetic", "many", True),
    ],
)
def test_a_counter_of_cache_misses_confirms_the_bound_that_it_agrees_with(
    build, tmp_path, bound, misses, likely
):
    env = {"LD_PRELOAD": build(WORKLOADS / "false_counter.c", "-shared", "-fPIC"), "MISSES": misses}
    arguments = ["divide"] if bound == "arithmetic" else []
    profile = run(tmp_path, build(WORKLOADS / "chase_or_divide.c"), *arguments, env=env)
    rate = {"many": pytest.approx(1e9, rel=0.05), "none": 0, "absent": None}[misses]
    assert profile["totals"]["cache_misses_per_s"] == rate
    assert (profile["verdict"]["bound"], profile["verdict"]["likely"]) == (bound, likely)
    assert ("likely" in profile["verdict"]["message"]) == likely


def test_atomics_on_one_cached_word_are_not_a_memory_bound(build, tmp_path):
    profile = run(tmp_path, build(WORKLOADS / "atomics.c"))
    assert profile["verdict"]["bound"] == "cpu", profile.report("--view", "asm")
    assert codes(profile) == []


@pytest.mark.parametrize(("bound", "other"), [("disk", "swapping"), ("swapping", "disk")])
def test_the_disk_bounds_a_program_whose_own_clocks_say_so(tmp_path, bound, other):
    script = WORKLOADS / "storage.py"
    profile = run(tmp_path, DEBIAN_PYTHON, "-S", script, bound)
    running, blocked = map(float, profile.result.stdout.split())
    assert profile["verdict"]["bound"] != other, profile.report()
    # How fast the disk is, is not ours to choose.
    if blocked > 1.5 * running:
        assert profile["verdict"]["bound"] == bound, profile.report()
        finding = profile["findings"][0]
        assert (finding["code"], finding["line"]) == (bound, marked_line(script, bound))
    elif running > 1.5 * blocked:
        assert profile["verdict"]["bound"] != bound, profile.report()
    assert profile["totals"]["written_bytes"] >= 1 << 22


def test_a_quota_bounds_a_program_that_it_throttles(busy, tmp_path):
    with own_cgroup() as top:
        limited = top.child("limited")
        limited.limit(0.05)
        with started(*limited.command(busy, 170)) as process:
            profile = record(tmp_path, process, seconds=0.1)
    assert profile["verdict"]["bound"] == "cpu_quota", profile.report()
    assert profile["totals"]["throttled_s"] > 0.3 * profile["totals"]["wall_s"]
    assert "Throttled by a CPU quota: " in profile.result.stdout
