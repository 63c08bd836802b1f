"""Starts the workload of recovery's tests, attaches to it, and reads the result."""

import shutil
from pathlib import Path

from support import recording, started

WORKLOADS = Path(__file__).with_name("workloads")
SCRIPT = WORKLOADS / "recovered.py"
HELPERS = WORKLOADS / "recovered_helpers.py"
TURN_S = 0.15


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
