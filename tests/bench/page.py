"""Times how long the browser report takes to open, with many distinct stacks."""

import tempfile
from pathlib import Path

from figures import MB, Goal, options_parser, positive, print_goals, print_machine
from many_stacks import DEPTH, make_recording
from support.browser import chromium
from support.exports import export
from usage import Stopwatch

# The page is built in one task, so the second frame after that follows its first full paint.
PAINTED = """() => new Promise((resolve) => {
    const frame = () => document.querySelector("#functions td")
        ? requestAnimationFrame(() => resolve(performance.now()))
        : requestAnimationFrame(frame);
    frame();
})"""


def open_seconds(browser, path):
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(path.as_uri(), wait_until="commit")
        return page.evaluate(PAINTED) / 1000


def main():
    parser = options_parser(__doc__)
    parser.add_argument("--stacks", type=positive(int), default=50_000, help="distinct stacks")
    parser.add_argument("--depth", type=positive(int), default=DEPTH, help="frames in each")
    parser.add_argument("--rounds", type=positive(int), default=5, help="times to open the page")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        profile = make_recording(Path(name, "many.jitline"), options.stacks, options.depth)
        with Stopwatch() as writing:
            path = export(profile, Path(name, "many.html"))
        size = path.stat().st_size / MB
        times = [open_seconds(browser, path) for _ in range(options.rounds)]
    what = f"opening {options.stacks:,} stacks of {options.depth} frames"
    print_goals("page", [Goal(what, times, 2, " s")])
    print(f"\nThe page has {size:.1f} MB, and was written in {writing.wall:.2f} s.")
    print_machine()


if __name__ == "__main__":
    main()
