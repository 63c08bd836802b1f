"""Code that was compiled without line tables gets its lines, or a reason why not."""

from pathlib import Path

import pytest
from support import cpu, execute, started
from support.interpreters import debian_numba

from .programs import HELPERS, SCRIPT, TURN_S, Program, messages, numba_rows, with_lines

RECOVERABLE = {
    "plain": "__main__.plain",
    "run_time_values": "__main__.run_time_values",
    "python_objects": "__main__.python_objects",
    "closure": "__main__.make.<locals>.closure",
    "extended": "__main__.extended",
    "many_variables": "__main__.many_variables",
}


@pytest.fixture(scope="module")
def everything(python, tmp_path_factory):
    program = Program(python, tmp_path_factory.mktemp("everything"))
    names = [*RECOVERABLE, "other_closure", "twins", "changed_constant", "changed_callee"]
    # Other layers' threads spin as they wait, which can take a whole turn if two share a CPU.
    program.env["NUMBA_THREADING_LAYER"] = "workqueue"
    with program.start(*names) as process:
        return program, program.attach(process, seconds=2 * TURN_S)


@pytest.mark.parametrize("marker", RECOVERABLE)
def test_the_hot_line_is_recovered_with_its_text(everything, marker):
    _, profile = everything
    rows = profile.lines_at(SCRIPT, marker)
    reasons = "\n".join(messages(profile, "recovery_failed"))
    assert cpu(*rows) > 0.6 * cpu(*numba_rows(profile, RECOVERABLE[marker])) > 0, reasons
    assert all(row["source"].endswith(f"@{marker}") for row in rows)


def test_a_callee_in_a_module_gets_its_own_lines(everything):
    _, profile = everything
    (row,) = profile.lines_at(HELPERS, "callee")
    assert row["function"] == "recovered_helpers.damp"
    assert row["source"].endswith("@callee")


def test_parallel_loops_with_equal_code_keep_their_own_lines(everything):
    _, profile = everything
    first, second = (profile.seconds_at(SCRIPT, f"{it}_twin") for it in ("first", "second"))
    assert second > 1.3 * first > 0, profile.report("--view", "lines")


def test_neither_the_script_nor_its_modules_run_again(everything):
    program, profile = everything
    # The sandbox is read-only, so running either would also have failed.
    assert program.marks.read_text().split() == ["imported", "ran"]
    assert not any("import" in message for message in messages(profile, "recovery_failed"))


@pytest.mark.parametrize(
    ("name", "reason"),
    [("changed_constant", "different constants"), ("changed_callee", "different functions")],
)
def test_code_that_differs_keeps_its_time_and_gets_a_reason_but_no_lines(everything, name, reason):
    _, profile = everything
    assert with_lines(profile, name) == []
    assert profile.seconds_in(f"__main__.{name}") > TURN_S
    (message,) = (text for text in messages(profile, "recovery_failed") if name in text)
    assert reason in message


@pytest.mark.matrix
def test_lines_are_recovered_where_llvmlite_is_stripped(program, tmp_path):
    where = "import llvmlite.binding; print(llvmlite.binding.__path__[0])"
    library = Path(execute(program.python, "-c", where).stdout.strip(), "libllvmlite.so")
    execute("strip", "-o", tmp_path / "stripped.so", library)
    script = 'mount --bind "$1" "$2"; shift 2; exec "$@"'
    wrapper = ["unshare", "--mount", "sh", "-ec", script, "sh", tmp_path / "stripped.so", library]
    with started(*wrapper, program.python, program.script, "plain", env=program.env) as process:
        profile = program.attach(process)
    assert profile.seconds_at(SCRIPT, "plain") > 0.2 * TURN_S, profile["notes"]


@pytest.mark.matrix
def test_an_embedded_python_is_recovered_with_the_interpreter_of_its_library(tmp_path):
    program = Program(debian_numba(), tmp_path)
    (tmp_path / "wsgi.py").write_text('import sys; sys.stdout = open(1, "w"); import recovered')
    server = ["uwsgi", "--plugin", "python3", "--honour-stdin", "--pythonpath", tmp_path]
    server += ["--pyargv", "plain", "--pyrun", tmp_path / "wsgi.py"]
    with started(*server, env=program.env) as process:
        profile = program.attach(process)
    assert profile.lines_at(SCRIPT, "plain")[0]["source"].endswith("@plain"), profile["notes"]
