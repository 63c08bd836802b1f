"""The time that each profiler takes from a spinning thread, above an empty BPF program's."""

import math
import os
import statistics

from figures import Goal, print_table, progress, spread
from spells import NOTHING, interleave, under
from support import PYPI_PYTHON
from tools import BPFTRACE, EMPTY_PROGRAM, HZ, JITLINE_RECORD, PERF_DWARF, PERF_FRAMES, PY_SPY
from workloads import BUILT, CPUS, SOURCES, warmed_up

NATIVE, MIXED = "32 native frames", "mixed stack"
COMMANDS = {
    NATIVE: [BUILT / "native_stack"],
    MIXED: [PYPI_PYTHON, SOURCES / "mixed_stack.py", BUILT / "spin.so"],
}
TOOLS = [EMPTY_PROGRAM, JITLINE_RECORD, PERF_FRAMES, PERF_DWARF, BPFTRACE, PY_SPY]
AS_BYSTANDER = "jitline, on another process"
WEIGHTS = {NOTHING: 2, EMPTY_PROGRAM.name: 3, JITLINE_RECORD.name: 3}


def check_stacks(session):
    """A walk that stops early would look cheap."""
    if session.tool is JITLINE_RECORD and (complete := session.tool.quality(session)[1]) < 0.95:
        raise session.error(f"only {complete:.0%} of its stacks are complete")


def measure(command, options):
    with warmed_up(command, command) as (spinner, other):
        os.sched_setaffinity(spinner.pid, CPUS[-1:])
        contenders = {
            tool.name: under(tool, spinner, spinner.work, options.seconds, check_stacks)
            for tool in TOOLS
            if tool is not PY_SPY or command[0] == PYPI_PYTHON
        }
        contenders[AS_BYSTANDER] = under(JITLINE_RECORD, other, spinner.work, options.seconds)
        spells = interleave(
            lambda: spinner.work(options.seconds), contenders, options.rounds, WEIGHTS
        )
    return {PY_SPY.name: "needs a Python process"} | spells


def stolen_percents(spells):
    return [100 * (spell.profiled[0] - spell.unprofiled[0]) for spell in spells]


def interrupt_microseconds(spells):
    return [1e6 * (spell.profiled[1] - spell.unprofiled[1]) / HZ for spell in spells]


def cells(name, spells):
    if isinstance(spells, str):
        return [spells, ""]
    each = "stops the thread" if name == PY_SPY.name else spread(interrupt_microseconds(spells))
    return [spread(stolen_percents(spells), unit="%"), each]


def goals(stack, spells):
    ours = spells[JITLINE_RECORD.name]
    times = interrupt_microseconds(ours)
    floor = statistics.median(interrupt_microseconds(spells[EMPTY_PROGRAM.name]))
    if floor <= 0:  # Noise has drowned it.
        floor = math.nan
    yield Goal(f"time stolen, {stack}", stolen_percents(ours), 1, "%")
    if stack == NATIVE:
        what = f"time in interrupts against the empty program's, {stack}"
        yield Goal(what, [time / floor for time in times], 2, "×")


def run(options):
    spells = {}
    for stack, command in COMMANDS.items():
        progress(f"stolen: {stack}")
        spells[stack] = measure(command, options)
    header = [title for stack in spells for title in (f"stolen, {stack}", "µs a sample")]
    print_table(
        "stolen",
        ["", *header],
        [
            [name, *(cell for column in spells.values() for cell in cells(name, column[name]))]
            for name in [NOTHING, *(tool.name for tool in TOOLS), AS_BYSTANDER]
        ],
    )
    return [goal for stack, column in spells.items() for goal in goals(stack, column)]
