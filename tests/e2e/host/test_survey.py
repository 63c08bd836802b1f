"""`record -a`, always inside a PID namespace that the test made."""

import ctypes
import fcntl
import os
import re
import shutil
import time
from pathlib import Path

import pytest
from support import JITLINE, SHARED, cpu, execute, family, started, wait_until
from support.cgroups import own_cgroup
from support.namespaces import pid_namespace, wait_for_cpu

SCREEN_ROWS = 50


def test_a_survey_covers_its_namespace_and_nothing_outside(host, busy, tmp_path):
    with started(busy, 170), host.started(busy, 171) as inside:
        profile = host.survey(tmp_path, "-a", "-d", "1")
        pid = inside.inner_pid
    found = [(row["pid"], row["command"]) for row in profile["processes"]]
    assert [row for row in found if str(busy) in row[1]] == [(pid, str(busy))]
    assert profile["capture"]["hz"] == 99
    assert profile.samples_with("main", "keep_busy") > 0


def test_five_hundred_short_lived_processes_are_named(host, busy, tmp_path):
    # Many binaries, so that names cannot all come from the first process that ran.
    for number in range(50):
        shutil.copy(busy, tmp_path / f"brief-{number}")
    script = "for round in $(seq 10); do for each in ./brief-*; do $each 0.01; done; done"
    with host.recording(tmp_path, "-a") as profile:
        host.execute("sh", "-c", script, cwd=tmp_path)
    rows = [row for row in profile["processes"] if "brief-" in row["command"]]
    flags = [word for row in rows for word in ("--pid", row["pid"])]
    functions = profile.with_flags("--no-roll-up", *flags)["functions"]
    unnamed = [row for row in functions if re.search(r"^\[|\+0x", row["name"])]
    assert len(rows) > 250
    assert sum(row["user_s"] for row in unnamed) <= 0.05 * sum(row["user_s"] for row in functions)


def test_a_reused_pid_inherits_no_names(host, build, tmp_path):
    first, second = (
        build(SHARED / "busy.c", "-no-pie", f"-Dkeep_busy={name}") for name in ("ant", "bee")
    )
    # The last pid is a setting of the namespace, not of the machine.
    script = 'for each in "$@"; do echo 4999 > /proc/sys/kernel/ns_last_pid; "$each" 0.3; done; :'
    with host.recording(tmp_path, "-a", "-F", 499) as profile:
        host.execute("sh", "-c", script, "sh", first, second)
    seconds = {row["command"]: cpu(row) for row in profile["processes"] if row["pid"] == 5000}
    for program, name in (first, "ant"), (second, "bee"):
        assert seconds[str(program)] == pytest.approx(0.3, rel=0.4)
        assert profile.seconds_in(name) == pytest.approx(seconds[str(program)], rel=0.1)


def test_a_library_loaded_in_mid_capture_is_named(host, tmp_path):
    library = tmp_path / "libplugin.so"
    execute("cc", "-O2", "-g", "-shared", "-fPIC", SHARED / "busy.c", "-o", library)
    script = f"print('ready'); input(); import ctypes; ctypes.CDLL('{library}').main(1, None)"
    with (
        host.started("/usr/bin/python3", "-uc", script) as python,
        host.recording(tmp_path, "-a") as profile,
    ):
        python.tell()
        wait_for_cpu(python.outer_pid, 0.5)
    assert profile.samples_with("ffi_call", "main", "keep_busy") > 20


def perf_events(pid):
    found = Path(f"/proc/{pid}/fd").iterdir()
    return [int(path.name) for path in found if "perf_event" in os.path.realpath(path)]


def stop_event(pid, descriptor):
    """Leaves a perf event as the kernel does when its CPU goes off line and comes back."""
    pidfd_getfd, disable = 438, 0x2401
    process = os.pidfd_open(pid)
    event = ctypes.CDLL(None).syscall(pidfd_getfd, process, descriptor, 0)
    fcntl.ioctl(event, disable)
    os.close(event)
    os.close(process)


def test_sampling_resumes_on_a_cpu_whose_event_was_stopped(host, busy, tmp_path):
    def worker():
        names = {Path(f"/proc/{pid}/comm").read_text(): pid for pid in family(recorder.pid)}
        pid = names.get("jitline-worker\n")
        return pid and len(perf_events(pid)) == os.cpu_count() and pid

    with host.start(JITLINE, "record", "-a", "-d", 4, cwd=tmp_path) as recorder:
        pid = wait_until(worker, "every CPU is sampled")
        time.sleep(0.2)  # An event is opened stopped, and started a moment later.
        for descriptor in perf_events(pid):
            stop_event(pid, descriptor)
        with host.started(busy):
            assert "keep_busy" in recorder.finish().stdout


def test_a_survey_ranks_containers_and_processes_before_lines(busy, tmp_path):
    with own_cgroup() as top, pid_namespace() as host:
        first, second = top.child(f"docker-{'a' * 64}.scope"), top.child(f"docker-{'b' * 64}.scope")
        with host.started(*first.command(busy, 170)), host.started(*second.command(busy, 171)):
            profile = host.survey(tmp_path, "-a", "-d", "1.5", "--arguments", "masked")
    summary = profile.result.stdout
    places = [summary.index(text) for text in ("CPUs busy", "aaaa", f"{busy} 171", "busy.c")]
    assert places == sorted(places), summary
    assert len(summary.splitlines()) <= SCREEN_ROWS
