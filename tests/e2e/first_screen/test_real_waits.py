"""Programs that wait get a true verdict, or a description."""

import os
import pwd
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest
from support import (
    PYPI_PYTHON,
    Process,
    Profile,
    cpu,
    execute,
    family,
    is_blocked,
    jitline,
    marked_line,
    record,
    run,
    started,
    tool,
    wait_until,
)

WORKLOADS = Path(__file__).with_name("workloads")
PROGRAMS = WORKLOADS / "programs.py"


def watch(directory, pid, seconds=1.2):
    result = jitline("record", "-p", pid, "-d", seconds, cwd=directory)
    return Profile(directory / "profile.jitline", result)


def assert_undiagnosed(profile, bound):
    assert (profile["verdict"]["bound"], profile["findings"]) == (bound, []), profile.report()


def waits_of(profile):
    return profile.report().partition("Waits\n")[2].partition("\n\n")[0]


def test_awaiting_a_timer_is_idle_and_no_network(tmp_path):
    profile = run(tmp_path, PYPI_PYTHON, PROGRAMS, "await_a_timer")
    assert_undiagnosed(profile, "idle")
    (loop,) = profile.lines_at(PROGRAMS, "loop")
    assert loop["idle_wait_s"] > 1.4
    assert "@sleep" in waits_of(profile)
    assert "net" not in waits_of(profile)


def test_gevents_hub_is_idle(tmp_path):
    assert_undiagnosed(run(tmp_path, PYPI_PYTHON, PROGRAMS, "idle_in_gevent"), "idle")


def test_a_web_server_without_requests_is_idle(tmp_path):
    command = [PYPI_PYTHON.with_name("gunicorn"), "-w2", f"-bunix:{tmp_path}/s", "web:application"]
    with Process(command, cwd=tmp_path, env={"PYTHONPATH": WORKLOADS, "HOME": tmp_path}) as server:
        wait_until(lambda: len(family(server.pid)) == 3, "the workers are there")
        wait_until(lambda: all(map(is_blocked, family(server.pid))), "they wait")
        time.sleep(0.3)
        assert_undiagnosed(watch(tmp_path, server.pid), "idle")


def test_a_deadlocks_two_lines_lead_the_first_screen(tmp_path):
    with started(PYPI_PYTHON, PROGRAMS, "deadlock") as program:
        wait_until(lambda: is_blocked(program.pid), "it hangs")
        time.sleep(0.2)
        profile = watch(tmp_path, program.pid)
    names = ("loader", "writer")
    assert [(each["code"], each["line"]) for each in profile["findings"]] == [
        ("deadlock", marked_line(PROGRAMS, name)) for name in names
    ]
    first, second, *_ = waits_of(profile).splitlines()
    assert {first.rpartition("@")[2], second.rpartition("@")[2]} == {
        f"{name}   in thread {name}" for name in names
    }
    assert profile["totals"]["idle_wait_s"] == 0


def test_a_stopped_process_says_so(tmp_path, busy_process):
    os.kill(busy_process.pid, signal.SIGSTOP)
    assert_undiagnosed(watch(tmp_path, busy_process.pid, 0.5), "stopped")


def test_one_long_sort_is_a_built_in_and_no_loop_for_numba(tmp_path):
    with started(PYPI_PYTHON, PROGRAMS, "sort_once") as program:
        profile = record(tmp_path, program)
    assert_undiagnosed(profile, "interpreter")
    assert "built-ins" in profile["verdict"]["message"]


def test_thousands_of_threads_are_promised_no_more_than_the_cpus_allow(tmp_path, build):
    profile = run(tmp_path, build(WORKLOADS / "crowd.c"))
    most = profile["totals"]["wall_s"] * profile["capture"]["cpus"] / cpu(profile["totals"])
    sleeps = [each["max_speedup"] for each in profile["findings"] if each["code"] == "sleep"]
    assert max(sleeps, default=1) <= most, profile.report()
    assert profile["totals"]["waits"]["sleep"] > 1000


def test_sleeps_between_bursts_of_parallel_work_count_in_full(tmp_path):
    with started(PYPI_PYTHON, PROGRAMS, "work_in_bursts") as program:
        profile = watch(tmp_path, program.pid, 1.5)
    (finding,) = profile["findings"]
    assert (finding["code"], finding["line"]) == ("sleep", marked_line(PROGRAMS, "burst"))
    slept = profile["totals"]["waits"]["sleep"] / 2
    assert finding["share"] > 0.9 * slept / profile["totals"]["wall_s"]


@pytest.mark.matrix
@pytest.mark.parametrize(("arguments", "bound"), [([], "cpu"), (["sleep"], "waiting")])
def test_javas_launcher_and_its_runtimes_threads_are_never_blamed(tmp_path, arguments, bound):
    execute(tool("javac"), "-d", tmp_path, WORKLOADS / "Bursts.java")
    with started(tool("java"), "-cp", tmp_path, "Bursts", *arguments) as program:
        program.wait_for_cpu(0.1)
        profile = watch(tmp_path, program.pid, 2)
    assert_undiagnosed(profile, bound)
    assert ("JVM_Sleep" in waits_of(profile)) == bool(arguments), profile.report()
    assert "JavaMainInNewThread" not in profile.report()


@pytest.mark.matrix
def test_postgresql_waiting_for_a_table_lock_shows_where_and_is_otherwise_idle(tmp_path):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    nobody = pwd.getpwnam("nobody")
    as_nobody = {"user": nobody.pw_uid, "group": nobody.pw_gid, "cwd": "/"}
    with tempfile.TemporaryDirectory(dir="/tmp") as data:
        shutil.chown(data, nobody.pw_uid)
        execute(programs / "initdb", "--no-sync", "-D", data, **as_nobody)
        psql = [programs / "psql", "-XqAt", "-h", data, "-U", "nobody", "postgres"]
        server = [programs / "postgres", "-D", data, "-k", data, "-c", "listen_addresses="]

        def ask(statement):
            return execute(*psql, "-c", statement, status=None).stdout.strip()

        with Process(server, **as_nobody) as postmaster:
            try:
                wait_until(lambda: ask("SELECT 1"), "the server is up")
                ask("CREATE TABLE wanted ()")
                assert_undiagnosed(watch(tmp_path, postmaster.pid), "idle")
                with Process(psql) as holder:
                    holder.tell("BEGIN; LOCK TABLE wanted; SELECT 'held';")
                    assert holder.read_line() == "held"
                    with Process([*psql, "-c", "TABLE wanted"]):
                        waiting = "SELECT pid FROM pg_locks WHERE NOT granted"
                        wait_until(lambda: ask(waiting), "the reader waits")
                        profile = watch(tmp_path, postmaster.pid)
            finally:
                # Its children leave the process group, and only it can end them.
                postmaster.send_signal(signal.SIGQUIT)
                postmaster.finish()
    assert_undiagnosed(profile, "waiting")
    first, callers, *_ = waits_of(profile).splitlines()
    assert "events" in first
    assert "ProcSleep ← " in callers
    assert "LockRelationOid" in callers
