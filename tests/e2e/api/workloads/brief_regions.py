"""Profiles brief blocks that compute or sleep, and prints what each was found to do as JSON."""

import json
import sqlite3
import time
from contextlib import closing

import jitline


def compute():
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        pass


def sleep():
    time.sleep(0.1)


def measure(block, *flags):
    with jitline.Region(["--no-recover-lines", *flags]) as region:
        start = time.monotonic()
        block()
        elapsed = time.monotonic() - start
    with closing(sqlite3.connect(region.path)) as database:
        [(blocked,)] = database.execute("SELECT total(blocked_ns) / 1e9 FROM interval")
    waits = region.data["totals"]["waits"] or {}
    return {
        "elapsed": elapsed,
        "wall": region.data["totals"]["wall_s"],
        "blocked": blocked,
        "waits": {cause: seconds for cause, seconds in waits.items() if seconds and cause != "cpu"},
        "slept_in": [
            line["function"] for line in region.data["lines"] if (line["waits"] or {}).get("sleep")
        ],
    }


found = {"compute": [measure(compute) for _ in range(3)], "sleep": [measure(sleep)]}
print(json.dumps(found | {"reduced": [measure(compute, "--reduced") for _ in range(3)]}))
