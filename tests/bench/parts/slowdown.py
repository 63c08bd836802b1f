"""How much each profiler slows each workload, and how good its stacks are."""

import functools

from figures import Goal, print_table, progress, spread
from spells import NOTHING, interleave, percents, under
from tools import JITLINE_RECORD, PROFILA, SAMPLERS, ToolError
from workloads import BUILT, service, warmed_up, work_together

CPROFILE = "cProfile"
NAMES = [NOTHING, *(tool.name for tool in SAMPLERS), PROFILA.name, CPROFILE]
WORKLOADS = {
    "dithering": ["dithering"],
    "parallel kernel": ["parallel"],
    "mixed stack": ["mixed", BUILT / "spin.so"],
    "tiny calls": ["tiny_calls"],
    "200 idle threads": ["idle_threads"],
}
BYSTANDER = "bystander"
# A goal rests on these two, and what they measure is small.
WEIGHTS = {NOTHING: 3, JITLINE_RECORD.name: 3}


def note_quality(qualities, session):
    """Reading stacks is slow for some tools, so only each one's first recording is read."""
    tool = session.tool
    if tool.name not in qualities:
        try:
            named, complete = tool.quality(session)
            stacks = "keeps one frame" if complete is None else f"{complete:.0%}"
            qualities[tool.name] = f"{named:.0%} / {stacks}"
        except ToolError as error:
            qualities[tool.name] = str(error)


def measure(arguments, options):
    """Each tool's spells, and the quality of its stacks."""
    qualities, seconds = {CPROFILE: "keeps no stacks"}, options.seconds
    inspect = functools.partial(note_quality, qualities)
    with warmed_up(service(*arguments), service(*arguments, debug_build=True)) as (plain, debug):
        contenders = {
            tool.name: under(tool, plain, plain.work, seconds, inspect) for tool in SAMPLERS
        }
        contenders[CPROFILE] = lambda: plain.work(seconds, CPROFILE)
        if arguments[0] != "mixed":
            contenders[PROFILA.name] = under(PROFILA, debug, debug.work, seconds, inspect)
        spells = interleave(lambda: plain.work(seconds), contenders, options.rounds, WEIGHTS)
    return {PROFILA.name: "shows only Numba code"} | spells, qualities


def measure_bystander(options):
    """Two processes dither. One is profiled, and the other is timed."""
    commands = [service("dithering", debug_build=debug) for debug in (False, False, True)]
    with warmed_up(*commands) as (bystander, plain, debug):
        contenders = {}
        for tool in [*SAMPLERS, PROFILA]:
            target = debug if tool is PROFILA else plain
            work = functools.partial(work_together, [bystander, target])
            contenders[tool.name] = under(tool, target, work, options.seconds)
        spells = interleave(
            lambda: work_together([bystander, plain], options.seconds),
            contenders,
            options.rounds,
            WEIGHTS,
        )
    return spells | {CPROFILE: "acts only in its own process"}


def slowdown_cell(spells):
    if isinstance(spells, str):
        return spells
    return spread([spell.slowdown for spell in spells], ".3f", "×")


def run(options):
    spells, qualities = {}, {}
    for title, arguments in WORKLOADS.items():
        progress(f"slowdown: {title}")
        spells[title], qualities[title] = measure(arguments, options)
    progress(f"slowdown: {BYSTANDER}")
    spells[BYSTANDER] = measure_bystander(options)

    print_table(
        "slowdown",
        ["time for the same work", *spells],
        [[name, *(slowdown_cell(column[name]) for column in spells.values())] for name in NAMES],
    )
    print_table(
        "stacks",
        ["named / complete", *WORKLOADS],
        [
            [name, *(qualities[title].get(name) or spells[title][name] for title in WORKLOADS)]
            for name in NAMES[1:]
        ],
    )
    return [
        Goal(f"slowdown, {title}", percents(column[JITLINE_RECORD.name]), 1, "%", "+.1f")
        for title, column in spells.items()
    ]
