"""Real libraries, started plainly, get the lines that `run` gives them.

`make test-matrix` tries one library on PyPI's Numba; `make test-libraries` tries all four.
"""

import collections
import os
from pathlib import Path

import pytest
import support
from support import JITLINE, PYPI_PYTHON, Profile, cpu, recording, started

pytestmark = pytest.mark.matrix

WORKLOADS = Path(__file__).with_name("workloads")
WORKLOAD = WORKLOADS / "libraries.py"
LIBRARIES = os.environ.get("JITLINE_TEST_LIBRARIES", "numbagg").split()
SECONDS, TURNS = 8, 32


def shares(profile, library):
    """Each of the library's lines as a part of the `numba` category, idle workers aside."""
    working = profile["categories"]["numba"] - profile["totals"]["idle_worker_s"]
    found = collections.Counter()
    for row in profile["lines"]:
        if row["kind"] == "numba" and row["line"] and f"/{library}/" in row["file"]:
            idle = cpu(*(each for each in row["beneath"] if each["name"] == "idle workers"))
            found[row["file"], row["line"]] += (cpu(row) - idle) / working
    return found


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library_gets_the_lines_that_run_gives_it(library, tmp_path, monkeypatch):
    monkeypatch.setattr(support, "PATIENCE_S", 900)  # some compile for minutes
    command = [PYPI_PYTHON, WORKLOAD, library]
    first, second = tmp_path / "launched", tmp_path / "attached"
    first.mkdir()
    second.mkdir()
    with (
        started(JITLINE, "run", "--", *command, cwd=first, env={"NUMBA_CACHE_DIR": first}) as run,
        started(*command, env={"NUMBA_CACHE_DIR": second}) as plain,
    ):
        with recording(second, plain) as profile:
            # In short turns, as a line's true share moves with the load on the core.
            for process in [run, plain] * TURNS:
                process.tell(SECONDS / TURNS)
                assert process.read_line() == "done"
        assert run.finish().returncode == 0
    attached = shares(profile, library)
    assert attached.total() >= 0.95, profile["notes"]

    launched = shares(Profile(first / "profile.jitline"), library)
    gap = max(abs(attached[line] - launched[line]) for line in attached | launched)
    print(f"\n{library}: {attached.total():.1%} on a line, at most {100 * gap:.1f} points from run")
    assert gap <= 0.05
