"""Ways of writing and building Numba code that are easy to misname, or to leave without lines."""

import pytest
from support import DEBIAN_PYTHON, PYPI_PYTHON, cpu, execute, record, run, started
from support.interpreters import debian_numba

REPEAT = """
import sys, time
{call}
print("ready", flush=True)
end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    {call}
"""
FLAGGED = """\
import numpy as np
from numba import njit, prange

@njit(parallel=True)
def flagged(x, out, flag):
    for i in prange(len(x)):
        out[i] = np.sqrt(x[i]) if flag else x[i]
    total = 0.0
    for i in range(len(x)):
        total += np.log(out[i])  # @log
    return total

x = np.random.rand(500_000)
out = x.copy()
"""
DEVIATION = """\
import numpy as np
from numba import njit

@njit(cache=True)
def deviation(x):
    return np.abs(x - x.mean()).mean()

x = np.random.rand(5000)
"""
AHEAD = """\
from numba.pycc import CC

compiler = CC("ahead")

@compiler.export("roots", "f8(i8)")
def roots(count):
    total = 0.0
    for step in range(count):
        total += (step % 7) ** 0.5
    return total

compiler.compile()
"""


def script_of(directory, text, call):
    (directory / "app.py").write_text(text + REPEAT.format(call=call))
    return directory / "app.py"


@pytest.mark.matrix
@pytest.mark.parametrize("attached", [False, True], ids=["run", "record"])
def test_a_parallel_function_with_a_boolean_argument_has_its_lines(tmp_path, attached):
    script = script_of(tmp_path, FLAGGED, "flagged(x, out, True)")
    env = {"NUMBA_THREADING_LAYER": "workqueue"}
    if attached:
        with started(PYPI_PYTHON, script, 1000, env=env) as process:
            profile = record(tmp_path, process, 0.5)
    else:
        profile = run(tmp_path, PYPI_PYTHON, script, 0.5, env=env)
    assert profile.seconds_at(script, "log") > 0.15
    assert not profile.note_codes & {"line_tables_failed", "recovery_failed"}


@pytest.mark.matrix
def test_a_statement_that_defeats_the_hook_costs_only_its_own_line(tmp_path):
    fault = """import numba
from _jitline_hook.places import Places
found = Places.of
Places.of = lambda self, it: 1 / 0 if "total = 0.0" in it.loc.strformat() else found(self, it)
"""
    script = script_of(tmp_path, fault + FLAGGED, "flagged(x, out, True)")
    profile = run(tmp_path, PYPI_PYTHON, script, 0.5, env={"NUMBA_THREADING_LAYER": "workqueue"})
    assert profile.seconds_at(script, "log") > 0.15
    assert "line_tables_failed" in profile.note_codes


def test_an_array_expression_is_no_recursion_and_a_method_is_where_it_is_written(python, tmp_path):
    profile = run(tmp_path, python, script_of(tmp_path, DEVIATION, "deviation(x)"), 0.5)
    stacks = [frames for frames, _ in profile.stacks if "ndarray.mean" in frames]
    assert all(
        sum("deviation(" in name and "wrapper" not in name for name in frames) <= 1
        for frames, _ in profile.stacks
    )
    assert stacks and "recursive" not in profile.report("--view", "top-down", "--category", "numba")
    files = {row["file"].rpartition("/numba/")[2] for row in profile.functions("ndarray.mean")}
    assert files == {"np/arraymath.py"}


@pytest.mark.matrix
def test_a_debug_build_gets_its_note_also_when_it_comes_back_from_the_cache(python, tmp_path):
    script = script_of(tmp_path, DEVIATION, "deviation(x)")
    for env in ({"NUMBA_DEBUGINFO": 1}, {}):
        assert "numba_debuginfo" in run(tmp_path, python, script, 0.3, env=env).note_codes


@pytest.mark.matrix
def test_code_that_was_compiled_ahead_has_its_name_and_counts_as_numba(tmp_path):
    (tmp_path / "build.py").write_text(AHEAD)
    execute(debian_numba(), "build.py", cwd=tmp_path)
    script = script_of(tmp_path, "import ahead", "ahead.roots(100_000)")
    profile = run(tmp_path, DEBIAN_PYTHON, script, 0.5)
    (row,) = profile.functions("__main__.roots")
    assert (row["kind"], row["signature"]) == ("numba", "int64")
    assert profile["categories"]["numba"] >= cpu(row) > 0.35
    assert "numba_ahead_of_time" in profile.note_codes
