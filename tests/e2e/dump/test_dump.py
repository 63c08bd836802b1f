"""`jitline dump` shows where every thread is, whatever it is doing, and leaves it alone."""

import collections
import json
import os
import re
import signal
from pathlib import Path

import pytest
from support import (
    PYPI_PYTHON,
    SHARED,
    Process,
    family,
    has_ended,
    is_blocked,
    jitline,
    marked_line,
    record,
    started,
    wait_until,
)
from support.cgroups import own_cgroup
from support.interpreters import RELEASES, interpreter

WORKLOADS = Path(__file__).with_name("workloads")
STUCK, SPINNING = SHARED / "stuck.py", WORKLOADS / "spinning.py"
OUTLIVED = WORKLOADS / "outlived.py"
PAUSE = 34  # the number of that system call
MODES = pytest.mark.parametrize("mode", [[], ["--reduced"]], ids=["bpf", "reduced"])


def dump(*flags):
    return json.loads(jitline("dump", *flags, "--format", "json").stdout)


def by_name(result):
    return {thread["name"]: thread for thread in result["threads"]}


def lines(thread, path):
    """Innermost first."""
    return [frame["line"] for frame in thread["frames"] if frame["file"] == str(path)]


def tasks(pid, name):
    return [file.read_text() for file in sorted(Path(f"/proc/{pid}/task").glob(f"*/{name}"))]


def switches(pid):
    return [re.findall(r"ctxt_switches:.*", status) for status in tasks(pid, "status")]


def wait_until_stuck(pid):
    def is_stuck():
        return all(map(is_blocked, family(pid))) and switches(pid) == switches(pid)

    wait_until(is_stuck, "it is stuck")


def check_deadlock(result):
    threads = by_name(result)
    for name, marker in [("payer", "pay"), ("auditor", "audit"), ("MainThread", "join")]:
        thread = threads[name]
        assert lines(thread, STUCK)[0] == marked_line(STUCK, marker)
        assert (thread["state"], thread["waits_for"]) == ("waiting", "lock")
        assert thread["system_call"] == "futex" and thread["frames"][0]["kind"] == "native"


@pytest.fixture
def stuck():
    with started(PYPI_PYTHON, STUCK) as process:
        wait_until_stuck(process.pid)
        yield process


@pytest.mark.concurrent
@MODES
@pytest.mark.parametrize("release", RELEASES)
def test_a_deadlock_shows_its_lines_and_no_thread_is_woken(release, mode):
    with started(interpreter(release), STUCK) as process:
        wait_until_stuck(process.pid)
        before = switches(process.pid)
        check_deadlock(dump("-p", process.pid, *mode))
        assert switches(process.pid) == before


@pytest.mark.concurrent
def test_the_text_has_names_states_and_source_and_leaves_no_file(stuck, tmp_path):
    text = jitline("dump", "-p", stuck.pid, cwd=tmp_path, env={"TMPDIR": tmp_path}).stdout
    assert re.search(r"^payer \(tid \d+\) +waiting for a lock in futex$", text, re.MULTILINE)
    assert re.search(rf"pay +stuck.py:{marked_line(STUCK, 'pay')} +ledger.acquire\(\)", text)
    assert re.search(r"Thread.run +threading.py:\d+ +self._target\(", text)
    assert not list(tmp_path.iterdir())


def wait_until_spinning(process):
    process.wait_for_cpu(0.05)
    wait_until(lambda: sum(") S " in stat for stat in tasks(process.pid, "stat")) >= 2, "two wait")


@pytest.fixture(scope="module")
def in_numba(python):
    with started(python, SPINNING, "numba") as process:
        wait_until_spinning(process)
        yield process


def test_spinning_numba_code_has_its_line_beneath_the_python_caller(in_numba):
    threads = by_name(dump("-p", in_numba.pid))
    main = threads["MainThread"]
    assert (main["state"], main["frames"][0]["kind"]) == ("running", "numba")
    inner, caller, _ = lines(main, SPINNING)
    assert inner in (marked_line(SPINNING, "loop"), marked_line(SPINNING, "step"))
    assert caller == marked_line(SPINNING, "call")
    assert [threads[name]["waits_for"] for name in ("diver", "listener")] == ["sleep", "network"]


