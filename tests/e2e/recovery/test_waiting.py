"""What the user gets while recovery is slow, skipped or turned off."""

import contextlib
import os
import pty
import signal
import time
from pathlib import Path

import pytest
from support import (
    JITLINE,
    Process,
    Profile,
    family,
    has_ended,
    read_until,
    recording,
    wait_until,
    wait_until_sampling,
)

from .programs import SCRIPT, TURN_S, messages, with_lines


@pytest.mark.matrix
def test_a_target_that_ends_soon_on_a_full_machine_still_gets_its_lines(program):
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(program.start("plain"))
        for _ in range(2 * len(os.sched_getaffinity(0))):
            stack.enter_context(Process(["sh", "-c", "while :; do :; done"]))
        with recording(program.directory, process, XDG_CACHE_HOME=program.results) as profile:
            process.tell(2)
            assert process.finish().returncode == 0
    assert profile.seconds_at(SCRIPT, "plain") > 0.4, profile["notes"]


@pytest.mark.matrix
def test_the_functions_come_first_when_recovery_is_slow(program):
    def helper_of(recorder):
        for pid in family(recorder.pid):
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text().startswith("python"):
                    return pid

    time.sleep(0.1)  # A script as new as its process would get a helper to check it too.
    with program.start("plain") as process:
        command = [JITLINE, "record", "-p", process.pid]
        env = {"XDG_CACHE_HOME": program.results}
        with Process(command, cwd=program.directory, env=env) as recorder:
            wait_until_sampling(recorder)
            process.tell(TURN_S)
            assert process.read_line() == "done"
            helper = wait_until(lambda: helper_of(recorder), "the helper has started")
            os.kill(helper, signal.SIGSTOP)
            recorder.send_signal(signal.SIGINT)
            read_until(recorder.stderr.fileno(), b"__main__.plain(")
            os.kill(helper, signal.SIGCONT)
            assert "@plain" in recorder.finish().stdout


def test_without_recovery_a_note_gives_the_command_that_gets_lines(program):
    with program.start("plain") as process:
        profile = program.attach(process, ["--no-recover-lines"])
    assert with_lines(profile) == []
    assert f"jitline record -p {process.pid} " in profile.result.stdout
    assert program.cached_results() == {}


def test_ctrl_c_skips_recovery_and_keeps_the_recording(program):
    terminal, side = pty.openpty()
    with program.start("plain", "twins") as process:
        command = [JITLINE, "record", "-p", process.pid]
        env = {"XDG_CACHE_HOME": program.results}
        with Process(command, cwd=program.directory, env=env, stderr=side) as recorder:
            wait_until_sampling(recorder)
            process.tell(TURN_S)
            assert process.read_line() == "done"
            recorder.send_signal(signal.SIGINT)
            read_until(terminal, b"Recovering lines (Ctrl-C skips)")
            helpers = family(recorder.pid)
            recorder.send_signal(signal.SIGINT)
            assert recorder.finish().returncode == 0
    os.close(terminal)
    os.close(side)
    profile = Profile(program.directory / "profile.jitline")
    assert profile.seconds_in("__main__.plain") > TURN_S / 2
    assert any("interrupted" in message for message in messages(profile, "recovery_failed"))
    wait_until(lambda: all(map(has_ended, helpers)), "the helper has ended")
