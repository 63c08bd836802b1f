"""Python frames: their names, lines and order, on each release of CPython."""

import json
import shutil
import time
from pathlib import Path

import pytest
from support import DEBIAN_PYTHON, SHARED, cpu, is_blocked, recording, run, started, wait_until
from support.interpreters import RELEASES, commonest_stack, interpreter, python_frames, releases

WORKLOADS = Path(__file__).with_name("workloads")
SHAPES = WORKLOADS / "python_shapes.py"
LOOPS = SHARED / "python_loop.py"
LOOP = "_PyEval_EvalFrameDefault"


def run_shapes(directory, *command):
    """The profile, and the interpreter's own frames for each function that called `work`."""
    profile = run(directory, *command, SHAPES, input="go\nend\n")
    return profile, json.loads(profile.result.stdout.splitlines()[-1])


@pytest.fixture(scope="module", params=RELEASES)
def shapes(request, tmp_path_factory):
    return run_shapes(tmp_path_factory.mktemp("shapes"), interpreter(request.param))


def assert_stacks_agree(profile, tracebacks):
    assert len(tracebacks) == 11
    for function, frames in tracebacks.items():
        names = [name for name, _, _ in frames] + ["__main__.work"]
        stacks = [
            (python_frames(stack)[: len(names)], count)
            for stack, count in profile.stacks
            if function in stack and "__main__.work" in stack
        ]
        assert sum(count for _, count in stacks) >= 20, function
        agreeing = sum(count for stack, count in stacks if stack == names)
        assert agreeing >= 0.95 * sum(count for _, count in stacks), (names, stacks)


def test_stacks_agree_with_the_interpreters_traceback(shapes):
    assert_stacks_agree(*shapes)
    assert not shapes[0].note_codes & {"python_unsupported", "python_unreadable"}


def test_every_caller_is_on_the_line_that_the_traceback_gives(shapes):
    profile, tracebacks = shapes
    for function, frames in tracebacks.items():
        within = profile.with_flags("--function", function)
        most = 0.8 * within.seconds_in(function)  # Interrupts are on no line.
        found = {
            (row["function"], row["line"])
            for row in within["lines"]
            if row["total_s"] >= most and row["file"] == str(SHAPES)
        }
        expected = {(name, line) for name, file, line in frames if file == str(SHAPES)}
        helpers = ("__main__.work", "__main__.add_up", "__main__.without_gil")
        assert {row for row in found if row[0] not in helpers} == expected


def test_python_code_is_annotated_and_counts_as_the_interpreters(shapes):
    profile, _ = shapes
    hottest = profile["lines"][0]
    assert (hottest["function"], hottest["kind"]) == ("__main__.add_up", "python")
    assert hottest["source"].strip() == "return sum(range(20000))"
    adding = profile.with_flags("--function", "__main__.add_up")
    assert adding["categories"]["interpreter"] >= 0.95 * cpu(adding["totals"])


def test_each_python_frame_stands_just_inside_the_call_that_runs_it(shapes):
    stack = commonest_stack(shapes[0], "__main__.sort_key")
    main, key = stack.index("__main__.main"), stack.index("__main__.sort_key")
    assert "PyList_Sort" in stack[main:key] or key - main > 2, stack
    assert stack[key - 1].startswith(LOOP), stack
    assert stack[stack.index("__main__.<module>") - 1].startswith(LOOP), stack


def test_attaching_finds_the_same_stacks(tmp_path):
    with started(DEBIAN_PYTHON, SHAPES) as process, recording(tmp_path, process) as profile:
        process.tell()
        tracebacks = json.loads(process.read_line())
    assert_stacks_agree(profile, tracebacks)


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("release", "option"),
    [
        ("3.12", "perf"),
        ("3.13", "perf"),
        ("3.15", "perf"),
        ("3.13", "perf_jit"),
        ("3.15", "perf_jit"),
    ],
)
def test_perf_trampolines_double_no_frame_and_cut_no_stack(release, option, tmp_path):
    profile, tracebacks = run_shapes(tmp_path, interpreter(release), "-X", option)
    pid = profile["processes"][0]["pid"]
    Path(f"/tmp/perf-{pid}.map" if option == "perf" else f"/tmp/jit-{pid}.dump").unlink()
    assert_stacks_agree(profile, tracebacks)
    working = profile.with_flags("--function", "__main__.work")
    assert working.samples_with("py::") == 0
    # A sample may land in a stub that the jitdump does not list yet.
    assert working.samples_with("[unknown]") <= (3 if option == "perf_jit" else 0)
    assert working.complete_share >= 0.95


