"""What counting calls takes from the target."""

import os
import statistics

from figures import Goal, print_table, progress, spread
from spells import NOTHING, interleave, under
from tools import Jitline
from workloads import BUILT, CPUS, warmed_up

# The cost of counting does not depend on the rate, and a low one leaves less noise.
COUNTING = Jitline("-F", 99, "--no-waits", "--calls", name="`--calls`")
NOT_COUNTING = Jitline("-F", 99, "--no-waits", "--no-calls", name="`--no-calls`")
TOOLS = COUNTING, NOT_COUNTING
LENGTHS = {"1 µs": 1, "100 µs": 100, "10 ms": 10_000}
SPELL_S = 2


def taken(microseconds, options):
    with warmed_up([BUILT / "called", microseconds]) as (target,):
        os.sched_setaffinity(target.pid, CPUS[-1:])
        contenders = {tool.name: under(tool, target, target.work, SPELL_S) for tool in TOOLS}
        spells = interleave(lambda: target.work(1), contenders, options.rounds)
    return {name: [spell.taken for spell in column] for name, column in spells.items()}


def added(column):
    floor = statistics.median(column[NOT_COUNTING.name])
    return [percent - floor for percent in column[COUNTING.name]]


def run(options):
    progress("calls")
    targets = {f"calls of {name}": taken(length, options) for name, length in LENGTHS.items()}
    print_table(
        "calls",
        ["taken", *targets],
        [
            [name, *(spread(column[name], "+.2f", "%") for column in targets.values())]
            for name in (NOTHING, NOT_COUNTING.name, COUNTING.name)
        ],
    )
    return [Goal(f"counting {name}", added(column), 0.2, "%") for name, column in targets.items()]
