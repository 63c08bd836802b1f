"""What timing every wait costs two processes that do nothing but wake each other."""

from figures import Goal, print_table, progress, spread
from spells import interleave, percents, under
from tools import Jitline
from workloads import BUILT, CPUS, warmed_up

WITH_WAITS = Jitline("--waits", name="`--waits`")
WITHOUT_WAITS = Jitline("--no-waits", name="`--no-waits`")
PLACES = {"on one CPU": CPUS[-1:] * 2} | ({"on two CPUs": CPUS[-2:]} if len(CPUS) > 1 else {})


def measure(cpus, options):
    command = [BUILT / "ping_pong", *cpus]
    with warmed_up(command, command) as (pair, other):
        contenders = {
            tool.name: under(tool, pair, pair.work, options.seconds)
            for tool in (WITHOUT_WAITS, WITH_WAITS)
        }
        contenders["`--waits`, on another process"] = under(
            WITH_WAITS, other, pair.work, options.seconds
        )
        return interleave(lambda: pair.work(options.seconds), contenders, options.rounds)


def cells(spells):
    added = [1e6 / spell.profiled[0] - 1e6 / spell.unprofiled[0] for spell in spells]
    return [spread(percents(spells), "+.1f", "%"), spread(added, "+.2f")]


def run(options):
    progress("waits")
    columns = {place: measure(cpus, options) for place, cpus in PLACES.items()}
    header = [title for place in columns for title in (f"slowdown {place}", "µs a round trip")]
    print_table(
        "waits",
        ["", *header],
        [
            [name, *(cell for column in columns.values() for cell in cells(column[name]))]
            for name in columns["on one CPU"]
        ],
    )
    return [
        Goal(f"`--waits`, ping-pong {place}", percents(column[WITH_WAITS.name]), 10, "%", "+.1f")
        for place, column in columns.items()
    ]
