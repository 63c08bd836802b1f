"""The text beside a line is the text that ran. Where there is none, one note says why."""

import os
import py_compile
import re
import zipfile

import pytest
from support import (
    DEBIAN_PYTHON,
    PYPI_PYTHON,
    SHARED,
    Profile,
    cpu,
    execute,
    record,
    run,
    started,
)
from support.interpreters import RELEASES, interpreter
from support.namespaces import pid_namespace, wait_for_cpu

WORK = """\
def work(count):
    total = 0
    for step in range(count):
        total += step * 7 % 1000  # RUNS
    return total
"""
HOT = "total += step * 7 % 1000  # RUNS"
FOREVER = """
work(1)
print("ready", flush=True)
while True:
    work(100_000)
"""
BRIEFLY = """
import time
while time.process_time() < 0.5:
    work(100_000)
"""
CHANGES = {
    "constant": ("* 7", "* 9"),
    "operator": ("* 7", "+ 7"),
    "moved": ("    total = 0\n", "    total = 0\n    total = 0\n"),
}


def other(text, change="constant"):
    assert CHANGES[change][0] in text
    return text.replace(*CHANGES[change]).replace("RUNS", "NEVER RAN")


def write(path, text):
    """As a deployment does: its files are dated long before they are put in place."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))
    return path


def hot_row(profile, name="work"):
    rows = [row for row in profile["lines"] if row["function"].endswith(name) and row["line"]]
    assert cpu(*rows) > 0.1, profile.report()
    return max(rows, key=cpu)


def source_notes(profile):
    return [note for note in profile["notes"] if note["code"].startswith("source_")]


def assert_has_text(profile):
    assert (hot_row(profile)["source"] or "").strip() == HOT, profile.report()
    assert b"NEVER RAN" not in profile.path.read_bytes()


def assert_no_wrong_text(profile, name="work"):
    """Views and exports have nothing but the recording to take text from."""
    assert b"NEVER RAN" not in profile.path.read_bytes(), profile.report()
    row = hot_row(profile, name)
    if row["source"] is None:
        (note,) = (note for note in source_notes(profile) if row["file"] in note["message"])
        assert note["message"] in " ".join(profile.report().split())


def switch_link(directory):
    (directory / "next").symlink_to("old")
    (directory / "next").rename(directory / "current")


def rename_folder(directory):
    (directory / "new").rename(directory / "retired")
    (directory / "old").rename(directory / "new")


def deploy(directory, text, change="constant"):
    write(directory / "old/app.py", other(text, change))
    write(directory / "new/app.py", text)
    (directory / "current").symlink_to("new")
    return directory / "current/app.py"


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("swap", [switch_link, rename_folder])
def test_another_release_in_its_place_is_not_shown(tmp_path, swap, change):
    with started(DEBIAN_PYTHON, deploy(tmp_path, WORK + FOREVER, change)) as process:
        swap(tmp_path)
        assert_no_wrong_text(record(tmp_path, process, 0.3))


@pytest.mark.parametrize("release", RELEASES)
def test_each_release_tells_the_same_text_from_another_after_a_switch(tmp_path, release):
    texts = {"same": WORK + FOREVER, "changed": other(WORK + FOREVER, "operator")}
    for name, text in texts.items():
        (tmp_path / name).mkdir()
        with started(interpreter(release), deploy(tmp_path / name, WORK + FOREVER)) as process:
            write(tmp_path / name / "old/app.py", text)
            switch_link(tmp_path / name)
            check = assert_has_text if name == "same" else assert_no_wrong_text
            check(record(tmp_path / name, process, 0.3))


@pytest.mark.parametrize("swap", [switch_link, rename_folder])
def test_another_release_is_not_shown_beside_numba_code(tmp_path, swap):
    text = f"import numba\n@numba.njit\n{WORK}{FOREVER}"
    with started(PYPI_PYTHON, deploy(tmp_path, text)) as process:
        swap(tmp_path)
        profile = record(tmp_path, process, 0.5)
    assert hot_row(profile)["kind"] == "numba"
    assert_no_wrong_text(profile)


@pytest.mark.parametrize("swap", [switch_link, rename_folder])
def test_another_release_is_not_shown_beside_native_code(tmp_path, swap):
    text = (SHARED / "busy.c").read_text()
    write(tmp_path / "old/busy.c", text.replace("@busy", "NEVER RAN"))
    write(tmp_path / "new/busy.c", text)
    (tmp_path / "current").symlink_to("new")
    execute("cc", "-O2", "-g", "-I", SHARED, tmp_path / "current/busy.c", "-o", tmp_path / "busy")
    with started(tmp_path / "busy") as process:
        process.wait_for_cpu(0.05)  # A process's start is known only to a clock tick.
        swap(tmp_path)
        assert_no_wrong_text(record(tmp_path, process, 0.3), "keep_busy")


def stale_pyc(directory, change, mode):
    """Python takes the .pyc, because it does not check it or the source's size and time agree."""
    source = write(directory / "library.py", WORK.replace("RUNS", "RUNS     "))
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode[mode])
    write(source, other(WORK, change))


