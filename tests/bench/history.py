"""Does a week of the agent's recordings fit in its default room, and how fast is it read?

The agent runs with its defaults on the host of service_host.py. Its first and last recordings are
not measured. The others are then copied, under new times, until they fill a week.

The shared file grows with the functions that have been sampled, and so with the number of samples
rather than with time. A second agent therefore takes a day's samples in a few minutes.
"""

import itertools
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path

from figures import (
    MB,
    Goal,
    options_parser,
    positive,
    print_goals,
    print_machine,
    print_table,
    progress,
    spread,
)
from service_host import service_host
from support import JITLINE, Profile, execute
from usage import running_cpu_seconds

KB = 1e3
DAY, WEEK = 24 * 60, 7 * 24 * 60  # in minutes
ROOM = 2**30 * 31 / 32  # the default --max-size, less what is kept free
WARM_UP_S = 30
AGENT_HZ, FAST_HZ = 19, 4999


def on_disk(*paths):
    return sum(path.stat().st_blocks * 512 for path in paths)


def run_agent(host, directory, seconds, *flags):
    """Returns its share of one CPU."""
    progress(f"an agent runs for {seconds:.0f} s")
    with host.start(JITLINE, "agent", "--dir", directory, *flags) as agent:
        time.sleep(seconds)
        cpu = running_cpu_seconds(agent.outer_pid) / seconds
        agent.send_signal(signal.SIGTERM)
        assert (result := agent.finish()).returncode == 0, result.stderr
    return cpu


def make_week(week, recordings):
    shutil.copytree(recordings[0].parent / "shared", week / "shared")
    first = int(time.time()) // 60 - WEEK
    for minute, recording in zip(range(first, first + WEEK), itertools.cycle(recordings)):
        start = datetime.fromtimestamp(minute * 60, timezone.utc)
        copy = shutil.copy(recording, week / f"{start:%Y%m%dT%H%M%S}.000Z.jitline")
        with closing(sqlite3.connect(copy, isolation_level=None)) as database:
            database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
            database.execute("UPDATE capture SET started_at_ns = ?", [minute * 60 * 10**9])


def cost(*arguments):
    """The CPU seconds and the peak MB of one jitline command."""
    timed = ["time", "--format", "%U %S %M", JITLINE, *arguments]
    user, system, peak = execute(*timed, stdout=subprocess.DEVNULL).stderr.split()[-3:]
    return float(user) + float(system), int(peak) * 1024 / MB


def time_reports(week, shared, rounds):
    """Prints their table, and returns the seconds of the first with a whole day's shared file."""
    commands = [
        ["report", "--last", "10m"],
        ["report", "--since", "3d", "--until", f"{3 * DAY + 10}m"],
        ["trim", "--last", "10m", "-o", week.parent / "ticket.jitline"],
        ["report", "--view", "timeline", "--last", "12h"],
        ["report", "--view", "timeline"],
    ]
    runs = {
        f"`{' '.join([name, *(Path(flag).name for flag in flags)])}`": [name, week, *flags]
        for name, *flags in commands
    }
    runs["reading a whole day's shared file"] = ["report", shared]
    rows, times = [], []
    for label, command in runs.items():
        seconds, peaks = zip(*(cost(*command) for _ in range(rounds)), strict=True)
        rows.append([label, spread(seconds), f"{max(peaks):.0f}"])
        times.append(seconds)
    print_table("week", [f"on {WEEK:,} recordings", "CPU seconds", "peak MB"], rows)
    return [report + reading for report, reading in zip(times[0], times[-1], strict=True)]


def main():
    parser = options_parser(__doc__)
    parser.add_argument("--minutes", type=positive(int), default=10, help="how many to measure")
    parser.add_argument("--rate", type=positive(float), default=30, help="requests a second")
    parser.add_argument("--rounds", type=positive(int), default=3, help="of each report")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        usual, fast = Path(name, "usual"), Path(name, "fast")
        with service_host(Path(name), options.rate) as host:
            time.sleep(WARM_UP_S)
            cpu = run_agent(host, usual, 60 * options.minutes + 70)
            run_agent(host, fast, 60 * DAY * AGENT_HZ / FAST_HZ, "-F", FAST_HZ, "--rotate", "10s")
        recordings = sorted(usual.glob("*.jitline"))[1:-1]
        own = [on_disk(path) / KB for path in recordings]
        samples = [Profile(path)["totals"]["samples"] for path in recordings]
        shared = sorted(fast.glob("shared/*.jitline"), key=on_disk)
        sharing = on_disk(*shared) / DAY / KB
        minute = sum(own) / len(own) + sharing
        rows = [
            ["samples", spread(samples, ".0f")],
            ["its own recording, in whole blocks of the disk", f"{sum(own) / len(own):.0f} kB"],
            [
                f"its part of the {on_disk(*shared) / MB:.1f} MB that a day shares",
                f"{sharing:.1f} kB",
            ],
            ["in all", f"{minute:.0f} kB"],
            ["so the default 1 GB holds", f"{ROOM / KB / minute / DAY:.1f} days"],
            ["the agent's CPU time", f"{100 * cpu:.1f}% of one CPU"],
        ]
        print_table("history", ["", "a minute"], rows)
        make_week(Path(name, "week"), recordings)
        seconds = time_reports(Path(name, "week"), shared[-1], options.rounds)
    goals = [
        Goal("a minute of history", [minute], 100, " kB", ".0f"),
        Goal("a report on ten minutes of a week", seconds, 1, " s"),
    ]
    print_goals("history-goals", goals)
    print_machine()
    return 0 if all(goal.met for goal in goals) else 1


if __name__ == "__main__":
    sys.exit(main())
