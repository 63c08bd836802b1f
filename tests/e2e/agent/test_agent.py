"""`jitline agent`, and reports across its recordings."""

import contextlib
import os
import re
import shutil
import signal
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest
from support import (
    PYPI_PYTHON,
    ROOT,
    SHARED,
    Profile,
    cpu,
    cpu_seconds,
    execute,
    family,
    jitline,
    wait_until,
)
from support.agents import running_agent
from support.marks import matrix
from support.namespaces import pid_namespace
from support.recordings import query


def rows_of(profile, program):
    return [row for row in profile["processes"] if row["command"].startswith(str(program))]


@pytest.fixture(scope="module")
def night(busy, tmp_path_factory):
    """An agent's directory: one process works, and later another. Gives the time between."""
    directory = tmp_path_factory.mktemp("night") / "new" / "my recordings"
    flags = ["-F", 99, "--arguments", "masked"]
    with pid_namespace() as host, running_agent(host, directory, *flags) as agent:
        with host.started(busy, 171) as early:
            agent.rotate(3)
            wait_until(lambda: cpu_seconds(early.outer_pid) >= 2, "it has worked")
            early.send_signal(signal.SIGSTOP)
            used = cpu_seconds(early.outer_pid)
            agent.rotate(3)
            between = int(time.time())
            agent.rotate(2)
            host.execute(busy, 0.3)
            # The early process must outlive the agent: exiting takes CPU time too.
            return agent.stop(), between, used


def test_a_process_that_spans_recordings_is_one_row_with_all_its_time(night, busy):
    profile, _, used = night
    (early,) = rows_of(profile, f"{busy} 171")
    assert cpu(early) == pytest.approx(used, rel=0.2)  # only 200 samples at this rate
    assert len(profile.functions("keep_busy")) == 1
    parts = [Profile(path) for path in profile.path.glob("*.jitline")]
    assert profile["totals"]["samples"] == sum(part["totals"]["samples"] for part in parts)
    assert profile["totals"]["wall_s"] == pytest.approx(
        sum(part["totals"]["wall_s"] for part in parts), abs=0.05
    )


@pytest.mark.parametrize("form", ["time of day", "RFC 3339"])
def test_since_and_until_choose_across_recordings(night, busy, form):
    profile, between, _ = night
    moment = datetime.fromtimestamp(between, timezone.utc)
    text = moment.isoformat() if form == "RFC 3339" else f"{moment.astimezone():%H:%M:%S}"
    before, after = profile.with_flags("--until", text), profile.with_flags("--since", text)
    assert [row["command"] for row in rows_of(before, busy)] == [f"{busy} 171"]
    assert [row["command"] for row in rows_of(after, busy)] == [f"{busy} 0.3"]
    assert before["totals"]["samples"] + after["totals"]["samples"] == profile["totals"]["samples"]


def test_a_time_that_was_not_recorded_says_what_was(night):
    assert "The recordings run from" in night[0].report("--until", "2001-01-01T00:00:00Z")


def test_a_damaged_recording_is_left_out_with_a_note(night, tmp_path):
    copy = Profile(shutil.copytree(night[0].path, tmp_path / "copy"))
    first = min(copy.path.glob("*.jitline"))
    lost = Profile(first)["totals"]["samples"]
    os.truncate(first, 5000)
    assert copy["totals"]["samples"] == night[0]["totals"]["samples"] - lost
    assert any(first.name in note["message"] for note in copy["notes"])


def test_the_directory_and_its_recordings_are_private(night):
    directory = night[0].path
    assert all(path.stat().st_mode & 0o077 == 0 for path in [directory, *directory.iterdir()])
    assert not list(directory.glob("*-wal"))


def test_the_oldest_recordings_make_room_and_other_files_stay(host, tmp_path):
    old = [tmp_path / f"2020010{day}T000000.000Z.jitline" for day in range(1, 7)]
    others = [tmp_path / "mine.jitline", tmp_path / "notes.txt"]
    for path in [*old, *others, Path(f"{old[0]}-wal")]:
        path.write_bytes(bytes(1 << 20))
    expired = tmp_path / "20200201T000000.000Z.jitline"
    expired.touch()
    for path in [expired, *others]:
        os.utime(path, (time.time() - 7200,) * 2)

    with running_agent(host, tmp_path, "--max-size", "5600K", "--max-age", "1h") as agent:
        assert [path.exists() for path in old] == [False, False, True, True, True, True]
        assert not expired.exists() and not Path(f"{old[0]}-wal").exists()
        wait_until(lambda: not old[2].exists(), "a running agent makes room too")
        assert agent.stop().path == tmp_path
    assert sum(path.stat().st_size for path in tmp_path.glob("2*")) <= 5600 << 10
    assert old[-1].exists() and all(path.exists() for path in others)


