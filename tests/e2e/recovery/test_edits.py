"""Recovered lines of a file that has changed since are never shown beside the wrong text."""

import shutil
from pathlib import Path

import pytest
from support import run
from support.marks import matrix

from .programs import HELPERS, SCRIPT, TURN_S, edit, messages, with_lines

pytestmark = pytest.mark.concurrent


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("recovered.py", "x * 2.7", "x * 3.1"),
        *matrix(
            ("recovered.py", "import enum\n", "import enum\n# A comment.\n"),
            ("recovered_helpers.py", "math.cos", "math.sin"),
        ),
    ],
    ids=["a float", "a comment", "a callee"],
)
def test_an_edit_after_the_start_leaves_line_numbers_and_no_wrong_text(program, name, old, new):
    with program.start("plain") as process:
        edit(program.directory / name, old, new)
        profile = program.attach(process)
    assert profile.seconds_at(SCRIPT, "plain") > 0.2 * TURN_S
    assert profile.seconds_at(HELPERS, "callee") > 0.2 * TURN_S
    for row in with_lines(profile):
        assert (row["source"] is None) == (Path(row["file"]).name == name)
    assert any(name in message for message in messages(profile, "source_changed"))


@pytest.mark.matrix
def test_a_deleted_source_leaves_line_numbers_and_a_harmless_edit_leaves_the_text(program):
    with program.start("plain") as process:
        program.helpers.unlink()
        edit(program.script, 'print("done"', 'print("d" + "one"')
        profile = program.attach(process)
    assert profile.lines_at(SCRIPT, "plain")[0]["source"].endswith("@plain")
    assert profile.lines_at(HELPERS, "callee")[0]["source"] is None
    assert "source_missing" in profile.note_codes


@pytest.mark.matrix
def test_an_old_file_put_in_the_place_of_the_source_gets_no_text(program, tmp_path):
    """A deployment turns a link from one release to another, and both are older than the start."""
    for release in ("one", "two"):
        (tmp_path / release).mkdir()
        shutil.copy(HELPERS, tmp_path / release)
    edit(tmp_path / "two" / HELPERS.name, "import math\n", "import math\n\n")
    program.helpers.unlink()
    program.helpers.symlink_to(tmp_path / "one" / HELPERS.name)
    with program.start("plain") as process:
        program.helpers.unlink()
        program.helpers.symlink_to(tmp_path / "two" / HELPERS.name)
        profile = program.attach(process)
    assert profile.lines_at(HELPERS, "callee")[0]["source"] is None


def test_lines_that_run_left_in_a_cache_are_not_shown_beside_a_newer_text(program):
    command = [program.directory, program.python, program.script, "cached"]
    first = run(*command, env=program.env, input=f"{TURN_S}\n")
    assert first.lines_at(HELPERS, "callee")[0]["source"].endswith("@callee")
    edit(program.helpers, "import math\n", "import math\n# A comment.\n")
    second = run(*command, env=program.env, input=f"{TURN_S}\n")
    assert second.lines_at(HELPERS, "callee")[0]["source"] is None
    assert second.lines_at(SCRIPT, "cached")[0]["source"].endswith("@cached")
