"""An ordinary user keeps their identity, environment and files; only the broker is privileged."""

import fcntl
import os
import shutil
import termios
from pathlib import Path

import pytest
from support import (
    DEBIAN_PYTHON,
    EXAMPLES,
    PATIENCE_S,
    PYPI_PYTHON,
    ROOT,
    SHARED,
    Process,
    Profile,
    execute,
    family,
    read_until,
    started,
)

NUMBA_PATH = "import numba; print(numba.__path__[0])"
EARLY = """\
import jitline, numba

@numba.njit
def early(count):
    total = 0.0
    for step in range(count):
        total = (total + step) / 1.5
    return total

early(1)
with jitline.profile() as profile:
    early(100_000_000)
profile.save("profile.jitline")
"""


def test_run_uses_the_python_of_an_activated_environment(user, python):
    shutil.copy(SHARED / "launched.py", user.home)
    numba = execute(python, "-c", NUMBA_PATH).stdout.strip()
    script = f"""
        {DEBIAN_PYTHON} -m venv --without-pip env
        . env/bin/activate
        echo "$ROOM/packages" > "$(echo env/lib/*/site-packages)/numba.pth"
        find env | sort > before
        jitline run -- python launched.py
        find env | sort | diff before -
    """
    result = user.shell(script, packages=Path(numba).parent)
    assert result.stdout == f"{user.home}/env\n"
    assert user.owns_privately("profile.jitline")
    profile = Profile(user.home / "profile.jitline")
    assert profile.seconds_at(SHARED / "launched.py", "hot") > 0.2


@pytest.mark.parametrize("jitline", ["jitline", "sudo jitline"])
def test_the_command_and_every_output_belong_to_the_user(user, jitline):
    script = f"{jitline} run -- id -u; {jitline} run -- id -g; {jitline} report -o out.json"
    assert user.shell(script).stdout == f"{user.id}\n{user.id}\n"
    assert all(map(user.owns_privately, ["profile.jitline", "profile.jitline.old", "out.json"]))


def test_sudo_record_writes_as_the_user(user, busy_process):
    assert "keep_busy" in user.shell(f"sudo jitline record -p {busy_process.pid} -d 0.5").stdout
    assert user.owns_privately("profile.jitline")


def test_sudo_does_not_write_where_the_user_cannot(user):
    result = user.shell('sudo jitline run -o "$ROOM/out.jitline" -- echo ran', status=125)
    assert "Permission denied" in result.stderr
    assert result.stdout == ""
    assert not (user.room / "out.jitline").exists()


@pytest.mark.parametrize("jitline", ["jitline", "sudo jitline"])
def test_what_writes_the_recording_has_no_capabilities(user, jitline):
    script = f"{jitline} run -- sh -c 'echo ready; read word'"
    with user.shell(script, launch=started) as process:
        writers = [
            Path(f"/proc/{pid}/status").read_text()
            for pid in family(process.pid)
            if any(
                user.home in link.resolve().parents for link in Path(f"/proc/{pid}/fd").iterdir()
            )
        ]
        assert process.finish("go\n").returncode == 0
    assert writers
    assert all(f"CapPrm:\t{0:016}" in status for status in writers)


def test_a_user_without_sudo_gets_the_hot_numba_line_in_reduced_mode(user):
    user.allow("")
    shutil.copy(EXAMPLES / "dither.py", user.home)
    packages = Path(execute(PYPI_PYTHON, "-c", NUMBA_PATH).stdout.strip()).parent
    script = f'PYTHONPATH="$ROOM/packages" jitline run -- {DEBIAN_PYTHON} dither.py 2'
    result = user.shell(script, packages=packages)
    profile = Profile(user.home / "profile.jitline")
    assert profile["capture"]["mode"] == "reduced"
    assert "np.round(value / 255.0)" in profile["lines"][0]["source"]
    assert profile["lines"][0]["user_s"] > 0.3
    assert "sudo:" not in result.stderr
    assert "Reduced mode: loading BPF needs root" in result.stderr
    sees_kernel = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2
    assert (profile["totals"]["sys_s"] is not None) == sees_kernel
    assert profile["totals"]["wait_s"] is None


def test_no_sudo_attaches_to_the_users_own_process_only(user, busy, busy_process):
    shutil.copy(busy, user.home)
    script = """
        mkfifo ready; ./busy >ready 2>&1 &
        read -r _ <ready; jitline record --no-sudo -p $! -d 1; kill $!
    """
    assert "keep_busy" in user.shell(script).stdout
    assert Profile(user.home / "profile.jitline")["capture"]["mode"] == "reduced"
    refused = user.shell(f"jitline record --no-sudo -p {busy_process.pid} -d 1", status=1)
    assert "sudo" in refused.stderr


@pytest.mark.matrix
def test_a_region_without_sudo_recovers_the_lines_of_code_compiled_before_it(user):
    user.allow("")
    shutil.copytree(ROOT / "user/python/jitline", user.home / "jitline")
    (user.home / "early.py").write_text(EARLY)
    packages = Path(execute(PYPI_PYTHON, "-c", NUMBA_PATH).stdout.strip()).parent
    script = f'XDG_CACHE_HOME="$HOME" PYTHONPATH="$ROOM/packages" {DEBIAN_PYTHON} early.py'
    user.shell(script, packages=packages)
    profile = Profile(user.home / "profile.jitline")
    assert profile["capture"]["mode"] == "reduced"
    assert profile["lines"][0]["line"] == 7, profile["notes"]
    assert profile["lines"][0]["source"].strip() == "total = (total + step) / 1.5"


def start(*command, **options):
    return Process(command, **options)


def test_on_a_terminal_the_command_gets_the_keyboard_and_ctrl_c_gives_a_report(user, busy):
    shutil.copy(busy, user.home)
    script = """exec jitline run -- sh -c '
        echo asking; read word; ./busy 0.3; echo "got $word"; exec ./busy'"""
    ours, theirs = os.openpty()
    options = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    options["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    with open(ours, "r+b", 0) as terminal, user.shell(script, launch=start, **options) as process:
        os.close(theirs)
        read_until(terminal.fileno(), b"asking\r\n")
        terminal.write(b"hello\n")
        read_until(terminal.fileno(), b"got hello\r\n")
        terminal.write(b"\x03")
        read_until(terminal.fileno(), b"keep_busy")
        process.wait(PATIENCE_S)
    assert Profile(user.home / "profile.jitline").seconds_in("keep_busy") > 0.2
