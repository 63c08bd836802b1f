"""The profilers: how each attaches to one process, stops, and tells what it saw."""

import contextlib
import json
import math
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

from support import JITLINE, Process, Profile, execute, wait_until_sampling
from workloads import BUILT

HZ = 999
PERF = os.environ.get("JITLINE_BENCH_PERF", "perf")
PEERS = JITLINE.parent / "bench-venv/bin"

BARE_ADDRESS = re.compile(r"^\[unknown\]|^0x|\+0x[0-9a-f]+$")
THREAD_ROOT = re.compile(r"(_start|__libc_start_main\w*|start_thread|_*clone3?)\b")
PYTHON_ROOT = re.compile(r"(<module>|(Thread\.)?_bootstrap) ")


class ToolError(Exception):
    """A tool cannot do what was asked. The message is short enough for a table's cell."""


def shares(stacks, root=THREAD_ROOT):
    """The parts that are named and complete, of pairs of user frames (root first) and a count."""
    stacks = [(frames or ["[unknown]"], count) for frames, count in stacks]
    total = sum(count for _, count in stacks)
    if not total:
        raise ToolError("took no sample")
    named = sum(count for frames, count in stacks if not BARE_ADDRESS.search(frames[-1]))
    complete = sum(count for frames, count in stacks if any(map(root.match, frames)))
    return named / total, complete / total


class Tool:
    """A subclass gives `name`, `command(pids, directory)`, and `quality(session)` if it has any."""

    warm_up_s = 0.2

    def spell_length(self, seconds):
        return seconds

    def wait_until_ready(self, process):
        wait_until_sampling(process)

    def interrupt(self, process):
        process.send_signal(signal.SIGINT)

    @contextlib.contextmanager
    def launched(self, *workloads):
        """Yields a Session, in a directory that lasts as long as the block."""
        pids = ",".join(str(workload.pid) for workload in workloads)
        with tempfile.TemporaryDirectory() as name:
            with Process(self.command(pids, Path(name)), cwd=name) as process:
                yield Session(self, process, Path(name))

    @contextlib.contextmanager
    def attached(self, *workloads):
        """As `launched`, once it samples. The block may stop it early, to read its results."""
        with self.launched(*workloads) as session:
            session.wait_until_ready()
            yield session
            session.stop()


class Session:
    def __init__(self, tool, process, directory):
        self.tool, self.process, self.directory = tool, process, directory
        self.result = None

    def wait_until_ready(self):
        try:
            self.tool.wait_until_ready(self.process)
        except AssertionError as failure:
            raise self.error(str(failure).rpartition("ended early: ")[2]) from failure

    def stop(self):
        if self.result:
            return
        self.tool.interrupt(self.process)
        self.result = self.process.finish()
        if self.result.returncode not in (0, -signal.SIGINT, 256 - signal.SIGINT):
            raise self.error(self.result.stderr or f"exit status {self.result.returncode}")

    def error(self, text):
        """A peer's failure is a result. That of our own programs ends the benchmark."""
        if isinstance(self.tool, (Jitline, EmptyProgram)):
            return SystemExit(f"{self.tool.name} failed: {text}")
        last_line = text.strip().rpartition("\n")[2].replace("|", " ")
        return ToolError(f"failed: {last_line[-100:]}")

    def file_bytes(self):
        return sum(path.stat().st_size for path in self.directory.iterdir())


class EmptyProgram(Tool):
    name = "an empty BPF program"

    def __init__(self, *, on_every_cpu):
        self.on_every_cpu = on_every_cpu

    def command(self, pids, directory):
        return [BUILT / "empty_sampler", HZ, *([] if self.on_every_cpu else [pids])]

    def wait_until_ready(self, process):
        process.read_line()


class Jitline(Tool):
    """It does its own work once a second, and the first time also reads the target's symbols."""

    warm_up_s = 1.4

    def spell_length(self, seconds):
        return math.ceil(seconds)

    def __init__(self, *flags, name="jitline"):
        self.name, self.flags = name, flags

    def command(self, pids, directory):
        return self.command_for("record", "-p", pids)

    def command_for(self, verb, *target):
        return [JITLINE, verb, "-q", "--ready-fd", 1, "-F", HZ, *self.flags, *target]

    def wait_until_ready(self, process):
        process.read_line()

    def profile(self, session):
        profile = Profile(session.directory / "profile.jitline")
        if profile["capture"]["mode"] != "bpf":
            raise session.error("it fell back to reduced mode; `jitline doctor` says why")
        return profile

    def report_command(self):
        return [JITLINE, "report"]

    def quality(self, session):
        profile = self.profile(session)
        kernel = {row["name"] for row in profile["functions"] if row["kind"] == "kernel"}
        return shares(
            ([frame for frame in frames if frame not in kernel], count)
            for frames, count in profile.stacks
        )