@pytest.mark.parametrize("change", ["constant", "operator"])
@pytest.mark.parametrize("mode", ["TIMESTAMP", "UNCHECKED_HASH"])
def test_a_stale_pyc_is_not_shown_with_the_text_beside_it(tmp_path, mode, change):
    stale_pyc(tmp_path, change, mode)
    main = write(tmp_path / "main.py", "from library import work\nassert work(3) == 21" + FOREVER)
    with started(PYPI_PYTHON, main) as process:
        assert_no_wrong_text(record(tmp_path, process, 0.3))
    write(main, "from library import work" + BRIEFLY)
    assert_no_wrong_text(run(tmp_path, PYPI_PYTHON, main))


def test_a_pyc_that_is_run_by_name_is_not_shown_with_a_newer_text(tmp_path):
    py_compile.compile(write(tmp_path / "app.py", WORK + BRIEFLY), tmp_path / "app.pyc")
    write(tmp_path / "app.py", other(WORK + BRIEFLY))
    assert_no_wrong_text(run(tmp_path, PYPI_PYTHON, "app.pyc"))


def test_a_survey_has_the_text_of_untouched_files_and_of_no_others(tmp_path):
    stale_pyc(tmp_path / "stale", "constant", "UNCHECKED_HASH")
    scripts = {
        "untouched": write(tmp_path / "untouched/app.py", WORK + FOREVER),
        "stale": write(tmp_path / "stale/app.py", "from library import work" + FOREVER),
        "switched": deploy(tmp_path, WORK + FOREVER, "operator"),
    }
    for name, script in scripts.items():
        with pid_namespace() as host, host.started(PYPI_PYTHON, script) as process:
            wait_for_cpu(process.outer_pid, 0.05)
            if name == "switched":
                switch_link(tmp_path)
            with host.recording(tmp_path, "-a") as profile:
                wait_for_cpu(process.outer_pid, 0.6)
        (assert_has_text if name == "untouched" else assert_no_wrong_text)(profile)


@pytest.mark.parametrize("moves", [False, True], ids=["staying", "after chdir"])
@pytest.mark.parametrize("decorator", ["", "import numba\n@numba.njit\n"], ids=["python", "numba"])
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
while time.process_time() < 1:
    first["work"](300_000)
    second["work"](100_000)
"""
    profile = run(tmp_path, DEBIAN_PYTHON, write(tmp_path / "app.py", script))
    small, large = sorted(
        cpu(row) for row in profile["functions"] if row["name"] == "__main__.work"
    )
    assert large / small == pytest.approx(3, rel=0.4)
    assert [note["code"] for note in source_notes(profile)] == ["source_in_no_file"]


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


def test_a_test_that_pytest_rewrote_has_its_text(tmp_path):
    test = "def test_it():\n    assert work(5_000_000) > 0\n"
    write(
        tmp_path / "test_it.py", WORK.replace("    return", "    assert total\n    return") + test
    )
    assert_has_text(run(tmp_path, PYPI_PYTHON, "-m", "pytest", "-p", "no:cacheprovider"))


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
    assert b"ALSO RUNS" not in (tmp_path / "all/work.jitline").read_bytes()
    joined = Profile(tmp_path / "all")
    assert hot_row(joined)["source"].strip() == HOT
    assert hot_row(joined, "rest")["source"].endswith("ALSO RUNS")
    assert len(joined.functions("__main__.<module>")) == 1
