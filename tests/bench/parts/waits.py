"""What timing every wait costs two processes that do nothing but wake each other.

They share a CPU. On two, a round trip is mostly the waking of an idle CPU, and can get quicker
under a profiler.
"""

from figures import Goal, print_table, progress, spread
from spells import interleave, percents, under
from tools import Jitline
from workloads import BUILT, CPUS, warmed_up

WITH_WAITS = Jitline("--waits", name="`--waits`")


def goals(spells):
    return [Goal("`--waits`, ping-pong", percents(spells[WITH_WAITS.name]), 10, "%", "+.1f")]


def cells(spells):
    added = [1e6 / spell.profiled[0] - 1e6 / spell.unprofiled[0] for spell in spells]
    return [spread(percents(spells), "+.1f", "%"), spread(added, "+.2f")]


def run(options):
    progress("waits")
    command = [BUILT / "ping_pong", CPUS[-1]]
    with warmed_up(command, command) as (pair, other):
        targets = {WITH_WAITS.name: pair, "`--waits`, on another process": other}
        contenders = {
            name: under(WITH_WAITS, target, pair.work, options.seconds)
            for name, target in targets.items()
        }
        spells = interleave(lambda: pair.work(options.seconds), contenders, options.rounds, goals)
    rows = [[name, *cells(column)] for name, column in spells.items()]
    print_table("waits", ["", "slowdown", "µs a round trip"], rows)
    return goals(spells)
