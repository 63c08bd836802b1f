"""However a Python program is started under `run`, it gets lines and behaves as it would alone."""

import shutil

import pytest
from support import PYPI_PYTHON, SHARED, execute, run

pytestmark = pytest.mark.concurrent

LAUNCHED = SHARED / "launched.py"


def has_lines(profile):
    return profile.seconds_at(LAUNCHED, "hot") > 0.2


def test_a_module_run_with_dash_m_gets_lines(python, tmp_path):
    assert has_lines(run(tmp_path, python, "-m", "launched", env={"PYTHONPATH": SHARED}))


@pytest.mark.matrix
def test_a_console_script_in_a_directory_with_spaces_gets_lines(python, tmp_path):
    directory = tmp_path / "my tools"
    directory.mkdir()
    shutil.copy(LAUNCHED, directory)
    script = directory / "tool"
    script.write_text(f"#!{python}\nimport sys\nfrom launched import main\nsys.exit(main())\n")
    script.chmod(0o755)
    assert has_lines(run(tmp_path, script))


def test_a_grandchild_gets_lines(python, tmp_path):
    parent = "import subprocess, sys; subprocess.run([sys.executable, sys.argv[1]], check=True)"
    assert has_lines(run(tmp_path, "sh", "-c", '"$@"; true', "sh", python, "-c", parent, LAUNCHED))


@pytest.mark.matrix
def test_the_programs_own_sitecustomize_still_runs(python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customised')\n")
    profile = run(tmp_path, python, LAUNCHED, env={"PYTHONPATH": tmp_path})
    assert profile.result.stdout.splitlines().count("customised") == 1
    assert has_lines(profile)


def test_a_numba_that_defeats_the_hook_runs_unharmed_with_a_note(tmp_path):
    core = tmp_path / "numba/core"
    core.mkdir(parents=True)
    for name in ("__init__", "lowering", "debuginfo"):
        (core / f"{name}.py").touch()
    (tmp_path / "numba/__init__.py").write_text(
        "from numba.core import debuginfo, lowering\n__version__ = '99.0'\n"
    )
    script = "import numba; print(numba.__version__)"
    profile = run(tmp_path, PYPI_PYTHON, "-c", script, env={"PYTHONPATH": tmp_path})
    assert profile.result.stdout == "99.0\n"
    assert "Traceback" not in profile.result.stderr
    assert any("Numba" in row["message"] and "line" in row["message"] for row in profile["notes"])


@pytest.mark.parametrize("expression", ["sys.argv", "sys.path", "'numba' in sys.modules"])
def test_the_program_sees_python_as_a_plain_start_leaves_it(tmp_path, expression):
    command = [PYPI_PYTHON, "-c", f"import sys; print({expression})", "--flag", "two words"]
    assert run(tmp_path, *command).result.stdout == execute(*command, cwd=tmp_path).stdout
