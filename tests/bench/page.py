"""Times how long the browser report takes to open, with many distinct stacks."""

import argparse
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

from export_support import PYTHON, Recording, chromium, export

FUNCTIONS = 5000
SECONDS = 60
TARGET_S = 2

# The page is built in one task, so the second frame after that follows its first full paint.
PAINTED = """() => new Promise((resolve) => {
    const frame = () => document.querySelector("#functions td")
        ? requestAnimationFrame(() => resolve(performance.now()))
        : requestAnimationFrame(frame);
    frame();
})"""


def make_recording(path, count, depth):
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


def open_seconds(browser, path):
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(path.as_uri(), wait_until="commit")
        return page.evaluate(PAINTED) / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", type=int, default=50_000)
    parser.add_argument("--depth", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        profile = make_recording(Path(name, "many.jitline"), options.stacks, options.depth)
        start = time.monotonic()
        path = export(profile, Path(name, "many.html"))
        written = time.monotonic() - start
        print(f"{options.stacks:,} stacks of {options.depth} frames: ", end="")
        print(f"{path.stat().st_size / 1e6:.1f} MB, written in {written:.2f} s")
        times = [open_seconds(browser, path) for _ in range(options.rounds)]
    print(
        f"opens in {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f}; "
        f"target {TARGET_S} s), at load {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs"
    )


if __name__ == "__main__":
    main()
