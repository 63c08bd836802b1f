"""Blocked time, when no thread runs or is ready to, is exact: for all targets and for each."""

import time
from collections import defaultdict
from pathlib import Path

import pytest
from support import JITLINE, Profile, is_blocked, recording, run, sampling, started, wait_until
from support.cgroups import own_cgroup
from support.recordings import query

WORKLOADS = Path(__file__).with_name("workloads")


@pytest.fixture(scope="module")
def program(build):
    return build(WORKLOADS / "blocking.c")


def blocked_and_wall(profile):
    rows = query(profile.path, "SELECT blocked_ns, end_ns - start_ns FROM interval")
    assert all(0 <= blocked <= length for blocked, length in rows)
    return tuple(sum(column) / 1e9 for column in zip(*rows, strict=True))


def blocked_by(profile, column):
    select = f"SELECT {column}, total(blocked_ns) / 1e9 FROM usage JOIN process ON process = id"
    assert not query(profile.path, "SELECT * FROM usage WHERE blocked_ns < 0")
    return dict(query(profile.path, f"{select} GROUP BY {column}"))


def all_asleep(sleeps):
    """For how many seconds every one of these threads was within one of its (start, end)."""
    changes = sorted(
        change
        for spans in sleeps
        for start, end in spans
        if start < end
        for change in ((start, 1), (end, -1))
    )
    total = asleep = before = 0
    for moment, change in changes:
        total += (moment - before) * (asleep == len(sleeps))
        asleep, before = asleep + change, moment
    return total / 1e9


def check_against_own_clocks(blocked, threads):
    """A sleep lasts until it is due at least, and at most until its thread runs again."""
    least = all_asleep([[(start, due) for start, due, _ in sleeps] for sleeps in threads])
    most = all_asleep([[(start, end) for start, _, end in sleeps] for sleeps in threads])
    # A thread can be preempted between reading its clock and sleeping.
    assert 0.9 * least - 0.02 <= blocked <= most + 0.05


@pytest.mark.parametrize("workers", ["threads", "processes"])
@pytest.mark.parametrize("pattern", ["together", "in-turn"])
def test_it_is_the_time_in_which_all_workers_sleep(program, tmp_path, pattern, workers):
    profile = run(tmp_path, program, pattern, workers)
    sleeps = defaultdict(list)
    for line in profile.result.stdout.splitlines():
        pid, tid, *times = map(int, line.split())
        sleeps[pid, tid].append(times)
    check_against_own_clocks(blocked_and_wall(profile)[0], list(sleeps.values()))
    by_pid = blocked_by(profile, "pid")
    if workers == "threads":
        assert list(by_pid.values()) == [pytest.approx(blocked_and_wall(profile)[0], abs=0.02)]
    else:  # the parent also waits for its child, so only the child's time is known
        child = max(sleeps, key=lambda key: sleeps[key][-1][1] if pattern == "in-turn" else key)
        check_against_own_clocks(by_pid[child[0]], [sleeps[child]])


def test_starting_and_ending_threads_and_processes_is_not_blocked_and_leaves_no_drift(
    program, tmp_path
):
    blocked, _ = blocked_and_wall(run(tmp_path, program, "churn"))
    assert 0.295 <= blocked <= 0.36  # the one sleep, which comes last


def test_each_program_of_a_process_has_its_own_time(program, tmp_path):
    profile = run(tmp_path, program, "exec-in-thread", "sleep", 0.4)
    by_command = blocked_by(profile, "command")
    assert 0.395 <= by_command.pop("sleep 0.4") <= 0.48
    assert 0.15 <= sum(by_command.values()) <= 0.28
    assert 0.55 <= blocked_and_wall(profile)[0] <= 0.7


def test_threads_that_are_never_switched_count_from_the_attach(program, tmp_path):
    with started(program, "stay", 3, "idle") as idle, started(program, "stay", 3, "busy") as busy:
        wait_until(lambda: is_blocked(idle.pid), "it is blocked")
        with recording(tmp_path, idle, ["-p", busy.pid]) as profile:
            time.sleep(1.3)
    blocked, wall = blocked_and_wall(profile)
    assert blocked < 0.02
    assert blocked_by(profile, "pid") == {
        idle.pid: pytest.approx(wall, rel=0.1),
        busy.pid: pytest.approx(0, abs=0.02),
    }


def test_a_cgroups_processes_have_it_too(program, tmp_path):
    profile = Profile(tmp_path / "profile.jitline")
    with own_cgroup() as cgroup, started(*cgroup.command(program, "stay", 1, "idle")) as idle:
        wait_until(lambda: is_blocked(idle.pid), "it is blocked")
        command = [JITLINE, "record", "--cgroup", cgroup.directories[0], "--waits", "-d", 1.2]
        with sampling(command, cwd=tmp_path) as recorder:
            assert recorder.finish().returncode == 0
    blocked, wall = blocked_and_wall(profile)
    assert blocked == pytest.approx(wall, rel=0.15)
    assert blocked_by(profile, "pid") == {idle.pid: pytest.approx(blocked, abs=0.01)}


def unknown_everywhere(profile):
    tables = "SELECT blocked_ns FROM interval UNION SELECT blocked_ns FROM usage"
    return query(profile.path, tables) == [(-1,)]


def test_it_is_unknown_with_more_threads_than_can_be_followed(program, tmp_path):
    with started(program, "stay", 4200, "busy") as target, recording(tmp_path, target) as profile:
        target.wait_for_cpu(0.05)
    assert unknown_everywhere(profile)


def test_it_is_unknown_without_waits(tmp_path):
    assert unknown_everywhere(run(tmp_path, "sleep", 0.05, flags=["--no-waits"]))
