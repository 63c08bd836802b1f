"""jitline's peak memory on a process whose perf map has a million lines."""

import random
from pathlib import Path

from figures import Goal, progress
from parts.memory import peak_mb
from support import PYPI_PYTHON
from tools import WITHOUT_RECOVERY
from workloads import SOURCES, warmed_up

LINES = 1_000_000
WORDS = "get set parse render update handle request user order item cache list node value".split()


def lines():
    """As Node.js writes them, with names of about 80 characters."""
    chance = random.Random(0)
    for number in range(LINES):
        function, package, file = ("_".join(chance.sample(WORDS, count)) for count in (3, 2, 2))
        place = f"/srv/app/node_modules/{package}/lib/{file}.js:{chance.randrange(2000)}:9"
        yield f"{(1 << 40) + 256 * number:x} {chance.randrange(32, 256):x} JS:*{function} {place}\n"


def check_named(profile):
    assert profile.seconds_in("count_down") > 0, "the map was not read"


def run(options):
    progress("perf_map")
    with warmed_up([PYPI_PYTHON, SOURCES / "tiny_jit.py"]) as (target,):
        path = Path(f"/tmp/perf-{target.pid}.map")
        try:
            with path.open("a") as file:
                file.writelines(lines())
            peaks = [
                peak_mb(WITHOUT_RECOVERY, [target], 4, check_named)
                for _ in range(options.long_rounds)
            ]
        finally:
            path.unlink()
    return [Goal(f"memory with a perf map of {LINES:,} lines", peaks, 80, " MB", ".1f")]
