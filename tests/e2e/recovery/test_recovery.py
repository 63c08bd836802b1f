"""Code that was compiled without line tables gets its lines, or a reason why not."""

import contextlib
import os
import pty
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from support import (
    DEBIAN_PYTHON,
    EXAMPLES,
    JITLINE,
    PYPI_PYTHON,
    Process,
    Profile,
    cpu,
    execute,
    family,
    has_ended,
    marked_line,
    read_until,
    recording,
    run,
    started,
    wait_until,
    wait_until_sampling,
)

WORKLOADS = Path(__file__).with_name("workloads")
SCRIPT = WORKLOADS / "recovered.py"
HELPERS = WORKLOADS / "recovered_helpers.py"
TURN_S = 0.15
RECOVERABLE = {
    "plain": "__main__.plain",
    "run_time_values": "__main__.run_time_values",
    "python_objects": "__main__.python_objects",
    "closure": "__main__.make.<locals>.closure",
    "extended": "__main__.extended",
    "many_variables": "__main__.many_variables",
}


class Program:
    """A copy of the workload, which a test may edit, with caches of its own."""

    def __init__(self, python, directory):
        self.python, self.directory = python, directory
        self.script, self.helpers = (Path(shutil.copy(it, directory)) for it in (SCRIPT, HELPERS))
        self.marks, self.results = directory / "marks", directory / "results"
        self.env = {"MARKS": self.marks, "NUMBA_CACHE_DIR": directory / "numba"}

    def start(self, *functions):
        return started(self.python, self.script, *functions, env=self.env)

    def attach(self, process, flags=(), seconds=TURN_S):
        directory = self.directory / f"capture{len(list(self.directory.glob('capture*')))}"
        directory.mkdir()
        with recording(directory, process, flags, XDG_CACHE_HOME=self.results) as profile:
            process.tell(seconds)
            assert process.read_line() == "done"
        return profile

    def cached_results(self):
        return {path.name: path.stat().st_ino for path in self.results.glob("jitline/lines/*")}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def numba_rows(profile, name=""):
    return [row for row in profile["lines"] if row["kind"] == "numba" and name in row["function"]]


def with_lines(profile, name=""):
    return [row for row in numba_rows(profile, name) if row["line"]]


def messages(profile, code):
    return [note["message"] for note in profile["notes"] if note["code"] == code]


@pytest.fixture(scope="module")
def everything(python, tmp_path_factory):
    program = Program(python, tmp_path_factory.mktemp("everything"))
    names = [*RECOVERABLE, "other_closure", "twins", "changed_constant", "changed_callee"]
    # Other layers' threads spin as they wait, which can take a whole turn if two share a CPU.
    program.env["NUMBA_THREADING_LAYER"] = "workqueue"
    with program.start(*names) as process:
        return program, program.attach(process, seconds=2 * TURN_S)


@pytest.fixture
def program(tmp_path):
    return Program(PYPI_PYTHON, tmp_path)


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


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("recovered.py", "x * 2.7", "x * 3.1"),
        ("recovered.py", "import enum\n", "import enum\n# A comment.\n"),
        ("recovered_helpers.py", "math.cos", "math.sin"),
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


def test_a_deleted_source_leaves_line_numbers_and_a_harmless_edit_leaves_the_text(program):
    with program.start("plain") as process:
        program.helpers.unlink()
        edit(program.script, 'print("done"', 'print("d" + "one"')
        profile = program.attach(process)
    assert profile.lines_at(SCRIPT, "plain")[0]["source"].endswith("@plain")
    assert profile.lines_at(HELPERS, "callee")[0]["source"] is None
    assert "source_missing" in profile.note_codes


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


def test_forked_workers_and_later_captures_need_no_compile_but_moved_lines_do(program):
    with program.start("plain") as process:
        program.attach(process)
    results = program.cached_results()
    assert results
    with program.start("plain", "fork") as process:
        profile = program.attach(process, seconds=2)
    assert profile.seconds_at(SCRIPT, "plain") > 0.4
    assert program.cached_results().items() >= results.items()  # Compiling would replace them.

    edit(program.script, "import enum\n", "import enum\n# A comment.\n")
    with program.start("plain") as process:
        profile = program.attach(process)
    hottest = with_lines(profile, "__main__.plain")[0]
    assert hottest["line"] == marked_line(SCRIPT, "plain") + 1
    assert hottest["source"].endswith("@plain")


def test_lines_are_recovered_where_llvmlite_is_stripped(program, tmp_path):
    where = "import llvmlite.binding; print(llvmlite.binding.__path__[0])"
    library = Path(execute(program.python, "-c", where).stdout.strip(), "libllvmlite.so")
    execute("strip", "-o", tmp_path / "stripped.so", library)
    script = 'mount --bind "$1" "$2"; shift 2; exec "$@"'
    wrapper = ["unshare", "--mount", "sh", "-ec", script, "sh", tmp_path / "stripped.so", library]
    with started(*wrapper, program.python, program.script, "plain", env=program.env) as process:
        profile = program.attach(process)
    assert profile.seconds_at(SCRIPT, "plain") > 0.2 * TURN_S, profile["notes"]


def test_an_embedded_python_is_recovered_with_the_interpreter_of_its_library(tmp_path):
    program = Program(DEBIAN_PYTHON, tmp_path)
    (tmp_path / "wsgi.py").write_text('import sys; sys.stdout = open(1, "w"); import recovered')
    server = ["uwsgi", "--plugin", "python3", "--honour-stdin", "--pythonpath", tmp_path]
    server += ["--pyargv", "plain", "--pyrun", tmp_path / "wsgi.py"]
    with started(*server, env=program.env) as process:
        profile = program.attach(process)
    assert profile.lines_at(SCRIPT, "plain")[0]["source"].endswith("@plain"), profile["notes"]


