"""The time that each profiler takes from a spinning thread, beside an empty BPF program."""

import contextlib
import functools
import os
import re
import tempfile
from pathlib import Path

from figures import Goal, print_table, progress, ratios, spread
from spells import NOTHING, take_turns
from support import PYPI_PYTHON, wait_until
from tools import (
    AUSTIN,
    EMPTY_PROGRAM,
    HZ,
    JITLINE_RECORD,
    NEWEST_PYTHON,
    PEERS,
    PERF_DWARF,
    PY_SPY_PLAIN,
    PYTHONS_OWN,
)
from workloads import BUILT, CPUS, SOURCES, warmed_up

NATIVE, MIXED, PYTHON = "32 native frames", "mixed stack", "30 Python functions"
NEWEST = "the same on 3.15"
PYTHON_LOOP = [SOURCES / "python_loop.py", BUILT / "spin.so"]
COMMANDS = {
    NATIVE: [BUILT / "native_stack"],
    MIXED: [PYPI_PYTHON, SOURCES / "mixed_stack.py", BUILT / "spin.so"],
    PYTHON: [PYPI_PYTHON, *PYTHON_LOOP],
    NEWEST: [NEWEST_PYTHON, *PYTHON_LOOP],
}
LIMITS = {
    NATIVE: {PERF_DWARF: 0.75, EMPTY_PROGRAM: 1.3},
    MIXED: {PERF_DWARF: 1, EMPTY_PROGRAM: 2},
}
TOOLS = [EMPTY_PROGRAM, JITLINE_RECORD, PERF_DWARF]
SCALENE = "Scalene, 100 Hz"


@contextlib.contextmanager
def apart(*commands, **options):
    """Yields workloads that have the last CPU alone. What the block starts gets the rest."""
    with warmed_up(*commands, **options) as spinners:
        for spinner in spinners:
            os.sched_setaffinity(spinner.pid, CPUS[-1:])
        os.sched_setaffinity(0, CPUS[:-1])
        try:
            yield spinners
        finally:
            os.sched_setaffinity(0, CPUS)


def taken(spells):
    return [spell.taken for spell in spells]


def goals(name, spells):
    ours = taken(spells[JITLINE_RECORD.name])
    return [
        Goal(f"{name}, against {tool.name}", ratios(ours, taken(spells[tool.name])), limit, "×")
        for tool, limit in LIMITS.get(name, {}).items()
    ]


def timer_interrupts():
    """On the workloads' CPU, which is the last."""
    return int(re.search(r"(\d+) +Local timer", Path("/proc/interrupts").read_text())[1])


def timer_hz(spinner):
    before = timer_interrupts()
    spinner.work(1)
    return timer_interrupts() - before


def measure(command, tools, options, goals=lambda spells: []):
    """Each tool gets a twin of its own, and one twin gets none."""
    with (
        apart(*[command] * (2 + len(tools))) as (plain, spare, *twins),
        contextlib.ExitStack() as stack,
    ):
        alone = timer_hz(plain)
        sessions = {
            tool: stack.enter_context(tool.attached(twin))
            for tool, twin in zip(tools, twins, strict=True)
        }
        for tool, twin in zip(tools, twins, strict=True):
            twin.work(tool.warm_up_s)
        wait_until(
            lambda: timer_hz(plain) < alone + HZ / 2, "no profiler interrupts another's twin"
        )
        named = {NOTHING: spare} | {
            tool.name: twin for tool, twin in zip(tools, twins, strict=True)
        }
        spells = take_turns(plain, named, options.rounds, goals)
        if session := sessions.get(JITLINE_RECORD):
            session.stop()
            if (complete := JITLINE_RECORD.quality(session)[1]) < 0.95:  # That would look cheap.
                raise session.error(f"only {complete:.0%} of its stacks are complete")
    return spells


def peers(options):
    """They poll a twin even between its turns, so each is measured alone."""
    progress("taken: Python's profilers")
    for tool, stack in (AUSTIN, PYTHON), (PY_SPY_PLAIN, PYTHON), (PYTHONS_OWN, NEWEST):
        yield tool.name, stack, taken(measure(COMMANDS[stack], [tool], options)[tool.name])
    # It slows every turn of the loop, and so is judged by the turns that are left.
    scalene = [PEERS / "scalene", "run", PYTHON_LOOP[0], "---", PYTHON_LOOP[1]]
    with (
        tempfile.TemporaryDirectory() as directory,
        apart(COMMANDS[PYTHON], scalene, cwd=directory) as (plain, twin),
    ):
        spells = take_turns(plain, {SCALENE: twin}, options.rounds)[SCALENE]
    yield SCALENE, PYTHON, [100 * (1 - spell.profiled[2] / spell.unprofiled[2]) for spell in spells]


def run(options):
    columns = {}
    for name, command in COMMANDS.items():
        progress(f"taken: {name}")
        columns[name] = measure(command, TOOLS, options, functools.partial(goals, name))
    rows = [
        [tool, *(spread(taken(column[tool]), unit="%") for column in columns.values())]
        for tool in columns[NATIVE]
    ]
    for tool, stack, values in peers(options):
        rows.append(
            [tool, *(spread(values, unit="%") if name == stack else "" for name in columns)]
        )
    rows.append(["rounds", *(len(column[NOTHING]) for column in columns.values())])
    print_table("taken", ["", *columns], rows)
    return [goal for name, column in columns.items() for goal in goals(name, column)]
