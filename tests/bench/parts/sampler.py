"""The time that the BPF program takes for a sample, by its own clock."""

import itertools
import json
import os

from figures import Goal, progress
from parts.stolen import COMMANDS, MIXED, NATIVE, check_stacks
from support import execute
from tools import JITLINE_RECORD
from usage import bpf_maps, field
from workloads import warmed_up

GOALS_US = {NATIVE: 3, MIXED: 6}


def bpftool(*arguments):
    program = os.environ.get("JITLINE_BENCH_BPFTOOL", "bpftool")
    return json.loads(execute(program, "--json", "map", *arguments).stdout)


def totals(counters):
    """The samples so far, and the nanoseconds spent on them."""
    cpus = [row["formatted"]["value"] for row in bpftool("dump", "id", counters)]
    return sum(cpu["taken"] for cpu in cpus), sum(cpu["busy_ns"] for cpu in cpus)


def microseconds(command, options):
    with warmed_up(command) as (spinner,), JITLINE_RECORD.attached(spinner) as session:
        maps = (field(info, "map_id") for info in bpf_maps(session.process.pid))
        counters = next(it for it in maps if bpftool("show", "id", it).get("name") == "counters")
        readings = []
        for _ in range(1 + 5 * options.rounds):
            spinner.work(options.seconds)
            readings.append(totals(counters))
        session.stop()
        check_stacks(session)
    return [(b[1] - a[1]) / (b[0] - a[0]) / 1000 for a, b in itertools.pairwise(readings)]


def run(options):
    progress("sampler")
    return [
        Goal(f"BPF time a sample, {stack}", microseconds(command, options), GOALS_US[stack], " µs")
        for stack, command in COMMANDS.items()
    ]