@pytest.mark.parametrize("release", releases("3.9", "3.11", "3.14"))
def test_code_that_was_freed_and_replaced_never_gets_the_others_name(release, tmp_path):
    profile = run(tmp_path, interpreter(release), WORKLOADS / "python_reuse.py")
    assert int(profile.result.stdout) > 0, "the two functions never shared an address"
    for own, other in (("left", "wide"), ("wide", "left")):
        under = profile.samples_with(f"under_{own}")
        assert profile.samples_with(f"made_{own}", f"under_{own}") >= 0.9 * under > 0
        assert profile.samples_with(f"made_{other}", f"under_{own}") == 0


@pytest.mark.parametrize("release", releases("3.9", "3.11", "3.14t", "3.15"))
def test_threads_that_stay_blocked_have_their_python_lines(release, tmp_path):
    script = WORKLOADS / "python_blocked.py"
    with started(interpreter(release), script) as process:
        wait_until(lambda: is_blocked(process.pid), "both are blocked")
        with recording(tmp_path, process) as profile:
            time.sleep(0.5)
    for marker in ("sleep", "read"):
        assert sum(row["wait_s"] for row in profile.lines_at(script, marker)) > 0, marker


def test_a_forked_child_has_its_frames(tmp_path):
    script = tmp_path / "forks.py"
    script.write_text(
        "import os, time\n"
        "def in_child():\n"
        "    while time.process_time() < 0.2: sum(range(1000))  # @child\n"
        "os.wait() if os.fork() else in_child()\n"
    )
    assert run(tmp_path, DEBIAN_PYTHON, script).seconds_at(script, "child") >= 0.1


def test_a_child_that_waits_once_and_is_gone_keeps_its_line(tmp_path):
    script = tmp_path / "brief.py"
    script.write_text(
        "import os, time\n"
        "def in_child():\n"
        "    time.sleep(0.05)  # @sleep\n"
        "    os._exit(0)\n"
        "time.sleep(0.5)\n"
        "os.wait() if os.fork() else in_child()\n"
    )
    (row,) = run(tmp_path, DEBIAN_PYTHON, script).lines_at(script, "sleep")
    assert row["wait_s"] >= 0.04


@pytest.mark.matrix
def test_an_interpreter_that_cannot_be_read_costs_only_its_python_frames(tmp_path):
    """A copy of a release whose description of itself is damaged."""
    original = interpreter("3.13").resolve()
    changed = tmp_path / "python3.13"
    changed.write_bytes(original.read_bytes().replace(b"xdebugpy", b"ydebugpy"))
    shutil.copymode(original, changed)
    home = original.parents[1]
    profile = run(
        tmp_path,
        changed,
        "-c",
        "sum(range(10**7))",
        env={"PYTHONHOME": home, "LD_LIBRARY_PATH": home / "lib"},
    )
    assert "python_unsupported" in profile.note_codes
    assert not [row for row in profile["functions"] if row["kind"] == "python"]
    assert profile.samples_with("Py_BytesMain", LOOP) >= 0.5 * profile["totals"]["samples"]


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["3.13", "3.14", "3.15"])
def test_a_loop_that_cpythons_jit_runs_keeps_its_lines(release, tmp_path):
    profile = run(tmp_path, interpreter(release), LOOPS, env={"PYTHON_JIT": 1})
    assert profile.result.stdout in ("True\n", "None\n")  # 3.13 cannot say.
    assert profile.seconds_at(LOOPS, "sum") > 0.5 * cpu(profile["totals"])
    assert profile["categories"]["interpreter"] > 0.9 * cpu(profile["totals"])
    assert profile.samples_with("py::") == 0 and profile.seconds_in("[unknown]") < 0.02


@pytest.mark.matrix
def test_a_dozen_subinterpreters_keep_their_frames(tmp_path):
    profile = run(tmp_path, interpreter("3.14"), LOOPS, 12)
    assert profile.seconds_in("__main__.spin") == pytest.approx(12 * 0.3, rel=0.15)
