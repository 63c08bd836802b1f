"""Real containers, each with files of its own, and jitline itself in one."""

import contextlib
import re
import shutil
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import JITLINE, PYPI_PYTHON, ROOT, SHARED, Profile, cpu, started, wait_until_sampling
from support.namespaces import pid_namespace, wait_for_cpu
from support.oci import Container, bind, keep_runtime_state_private

NOBODY = 65534
PROGRAM = """{padding}import math
import numba

@numba.njit
def {name}(x):
    for _ in range(1_000_000):
        x = math.{operation}(x + 1.0)
    return x

{name}(0.5)
print("ready", flush=True)
while True:
    {name}(0.5)
"""
NUMBA_PROGRAMS = {"waves": ("sin", 7), "growth": ("log", 10)}


def numba_container(host, directory, name):
    operation, line = NUMBA_PROGRAMS[name]
    container = Container(host, directory, name)
    text = PROGRAM.format(padding="\n" * (line - 7), name=name, operation=operation)
    (container.files / "app/main.py").write_text(text)
    for prefix in {PYPI_PYTHON.parents[1], Path(sys.base_prefix)} - {Path("/usr")}:
        container.config["mounts"].append(bind(prefix))
    return container


@pytest.fixture(scope="module")
def site(tmp_path_factory, busy):
    """Two Numba containers, one of native code, one of Node, and a process outside them all."""
    directory = tmp_path_factory.mktemp("containers")
    with pid_namespace() as host, contextlib.ExitStack() as stack:
        keep_runtime_state_private(host)
        containers = {name: numba_container(host, directory, name) for name in NUMBA_PROGRAMS}
        commands = dict.fromkeys(containers, (PYPI_PYTHON, "/app/main.py"))

        native = containers["native"] = Container(host, directory, "native")
        shutil.copy(busy, native.files / "app/server")
        native.run_as(NOBODY)
        commands["native"] = ("/app/server",)

        node = containers["node"] = Container(host, directory, "node")
        shutil.copy(SHARED / "collatz.js", node.files / "app")
        node.config["mounts"].append(bind(Path(shutil.which("node")).resolve(), "/app/node"))
        commands["node"] = ("/app/node", "--perf-basic-prof", "collatz.js")

        for name, container in containers.items():
            assert stack.enter_context(container.running(*commands[name])).read_line() == "ready"
            container.pause()
        yield SimpleNamespace(host=host, directory=directory, **containers, all=containers)


@contextlib.contextmanager
def working(*containers):
    for container in containers:
        container.resume()
    try:
        yield
    finally:
        for container in containers:
            container.pause()


@pytest.fixture(scope="module")
def survey(site, busy):
    """The containers work only while they are sampled, so their cgroups count the same time."""
    before = {name: container.cgroup.cpu_seconds() for name, container in site.all.items()}
    with started(busy, 170), site.host.recording(site.directory, "-a", "-F", 499) as profile:
        with working(*site.all.values()):
            wait_for_cpu(site.node.outer_pid, 0.7)
        with working(site.waves):
            wait_for_cpu(site.waves.outer_pid, 0.7)
    profile.accounted = {
        container.name: container.cgroup.cpu_seconds() - before[name]
        for name, container in site.all.items()
    }
    return profile


def test_each_container_has_its_own_functions(site, survey):
    expected = {
        "waves": "__main__.waves",
        "growth": "__main__.growth",
        "native": "keep_busy",
        "node": "collatzSteps",
    }
    for name, function in expected.items():
        own = survey.with_flags("--container", site.all[name].name)
        assert own.samples_with(function) > 0.8 * sum(count for _, count in own.stacks)
        assert not any(own.samples_with(other) for other in set(expected.values()) - {function})
        assert {row["ns_pid"] for row in own["processes"]} == {1}
    assert survey.share(SHARED / "busy.c", "busy", "keep_busy") > 0.7


def test_cpu_by_container_agrees_with_the_cgroups(survey):
    sampled = {row["name"]: cpu(row) for row in survey["containers"]}
    total = sum(sampled[name] for name in survey.accounted)
    for name, seconds in survey.accounted.items():
        share = seconds / sum(survey.accounted.values())
        assert sampled[name] / total == pytest.approx(share, abs=0.05)


def test_a_process_outside_the_namespace_does_not_appear(survey, busy):
    assert not [row for row in survey["processes"] if str(busy) in row["command"]]


def test_the_summary_ranks_containers_then_processes(site, survey):
    summary = survey.result.stdout
    assert summary.index(site.waves.name) < summary.index(site.growth.name)
    assert summary.index(site.growth.name) < summary.index("command")


def test_lines_are_recovered_in_each_container_from_its_own_file(site, tmp_path):
    with site.host.recording(tmp_path, "-a", "--recover-lines") as profile:
        with working(site.waves, site.growth):
            wait_for_cpu(site.waves.outer_pid, 0.7)
            wait_for_cpu(site.growth.outer_pid, 0.1)
    for name, (operation, line) in NUMBA_PROGRAMS.items():
        hottest = profile.with_flags("--container", site.all[name].name)["lines"][0]
        assert (hottest["file"], hottest["line"]) == ("/app/main.py", line), profile["notes"]
        assert hottest["source"].strip() == f"x = math.{operation}(x + 1.0)"


def test_jitline_works_in_a_container_with_the_daemon_sets_capabilities(site, tmp_path):
    manifest = (ROOT / "packaging/daemonset.yaml").read_text()
    profiler = Container(site.host, tmp_path, "jitline")
    profiler.share_pids()
    profiler.grant(re.search(r"add: \[(.*)\]", manifest)[1].split(", "))
    profiler.config["root"]["readonly"] = True
    (output := tmp_path / "output").mkdir()
    profiler.config["mounts"] += [bind(JITLINE, "/jitline"), bind(output, "/app", "rw")]
    profiler.config["mounts"].append(bind("/sys/fs/cgroup"))
    Path(f"/proc/{site.native.outer_pid}/root/app/server").unlink()

    with profiler.running("/jitline", "record", "--container", site.native.name) as runc:
        wait_until_sampling(runc)
        with working(site.native, site.growth):
            wait_for_cpu(site.native.outer_pid, 0.5)
        runc.send_signal(signal.SIGINT)
        result = runc.finish()
    assert result.returncode == 0, result.stderr
    profile = Profile(output / "profile.jitline")
    assert [row["name"] for row in profile["containers"]] == [site.native.name]
    assert profile.share(SHARED / "busy.c", "busy", "keep_busy") > 0.7
    assert profile.seconds_in("keep_busy") > 0.8 * cpu(profile["totals"])
