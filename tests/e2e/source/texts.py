"""A small program, another version of it, and checks of which one a profile shows."""

import os

from support import cpu
from support.recordings import stored_bytes

WORK = """\
def work(count):
    total = 0
    for step in range(count):
        total += step * 7 % 1000  # RUNS
    return total
"""
HOT = "total += step * 7 % 1000  # RUNS"
FOREVER = """
work(1)
print("ready", flush=True)
while True:
    work(100_000)
"""
BRIEFLY = """
import time
while time.process_time() < 0.5:
    work(100_000)
"""
CHANGES = {
    "constant": ("* 7", "* 9"),
    "operator": ("* 7", "+ 7"),
    "moved": ("    total = 0\n", "    total = 0\n    total = 0\n"),
}


def other(text, change="constant"):
    assert CHANGES[change][0] in text
    return text.replace(*CHANGES[change]).replace("RUNS", "NEVER RAN")


def write(path, text):
    """As a deployment does: its files are dated long before they are put in place."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))
    return path


def hot_row(profile, name="work"):
    rows = [row for row in profile["lines"] if row["function"].endswith(name) and row["line"]]
    assert cpu(*rows) > 0.1, profile.report()
    return max(rows, key=cpu)


def source_notes(profile):
    return [note for note in profile["notes"] if note["code"].startswith("source_")]


def assert_has_text(profile):
    assert (hot_row(profile)["source"] or "").strip() == HOT, profile.report()
    assert b"NEVER RAN" not in stored_bytes(profile.path)
