"""Interleaves profiled and unprofiled spells of work.

Machines drift, so each profiled spell is judged by the unprofiled ones around it.
"""

import random
from typing import NamedTuple

NOTHING = "nothing (the noise)"
MOST_ROUNDS_TIMES = 5
TURN_S, TURNS_IN_A_ROUND = 0.02, 25
SETTLE_S = 0.05  # so that the unprofiled spell does not start on a cold CPU either


class Spell(NamedTuple):
    profiled: list  # the workload's figures
    unprofiled: list  # the mean of those before and after

    @property
    def slowdown(self):
        """As a ratio, for a workload whose first figure is a speed."""
        return self.unprofiled[0] / self.profiled[0]

    @property
    def taken(self):
        """In percent, for a workload whose first figure is the part of its time in gaps."""
        return 100 * (self.profiled[0] - self.unprofiled[0])


def round_numbers(least, goals):
    """Goes on past `least` while one of `goals()` is undecided."""
    for done in range(MOST_ROUNDS_TIMES * least):
        if done >= least and all(goal.is_decided for goal in goals()):
            return
        yield done


def interleave(unprofiled, contenders, rounds, goals=lambda spells: []):
    """Each contender's Spells by its name.

    `unprofiled` and the values of `contenders` each run a spell and return its figures. A round has
    one spell of each, in a new order.
    """
    contenders = {NOTHING: unprofiled} | contenders
    results = {name: [] for name in contenders}
    before = unprofiled()
    for number in round_numbers(rounds, lambda: goals(results)):
        for name in random.Random(number).sample(list(contenders), len(contenders)):
            figures, after = contenders[name](), unprofiled()
            results[name].append(Spell(figures, means([before, after])))
            before = after
    return results


def take_turns(unprofiled, twins, rounds, goals=lambda spells: []):
    """The same for twins of one workload, which keep their profilers and run by short turns."""
    twins = {None: unprofiled} | twins
    results = {name: [] for name in twins if name}
    chance = random.Random(0)
    for _ in round_numbers(rounds, lambda: goals(results)):
        turns = {name: [] for name in twins}
        for _ in range(TURNS_IN_A_ROUND):
            for name in chance.sample(list(twins), len(twins)):
                turns[name].append(twins[name].work(TURN_S))
        for name, spells in results.items():
            spells.append(Spell(means(turns[name]), means(turns[None])))
    return results


def means(rows):
    return [sum(column) / len(column) for column in zip(*rows, strict=True)]


def under(tool, target, work, seconds):
    """A contender: `work(seconds)` with the tool on the target."""

    def spell():
        with tool.attached(target):
            work(tool.warm_up_s)
            figures = work(tool.spell_length(seconds))
        work(SETTLE_S)
        return figures

    return spell


def percents(spells):
    return [100 * (spell.slowdown - 1) for spell in spells]
