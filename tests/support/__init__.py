"""Drives the built program as a user would, and reads what it reports."""

import atexit
import contextlib
import functools
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
SHARED = ROOT / "tests/support/workloads"  # those that several features use
JITLINE = Path(os.environ.get("JITLINE_TEST_BINARY", ROOT / "build/jitline")).absolute()

# Not resolved: a virtual environment's interpreter is a link, and works only by that name.
PYPI_PYTHON = Path(os.environ.get("JITLINE_TEST_PYTHON", ROOT / "build/venv/bin/python")).absolute()
DEBIAN_PYTHON = Path("/usr/bin/python3")

CACHE = Path(tempfile.mkdtemp(prefix="jitline-tests-"))
atexit.register(shutil.rmtree, CACHE, ignore_errors=True)

# Only a hang should reach this, however loaded the machine is.
PATIENCE_S = 180


def environment(**extra):
    """Ours, without the settings that would change what Numba, Python or jitline do."""
    unwanted = ("NUMBA_", "PYTHON", "SUDO_", "JITLINE_", "OTEL_", "VIRTUAL_ENV", "NO_COLOR")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    # BLAS threads spin as they start, which is CPU time that no workload asked for.
    quiet = {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    recovery = {"XDG_CACHE_HOME": str(CACHE)}
    return kept | quiet | recovery | {name: str(value) for name, value in extra.items()}


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return result


def read_until(terminal, text):
    """Reads a terminal's descriptor until it has shown these bytes."""
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], PATIENCE_S)[0], seen
        try:
            seen += (chunk := os.read(terminal, 4096))
            assert chunk, f"the output ended after {seen}"
        except OSError as error:
            raise AssertionError(f"the terminal closed after {seen}") from error


def cpu_seconds(pid):
    """The user and sys time of a live process, by the kernel's accounting."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def is_blocked(pid):
    """Whether every thread of a live process sleeps."""
    return all(") S " in task.read_text() for task in Path(f"/proc/{pid}/task").glob("*/stat"))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def holds_perf_event(pid):
    """Whether the process or one of its descendants has a perf event open."""
    for process in family(pid):
        for descriptor in Path(f"/proc/{process}/fd").glob("*"):
            with contextlib.suppress(OSError):
                if "perf_event" in os.readlink(descriptor):
                    return True
    return False


def family(pid):
    """The process and its living descendants."""
    found = [pid]
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                found += family(int(child))
    return found


class Process(subprocess.Popen):
    """A command in a process group of its own. Leaving its `with` block ends the whole group."""

    def __init__(self, command, *, env=None, **options):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        super().__init__(
            [str(word) for word in command],
            env=environment(**(env or {})),
            start_new_session=True,
            bufsize=0,
            **(streams | options),
        )

    def __exit__(self, *exception):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        super().__exit__(*exception)

    def read_line(self):
        assert select.select([self.stdout], [], [], PATIENCE_S)[0], f"{self.args} is silent"
        line = self.stdout.readline().decode()
        assert line, f"{self.args} ended early: {self.finish().stderr}"
        return line.rstrip("\n")

    def tell(self, line="go"):
        self.stdin.write(f"{line}\n".encode())

    def wait_for_cpu(self, seconds):
        """Returns once the process has used this much more CPU time."""
        goal = cpu_seconds(self.pid) + seconds
        wait_until(lambda: cpu_seconds(self.pid) >= goal, f"{self.args} has worked {seconds} s")

    def finish(self, input=None):
        streams = self.communicate(input and input.encode(), timeout=PATIENCE_S)
        stdout, stderr = ((stream or b"").decode(errors="replace") for stream in streams)
        return subprocess.CompletedProcess(self.args, self.returncode, stdout, stderr)


def execute(*command, status=0, input=None, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    with Process(command, **options) as process:
        result = process.finish(input)
    if status is not None:
        assert result.returncode == status, f"{result.args}\n{result.stdout}{result.stderr}"
    return result


def tool(name):
    """The distribution's first: another user's tool manager may not work under sudo."""
    return shutil.which(name, path="/usr/bin") or name


def jitline(*arguments, **options):
    return execute(JITLINE, *arguments, **options)


def diff(*arguments):
    return json.loads(jitline("diff", *arguments, "--format", "json").stdout)


@contextlib.contextmanager
def started(*command, **options):
    """Starts a workload without jitline, and yields it once it has printed `ready`."""
    with Process(command, **options) as process:
        assert process.read_line() == "ready"
        yield process


def marked_line(path, marker):
    """The number of the one line that ends in `# @marker` or `// @marker`."""
    lines = enumerate(Path(path).read_text().splitlines(), 1)
    (number,) = (number for number, text in lines if text.endswith(f" @{marker}"))
    return number


def cpu(*rows):
    """The user and sys seconds of some rows of a report."""
    return sum(row["user_s"] + row["sys_s"] for row in rows)


class Profile:
    """A recording. `profile["lines"]` is that key of its JSON report."""

    def __init__(self, path, result=None, flags=()):
        self.path = Path(path)
        self.result = result  # of the `run` or `record` that made it
        self.flags = flags

    def report(self, *arguments):
        return jitline("report", self.path, *self.flags, *arguments).stdout

    def with_flags(self, *flags):
        return Profile(self.path, self.result, flags)

    @functools.cached_property
    def json(self):
        return json.loads(self.report("--format", "json"))

    def __getitem__(self, key):
        return self.json[key]

    @functools.cached_property
    def stacks(self):
        """Each stack's frames, root first, with its count of samples."""
        rows = (line.rpartition(" ") for line in self.report("--format", "folded").splitlines())
        return [(stack.split(";"), int(count)) for stack, _, count in rows]

    def samples_with(self, *names):
        """Samples whose stack has frames that contain these names, in this order from the root."""

        def matches(frames):
            remaining = iter(frames)
            return all(any(name in frame for frame in remaining) for name in names)

        return sum(count for frames, count in self.stacks if matches(frames))

    def lines_at(self, path, marker):
        """The rows for a marked line: one for each function and signature that ran it."""
        place = (Path(path).name, marked_line(path, marker))
        return [
            row for row in self["lines"] if (Path(row["file"] or "").name, row["line"]) == place
        ]

    def seconds_at(self, path, marker):
        return cpu(*self.lines_at(path, marker))

    def functions(self, name):
        return [row for row in self["functions"] if row["name"] == name]

    def seconds_in(self, name):
        """CPU time in a function with all its callees."""
        return sum(row["total_s"] for row in self.functions(name))

    def share(self, path, marker, function):
        """A marked line's part of its function's time."""
        return self.seconds_at(path, marker) / self.seconds_in(function)

    @property
    def complete_share(self):
        totals = self["totals"]
        return 1 - totals["incomplete_stacks"] / totals["samples"]

    @property
    def note_codes(self):
        return {note["code"] for note in self["notes"]}


