"""Bounds that the machine sets: its caches, its disk and a quota."""

from pathlib import Path

import pytest
from support import DEBIAN_PYTHON, execute, marked_line, recording, run, started
from support.accuracy import about
from support.cgroups import own_cgroup
from support.marks import matrix

WORKLOADS = Path(__file__).with_name("workloads")


def codes(profile):
    return [finding["code"] for finding in profile["findings"]]


@pytest.mark.parametrize(
    ("bound", "misses", "likely"),
    [
        ("memory", "many", False),
        ("memory", "none", True),
        *matrix(
            ("memory", "absent", True), ("arithmetic", "none", False), ("arithmetic", "many", True)
        ),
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
    if bound == "memory":
        (finding,) = profile["findings"]
        assert ("If the data outgrows the cache" in finding["message"]) == likely


def test_atomics_on_one_cached_word_are_not_a_memory_bound(build, tmp_path):
    profile = run(tmp_path, build(WORKLOADS / "atomics.c"))
    assert profile["verdict"]["bound"] == "cpu", profile.report("--view", "asm")
    assert codes(profile) == []


@pytest.fixture
def slow_disk(tmp_path):
    """A loop device, and a cgroup that gets few requests a second from it, whatever is beneath."""
    (tmp_path / "disk").write_bytes(bytes(1 << 22))
    device = Path(execute("losetup", "--find", "--show", tmp_path / "disk").stdout.strip())
    with device.open("rb"), own_cgroup("blkio") as top:
        execute("losetup", "--detach", device)  # This takes effect once it is closed.
        limited = top.child("limited")
        limited.limit_disk(device, requests_per_s=200)
        yield device, limited


@pytest.mark.parametrize("bound", ["disk", "swapping"])
def test_the_disk_bounds_a_program_whose_own_clocks_say_so(slow_disk, tmp_path, bound):
    script, (device, limited) = WORKLOADS / "storage.py", slow_disk
    with started(*limited.command(DEBIAN_PYTHON, "-S", script, bound, device)) as process:
        with recording(tmp_path, process) as profile:
            process.tell()
            running, blocked, written = map(float, process.read_line().split())
    assert blocked > 3 * running
    assert profile["verdict"]["bound"] == bound, profile.report()
    finding = profile["findings"][0]
    assert (finding["code"], finding["line"]) == (bound, marked_line(script, bound))
    assert sum(row["waits"]["disk"] for row in profile["threads"]) == about(blocked)
    assert profile["totals"]["written_bytes"] >= written


def test_a_quota_bounds_a_program_that_it_throttles(busy, tmp_path):
    with own_cgroup() as top:
        limited = top.child("limited")
        limited.limit(0.05)
        with started(*limited.command(busy, 170)) as process:
            with recording(tmp_path, process) as profile:
                before = limited.throttled_seconds()
                process.wait_for_cpu(0.15)
                throttled = limited.throttled_seconds() - before
    assert profile["verdict"]["bound"] == "cpu_quota", profile.report()
    assert profile["totals"]["throttled_s"] == about(throttled)
    assert "Throttled by a CPU quota: " in profile.result.stdout