@pytest.mark.concurrent
def test_recovered_lines_last_through_later_recordings(host, tmp_path):
    def has_lines(path):
        rows = Profile(path)["lines"]
        return any(
            row["function"] == "__main__.steady" and "math.sin" in row["source"] for row in rows
        )

    with host.started(PYPI_PYTHON, SHARED / "service.py", env={"NUMBA_CACHE_DIR": tmp_path}):
        flags = ["--recover-lines", "--recovery-budget", "100", "-F", 99]
        with running_agent(host, tmp_path / "agent", *flags) as agent:
            wait_until(lambda: agent.rotate() or has_lines(agent.last_finished), "lines appear")
            agent.rotate(3)
            assert has_lines(agent.last_finished)


def bpf_objects(pids):
    found = set()
    for pid in pids:
        for description in Path(f"/proc/{pid}/fdinfo").iterdir():
            with contextlib.suppress(OSError):
                found |= set(
                    re.findall(r"^(prog|map|link)_id:\s*(\d+)", description.read_text(), re.M)
                )
    return found


@pytest.mark.parametrize("victims", ["the first process", *matrix("every process")])
def test_sigkill_leaves_recordings_that_open_and_no_bpf_object(host, busy, tmp_path, victims):
    bpftool = execute(ROOT / "mk/packages.sh", "locate", "bpftool").stdout.strip()

    def exists(kind, number):
        return execute(bpftool, kind, "show", "id", number, status=None).returncode == 0

    with running_agent(host, tmp_path, "-F", 99) as agent:
        host.execute(busy, 0.3)
        agent.rotate(2)
        pids = family(agent.process.outer_pid)
        objects = bpf_objects(pids)
        assert {"prog", "map"} <= {kind for kind, _ in objects}
        assert all(exists(*item) for item in objects)
        for pid in reversed(pids if victims == "every process" else pids[:1]):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not any(exists(*item) for item in objects), "the BPF objects are gone")
        agent.process.finish()

    for path in agent.recordings:
        jitline("report", path)
        assert query(path, "PRAGMA integrity_check") == [("ok",)]
    with running_agent(host, tmp_path, "-F", 99) as successor:
        profile = successor.stop()
    assert profile.seconds_in("keep_busy") > 0.15
    assert "recording_left_out" not in profile.note_codes


def test_a_running_agent_can_be_read_and_keeps_its_directory_to_itself(host, busy, tmp_path):
    with running_agent(host, tmp_path, "--rotate", "1h") as agent:
        host.execute(busy, 0.4)
        wait_until(lambda: Profile(tmp_path).functions("keep_busy"), "the report shows it")
        second = host.jitline("agent", "--dir", tmp_path, status=1)
        assert "another jitline agent" in second.stderr
        assert agent.stop()["capture"]["hz"] == 19


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([], "--dir"),
        (["--dir", "d", "--max-size", "lots"], "--max-size takes a size"),
        (["--dir", "d", "--max-size", "10"], "1M or more"),
        (["--dir", "d", "--rotate", "0"], "1s or more"),
        (["--dir", "d", "--tenant", "a"], "--tenant needs --push"),
        (["--dir", "d", "--label", "a-b=c"], "KEY=VALUE"),
        (["--dir", "d", "-o", "x"], "--dir, not -o"),
    ],
)
def test_bad_usage_is_explained_and_creates_nothing(host, tmp_path, flags, complaint):
    assert complaint in host.jitline("agent", *flags, cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_other_commands_load_neither_curl_nor_curses():
    loaded = jitline("--version", env={"LD_TRACE_LOADED_OBJECTS": 1}).stdout
    assert "libc.so" in loaded and "curl" not in loaded and "curses" not in loaded