def run(directory, *command, flags=(), **options):
    """Profiles a command with `jitline run`, which works and writes in `directory`."""
    result = jitline("run", *flags, "--", *command, cwd=directory, **options)
    return Profile(Path(directory) / "profile.jitline", result)


@contextlib.contextmanager
def recording(directory, target, flags=(), **env):
    """Attaches `jitline record` to a started workload for the length of the block.

    The Profile that it yields can be read after the block.
    """
    profile = Profile(Path(directory) / "profile.jitline")
    command = [JITLINE, "record", "-p", target.pid, *flags]
    with sampling(command, cwd=directory, env=env) as recorder:
        yield profile
        recorder.send_signal(signal.SIGINT)
        profile.result = recorder.finish()
    assert profile.result.returncode == 0, profile.result.stderr


@contextlib.contextmanager
def sampling(command, start=Process, **options):
    """Starts a `jitline record` command, and yields it once it says that it takes samples."""
    ours, theirs = os.pipe()
    with (
        open(ours, "rb", 0) as ready,
        start([*command, "--ready-fd", theirs], pass_fds=[theirs], **options) as recorder,
    ):
        os.close(theirs)
        assert select.select([ready], [], [], PATIENCE_S)[0], "sampling does not start"
        assert ready.read(1), recorder.finish().stderr
        yield recorder


def wait_until_sampling(recorder):
    """For a recorder that cannot be given a pipe. Its first sample may be a moment later."""
    wait_until(
        lambda: recorder.poll() is not None or holds_perf_event(recorder.pid), "sampling starts"
    )
    assert recorder.poll() is None, recorder.finish().stderr


def record(directory, target, seconds=1.0, flags=()):
    """Records a started workload while it uses `seconds` of CPU time."""
    with recording(directory, target, flags) as profile:
        target.wait_for_cpu(seconds)
    return profile
