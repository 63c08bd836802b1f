"""Other processes are left alone while the target is calm, and no sample is lost for that."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

import pytest
from support import JITLINE, Profile, recording, sampling, started, wait_until
from support.accuracy import about
from support.cgroups import own_cgroup

HZ = 3999  # well above any kernel's own tick, and still slower than the workload's brief work
FIRST_CPU, *_, LAST_CPU = sorted(os.sched_getaffinity(0)) * 2
BESIDE = ["taskset", "-c", FIRST_CPU]


@pytest.fixture(scope="module")
def moods(build):
    return build(Path(__file__).with_name("workloads") / "moods.c")


@pytest.fixture
def bystander(busy):
    if FIRST_CPU == LAST_CPU:
        pytest.skip("it needs two CPUs")
    with started("taskset", "-c", LAST_CPU, busy):
        yield


def bystanders_interrupts():
    table = Path("/proc/interrupts").read_text()
    column = table.partition("\n")[0].split().index(f"CPU{LAST_CPU}")
    return int(re.search(r"^ *LOC:(.*)", table, re.MULTILINE)[1].split()[column])


def is_bystander_interrupted():
    before, start = bystanders_interrupts(), time.monotonic()
    time.sleep(0.2)
    return bystanders_interrupts() - before > HZ / 2 * (time.monotonic() - start)


def wait_until_bystander_is_left_alone():
    wait_until(lambda: not is_bystander_interrupted(), "only the target is interrupted")


@contextlib.contextmanager
def recording_cgroup(directory, cgroup):
    command = [JITLINE, "record", "--cgroup", cgroup.directories[0], "-F", HZ]
    with sampling(command, cwd=directory) as recorder:
        yield Profile(directory / "profile.jitline")
        recorder.send_signal(signal.SIGINT)
        assert recorder.finish().returncode == 0


def test_run_interrupts_others_only_while_its_target_is_restless(moods, bystander, tmp_path):
    with started(JITLINE, "run", "-F", HZ, "--", *BESIDE, moods, cwd=tmp_path) as process:
        wait_until_bystander_is_left_alone()
        process.tell()
        wait_until(is_bystander_interrupted, "every CPU is sampled again")
        assert process.finish().returncode == 0


def test_a_calm_target_keeps_all_its_time_across_the_change(busy, bystander, tmp_path):
    with started(*BESIDE, busy) as target:
        target.send_signal(signal.SIGSTOP)
        clock = Path(f"/proc/{target.pid}/schedstat")
        with recording(tmp_path, target, ["-F", HZ]) as profile:
            before = int(clock.read_text().split()[0])
            target.send_signal(signal.SIGCONT)
            wait_until_bystander_is_left_alone()
            target.wait_for_cpu(1)
            target.send_signal(signal.SIGSTOP)
        spent = (int(clock.read_text().split()[0]) - before) / 1e9
    assert profile.seconds_in("keep_busy") == about(spent)


@pytest.mark.parametrize("mood", ["threads", "forks", "dozers"])
def test_brief_work_after_a_calm_is_sampled(moods, bystander, tmp_path, mood):
    with (
        started(*BESIDE, moods, mood) as target,
        recording(tmp_path, target, ["-F", HZ, "--no-calls"]) as profile,
    ):
        wait_until_bystander_is_left_alone()
        target.tell()
        spent = float(target.read_line())
    # Such work is met by chance, unlike a long stretch. The threads' own timers would miss it all.
    assert profile.seconds_in("briefly") == pytest.approx(spent, rel=0.25)


def test_a_process_that_is_moved_into_a_calm_cgroup_is_sampled(moods, busy, bystander, tmp_path):
    with (
        own_cgroup() as cgroup,
        started(*cgroup.command(*BESIDE, moods)),
        started(*BESIDE, busy) as newcomer,
        recording_cgroup(tmp_path, cgroup) as profile,
    ):
        wait_until_bystander_is_left_alone()
        newcomer.send_signal(signal.SIGSTOP)
        cgroup.add(newcomer.pid)
        newcomer.send_signal(signal.SIGCONT)
        newcomer.wait_for_cpu(0.6)
        newcomer.send_signal(signal.SIGSTOP)
    assert profile.seconds_in("keep_busy") == about(0.6)
