"""The time taken from a spinning thread that is not a target, while the target is busy."""

from figures import Goal, print_table, progress, ratios, spread
from parts.taken import COMMANDS, NATIVE, apart, taken
from spells import interleave, under
from support import Process
from support.cgroups import own_cgroup
from tools import EmptyProgram, Jitline
from workloads import CPUS

EMPTY_PROGRAM = EmptyProgram(on_every_cpu=True)
BESIDE = ["taskset", "-c", CPUS[0]]
BUSY = ["sh", "-c", "while :; do :; done"]


class Aimed(Jitline):
    warm_up_s = 0.3

    def __init__(self, name, *words):
        super().__init__(name=name)
        self.words = words

    def command(self, pids, directory):
        return self.command_for(*self.words)


def measure(tools, target, options):
    def goals(spells):
        floor = taken(spells[EMPTY_PROGRAM.name])
        what = "another process under {}, against " + EMPTY_PROGRAM.name
        return [
            Goal(what.format(tool.name), ratios(taken(spells[tool.name]), floor), 0.2, "×")
            for tool in tools
        ]

    with apart(COMMANDS[NATIVE]) as (spinner,):

        def away_from_ticks(seconds=1):
            return spinner.work(seconds)[1:]

        contenders = {
            tool.name: under(tool, target, away_from_ticks, 1) for tool in (EMPTY_PROGRAM, *tools)
        }
        spells = interleave(away_from_ticks, contenders, options.rounds, goals)
    rows = [[name, spread(taken(column), unit="%")] for name, column in spells.items()]
    print_table("bystander", ["", "taken"], rows)
    return goals(spells)


def run(options):
    progress("bystander")
    with own_cgroup() as cgroup, Process(cgroup.command(*BESIDE, *BUSY)) as target:
        tools = [
            Aimed("`run`", "run", "--", *BUSY),
            Aimed("`-p`", "record", "-p", target.pid),
            Aimed("`--cgroup`", "record", "--cgroup", cgroup.directories[0]),
        ]
        return measure(tools, target, options)
