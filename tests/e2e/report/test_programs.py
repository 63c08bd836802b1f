"""Processes are listed by the program that they run."""

import re
from pathlib import Path

import pytest
from support import DEBIAN_PYTHON, cpu, recording, run, started
from support.exports import NATIVE, SECOND, Recording

WORKLOADS = Path(__file__).with_name("workloads")
SLEEP = 7  # the kind of sample, in format 1


def rows(profile, view):
    """The CPU seconds, the pid or count, and the command of each row."""
    found = re.findall(r" (\d+\.\d{3}) +(\d+(?: ×)?)   (.*)", profile.report("--view", view))
    return [(float(seconds), who, command) for seconds, who, command in found]


def pids_of(profile):
    return {row["name"]: row["pids"] for row in profile["programs"]}


@pytest.mark.concurrent
def test_a_shells_commands_are_one_row_with_no_row_before_each_exec(busy, tmp_path):
    (tmp_path / "job.sh").write_text(f"for i in $(seq 30); do env {busy} 0.01 $i; done; :")
    profile = run(tmp_path, "sh", "job.sh")
    programs = pids_of(profile)
    assert len(set(programs["busy"])) == 30
    assert len(programs["sh job.sh"]) == 1
    assert set(programs) <= {"busy", "sh job.sh", "seq"}
    assert cpu(*profile["programs"]) == pytest.approx(cpu(profile["totals"]))
    assert rows(profile, "processes")[0][1:] == ("30 ×", "busy")
    each = [int(pid) for _, pid, _ in rows(profile, "pids")]
    assert sorted(each) == sorted(pid for pids in programs.values() for pid in pids)


@pytest.mark.concurrent
@pytest.mark.parametrize("arguments", ["none", "masked", "all"])
def test_python_programs_are_told_apart_by_their_script_or_module(tmp_path, arguments):
    for name in "load", "save":
        (tmp_path / f"{name}.py").write_text("import time; time.sleep(1)")
    jobs = " & ".join(f"$0 {job}" for job in ("load.py 1", "-B load.py 2", "-m save", "save.py"))
    script = f"{jobs} & wait"
    profile = run(tmp_path, "sh", "-c", script, DEBIAN_PYTHON, flags=["--arguments", arguments])
    counts = {name: len(pids) for name, pids in pids_of(profile).items()}
    assert counts == {"python load.py": 2, "python -m save": 1, "python save.py": 1, "sh -c": 1}


@pytest.mark.concurrent
def test_workers_keep_the_command_that_they_write_titles_over(build, tmp_path):
    command = [str(build(WORKLOADS / "titled.c")), "--port", "80"]
    with started(*command) as server, recording(tmp_path, server) as profile:
        server.tell()
        server.wait()
    assert {row["command"] for row in profile["processes"]} == {" ".join(command)}
    assert [row[1:] for row in rows(profile, "processes")] == [("4 ×", " ".join(command))]
    workers = {label for _, pid, label in rows(profile, "pids") if int(pid) != server.pid}
    assert workers <= {"titled: worker", " ".join(command)}


@pytest.mark.concurrent
def test_an_earlier_recording_is_grouped_as_far_as_it_shows_an_exec(tmp_path):
    old = Recording(tmp_path / "old.jitline", seconds=9)
    stack = [old.at((old.function("work", NATIVE), 0))]

    def process(pid, command, count, interval=1, **wait):
        old.sample(stack, count, thread=old.thread(pid, command, "t"), interval=interval, **wait)

    process(1, "make", 5)
    process(2, "make", 1)
    process(2, "cc1 a.c", 40, interval=2)
    process(3, "cc1 b.c", 3)
    process(3, "make", 1, kind=SLEEP, ns=SECOND // 1000)  # written late, as it only waited
    process(4, "sh prepare.sh", 60)  # no instant
    process(4, "ld", 20)
    process(5, "as", 2)
    process(5, "strip", 1, interval=9)  # the pid was used again
    process(6, "postgres: app shop [local] UPDATE", 10)
    assert rows(old.finish(), "processes") == [
        (0.6, "4", "sh prepare.sh"),
        (0.44, "2 ×", "cc1"),
        (0.2, "4", "ld"),
        (0.1, "6", "postgres: app shop"),
        (0.05, "1", "make"),
        (0.02, "5", "as"),
        (0.01, "5", "strip"),
    ]
