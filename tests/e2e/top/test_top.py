"""`jitline top`, driven by keys in tmux, inside a PID namespace that the test made."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest
from support import JITLINE, PATIENCE_S, PYPI_PYTHON, SHARED, Profile, execute, family, wait_until
from support.cgroups import own_cgroup
from support.namespaces import pid_namespace


class Terminal:
    """A tmux server of its own, which runs `jitline top` and then prints how that ended."""

    def __init__(self, socket, scratch):
        self.socket, self.scratch = socket, scratch

    def tmux(self, *words, **options):
        return execute("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words, **options).stdout

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    @property
    def rows(self):
        """Those of the table."""
        return [row for row in self.screen.splitlines()[4:-1] if row]

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, pattern):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := re.search(pattern, screen := self.screen, re.MULTILINE)):
            assert time.monotonic() < deadline and "status" not in screen, f"{pattern}?\n{screen}"
            time.sleep(0.05)
        return found

    def search(self, text):
        self.press("/", text, "Enter")
        self.shows(f"   /{text}$")

    @property
    def top_pid(self):
        pids = family(int(self.tmux("display-message", "-p", "#{pane_pid}")))
        return next(pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "jitline\n")


@contextlib.contextmanager
def watching(host, directory, *flags):
    scratch = directory / "scratch"
    scratch.mkdir()
    words = ["env", "--default-signal=INT", "LC_ALL=C", f"TMPDIR={scratch}", JITLINE, "top", *flags]
    top = shlex.join(map(str, host.command(*words, cwd=directory)))
    script = f'trap "" INT; a=$(stty -g); {top}; s=$?; [ "$a" = "$(stty -g)" ] || s=garbled;'
    script += 'echo "status $s"; read line'
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as room:
        terminal = Terminal(f"{room}/tmux", scratch)
        terminal.tmux("new-session", "-d", "-x", 160, "-y", 24, script, env={"SHELL": "/bin/sh"})
        try:
            yield terminal
        finally:
            terminal.tmux("kill-server", status=None)


def test_keys_lead_from_a_container_to_its_hot_line(busy, tmp_path):
    with (
        own_cgroup() as cgroup,
        pid_namespace() as host,
        host.started(*cgroup.child("web.service").command(busy, 171)) as web,
        host.started(*cgroup.child("batch.service").command(busy, 172)) as batch,
        watching(host, tmp_path, "--arguments", "masked") as top,
    ):
        top.shows(r"^containers\n(?=(.*\n)*.*%   +web\.service)(?=(.*\n)*.*%   +batch\.service)")
        top.press("p")
        top.shows("paused")
        for process in (web, batch):
            process.send_signal(signal.SIGSTOP)

        top.press("s", "s", "s")
        top.shows("by name")
        names = re.findall(r"   (\w+)\.service ", "\n".join(top.rows))
        assert names.index("batch") < names.index("web")
        top.press("s")
        top.shows("by CPU")

        top.search("WEB")
        assert len(top.rows) == 1
        top.press("Enter")
        top.shows("web.service › processes")
        assert re.search(rf" {web.inner_pid} .*busy 171$", top.rows[0])
        assert "busy 172" not in top.screen
        top.press("Enter")
        top.shows("› functions")
        assert "keep_busy" in top.rows[0]
        top.press("Enter")
        assert float(top.shows(r"([\d.]+)%.* sink = .*@busy").group(1)) > 50

        top.tmux("resize-window", "-x", 40, "-y", 8)
        top.shows(r"% .* sink = .*…\nEnter open|% .* sink = .*…\n.*\nEnter open")
        top.tmux("resize-window", "-x", 3, "-y", 2)
        top.tmux("resize-window", "-x", 160, "-y", 30)
        top.shows("@busy(.*\n)+.*q quit\n\\Z")

        top.press("Left", "Left", "Left", "Escape")
        top.shows("batch.service")
        top.press("?")
        top.shows("pause the view")
        top.press("x", "w")
        top.shows("Saved .* profile.jitline")
        shown = int(top.shows(r"([\d,]+) samples").group(1).replace(",", ""))
        top.press("q")
        top.shows("status 0")

    saved = Profile(tmp_path / "profile.jitline")
    assert saved["totals"]["samples"] >= shown > 0
    assert {"web.service", "batch.service"} <= {row["name"] for row in saved["containers"]}
    assert not list(top.scratch.iterdir())


def test_a_programs_processes_are_one_row_until_each_is_asked_for(host, busy, tmp_path):
    with (
        host.started(busy, 171) as first,
        host.started(busy, 172) as second,
        watching(host, tmp_path, "--arguments", "masked") as top,
    ):
        top.shows("samples, 0 lost")
        top.press("2")
        top.shows(" 2 ×   +busy$")
        top.search("busy")
        top.press("Enter")
        top.shows(r"busy \[2 processes\] › functions(.*\n)+.*keep_busy")
        top.press("Left", "e")
        top.shows(f" {first.inner_pid} .*busy 171$")
        top.press("e")
        top.search("172")
        assert re.search(f" {second.inner_pid} .*busy 172$", "".join(top.rows))


def test_a_numba_process_gets_its_lines_while_it_is_watched(host, tmp_path):
    command = [PYPI_PYTHON, SHARED / "service.py"]
    with (
        host.started(*command, env={"NUMBA_CACHE_DIR": tmp_path}) as service,
        watching(host, tmp_path, "-p", service.inner_pid) as top,
    ):
        top.shows("service.py")
        top.press("Enter")
        top.search("steady")
        top.shows(r"%   __main__\.steady")
        top.press("Enter")
        top.shows(r"\d%.* total = math\.sin")


@pytest.mark.matrix
def test_a_paused_view_stands_still_while_sampling_goes_on(host, busy, tmp_path):
    with watching(host, tmp_path, "--arguments", "masked") as top:
        top.shows("samples, 0 lost")
        top.press("2", "t", "t", "p")
        top.shows("10 min window.*paused")
        before = top.screen
        host.execute(busy, 1.2)
        assert top.screen == before
        top.press("p")
        top.shows(r"busy 1\.2")
        top.press("C-c")
        top.shows("status 0")


def test_the_view_outlives_its_target_whose_name_stays_text(host, busy, tmp_path):
    odd = shutil.copy(busy, tmp_path / "é界\x1b[2J")
    with host.started(odd) as target, watching(host, tmp_path, "-p", target.inner_pid) as top:
        top.shows(r"%.*é界\\x1b\[2J")
        target.send_signal(signal.SIGKILL)
        top.shows("sampling has ended")
        top.press("w")
        top.shows("Saved")
    assert Profile(tmp_path / "profile.jitline").seconds_in("keep_busy") > 0


def test_a_save_that_fails_says_so_and_the_view_goes_on(host, tmp_path):
    with watching(host, tmp_path, "-o", "missing/out.jitline") as top:
        top.shows("samples, 0 lost")
        top.press("w")
        top.shows("Not saved: cannot create missing/out.jitline")
        os.kill(top.top_pid, signal.SIGKILL)
        wait_until(lambda: not list(top.scratch.iterdir()), "even a killed top leaves no files")


@pytest.mark.concurrent
def test_top_follows_a_unit_that_restarts_and_ends_with_its_broker(busy, tmp_path):
    with own_cgroup() as cgroup, pid_namespace() as host:
        name = f"{cgroup.directories[0].name}.service"
        unit = cgroup.child(name)
        with watching(host, tmp_path, "--container", name) as top:
            top.shows("it has no process now")
            for directory in unit.directories:
                directory.rmdir()
            with host.started(*cgroup.child(name).command(busy)):
                top.shows(rf"by CPU *\n(.*\n)*.*%   +{name}")
                names = {Path(f"/proc/{pid}/comm").read_text(): pid for pid in family(top.top_pid)}
                os.kill(names["jitline-broker\n"], signal.SIGKILL)
                top.shows("jitline-broker.*has ended(.*\n)+status 1")


def test_top_explains_what_stops_it(host, tmp_path):
    assert "needs a terminal" in host.jitline("top", status=1).stderr
    with watching(host, tmp_path, "-p", 54321) as top:
        top.shows("jitline: .*54321(.*\n)+status 1")
    assert not list(top.scratch.iterdir())
