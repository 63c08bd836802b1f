"""Recordings with known contents, and a browser, for the tests of the exports."""

import functools
import sqlite3
import zlib

from support import EXAMPLES, PYPI_PYTHON, ROOT, Profile, jitline, run

# From user/profile/types.h.
NUMBA, PYTHON, NATIVE, JIT, KERNEL = range(5)
ROLES = {NUMBA: 1, PYTHON: 4, NATIVE: 0, JIT: 5, KERNEL: 0}
USER, SYS, INTERRUPT, MINOR_FAULT = range(4)
SLEEP = 7
SECOND = 10**9

# Markup, quotes, separators and escapes of every format, then a direction mark and a stray byte.
HOSTILE = (
    b"</script><img src=x onerror=alert(1)><!--]]>&amp;\"';\\N{a|b}\x1b[31m\n\xe2\x80\xae\xff\\"
)
HOSTILE_TEXT = (
    r"""</script><img src=x onerror=alert(1)><!--]]>&amp;"';\N{a|b}\x1b[31m\x0a\xe2\x80\xae\xff"""
    + "\\"
)


def leb128(number):
    packed = bytearray()
    while number >= 0x80:
        packed.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*packed, number])


class Recording:
    """Writes a recording in format 1, whose rows are all plain, at 100 Hz with intervals of 1 s."""

    def __init__(self, path, title="python app.py", seconds=1):
        self.path = path
        self.stacks = []
        self.database = sqlite3.connect(path)
        self.database.executescript(
            "PRAGMA application_id = 0x4a49544c; PRAGMA user_version = 1;"
            + (ROOT / "user/profile/format_1.sql").read_text()
        )
        measured = {"measured_sys": 1, "measured_waits": 1, "measured_faults": 1}
        machine = {"cpus": 4, "mode": "bpf", "host": "host", "kernel": "6.1", "wide": 0}
        self.add("capture", started_at_ns=17 * 10**17, hz=100, title=title, **machine, **measured)
        for second in range(seconds):
            self.add("interval", start_ns=second * SECOND, end_ns=(second + 1) * SECOND)

    def add(self, table, **row):
        marks = ", ".join("?" * len(row))
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"
        return self.database.execute(statement, list(row.values())).lastrowid

    def thread(self, pid, command, name, container=None):
        container = container and self.add("container", name=container, cgroup="/")
        process = self.add("process", pid=pid, ns_pid=1, command=command, container=container or 0)
        return self.add("thread", process=process, tid=pid, name=name)

    def function(self, name, kind, source=0, first_line=0, **more):
        row = {
            "name": name,
            "kind": kind,
            "role": ROLES[kind],
            "source": source,
            "first_line": first_line,
        }
        return self.add("function", **row, **more), source, kind in (NUMBA, PYTHON)

    def at(self, *frames, address=0, code=0):
        """A location. Each frame is a function and a line; later ones are inlined."""
        location = self.add("location", address=address, code=code)
        for depth, ((function, source, user), line) in enumerate(frames):
            row = {"function": function, "source": source, "line": line, "user": user}
            self.add("frame", location=location, depth=depth, **row)
        return location

    def sample(self, stack, count, kind=USER, thread=1, interval=1, ns=0):
        self.stacks.append(stack)
        row = {"interval": interval, "thread": thread, "kind": kind, "count": count, "ns": ns}
        self.add("sample", stack=len(self.stacks), raw_leaf=0, cut=0, **row)

    def finish(self):
        code = functools.cache(leb128)
        for first in range(0, len(self.stacks), 1000):
            block = self.stacks[first : first + 1000]
            data = b"".join(code(number) for stack in block for number in (len(stack), *stack))
            self.add("stack_block", first_stack=first + 1, data=zlib.compress(data, 1))
        self.database.commit()
        self.database.close()
        return Profile(self.path)


APP = """\
def main():
    solve(grid)
    walk(tree)
    time.sleep(5)

def solve(grid):
    total = np.sin(grid)
    grid[:] = total

def walk(node):
    walk(node.left)
    node.visits += 1

def serve():
    reply()
"""


