"""No command loses a file: a capture replaces only a recording, and a report never does."""

import os
import shutil
import sqlite3
import stat

import pytest
from support import JITLINE, PYPI_PYTHON, ROOT, Profile, execute, jitline, run

pytestmark = pytest.mark.concurrent


def snapshot(directory):
    return {
        path.name: (path.read_bytes(), stat.S_IMODE(path.lstat().st_mode))
        for path in directory.iterdir()
    }


@pytest.fixture(scope="module")
def sound(busy, tmp_path_factory):
    return run(tmp_path_factory.mktemp("sound"), busy, 0.1).path


@pytest.mark.parametrize(
    ("recordings", "others"),
    [
        ([], ["out"]),
        ([], ["out", "out.old"]),
        (["out"], ["out.old"]),
        (["out"], ["out.old-wal"]),
        ([], ["out-wal"]),
        ([], ["out-shm"]),
        ([], ["out-journal"]),
    ],
    ids=lambda names: "+".join(names),
)
def test_a_capture_touches_no_file_that_is_not_its_own(sound, tmp_path, recordings, others):
    for name in recordings:
        shutil.copy(sound, tmp_path / name)
    for name in others:
        (tmp_path / name).write_text(f"the only copy of {name}\n")
    before = snapshot(tmp_path)
    result = jitline("run", "-o", "out", "--", "echo", "ran", cwd=tmp_path, status=125)
    assert (result.stdout, snapshot(tmp_path)) == ("", before)
    assert "not a jitline recording" in result.stderr
    jitline("record", "-o", "out", "-p", os.getpid(), "-d", "0.1", cwd=tmp_path, status=1)
    assert snapshot(tmp_path) == before


def test_a_capture_leaves_another_database_and_its_log_alone(tmp_path):
    database = sqlite3.connect(tmp_path / "app.db")
    database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE orders (id)")
    before = snapshot(tmp_path)
    jitline("run", "-o", "app.db", "--", "true", cwd=tmp_path, status=125)
    assert snapshot(tmp_path) == before and "app.db-wal" in before
    database.close()


def test_an_empty_file_is_replaced_and_does_not_push_out_the_old_recording(sound, tmp_path):
    (tmp_path / "out").touch()
    shutil.copy(sound, tmp_path / "out.old")
    jitline("run", "-o", "out", "--", "true", cwd=tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["out", "out.old"]
    assert (tmp_path / "out.old").read_bytes() == sound.read_bytes()
    assert Profile(tmp_path / "out")["capture"]["title"] == "true"


@pytest.mark.parametrize("earlier", [[], ["profile.jitline", "profile.jitline.old"]], ids=len)
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("run -- ./not-executable", 126),
        ("run -- ./bad-interpreter", 127),
        ("run --ready-fd 0 -- true", 125),
        (f"record --ready-fd 0 -p {os.getpid()}", 1),
    ],
    ids=["126", "127", "run", "record"],
)
def test_a_capture_that_fails_leaves_every_file_as_it_was(
    sound, tmp_path, earlier, command, status
):
    (tmp_path / "not-executable").touch()
    (tmp_path / "bad-interpreter").write_text("#!/nowhere\n")
    (tmp_path / "bad-interpreter").chmod(0o755)
    for name in earlier:
        (tmp_path / name).write_bytes(sound.read_bytes() + name.encode())
    before = snapshot(tmp_path)
    jitline(*command.split(), cwd=tmp_path, status=status)
    assert snapshot(tmp_path) == before


def test_a_finished_recording_is_synced(busy, tmp_path):
    trace = ["strace", "-f", "-y", "-e", "trace=fsync", "-o", tmp_path / "calls"]
    execute(*trace, JITLINE, "run", "--reduced", "--", busy, 0.05, cwd=tmp_path)
    calls = (tmp_path / "calls").read_text()
    assert f"<{tmp_path}/profile.jitline>" in calls and f"<{tmp_path}>" in calls


@pytest.mark.parametrize("command", ["report", "diff"])
@pytest.mark.parametrize("name", ["other.jitline", "recording.txt", "link.txt", "dangling.txt"])
def test_a_report_replaces_no_recording_and_follows_no_link(sound, tmp_path, command, name):
    for copy in ("other.jitline", "recording.txt"):
        shutil.copy(sound, tmp_path / copy)
    (tmp_path / "target").write_text("mine\n")
    before = snapshot(tmp_path)
    for link, target in (("link.txt", "target"), ("dangling.txt", "absent")):
        (tmp_path / link).symlink_to(target)
    inputs = [sound] * (2 if command == "diff" else 1)
    result = jitline(command, *inputs, "-o", tmp_path / name, status=1)
    assert ("it is a recording" in result.stderr) != ("symbolic link" in result.stderr)
    for link in ("link.txt", "dangling.txt"):
        (tmp_path / link).unlink()
    assert snapshot(tmp_path) == before


def test_a_report_that_fails_half_way_leaves_the_earlier_one(sound, tmp_path):
    (tmp_path / "page.html").write_text("the earlier report\n")
    before = snapshot(tmp_path)
    command = ["prlimit", "--fsize=4096", JITLINE, "report", sound, "-o", tmp_path / "page.html"]
    assert "too large" in execute(*command, status=1).stderr
    assert snapshot(tmp_path) == before


def test_root_writes_a_report_into_another_users_directory(sound, tmp_path):
    os.chown(tmp_path, 65534, 65534)
    tmp_path.chmod(0o755)
    jitline("report", sound, "-o", tmp_path / "out.txt")
    assert os.listdir(tmp_path) == ["out.txt"]
    assert "keep_busy" in (tmp_path / "out.txt").read_text()


def test_a_report_can_go_to_a_descriptor(sound):
    assert "keep_busy" in jitline("report", sound, "-o", "/dev/stdout").stdout


def test_a_copy_of_a_recording_in_its_directory_adds_nothing(sound, tmp_path):
    for name in ("a.jitline", "a (copy).jitline"):
        shutil.copy(sound, tmp_path / name)
    assert Profile(tmp_path)["totals"] == Profile(sound)["totals"]


def test_saving_from_python_replaces_only_a_recording(sound, tmp_path):
    (tmp_path / "notes.txt").write_text("mine\n")
    program = "import jitline, sys; p = jitline.load(sys.argv[1]); [*map(p.save, sys.argv[2:])]"
    env = {"PYTHONPATH": ROOT / "user/python", "PATH": JITLINE.parent}
    names = ["new", "new", "notes.txt"]
    result = execute(PYPI_PYTHON, "-c", program, sound, *names, cwd=tmp_path, env=env, status=1)
    assert "notes.txt is not a jitline recording" in result.stderr
    assert (tmp_path / "notes.txt").read_text() == "mine\n"
    assert (tmp_path / "new").read_bytes() == sound.read_bytes()
