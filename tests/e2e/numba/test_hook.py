"""The hook leaves a program as it would be without it, also when it fails. No sampling here."""

from pathlib import Path

import pytest
from support import environment, execute

from .hooks import hooked

pytestmark = pytest.mark.concurrent


def note_codes(hook):
    return [line.split("\t")[0] for line in (hook / "notes").read_text().splitlines()]


DOUBLE = "import numba; print(numba.njit(lambda x: 2 * x)(21))"
HAS_LINES = (
    "import numba; f = numba.njit(lambda x: 2 * x); f(1);"
    "print('DILocation' in f.inspect_llvm(f.signatures[0]))"
)


def test_python_starts_as_it_would_without_the_hook(python, hook, tmp_path):
    probe = (
        "import sys; print(sys.path, sorted(sys.modules),"
        "getattr(sys.modules.get('sitecustomize'), '__file__', None))"
    )
    plain = execute(python, "-c", probe, env=environment())
    with_hook = execute(python, "-c", probe, env=hooked(hook))
    assert (with_hook.stdout, with_hook.stderr) == (plain.stdout, "")


def test_a_programs_own_sitecustomize_and_jitline_package_are_kept(python, hook, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mine = 1")
    (tmp_path / "jitline.py").write_text("mine = 2")
    probe = (
        HAS_LINES + ";import sys, jitline;print(sys.modules['sitecustomize'].mine, jitline.mine)"
    )
    assert execute(python, "-c", probe, env=hooked(hook, tmp_path)).stdout == "True\n1 2\n"


def test_a_child_process_gets_lines(python, hook):
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {HAS_LINES!r}])"
    assert execute(python, "-c", parent, env=hooked(hook)).stdout == "True\n"


def test_a_program_that_outlives_the_hook_is_unharmed(python, hook):
    program = f"import shutil; shutil.rmtree({str(hook)!r}); {DOUBLE}"
    result = execute(python, "-c", program, env=hooked(hook))
    assert (result.stdout, result.stderr) == ("42\n", "")


@pytest.mark.parametrize(
    "fault",
    [
        "del dwarf.LineTable.location",
        "del dwarf.LineTable.fill_gaps",
        "dwarf._string = lambda text: dwarf.ir.DIToken('not valid')",
    ],
)
def test_a_fault_during_a_compile_leaves_a_note_and_a_working_program(python, hook, fault):
    program = f"import numba; from _jitline_hook import dwarf; {fault}\n{DOUBLE}"
    result = execute(python, "-c", program, env=hooked(hook))
    assert (result.stdout, result.stderr, note_codes(hook)) == ("42\n", "", ["line_tables_failed"])


def test_an_unknown_numba_leaves_a_note_and_a_working_program(python, hook, tmp_path):
    (tmp_path / "numba.py").write_text("__version__ = '9.0'")
    result = execute(python, "-c", "import numba", env=hooked(hook, tmp_path))
    assert (result.stderr, note_codes(hook)) == ("", ["line_tables_failed"])


def test_debug_mode_is_left_alone(python, hook):
    result = execute(python, "-c", HAS_LINES, env=hooked(hook, NUMBA_DEBUGINFO="1"))
    assert (result.stdout, note_codes(hook)) == ("True\n", [])


def test_a_cache_written_with_the_hook_serves_a_plain_start(python, hook, tmp_path):
    script = Path(tmp_path, "cached.py")
    script.write_text(
        "import numba\n"
        "@numba.njit(cache=True)\n"
        "def double(x):\n"
        "    return 2 * x\n"
        "print(numba.njit(lambda x: double(x) + 1)(20), len(double.stats.cache_hits))\n"
    )
    assert execute(python, script, env=hooked(hook)).stdout == "41 0\n"
    result = execute(python, script, env=environment())
    assert (result.stdout, result.stderr) == ("41 1\n", "")
