"""The command in the note on unnamed Java or JavaScript does name it."""

import re
from pathlib import Path

import pytest
from e2e.jit.perf_maps import perf_map_of
from support import SHARED, cpu, execute, family, record, recording, run, started
from support.namespaces import wait_for_cpu

WORKLOADS = Path(__file__).with_name("workloads")


def advice(profile):
    (message,) = (note["message"] for note in profile["notes"] if note["code"] == "unknown_code")
    assert f"Note: {message}" in profile.report()
    return message


def check_named(profile, name):
    named = sum(row["self_s"] for row in profile["functions"] if name in row["name"])
    assert named > 0.5 * cpu(profile["totals"])
    assert "[unknown]." not in profile.report()


def test_nodes_options_name_javascript_and_the_note_follows_its_process(busy, tmp_path):
    script = SHARED / "collatz.js"
    with (
        started("node", script) as node,
        started(busy) as other,
        recording(tmp_path, node, ["-p", other.pid]) as profile,
    ):
        node.wait_for_cpu(0.3)
    options = advice(profile).rpartition("NODE_OPTIONS: ")[2]
    assert "unknown_code" in profile.with_flags("--pid", node.pid).note_codes
    assert "unknown_code" not in profile.with_flags("--pid", other.pid).note_codes
    with (
        started("node", script, cwd=tmp_path, env={"NODE_OPTIONS": options}) as node,
        perf_map_of(node),
    ):
        check_named(record(tmp_path, node, 0.5), "collatzSteps")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("java")
    execute("javac", "-d", directory, WORKLOADS / "Collatz.java")
    return directory


@pytest.mark.matrix
def test_javas_options_name_a_run(classes, tmp_path):
    options = advice(run(tmp_path, "java", "-cp", classes, "Collatz", 1)).rpartition(": ")[2]
    profile = run(tmp_path, "java", *options.split(), "-cp", classes, "Collatz", 2)
    Path(f"/tmp/perf-{profile['processes'][0]['pid']}.map").unlink()
    check_named(profile, "Collatz.")


@pytest.mark.matrix
def test_jcmd_names_a_running_jvm(classes, tmp_path):
    with started("java", "-cp", classes, "Collatz", 600) as java, perf_map_of(java):
        (command,) = re.findall("'(.*?)'", advice(record(tmp_path, java, 0.5)))
        assert command == f"jcmd {java.pid} Compiler.perfmap"
        execute(*command.split())
        check_named(record(tmp_path, java, 0.5), "Collatz.")
        Path(f"/tmp/.java_pid{java.pid}").unlink()


@pytest.mark.matrix
@pytest.mark.parametrize("place", ["host", "container"])
def test_jcmd_names_another_users_jvm_in_a_container(classes, tmp_path, place):
    as_user = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
    script = 'mount -t tmpfs none /tmp && cp Collatz.class /tmp && cd /tmp && "$@"'
    contained = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", script]
    with started(*contained, "sh", *as_user, "java", "Collatz", 600, cwd=classes) as outer:
        pid = family(outer.pid)[-1]

        def attach():
            with recording(tmp_path, outer) as profile:
                wait_for_cpu(pid, 0.5)
            return profile

        message = advice(attach())
        from_host, from_inside = (found.split() for found in re.findall("'(.*?)'", message))
        assert from_host[:3] == ["sudo", "jcmd", str(pid)] and "uid 54321" in message
        inside = ["nsenter", "-t", pid, "--pid", "--mount", *as_user, *from_inside]
        execute(*(from_host if place == "host" else inside))
        check_named(attach(), "Collatz.")
