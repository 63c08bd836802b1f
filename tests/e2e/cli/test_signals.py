"""Under `run`, each signal reaches the command once, however it was sent."""

import ctypes
import os
import signal
from pathlib import Path

import pytest
from support import JITLINE, Profile, execute, family, started, wait_until

WORKLOADS = Path(__file__).with_name("workloads")
NAMES = "HUP INT QUIT ABRT USR1 SEGV USR2 PIPE ALRM TERM CONT XCPU VTALRM PROF WINCH RTMIN"
NUMBERS = [getattr(signal, f"SIG{name}") for name in NAMES.split()] + [signal.SIGRTMIN + 3]
MARK = signal.SIGRTMAX - 1  # Signals are taken lowest first, so this one comes after a duplicate.


@pytest.fixture(scope="module")
def signalled(build):
    return build(WORKLOADS / "signalled.c")


def name_of(pid):
    return Path(f"/proc/{pid}/comm").read_text().strip()


def heard(process):
    """The signals that the command has got, once jitline has passed on all that it will."""
    os.kill(process.pid, MARK)
    return [int(line.split()[0]) for line in iter(process.read_line, f"{MARK} 0")]


def ends_with_a_report(process, directory):
    os.kill(process.pid, signal.SIGRTMAX)
    result = process.finish()
    assert (result.returncode, result.stdout) == (7, "")
    assert "jitline: " not in result.stderr and " s wall" in result.stderr
    assert Profile(directory / "profile.jitline")["totals"]["wall_s"] > 0


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("arguments", [[], ["leave"]], ids=["in the group", "in its own"])
def test_each_signal_arrives_once(signalled, tmp_path, send, arguments):
    with started(JITLINE, "run", "--", signalled, *arguments, cwd=tmp_path) as process:
        for number in NUMBERS:
            send(process.pid, number)
            assert process.read_line() == f"{number} 0"
            assert heard(process) == []
        ends_with_a_report(process, tmp_path)


def test_a_signal_to_the_group_does_not_swallow_the_next_to_jitline(signalled, tmp_path):
    with started(JITLINE, "run", "--", signalled, cwd=tmp_path) as process:
        for send in (os.killpg, os.kill, os.kill, os.killpg, os.killpg):
            send(process.pid, signal.SIGTERM)
            assert heard(process) == [signal.SIGTERM]
        for send in (os.killpg, os.killpg, os.kill):
            send(process.pid, signal.SIGRTMIN)
        assert heard(process) == [signal.SIGRTMIN] * 3
        ctypes.CDLL(None).sigqueue(process.pid, signal.SIGRTMIN, ctypes.c_long(42))
        assert process.read_line() == f"{signal.SIGRTMIN} 42"
        ends_with_a_report(process, tmp_path)


def test_a_signal_to_every_process_arrives_once(signalled, tmp_path):
    """As systemd stops a unit."""
    with started(JITLINE, "run", "--", signalled, cwd=tmp_path) as process:
        for pid in reversed(family(process.pid)):
            if name_of(pid) != "jitline-broker":
                os.kill(pid, signal.SIGTERM)
        assert heard(process) == [signal.SIGTERM]
        ends_with_a_report(process, tmp_path)


@pytest.mark.parametrize("flags", [["jitline"], ["-f", "jitline run"]], ids=["name", "line"])
def test_pkill_of_jitline_reaches_the_command(signalled, tmp_path, flags):
    with started(JITLINE, "run", "--", signalled, cwd=tmp_path) as process:
        execute("pkill", "-USR1", "--session", process.pid, *flags)
        assert heard(process) == [signal.SIGUSR1]
        ends_with_a_report(process, tmp_path)


def test_a_shell_sees_the_job_stop_and_go_on(busy, tmp_path):
    def state(pid):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]

    # The kernel ignores SIGTSTP in a process group that has no parent in its session.
    shell = ["bash", "-c", 'set -m; "$@" & read line', "bash"]
    with started(*shell, JITLINE, "run", "--", busy, cwd=tmp_path) as process:
        pids = {name_of(pid): pid for pid in family(process.pid)}
        job = [pids["jitline"], pids["busy"]]
        try:
            for send in (os.killpg, os.kill):
                send(job[0], signal.SIGTSTP)
                wait_until(lambda: all(state(pid) == "T" for pid in job), "both have stopped")
                send(job[0], signal.SIGCONT)
                wait_until(lambda: [state(pid) for pid in job] == ["S", "R"], "both go on")
        finally:
            os.killpg(job[0], signal.SIGKILL)
