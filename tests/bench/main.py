"""What jitline costs, beside other profilers and against its goals.

docs/internals/benchmark.md has the method. A part is a module whose `run` prints its tables and
returns its goals.
"""

import argparse
import importlib
import signal

from figures import options_parser, positive, print_goals, print_machine

PARTS = [
    "taken",
    "bystander",
    "stacks",
    "waits",
    "calls",
    "cost",
    "memory",
    "holders",
    "attach",
    "perf_map",
    "recovery",
    "cures",
    "maps",
    "report",
]


def part_names(text):
    if unknown := [name for name in text.split(",") if name not in PARTS]:
        raise argparse.ArgumentTypeError(f"no part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    return text.split(",")


def main():
    parser = options_parser(__doc__)
    add = parser.add_argument
    add("--only", type=part_names, default=",".join(PARTS), metavar="PARTS", help="parts to run")
    add("--rounds", type=positive(int), default=12, help="spells under each profiler, at least")
    add("--seconds", type=positive(float), default=0.3, help="the length of a spell")
    add("--long-rounds", type=positive(int), default=2, help="rounds of the slow parts")
    add("--long-seconds", type=positive(float), default=30, help="the length of cost's captures")
    add("--stacks", type=positive(int), default=100_000, help="in report's smaller recording")
    options = parser.parse_args()

    # A shell starts background jobs with SIGINT ignored, and the profilers would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    goals = []
    for name in options.only:
        goals += importlib.import_module(f"parts.{name}").run(options)
    if goals:
        print_goals("goals", goals)
    print_machine()


if __name__ == "__main__":
    main()
