"""The text beside a line is the text that ran, whatever has taken its file's place."""

import py_compile

import pytest
from support import DEBIAN_PYTHON, PYPI_PYTHON, SHARED, execute, record, run, started
from support.interpreters import RELEASES, interpreter
from support.marks import matrix
from support.namespaces import pid_namespace, wait_for_cpu
from support.recordings import stored_bytes

from .texts import (
    BRIEFLY,
    CHANGES,
    FOREVER,
    WORK,
    assert_has_text,
    hot_row,
    other,
    source_notes,
    write,
)

pytestmark = pytest.mark.concurrent


def assert_no_wrong_text(profile, name="work"):
    """Views and exports have nothing but the recording to take text from."""
    assert b"NEVER RAN" not in stored_bytes(profile.path), profile.report()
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
@pytest.mark.parametrize("swap", [switch_link, *matrix(rename_folder)])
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


@pytest.mark.parametrize("swap", [switch_link, *matrix(rename_folder)])
def test_another_release_is_not_shown_beside_numba_code(tmp_path, swap):
    text = f"import numba\n@numba.njit\n{WORK}{FOREVER}"
    with started(PYPI_PYTHON, deploy(tmp_path, text)) as process:
        swap(tmp_path)
        profile = record(tmp_path, process, 0.5)
    assert hot_row(profile)["kind"] == "numba"
    assert_no_wrong_text(profile)


@pytest.mark.parametrize("swap", [switch_link, *matrix(rename_folder)])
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
@pytest.mark.parametrize("mode", ["TIMESTAMP", *matrix("UNCHECKED_HASH")])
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