def test_a_target_that_ends_soon_on_a_full_machine_still_gets_its_lines(program):
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(program.start("plain"))
        for _ in range(2 * len(os.sched_getaffinity(0))):
            stack.enter_context(Process(["sh", "-c", "while :; do :; done"]))
        with recording(program.directory, process, XDG_CACHE_HOME=program.results) as profile:
            process.tell(2)
            assert process.finish().returncode == 0
    assert profile.seconds_at(SCRIPT, "plain") > 0.4, profile["notes"]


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


def test_a_damaged_cache_is_compiled_again(program):
    with program.start("plain") as process:
        program.attach(process)
        for path in program.results.glob("jitline/lines/*"):
            path.write_bytes(path.read_bytes()[:-3000] + b"\xff" * 3000)
        assert program.attach(process).seconds_at(SCRIPT, "plain") > 0.2 * TURN_S


def test_run_recovers_code_from_a_warm_cache_and_leaves_the_cache_alone(python, tmp_path):
    program = Program(python, tmp_path)
    execute(python, program.script, "cached", env=program.env, input="")
    cache = {path: path.read_bytes() for path in tmp_path.glob("numba/**/*.nb?")}
    profile = run(tmp_path, python, program.script, "cached", env=program.env, input="0.05\n")
    assert profile.lines_at(SCRIPT, "cached")[0]["source"].endswith("@cached"), profile["notes"]
    assert cache and cache == {path: path.read_bytes() for path in tmp_path.glob("numba/**/*.nb?")}


def test_under_run_the_remedy_for_a_warm_cache_is_to_empty_it(program):
    execute(program.python, program.script, "cached", env=program.env, input="")
    edit(program.helpers, "math.cos", "math.sin")  # Numba does not notice.
    command = [program.python, program.script, "cached"]
    profile = run(program.directory, *command, env=program.env, input=f"{TURN_S}\n")
    (message,) = messages(profile, "recovery_failed")
    assert "NUMBA_CACHE_DIR" in message and "jitline run" not in message
    assert message.index("different") < message.index("NUMBA_CACHE_DIR") < message.index("cached(")


def test_lines_that_run_left_in_a_cache_are_not_shown_beside_a_newer_text(program):
    command = [program.directory, program.python, program.script, "cached"]
    first = run(*command, env=program.env, input=f"{TURN_S}\n")
    assert first.lines_at(HELPERS, "callee")[0]["source"].endswith("@callee")
    edit(program.helpers, "import math\n", "import math\n# A comment.\n")
    second = run(*command, env=program.env, input=f"{TURN_S}\n")
    assert second.lines_at(HELPERS, "callee")[0]["source"] is None
    assert second.lines_at(SCRIPT, "cached")[0]["source"].endswith("@cached")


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


@pytest.fixture(scope="module")
def dithered(python, tmp_path_factory):
    """The example under `run`, and started plainly with a late attach.

    A line's true share moves by over ten points with the load on the core's other thread, which in
    a virtual machine is a stranger's. So the two share one CPU, at the same time.
    """
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0)), python, EXAMPLES / "dither.py"]
    env = {"PYTHONHASHSEED": 1}  # An older Numba's code depends on it.
    first, second = tmp_path_factory.mktemp("launched"), tmp_path_factory.mktemp("attached")
    with Process([*pinned, 1000], env=env) as plain:
        wait_until(lambda: has_compiled(plain.pid), "the plain one has compiled")
        with Process([JITLINE, "run", "--", *pinned, 4], cwd=first, env=env) as launcher:
            wait_until(lambda: any(map(has_compiled, family(launcher.pid))), "both have compiled")
            with recording(second, plain) as attached:
                launched = Profile(first / "profile.jitline", launcher.finish())
    return launched, attached


def has_compiled(pid):
    return "__main__.dither(" in execute(JITLINE, "perf-map", pid, status=None).stdout


def line_shares(profile):
    rows = with_lines(profile, "__main__.dither")
    return {row["line"]: cpu(row) / cpu(*rows) for row in rows}


def test_a_late_attach_to_the_dithering_example_gives_the_line_shares_of_run(dithered):
    launched, attached = map(line_shares, dithered)
    assert max(attached.values()) > 0.3
    for line in launched.keys() | attached.keys():
        assert attached.get(line, 0) == pytest.approx(launched.get(line, 0), abs=0.1)


def instruction_lines(profile):
    """The line of each instruction of the example's function, by its offset."""
    flags = ["--function", "__main__.dither", "--category", "numba", "--min-share", 0]
    found, line = {}, None
    for row in profile.report("--view", "asm", *flags).splitlines():
        if source := re.search(r"^[ │]{14,22}(\d+)  ", row):
            line = int(source[1])
        elif instruction := re.search(r"^[ <.%\d│┌└]*? ([\da-f]+)[: ] [a-z]", row):
            found.setdefault(int(instruction[1], 16), line)
    return found


def test_a_late_attach_puts_every_instruction_on_the_line_that_run_does(dithered):
    launched, attached = map(instruction_lines, dithered)
    assert len(launched) > 100 and len(set(launched.values())) > 10
    assert not attached.items() ^ launched.items()