def test_without_recovery_it_says_how_to_get_the_lines_and_folds_recursion(in_numba):
    text = jitline("dump", "-p", in_numba.pid, "--no-recover-lines").stdout
    assert "halve(float64)" in text and f"jitline dump -p {in_numba.pid}" in text
    assert "(and 39 more like it)" in text


@MODES
@pytest.mark.parametrize("release", RELEASES)
def test_a_thread_that_spins_in_python_has_its_frames(release, mode):
    with started(interpreter(release), SPINNING, "python") as process:
        wait_until_spinning(process)
        main = by_name(dump("-p", process.pid, *mode))["MainThread"]
    functions = [frame["function"] for frame in main["frames"] if frame["kind"] == "python"]
    assert functions == ["__main__.halve", "__main__.main", "__main__.<module>"]


@pytest.fixture(scope="module")
def outlived():
    with started(PYPI_PYTHON, OUTLIVED) as process:
        wait_until(lambda: has_ended(process.pid), "its first thread has ended")
        process.wait_for_cpu(0.05)
        yield process


@pytest.mark.matrix
@MODES
def test_a_thread_that_outlives_the_first_has_its_stack(outlived, mode):
    first, heir = dump("-p", outlived.pid, *mode)["threads"]
    assert (first["tid"], first["state"]) == (outlived.pid, "zombie")
    assert (heir["name"], heir["state"]) == ("heir", "running")
    *inner, caller = lines(heir, OUTLIVED)
    assert caller == marked_line(OUTLIVED, "call")
    possible = [[marked_line(OUTLIVED, marker)] for marker in ("loop", "step")]
    # On a busy machine, reduced mode may get too few samples to vouch for the native frames.
    assert inner in ([*possible, []] if mode else possible)


@pytest.mark.matrix
def test_a_process_whose_first_thread_has_ended_is_recorded_like_any_other(outlived, tmp_path):
    profile = record(tmp_path, outlived, seconds=0.3)
    (process,) = profile["processes"]
    assert OUTLIVED.name in process["command"] and process["peak_rss_bytes"] > 0
    in_loop = sum(profile.seconds_at(OUTLIVED, marker) for marker in ("loop", "step"))
    assert in_loop > 0.8 * profile["totals"]["user_s"] > 0


def count_paused(pid):
    return sum(call.startswith(f"{PAUSE} ") for call in tasks(pid, "syscall"))


def test_every_thread_of_a_crowd_has_its_stack_and_equal_ones_are_folded(build):
    counts = {"park": 2000, "spin": 3 * os.cpu_count(), "flicker": 4}
    with started(build(WORKLOADS / "crowd.c"), *counts.values()) as process:
        wait_until(lambda: count_paused(process.pid) == counts["park"], "they are parked")
        threads = dump("-p", process.pid)["threads"]
        text = jitline("dump", "-p", process.pid).stdout
    found = collections.Counter(frame["function"] for each in threads for frame in each["frames"])
    assert {name: found[name] for name in counts} == counts
    assert "2,000 threads   sleeping in pause" in text and text.count("\n") < 200


@pytest.mark.concurrent
@MODES
def test_a_stopped_process_says_so_and_stays_stopped(stuck, mode):
    def is_stopped():
        return all(") T " in stat for stat in tasks(stuck.pid, "stat"))

    stuck.send_signal(signal.SIGSTOP)
    wait_until(is_stopped, "it is stopped")
    threads = by_name(dump("-p", stuck.pid, *mode))
    assert {thread["state"] for thread in threads.values()} == {"stopped"}
    assert lines(threads["payer"], STUCK) == [marked_line(STUCK, "pay")]
    assert f"kill -CONT {stuck.pid}" in jitline("dump", "-p", stuck.pid, *mode).stdout
    assert is_stopped()


