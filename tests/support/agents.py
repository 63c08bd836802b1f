"""Runs `jitline agent` in a PID namespace of the test's own."""

import contextlib
import select
import signal

from support import JITLINE, PATIENCE_S, Profile, wait_until


class Agent:
    def __init__(self, process, directory):
        self.process, self.directory = process, directory
        self.log = ""

    @property
    def recordings(self):
        return sorted(self.directory.glob("*.jitline"))

    @property
    def last_finished(self):
        """A recording is created just before the previous one is finished."""
        return self.recordings[-3:][0]

    @property
    def waiting(self):
        """The requests in its spool."""
        return sorted(self.directory.glob("spool/*.jitline.[0-9]*"))

    def rotate(self, times=1):
        """Returns once this many more recordings have begun."""
        seen = set(self.recordings)
        goal = len(seen) + times
        wait_until(lambda: seen.update(self.recordings) or len(seen) >= goal, "the agent rotates")

    def wait_for_log(self, text):
        while text not in self.log:
            assert select.select([self.process.stderr], [], [], PATIENCE_S)[0], self.log
            line = self.process.stderr.readline().decode()
            assert line, f"the agent ended: {self.log}"
            self.log += line

    def stop(self):
        """Ends it as systemd would, and gives its whole directory as a Profile."""
        self.process.send_signal(signal.SIGTERM)
        result = self.process.finish()
        self.log += result.stderr
        assert result.returncode == 0, self.log
        return Profile(self.directory)


@contextlib.contextmanager
def running_agent(host, directory, *flags, **env):
    """Yields an Agent that is sampling, and starts a recording every second."""
    command = [JITLINE, "agent", "--dir", directory, "--rotate", "1s", *flags]
    with host.start(*command, env={"no_proxy": "*"} | env) as process:
        agent = Agent(process, directory)
        agent.wait_for_log("Sampling at")
        yield agent


def drain(host, directory, *flags):
    """Lets another agent push what the last one left. It samples only an idle process."""
    with host.started("sh", "-c", "echo ready; read line") as idle:
        with running_agent(host, directory, *flags, "-p", idle.inner_pid) as agent:
            earlier = [path.name for path in agent.recordings if path != agent.recordings[-1]]
            spool = directory / "spool"
            wait_until(
                lambda: not any(list(spool.glob(f"{name}*")) for name in earlier), "it is pushed"
            )
            agent.stop()