def known_recording(directory):
    """Three seconds of two containers, with inlining, recursion, an interrupt and a wait."""
    recording = Recording(directory / "known.jitline", seconds=3)
    recording.thread(10, "python app.py", "main", container="web")
    server = recording.thread(20, "python server.py", "listener", container="api")
    helper = recording.add("thread", process=2, tid=21, name="helper")
    app = recording.add("source", path="/srv/app.py", text=APP)
    main = recording.function("app.main", PYTHON, app, 1)
    solve = recording.function("app.solve", NUMBA, app, 6, signature="float64[::1]")
    walk = recording.function("app.walk", PYTHON, app, 10)
    serve = recording.function("app.serve", PYTHON, app, 14)
    sine = recording.function("sin", NATIVE)
    fault = recording.at((recording.function("handle_mm_fault", KERNEL), 0))
    timer = recording.at((recording.function("timer_interrupt", KERNEL), 0))
    at = recording.at

    solving, storing = at((main, 2)), at((solve, 8))
    recording.sample([solving, at((solve, 7), (sine, 0))], 40)
    recording.sample([solving, storing], 15)
    recording.sample([solving, storing, fault], 5, SYS)
    recording.sample([solving, storing], 900, MINOR_FAULT)
    recording.sample([solving, storing, timer], 2, INTERRUPT)
    deeper = at((walk, 11))
    recording.sample([at((main, 3)), deeper, deeper, at((walk, 12))], 20, interval=2)
    recording.sample([at((main, 4))], 1, SLEEP, interval=3, ns=5 * SECOND)
    recording.sample([at((serve, 15))], 12, thread=server, interval=2)
    recording.sample([at((serve, 15))], 6, thread=helper, interval=3)
    return recording.finish()


def spread_recording(directory):
    """Line 7 is the hottest, but line 8 has the hottest instruction and all of the last second."""
    recording = Recording(directory / "spread.jitline", seconds=2)
    recording.thread(10, "python app.py", "main")
    app = recording.add("source", path="/srv/app.py", text=APP)
    solve = recording.function("app.solve", NUMBA, app, 6, signature="float64[::1]")
    cld_std_ret = b"\xfc\xfd\xc3"
    code = recording.add("code", function=solve[0], address=4096, bytes=cld_std_ret)
    for offset, (line, count, interval) in enumerate([(7, 30, 1), (7, 30, 1), (8, 40, 2)]):
        place = {"function": solve[0], "source": app, "line": line}
        recording.add("code_line", code=code, position=offset, offset=offset, depth=0, **place)
        location = recording.at((solve, line), address=4096 + offset, code=code)
        recording.sample([location], count, interval=interval)
    return recording.finish()


def hostile_recording(directory):
    """Every string that a target chooses is HOSTILE."""
    recording = Recording(directory / "hostile.jitline", title=HOSTILE)
    recording.thread(10, HOSTILE, HOSTILE, container=HOSTILE)
    recording.thread(20, "other", "other")
    recording.add("note", code="note", message=HOSTILE)
    source = recording.add("source", path=HOSTILE, text=HOSTILE.replace(b"\n", b""))
    caller = recording.at((recording.function(HOSTILE, PYTHON, source, 1), 1))
    callee = recording.at((recording.function(b"lib" + HOSTILE, NATIVE), 0))
    recording.sample([caller, callee], 300)
    recording.sample([caller], 100, thread=2)
    return recording.finish()


@functools.cache
def real_recording(session_directory):
    """examples/dither.py, captured once for all the tests."""
    directory = session_directory / "exported"
    directory.mkdir()
    return run(directory, PYPI_PYTHON, EXAMPLES / "dither.py", "1")


def export(profile, path):
    """Writes the format that the path's extension implies."""
    jitline("report", profile.path, *profile.flags, "-o", path)
    return path


def full_name(row, key="name"):
    """As the exports name a function of the JSON report."""
    return row[key] if row["signature"] is None else f"{row[key]}({row['signature']})"