@pytest.mark.concurrent
def test_a_process_that_a_debugger_holds_says_so():
    tracer = """if True:
        import ctypes, os, signal
        if not (child := os.fork()):
            ctypes.CDLL(None).ptrace(0, 0, 0, 0)  # PTRACE_TRACEME
            os.kill(os.getpid(), signal.SIGSTOP)
        os.waitpid(child, 0)
        print("ready", flush=True)
        input()"""
    with started(PYPI_PYTHON, "-c", tracer) as process:
        assert "stopped by a debugger" in jitline("dump", "-p", family(process.pid)[1]).stdout


@pytest.mark.concurrent
@MODES
def test_a_frozen_process_says_so(stuck, mode):
    with own_cgroup("freezer") as cgroup:
        cgroup.add(stuck.pid)
        if "freezer" in cgroup.places:
            switch = witness = cgroup.places["freezer"][0] / "freezer.state"
            on, off, sign = "FROZEN", "THAWED", "FROZEN"
        else:
            switch = cgroup.places[""][0] / "cgroup.freeze"
            on, off, sign, witness = "1", "0", "frozen 1", switch.with_name("cgroup.events")
        switch.write_text(on)
        try:
            wait_until(lambda: sign in witness.read_text(), "it is frozen")
            threads = by_name(dump("-p", stuck.pid, *mode))
        finally:
            switch.write_text(off)
    assert {thread["state"] for thread in threads.values()} == {"frozen"}
    assert lines(threads["payer"], STUCK) == [marked_line(STUCK, "pay")]


@pytest.mark.concurrent
@MODES
def test_an_uninterruptible_wait_is_not_taken_for_a_frozen_one(build, mode):
    with started(build(WORKLOADS / "vforking.c")) as process:
        wait_until(lambda: tasks(process.pid, "syscall") != ["running\n"], "the parent waits")
        threads = dump("-p", process.pid, *mode)["threads"]
    (parent,) = (thread for thread in threads if thread["pid"] == process.pid)
    assert (parent["state"], parent["system_call"]) == ("waiting", "vfork")
    assert parent["kernel_function"]


@pytest.mark.concurrent
def test_a_cgroup_with_namespaces_of_its_own_is_dumped_whole():
    with own_cgroup() as cgroup:
        contained = ["unshare", "--pid", "--fork", "--mount-proc", PYPI_PYTHON, STUCK]
        with started(*cgroup.command(*contained)) as process:
            wait_until_stuck(family(process.pid)[1])
            result = dump("--cgroup", cgroup.directories[0])
            assert {thread["pid"] for thread in result["threads"]} == set(family(process.pid))
    check_deadlock(result)


@pytest.mark.concurrent
def test_everything_leaves_out_jitline_itself(host):
    with host.started(PYPI_PYTHON, STUCK) as process:
        wait_until_stuck(process.outer_pid)
        result = json.loads(host.jitline("dump", "-a", "--format", "json").stdout)
    check_deadlock(result)
    assert not any("jitline" in thread["kernel_name"] for thread in result["threads"])


@pytest.mark.concurrent
def test_a_zombie_among_the_descendants_says_so():
    with Process(["sh", "-c", "sleep 0.1 & exec sleep 1000"]) as process:
        wait_until(lambda: any(map(has_ended, family(process.pid))), "the child has ended")
        states = [thread["state"] for thread in dump("-p", process.pid)["threads"]]
    assert sorted(states) == ["waiting", "zombie"]


@pytest.mark.concurrent
def test_without_root_it_shows_ones_own_process_and_says_what_it_lacks(user):
    (user.home / STUCK.name).write_text(STUCK.read_text())
    with user.shell(f"exec python3 {STUCK.name}", launch=started) as process:
        wait_until_stuck(process.pid)
        result = user.shell(f"jitline dump --no-sudo -p {process.pid}", status=None)
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and int(yama.read_text()):
        assert result.returncode == 1 and "ptrace_scope" in result.stderr
    else:
        assert "ledger.acquire()" in result.stdout and "Reduced mode" in result.stdout


@pytest.mark.concurrent
@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        ([], 2, "no target"),
        (["--format", "svg"], 2, "text or json"),
        (["-p", 2**30], 1, "no process"),
    ],
)
def test_bad_input_is_explained(flags, status, complaint):
    assert complaint in jitline("dump", *flags, status=status).stderr
