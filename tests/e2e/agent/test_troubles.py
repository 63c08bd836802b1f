"""After any trouble, the agent records correctly again or has exited with a failure."""

import contextlib
import os
import signal
import socket
from pathlib import Path

import pytest
from support import PATIENCE_S, PYPI_PYTHON, SHARED, Profile, family, has_ended, wait_until
from support.agents import running_agent
from support.pyroscope import Pyroscope

pytestmark = pytest.mark.concurrent

MB = 1 << 20


def parts(agent, name):
    """The agent's live processes of this name, oldest first."""
    found = []
    for pid in family(agent.process.outer_pid):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text() == f"{name}\n" and not has_ended(pid):
                found.append(pid)
    return found


def wait_for_function(directory, function="keep_busy"):
    wait_until(lambda: Profile(directory).functions(function), f"{function} is recorded")


@pytest.mark.parametrize("victim", ["jitline", "jitline-broker", "jitline-worker"])
def test_the_agent_ends_with_a_part_that_it_needs(host, busy, tmp_path, victim):
    with host.started(busy), running_agent(host, tmp_path, "--rotate", "1h", "-F", 99) as agent:
        wait_for_function(tmp_path)
        assert "cut_short" not in Profile(tmp_path).note_codes
        everyone = family(agent.process.outer_pid)
        os.kill(parts(agent, victim)[0], signal.SIGKILL)
        host.execute(busy, 0.2)  # which only the broker could name
        result = agent.process.finish()
        wait_until(lambda: all(map(has_ended, everyone)), "none of its processes is left")
    assert result.returncode != 0
    profile = Profile(tmp_path)
    assert not {"binary_unreadable", "unknown_code", "kernel_unnamed"} & set(profile.note_codes)
    # A worker that outlives the first process finishes its recording.
    assert ("cut short at" in profile.report()) == (victim != "jitline")
    assert ("ended early" in result.stderr) == (victim != "jitline")


def test_a_request_to_stop_that_reaches_every_process_ends_the_recording_cleanly(host, tmp_path):
    with running_agent(host, tmp_path) as agent:
        for pid in (*parts(agent, "jitline-broker"), *parts(agent, "jitline-worker")):
            os.kill(pid, signal.SIGTERM)
        assert agent.process.finish().returncode == 0
    assert "cut_short" not in Profile(tmp_path).note_codes


def test_a_pusher_that_dies_is_replaced_until_it_keeps_dying(host, busy, tmp_path):
    def kill_pusher():
        pid = wait_until(lambda: parts(agent, "jitline-push"), "there is a pusher")[0]
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: has_ended(pid), "it has ended")

    with Pyroscope() as server, running_agent(host, tmp_path, "--push", server.url) as agent:
        kill_pusher()
        agent.wait_for_log("is started again")
        with host.started(busy):
            wait_until(lambda: any(p.count("keep_busy") for p in server.accepted), "it pushes")
        kill_pusher()
        kill_pusher()
        assert agent.process.finish().returncode == 1
    assert "cut_short" not in Profile(tmp_path).note_codes


@pytest.mark.matrix
def test_a_keeper_that_dies_is_replaced(host, tmp_path):
    def has_lines():
        return any("math.sin" in (row["source"] or "") for row in Profile(directory)["lines"])

    directory = tmp_path / "agent"
    flags = ["--recover-lines", "--recovery-budget", "100", "-F", 99, "--rotate", "1h"]
    with (
        host.started(PYPI_PYTHON, SHARED / "service.py", env={"NUMBA_CACHE_DIR": tmp_path}),
        running_agent(host, directory, *flags, XDG_CACHE_HOME=tmp_path) as agent,
    ):
        keeper = wait_until(lambda: parts(agent, "jitline-keeper"), "lines are being recovered")
        os.kill(keeper[0], signal.SIGKILL)
        wait_until(has_lines, "lines appear")
        agent.stop()


@pytest.fixture
def disk(host, tmp_path):
    """A small file system at `tmp_path` in the namespace. Gives the test's own way to it."""
    host.execute("mount", "-t", "tmpfs", "-o", "size=20M", "none", tmp_path)
    return Path(f"/proc/{host.init}/root{tmp_path}")


def free_bytes(disk):
    status = os.statvfs(disk)
    return status.f_bavail * status.f_frsize


def fill(disk, names, leave=0):
    for name in names:
        with contextlib.suppress(OSError), open(disk / name, "ab") as file:
            os.posix_fallocate(file.fileno(), file.tell(), min(MB, free_bytes(disk) - leave))


def old_recordings(disk):
    return sorted(disk.glob("2020*"))


OLD = [f"202001{day:02}T000000.000Z.jitline" for day in range(1, 21)]


def test_on_a_full_disk_the_agent_makes_room_and_keeps_it(host, busy, tmp_path, disk):
    fill(disk, OLD)
    assert free_bytes(disk) == 0
    with running_agent(host, tmp_path, "--rotate", "1h", "-F", 99) as agent:
        kept = old_recordings(disk)
        assert free_bytes(disk) > 2 * MB and len(kept) > 10 and kept[-1].name == OLD[-1]
        fill(disk, ["theirs"] * 20, leave=3 * MB // 2)
        wait_until(lambda: free_bytes(disk) > 2 * MB, "it gives way in the middle of a recording")
        assert old_recordings(disk)[-1].name == OLD[-1]
        host.execute(busy, 0.3)
        agent.stop()
    assert (
        "keep_busy" in host.jitline("report", max(disk.glob("*.jitline")).name, cwd=tmp_path).stdout
    )


def test_a_disk_that_others_fill_stops_the_agent_only_while_it_is_full(host, busy, tmp_path, disk):
    with host.started(busy):
        with running_agent(host, tmp_path) as agent:
            wait_until(
                lambda: fill(disk, ["theirs"] * 21) or agent.process.poll() is not None, "it ends"
            )
            result = agent.process.finish()
        assert result.returncode == 1 and "Free some space" in result.stderr
        os.truncate(disk / "theirs", 10 * MB)
        with running_agent(host, tmp_path) as agent:
            agent.wait_for_log("(what the disk can spare) holds about")
            agent.stop()
    assert "keep_busy" in host.jitline("report", tmp_path).stdout


def test_systemd_hears_of_the_start_and_then_only_of_progress(host, tmp_path):
    def heard(timeout):
        manager.settimeout(timeout)
        with contextlib.suppress(TimeoutError):
            return manager.recv(100)

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        name = "@" + manager.getsockname()[1:].decode()
        with running_agent(host, tmp_path, NOTIFY_SOCKET=name) as agent:
            assert [heard(PATIENCE_S), heard(PATIENCE_S)] == [b"READY=1", b"WATCHDOG=1"]
            (broker,) = parts(agent, "jitline-broker")
            os.kill(broker, signal.SIGSTOP)
            wait_until(lambda: not heard(2.5), "the watchdog goes hungry")
            os.kill(broker, signal.SIGCONT)
            assert heard(PATIENCE_S) == b"WATCHDOG=1"
            agent.stop()
        wait_until(lambda: heard(PATIENCE_S) == b"STOPPING=1", "it says that it stops")
