"""How many of each profiler's samples have a name, and a whole stack."""

from figures import print_table, progress
from tools import PROFILA, SAMPLERS, ToolError
from workloads import BUILT, service, warmed_up

WORKLOADS = {
    "dithering": ["dithering"],
    "parallel kernel": ["parallel"],
    "mixed stack": ["mixed", BUILT / "spin.so"],
    "tiny calls": ["tiny_calls"],
    "200 idle threads": ["idle_threads"],
}


def quality(tool, target):
    try:
        with tool.attached(target) as session:
            target.work(tool.warm_up_s + 1)
            session.stop()
            named, complete = tool.quality(session)
    except ToolError as error:
        return error
    return f"{named:.0%} / " + ("keeps one frame" if complete is None else f"{complete:.0%}")


def run(options):
    rows = {tool: [tool.name] for tool in [*SAMPLERS, PROFILA]}
    for title, arguments in WORKLOADS.items():
        progress(f"stacks: {title}")
        commands = service(*arguments), service(*arguments, debug_build=True)
        with warmed_up(*commands) as (plain, debug):
            for tool, row in rows.items():
                row.append(quality(tool, debug if tool is PROFILA else plain))
    print_table("stacks", ["named / complete", *WORKLOADS], rows.values())
    return []
