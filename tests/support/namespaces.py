"""A PID namespace of the test's own, so that `-a` sees nothing but what the test starts.

with pid_namespace() as host, host.started(busy) as process:
    profile = host.survey(tmp_path, "-a", "-d", "1")
"""

import contextlib
import os
import signal
from pathlib import Path

from support import (
    JITLINE,
    Process,
    Profile,
    cpu_seconds,
    execute,
    family,
    sampling,
    wait_until,
)

# Its first process reaps orphans, and ends when its input does, which ends all the others.
INIT = ["sh", "-c", "echo ready; read line"]


def wait_for_cpu(pid, seconds):
    """Returns once the process that the test sees as `pid` has used this much more CPU time."""
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal, f"process {pid} has worked {seconds} s")


class Inside(Process):
    """A command in the namespace. Its own `pid` is that of `nsenter`, which only waits for it."""

    @property
    def outer_pid(self):
        """The command's pid as the test sees it."""
        return wait_until(lambda: family(self.pid)[1:], f"{self.args} has started")[0]

    @property
    def inner_pid(self):
        """The command's pid in the namespace, which is what jitline takes and reports."""
        status = Path(f"/proc/{self.outer_pid}/status").read_text()
        return int(status.partition("NSpid:")[2].splitlines()[0].split()[-1])

    def send_signal(self, number):
        os.kill(self.outer_pid, number)


class Namespace:
    """It has mounts of its own too: /proc shows its processes, and the rest is as outside."""

    def __init__(self, init):
        self.init = init

    def command(self, *words, cwd=None):
        """The command line that runs `words` inside, for whatever else starts commands."""
        directory = Path(cwd or Path.cwd()).absolute()
        return ["nsenter", "-t", self.init, "--pid", "--mount", f"--wdns={directory}", *words]

    def start(self, *words, cwd=None, **options):
        return Inside(self.command(*words, cwd=cwd), **options)

    @contextlib.contextmanager
    def started(self, *words, **options):
        """Yields a workload once it has printed `ready`."""
        with self.start(*words, **options) as process:
            assert process.read_line() == "ready"
            yield process

    def execute(self, *words, cwd=None, **options):
        return execute(*self.command(*words, cwd=cwd), **options)

    def jitline(self, *arguments, **options):
        return self.execute(JITLINE, *arguments, **options)

    def survey(self, directory, *flags, **options):
        """`jitline record` with these flags, which must end it."""
        result = self.jitline("record", *flags, cwd=directory, **options)
        return Profile(Path(directory) / "profile.jitline", result)

    @contextlib.contextmanager
    def recording(self, directory, *flags, program=(JITLINE,), **options):
        """Runs `jitline record` for the length of the block. Read the Profile after it."""
        profile = Profile(Path(directory) / "profile.jitline")
        command = self.command(*program, "record", *flags, cwd=directory)
        with sampling(command, Inside, **options) as recorder:
            profile.recorder_pid = recorder.pid
            yield profile
            recorder.send_signal(signal.SIGINT)
            profile.result = recorder.finish()
        assert profile.result.returncode == 0, profile.result.stderr


@contextlib.contextmanager
def pid_namespace():
    """Yields a Namespace. Whatever still runs in it at the end of the block is killed."""
    with Process(["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", *INIT]) as outer:
        assert outer.read_line() == "ready"
        yield Namespace(family(outer.pid)[1])