class Perf(Tool):
    def __init__(self, *flags):
        self.name, self.flags = f"`perf record {' '.join(flags)}`", flags

    def command(self, pids, directory):
        # It is to leave nothing in the home directory, nor to watch the host's BPF programs.
        contained = ["--no-buildid-cache", "--no-bpf-event", "-o", "perf.data"]
        return [PERF, "record", "-e", "cpu-clock", "-F", HZ, *contained, *self.flags, "-p", pids]

    def report_command(self):
        # With inlined frames, it would spend most of its time in addr2line.
        return [PERF, "report", "--stdio", "--no-inline", "-i", "perf.data"]

    def quality(self, session):
        script = [PERF, "script", "--no-inline", "-F", "tid,ip,sym", "-i", "perf.data"]
        stacks = []
        for sample in execute(*script, cwd=session.directory).stdout.split("\n\n")[:-1]:
            frames = re.findall(r"^\t *([0-9a-f]+) (.*)", sample, re.MULTILINE)
            stacks.append(([name for at, name in frames[::-1] if int(at, 16) < 1 << 63], 1))
        return shares(stacks)


class Bpftrace(Tool):
    name = "bpftrace"

    def command(self, pids, directory):
        program = f"profile:hz:{HZ} /pid == {pids}/ {{ @[ustack] = count(); }}"
        return ["bpftrace", "-f", "json", "-e", program]

    def quality(self, session):
        messages = [json.loads(line) for line in session.result.stdout.splitlines() if line]
        maps = [message["data"]["@"] for message in messages if message["type"] == "map"]
        return shares(
            ([frame.strip() for frame in stack.strip().splitlines()[::-1]], count)
            for counts in maps
            for stack, count in counts.items()
        )


class PySpy(Tool):
    name = "`py-spy --native`"

    def command(self, pids, directory):
        output = ["-f", "raw", "-o", "stacks"]
        return [PEERS / "py-spy", "record", "--native", "-r", HZ, *output, "-p", pids]

    def wait_until_ready(self, process):
        while "Sampling process" not in process.read_line():
            pass

    def quality(self, session):
        lines = (session.directory / "stacks").read_text().splitlines()
        rows = (line.rpartition(" ") for line in lines)
        return shares(((stack.split(";"), int(count)) for stack, _, count in rows), PYTHON_ROOT)


class AtItsDefaults(Tool):
    """A profiler of Python that says nothing when it starts. PID stands for its target."""

    warm_up_s = 1.0

    def __init__(self, name, *words):
        self.name, self.words = name, words

    def command(self, pids, directory):
        return [pids if word == "PID" else word for word in self.words]

    def wait_until_ready(self, process):
        pass


class Profila(Tool):
    """Attaches as its Jupyter extension does. It needs a target with NUMBA_DEBUGINFO=1."""

    name = "Profila, 100 Hz"
    warm_up_s = 1.0  # gdb reads debug information during the first samples.

    def command(self, pids, directory):
        # It looks for gdb only where its own `setup` would download one.
        link = directory / ".profila-gdb/bin/gdb"
        link.parent.mkdir(parents=True)
        link.symlink_to(shutil.which("gdb"))
        profila = [PEERS / "python", "-m", "profila"]
        return ["env", f"HOME={directory}", *profila, "attach_automated", pids]

    def wait_until_ready(self, process):
        while '"attached"' not in process.read_line():
            pass

    def interrupt(self, process):
        """The end of its input stops it."""

    def quality(self, session):
        stats = json.loads(session.result.stdout.splitlines()[-1])["stats"]
        if not stats["total_samples"]:
            raise ToolError("took no sample")
        return sum(sum(lines.values()) for lines in stats["numba_samples"].values()) / 100, None


JITLINE_RECORD, EMPTY_PROGRAM = Jitline(), EmptyProgram(on_every_cpu=False)
WITHOUT_RECOVERY = Jitline("--no-recover-lines")
PERF_FRAMES, PERF_DWARF = Perf("-g"), Perf("--call-graph", "dwarf")
BPFTRACE, PY_SPY, PROFILA = Bpftrace(), PySpy(), Profila()
AUSTIN = AtItsDefaults("Austin, 10 kHz", PEERS / "austin", "-o", "stacks", "-p", "PID")
PY_SPY_PLAIN = AtItsDefaults("py-spy, 100 Hz", PEERS / "py-spy", "record", "-o", "svg", "-p", "PID")
NEWEST_PYTHON = Path(os.environ["JITLINE_TEST_PYTHONS"], "3.15/bin/python")
PYTHONS_OWN = AtItsDefaults(
    "CPython 3.15's `profiling.sampling`, 1 kHz",
    *(NEWEST_PYTHON, "-m", "profiling.sampling", "attach", "PID"),
)
SAMPLERS = [WITHOUT_RECOVERY, PERF_FRAMES, PERF_DWARF, BPFTRACE, PY_SPY]
