"""What following memory costs, beside Memray and Scalene."""

import tempfile
from pathlib import Path

from figures import MB, Goal, print_table, progress, spread
from parts.taken import apart
from spells import NOTHING, interleave, percents, take_turns, under
from support import PYPI_PYTHON
from tools import PEERS, Jitline
from usage import field, memory_bytes
from workloads import SOURCES, warmed_up

PROGRAM = SOURCES / "faulting.py"
WITH, WITHOUT = (
    Jitline(flag, "--no-calls", "--no-recover-lines", name=f"`{flag}`")
    for flag in ("--memory", "--no-memory")
)
LOOPS = {
    "small": "faults in small pages",
    "huge": "faults in huge pages",
    "arrays": "makes 40 MB arrays",
    "computing": "computes",
    "calls": "makes empty system calls",
}
LIMITS = {"small": 2, "huge": 2, "computing": 0.5, "calls": 0.5}
GIGABYTES = 16


def added(spells):
    ours, base = percents(spells[WITH.name]), percents(spells[WITHOUT.name])
    return [100 * ((100 + a) / (100 + b) - 1) for a, b in zip(ours, base, strict=True)]


def measure_ours(way, options):
    """In spells, as every fault on the host is counted while any jitline samples."""
    with apart([PYPI_PYTHON, PROGRAM, way]) as (loop,):
        contenders = {tool.name: under(tool, loop, loop.work, 1) for tool in (WITH, WITHOUT)}
        return interleave(lambda: loop.work(options.seconds), contenders, options.rounds)


def measure_peers(way, options):
    """They live inside the program, so each has a twin."""
    with tempfile.TemporaryDirectory() as directory:
        commands = [
            [PEERS / "python", PROGRAM, way],
            [PEERS / "memray", "run", "-q", "--aggregate", "-o", "memray.bin", PROGRAM, way],
            [PEERS / "scalene", "run", PROGRAM, way],
        ]
        with apart(*commands, cwd=directory) as (plain, memray, scalene):
            return take_turns(plain, {"Memray": memray, "Scalene": scalene}, options.long_rounds)


def own_megabytes(tool, gigabytes):
    with warmed_up([PYPI_PYTHON, PROGRAM, "gigabyte"]) as (target,):
        with tool.attached(target) as session:
            for _ in range(gigabytes):
                target.work(0)
            return memory_bytes(session.process.pid) / MB


def run(options):
    rows, goals = [], []
    for way, words in LOOPS.items():
        progress(f"holders: {way}")
        ours, peers = measure_ours(way, options), measure_peers(way, options)
        columns = [added(ours), percents(ours[NOTHING]), *map(percents, peers.values())]
        rows.append([words, *(spread(column, "+.1f", "%") for column in columns)])
        if way in LIMITS:
            goals.append(
                Goal(f"`--memory`, a loop that {words}", added(ours), LIMITS[way], "%", "+.1f")
            )
    print_table("holders", ["a loop that", "`--memory`", NOTHING, "Memray", "Scalene"], rows)

    progress("holders: a large target")
    available = field(Path("/proc/meminfo").read_text(), "MemAvailable") // 10**6
    gigabytes = min(GIGABYTES, available - 2)
    more = own_megabytes(WITH, gigabytes) - own_megabytes(WITHOUT, gigabytes)
    return [*goals, Goal(f"`--memory`, our own for {gigabytes} GB", [more], 20, " MB", ".1f")]
