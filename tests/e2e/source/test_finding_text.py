"""Text is found wherever Python loaded it from. Where there is none, one note says why."""

import re
import zipfile

import pytest
from support import DEBIAN_PYTHON, PYPI_PYTHON, Profile, cpu, execute, record, run, started
from support.accuracy import about
from support.marks import matrix
from support.recordings import stored_bytes

from .texts import BRIEFLY, FOREVER, HOT, WORK, assert_has_text, hot_row, other, source_notes, write


@pytest.mark.parametrize("moves", [*matrix(False), True], ids=["staying", "after chdir"])
@pytest.mark.parametrize(
    "decorator", ["", *matrix("import numba\n@numba.njit\n")], ids=["python", "numba"]
)
def test_a_relative_name_is_found_where_it_was_loaded(tmp_path, moves, decorator):
    move = "import os; os.chdir('elsewhere')\n" if moves else ""
    text = decorator + WORK + move
    for ending in (FOREVER, BRIEFLY.replace("0.5", "3" if decorator else "0.5")):
        write(tmp_path / "app.py", text + ending)
        write(tmp_path / "elsewhere/app.py", other(text + ending))
        loader = write(tmp_path / "load.py", "import runpy; runpy.run_path('app.py')")
        if ending == FOREVER:
            with started(PYPI_PYTHON, loader, cwd=tmp_path) as process:
                assert_has_text(record(tmp_path, process, 0.5))
        else:
            assert_has_text(run(tmp_path, PYPI_PYTHON, loader))


def test_text_comes_from_a_zip_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "app.pyz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("library.py", WORK)
        archive.writestr("__main__.py", "from library import work" + BRIEFLY)
    profile = run(tmp_path, DEBIAN_PYTHON, "app.pyz")
    assert_has_text(profile)
    assert source_notes(profile) == []


def test_text_comes_from_linecache(tmp_path):
    loader = f"""import linecache
linecache.cache["<made>"] = (0, None, {WORK.splitlines(True)!r}, "<made>")
exec(compile({WORK!r}, "<made>", "exec"))"""
    with started(DEBIAN_PYTHON, write(tmp_path / "app.py", loader + FOREVER)) as process:
        assert_has_text(record(tmp_path, process, 0.3))


def test_two_execs_of_one_name_are_two_functions_and_one_note_says_why_they_have_no_text(tmp_path):
    script = f"""import time
first, second = dict(globals()), dict(globals())
exec({WORK!r}, first)
exec({WORK.replace("* 7", "* 9")!r}, second)
for scope, seconds in (second, 0.25), (first, 0.75):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        scope["work"](20_000)
"""
    profile = run(tmp_path, DEBIAN_PYTHON, write(tmp_path / "app.py", script))
    small, large = sorted(
        cpu(row) for row in profile["functions"] if row["name"] == "__main__.work"
    )
    assert (small, large) == about((0.25, 0.75))
    assert [note["code"] for note in source_notes(profile)] == ["source_in_no_file"]


@pytest.mark.matrix
def test_a_function_that_joblib_ships_has_its_text_and_idle_helpers_do_not_lead(tmp_path):
    script = f"""from joblib import Parallel, delayed
{WORK}
if __name__ == "__main__":
    Parallel(n_jobs=2)(delayed(work)(1_000_000) for _ in range(16))
"""
    profile = run(tmp_path, PYPI_PYTHON, write(tmp_path / "app.py", script))
    assert_has_text(profile)
    assert hot_row(profile)["file"] == str(tmp_path / "app.py")
    assert "net/pipe" not in profile.report()


@pytest.mark.matrix
def test_a_test_that_pytest_rewrote_has_its_text(tmp_path):
    test = "def test_it():\n    assert work(5_000_000) > 0\n"
    write(
        tmp_path / "test_it.py", WORK.replace("    return", "    assert total\n    return") + test
    )
    assert_has_text(run(tmp_path, PYPI_PYTHON, "-m", "pytest", "-p", "no:cacheprovider"))


@pytest.mark.concurrent
@pytest.mark.matrix
def test_a_frozen_program_is_started_once_and_a_note_says_why_it_has_no_text(tmp_path):
    """Its Numba code makes recovery look for an interpreter, and the program is not one."""
    text = f"""import os, numba
print("started", file=open(os.environ["MARKS"], "a"))
{WORK}
compiled = numba.njit(work)
compiled(1)
print("ready", flush=True)
while True:
    work(100_000)
    compiled(5_000_000)
"""
    script = write(tmp_path / "app.py", text)
    unused = [f"--exclude-module={name}" for name in ("scipy", "IPython", "pytest", "setuptools")]
    execute(PYPI_PYTHON, "-m", "PyInstaller", *unused, script, cwd=tmp_path)
    script.unlink()
    with started(tmp_path / "dist/app/app", env={"MARKS": tmp_path / "marks"}) as process:
        profile = record(tmp_path, process, 0.6)
    assert (tmp_path / "marks").read_text() == "started\n"
    assert all(row["source"] is None for row in profile["lines"] if "work" in row["function"])
    (missing,) = (note for note in profile["notes"] if note["code"] == "source_missing")
    assert "frozen" in missing["message"] and re.search(r"concerns \S*app.py", missing["message"])
    (failure,) = (note for note in profile["notes"] if note["code"] == "recovery_failed")
    assert "interpreter" in failure["message"]


def test_recordings_of_different_parts_of_a_file_join(tmp_path):
    rest = WORK.replace("work", "rest").replace("RUNS", "ALSO RUNS")
    choice = "import sys\nwork = globals()[sys.argv[1]]"
    script = write(tmp_path / "app.py", WORK + rest + choice + BRIEFLY)
    (tmp_path / "all").mkdir()
    for name in ("work", "rest"):
        run(tmp_path, DEBIAN_PYTHON, script, name).path.rename(tmp_path / f"all/{name}.jitline")
    assert b"ALSO RUNS" not in stored_bytes(tmp_path / "all/work.jitline")
    joined = Profile(tmp_path / "all")
    assert hot_row(joined)["source"].strip() == HOT
    assert hot_row(joined, "rest")["source"].endswith("ALSO RUNS")
    assert len(joined.functions("__main__.<module>")) == 1
