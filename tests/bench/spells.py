"""Interleaves profiled and unprofiled spells of one living workload.

Machines drift, so each profiled spell is judged by the unprofiled ones just before and after it.
"""

import random
import statistics
from typing import NamedTuple

from tools import ToolError

NOTHING = "nothing (the noise)"
SETTLE_S = 0.05  # so that the unprofiled spell does not start on a cold CPU either


class Spell(NamedTuple):
    profiled: list  # the workload's figures
    unprofiled: list  # the mean of those before and after

    @property
    def slowdown(self):
        """As a ratio, for a workload whose first figure is a speed."""
        return self.unprofiled[0] / self.profiled[0]


def interleave(unprofiled, contenders, rounds, weights=None):
    """Each contender's Spells by its name, or the reason why it has none.

    `unprofiled` and the values of `contenders` each run a spell and return its figures. `weights`
    gives some contenders several turns a round.
    """
    contenders = {NOTHING: unprofiled} | contenders
    counts = {name: rounds * (weights or {}).get(name, 1) for name in contenders}
    # Each one's turns are spread over the whole run, in an order that differs from round to round.
    chance = random.Random(0)
    turns = sorted(
        ((turn + chance.random()) / count, name)
        for name, count in counts.items()
        for turn in range(count)
    )
    results = {name: [] for name in contenders}
    before = unprofiled()
    for _, name in turns:
        if isinstance(results[name], str):
            continue
        try:
            figures = contenders[name]()
        except ToolError as error:
            results[name] = str(error)
            continue
        after = unprofiled()
        means = [statistics.mean(pair) for pair in zip(before, after, strict=True)]
        results[name].append(Spell(figures, means))
        before = after
    return results


def under(tool, target, work, seconds, inspect=None):
    """A contender: `work(seconds)` with the tool on the target. `inspect` gets the session."""

    def spell():
        with tool.attached(target) as session:
            work(tool.warm_up_s)
            figures = work(tool.spell_length(seconds))
            session.stop()
            if inspect:
                inspect(session)
        work(SETTLE_S)
        return figures

    return spell


def percents(spells):
    return [100 * (spell.slowdown - 1) for spell in spells]
