"""A recording with as many distinct stacks as is asked for."""

import random

from support.exports import PYTHON, Recording

FUNCTIONS = 5000
SECONDS = 60
DEPTH = 40


def make_recording(path, count, depth=DEPTH):
    """Each stack leaves an earlier one part of the way down, as a real program's do."""
    chance = random.Random(1)
    recording = Recording(path, seconds=SECONDS)
    threads = [recording.thread(pid, "python app.py", "main") for pid in range(1, 9)]
    text = "def work():\n    first()\n    second()\n" * FUNCTIONS
    source = recording.add("source", path="/srv/app.py", text=text)
    locations = []
    for number in range(FUNCTIONS):
        function = recording.function(f"app.work_{number}", PYTHON, source, 3 * number + 1)
        locations += [recording.at((function, 3 * number + line)) for line in (2, 3)]
    stacks, seen = [tuple(chance.choices(locations, k=depth))], set()
    while len(seen) < count:
        shared = chance.randrange(depth // 4, depth)
        stack = (*chance.choice(stacks)[:shared], *chance.choices(locations, k=depth - shared))
        if stack not in seen:
            seen.add(stack)
            stacks.append(stack)
            when = {"thread": chance.choice(threads), "interval": chance.randint(1, SECONDS)}
            recording.sample(stack, chance.randint(1, 5), **when)
    return recording.finish()
