"""How every benchmark prints: Markdown tables on stdout, progress on stderr."""

import argparse
import math
import os
import re
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

STARTED = time.monotonic()
LOAD_AT_START = os.getloadavg()[0]
MB = 1e6


def options_parser(description):
    return argparse.ArgumentParser(
        description=description.partition("\n")[0],
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )


def positive(kind):
    """The type of an option that must be above zero."""

    def number(text):
        if not kind(text) > 0:
            raise argparse.ArgumentTypeError(f"{text} is not above zero")
        return kind(text)

    return number


def progress(text):
    print(f"[{time.monotonic() - STARTED:4.0f} s] {text}", file=sys.stderr, flush=True)


def interval(values):
    """Holds the true median 19 times in 20, whatever the distribution, given six values or more."""
    values, count, outside = sorted(values), len(values), 0
    while sum(math.comb(count, below) for below in range(outside + 2)) <= 0.025 * 2**count:
        outside += 1
    return values[outside], values[-1 - outside]


def spread(values, form=".2f", unit=""):
    """The median, with its interval if there are several values."""
    median = f"{statistics.median(values):{form}}{unit}"
    low, high = interval(values)
    return median if len(values) == 1 else f"{median} ({low:{form}} to {high:{form}})"


def ratios(values, bases):
    return [value / base for value, base in zip(values, bases, strict=True)]


def print_table(name, header, rows):
    """`name` is the table's place in the docs."""
    print(f"\nTABLE: {name}\n")
    print(f"| {' | '.join(header)} |")
    print("|---" * len(header) + "|")
    for row in rows:
        print(f"| {' | '.join(str(cell) for cell in row)} |", flush=True)


class Goal(NamedTuple):
    """The median of `values` should be at most `limit`."""

    what: str
    values: list
    limit: float
    unit: str
    form: str = ".2f"

    @property
    def met(self):
        return statistics.median(self.values) <= self.limit

    @property
    def is_decided(self):
        low, high = interval(self.values)
        return not low <= self.limit < high

    def row(self):
        measured = spread(self.values, self.form, self.unit)
        verdict = ("met" if self.met else "**missed**") if self.is_decided else "undecided"
        return [self.what, f"at most {self.limit:g}{self.unit}", measured, verdict]


def print_goals(name, goals):
    print_table(name, ["", "goal", "measured", ""], [goal.row() for goal in goals])


def print_machine():
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    print(
        f"\nMedians, with 95% intervals in brackets. {os.cpu_count()} CPUs ({model[1]}), "
        f"Linux {os.uname().release}, load {LOAD_AT_START:.1f} at the start; "
        f"took {time.monotonic() - STARTED:.0f} s."
    )
