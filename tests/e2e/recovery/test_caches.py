"""Recovery's own cache, and code that comes from Numba's."""

import pytest
from support import execute, marked_line, run

from .programs import SCRIPT, TURN_S, Program, edit, messages, with_lines

pytestmark = pytest.mark.concurrent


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


@pytest.mark.matrix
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


@pytest.mark.matrix
def test_under_run_the_remedy_for_a_warm_cache_is_to_empty_it(program):
    execute(program.python, program.script, "cached", env=program.env, input="")
    edit(program.helpers, "math.cos", "math.sin")  # Numba does not notice.
    command = [program.python, program.script, "cached"]
    profile = run(program.directory, *command, env=program.env, input=f"{TURN_S}\n")
    (message,) = messages(profile, "recovery_failed")
    assert "NUMBA_CACHE_DIR" in message and "jitline run" not in message
    assert message.index("different") < message.index("NUMBA_CACHE_DIR") < message.index("cached(")
