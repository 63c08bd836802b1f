"""Whatever parses a target can do little else. A preloaded library tries from inside libelf."""

import ctypes
import re
import signal
from pathlib import Path

import pytest
from support import JITLINE, SHARED, Process, execute, family, jitline, run, started, wait_until
from support.agents import running_agent
from support.namespaces import pid_namespace
from support.pyroscope import Pyroscope

WORKLOADS = Path(__file__).with_name("workloads")
# Without capabilities on either side, only jitline's own guards stand between the two.
POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
LANDLOCK_CREATE_RULESET = 444
HAS_LANDLOCK = ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, None, 0, 1) > 0


class Calls:
    def __init__(self, library, bystander, output):
        self.pid, self.output = bystander.pid, output
        self.env = {"LD_PRELOAD": library, "CALLS_BYSTANDER": self.pid, "CALLS_OUTPUT": output}

    @property
    def results(self):
        wait_until(
            lambda: self.output.exists() and self.output.read_text().endswith("end done\n"),
            "the calls are made",
        )
        return dict(line.rsplit(" ", 1) for line in self.output.read_text().splitlines()[:-1])

    @property
    def let_through(self):
        results = self.results
        assert results.pop("memory file") == "EACCES" or not HAS_LANDLOCK
        return {name for name, result in results.items() if result != "ENOSYS"}


@pytest.fixture(scope="module")
def library(build):
    return build(WORKLOADS / "forbidden_calls.c", "-shared", "-fPIC")


@pytest.fixture
def calls(library, busy, tmp_path):
    with started(*POWERLESS, busy) as bystander:
        yield Calls(library, bystander, tmp_path / "calls")


def filters(pid):
    return int(re.search(r"Seccomp_filters:\t(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_every_call_reaches_the_kernel_from_a_process_that_is_not_confined(calls):
    execute(*POWERLESS, "env", "CALLS_AT_ONCE=1", "true", env=calls.env)
    assert len(calls.results) > 20
    assert "ENOSYS" not in calls.results.values()
    if not Path("/proc/sys/kernel/yama").exists():
        assert calls.results["memory file"] == "done"


@pytest.mark.parametrize(
    "command",
    ["record -d 0.5 -p", "record --reduced -d 0.5 -p", "perf-map", "doctor -p"],
)
def test_a_parser_is_refused_every_call(calls, command, tmp_path):
    jitline(*command.split(), calls.pid, env=calls.env, cwd=tmp_path, status=None)
    assert calls.let_through == set()


def test_the_agents_worker_has_no_network_even_with_push(calls, tmp_path):
    with Pyroscope() as server:
        command = [JITLINE, "agent", "--dir", tmp_path / "d", "--push", server.url, "-p", calls.pid]
        with Process(command, env=calls.env | {"no_proxy": "*"}) as agent:
            assert calls.let_through == set()
            agent.send_signal(signal.SIGTERM)
            assert agent.finish().returncode == 0


def test_debuginfod_opens_the_network_and_nothing_else(calls, tmp_path):
    env = calls.env | {"DEBUGINFOD_URLS": f"file://{tmp_path}", "DEBUGINFOD_CACHE_PATH": tmp_path}
    jitline("record", "--debuginfod", "-d", "0.5", "-p", calls.pid, env=env, cwd=tmp_path)
    assert calls.let_through == {name for name in calls.results if name.startswith("network")}


def test_every_thread_of_the_worker_and_the_pusher_has_the_filter(tmp_path):
    with pid_namespace() as host, Pyroscope() as server:
        with running_agent(host, tmp_path, "-a", "--push", server.url) as agent:
            names = {Path(f"/proc/{p}/comm").read_text(): p for p in family(agent.process.pid)}
            for name in ("jitline-worker\n", "jitline-push\n"):
                for task in Path(f"/proc/{names[name]}/task").iterdir():
                    assert filters(task.name) == filters("self") + 1
            agent.stop()


def test_the_command_inherits_no_guard(tmp_path):
    command = ["grep", "-E", "Seccomp|NoNewPrivs", "/proc/self/status"]
    assert run(tmp_path, *command).result.stdout == execute(*command).stdout


def test_a_proc_that_hides_other_users_processes_does_not_hide_the_target(busy, tmp_path):
    with pid_namespace() as host:
        host.execute("mount", "-t", "proc", "-o", "hidepid=2,gid=54321", "proc", "/proc")
        with host.started(*POWERLESS, busy) as target:
            profile = host.survey(tmp_path, "--reduced", "-d", "1", "-p", target.inner_pid)
    assert profile.functions("keep_busy")


def test_the_worker_still_learns_where_a_stack_starts(build, tmp_path):
    """The dynamic linker's entry point has no unwind rule, so only that tells a complete stack."""
    library = build(SHARED / "busy.c", "-shared", "-fPIC", "-Wl,-init,main")
    profile = run(tmp_path, "env", f"LD_PRELOAD={library}", "true", 1, flags=["--reduced"])
    assert profile.samples_with("_dl_init", "keep_busy") > 100
    assert profile.complete_share > 0.9


def test_a_kernel_without_seccomp_gets_a_warning_and_a_profile(build, busy, tmp_path):
    env = {
        "LD_PRELOAD": build(SHARED / "other_kernel.c", "-shared", "-fPIC"),
        "KERNEL_LACKS_SECCOMP": 1,
    }
    profile = run(tmp_path, busy, 0.2, env=env)
    assert "took no seccomp filter" in profile.result.stderr
    assert profile.functions("keep_busy")
