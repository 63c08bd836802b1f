"""How `run` and `record` start and end, what they leave behind, and how they fail."""

import os
import signal
import stat

import pytest
from support import (
    JITLINE,
    SHARED,
    Process,
    Profile,
    cpu,
    cpu_seconds,
    execute,
    family,
    jitline,
    record,
    run,
    started,
    wait_until,
    wait_until_sampling,
)


def test_run_leaves_the_streams_and_exit_status_alone(tmp_path):
    script = "cat; echo complaint >&2; exit 42"
    result = run(tmp_path, "sh", "-c", script, flags=["-q"], input="text\n", status=42).result
    assert (result.stdout, result.stderr) == ("text\n", "complaint\n")


def test_the_command_inherits_no_descriptors_or_signal_settings(tmp_path):
    for command in (["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]):
        assert run(tmp_path, *command).result.stdout == execute(*command).stdout


@pytest.mark.matrix
@pytest.mark.concurrent
def test_no_part_of_the_launch_is_recorded_as_jitline(tmp_path):
    """The kernel takes some microseconds to change programs, so it needs many tries to hit them."""
    for _ in range(30):
        profile = run(tmp_path, "sleep", 0.01, flags=["-q", "-F", 9999])
        assert {thread["name"] for thread in profile["threads"]} == {"sleep"}
        assert len(profile["processes"]) == 1


def test_a_command_killed_by_a_signal_is_seen_to_be(tmp_path):
    profile = run(tmp_path, "sh", "-c", "kill -USR1 $$", status=None)
    assert profile.result.returncode in (-signal.SIGUSR1, 128 + signal.SIGUSR1)
    assert profile["version"] == 1


@pytest.mark.parametrize(("name", "status"), [("missing", 127), ("not-executable", 126)])
def test_a_command_that_cannot_start_gives_the_shells_status(tmp_path, name, status):
    (tmp_path / "not-executable").touch()
    assert name in run(tmp_path, f"./{name}", status=status).result.stderr


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)],
    ids=["ctrl-c", "sigterm"],
)
def test_a_signal_ends_run_with_a_complete_file_and_a_report(busy, tmp_path, send, number):
    with started(JITLINE, "run", "--", busy, cwd=tmp_path) as process:
        (command,) = (pid for pid in family(process.pid) if program_name(pid) == "busy")
        wait_until(lambda: cpu_seconds(command) > 0.3, "the command has worked")
        send(process.pid, number)
        result = process.finish()
    assert result.returncode in (-number, 128 + number)
    assert "keep_busy" in result.stderr
    assert Profile(tmp_path / "profile.jitline").seconds_in("keep_busy") > 0.2


def program_name(pid):
    with open(f"/proc/{pid}/comm") as comm:
        return comm.read().strip()


@pytest.mark.parametrize("ending", ["ctrl-c", "sigterm", "target-exit"])
def test_record_ends_with_a_complete_file_and_a_report(busy_process, tmp_path, ending):
    with Process([JITLINE, "record", "-p", busy_process.pid], cwd=tmp_path) as recorder:
        wait_until_sampling(recorder)
        busy_process.wait_for_cpu(0.5)
        if ending == "ctrl-c":
            os.killpg(recorder.pid, signal.SIGINT)
        elif ending == "sigterm":
            recorder.terminate()
        else:
            busy_process.kill()
        result = recorder.finish()
    assert result.returncode == 0, result.stderr
    assert "keep_busy" in result.stdout
    assert os.listdir(tmp_path) == ["profile.jitline"]
    assert Profile(tmp_path / "profile.jitline").seconds_in("keep_busy") > 0.2


def test_record_takes_several_pids_for_the_given_time(busy, busy_process, tmp_path):
    with started(busy) as other:
        pids = f"{busy_process.pid},{other.pid}"
        result = jitline("record", "-p", pids, "-d", "500ms", "-q", "-o", tmp_path / "two")
    profile = Profile(tmp_path / "two")
    assert (result.stdout, result.stderr) == ("", "")
    assert profile["totals"]["wall_s"] >= 0.49
    assert {row["pid"] for row in profile["processes"]} == {busy_process.pid, other.pid}


def test_record_follows_descendants_old_and_new(busy, tmp_path):
    script = '"$0" & read word; "$0" 0.3; echo done; wait'
    with started("sh", "-c", script, busy) as shell:
        with Process([JITLINE, "record", "-p", shell.pid], cwd=tmp_path) as recorder:
            wait_until_sampling(recorder)
            shell.tell()
            assert [shell.read_line(), shell.read_line()] == ["ready", "done"]
            recorder.terminate()
            assert recorder.finish().returncode == 0
    processes = Profile(tmp_path / "profile.jitline")["processes"]
    assert len({row["pid"] for row in processes if cpu(row) > 0.05}) == 2


def test_the_target_is_never_stopped(busy_process, tmp_path):
    def voluntary_switches():
        with open(f"/proc/{busy_process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("voluntary"))

    busy_process.wait_for_cpu(0.05)
    before = voluntary_switches()
    assert record(tmp_path, busy_process, 0.5).seconds_in("keep_busy") > 0.2
    assert voluntary_switches() == before


def test_the_previous_recording_is_kept_and_both_are_private(busy, tmp_path):
    first = run(tmp_path, busy, 0.05).path.read_bytes()
    second = run(tmp_path, busy, 0.1).path
    old = tmp_path / "profile.jitline.old"
    assert old.read_bytes() == first != second.read_bytes()
    assert {stat.S_IMODE(path.stat().st_mode) for path in (old, second)} == {0o600}


def test_report_needs_only_the_recording(build, tmp_path):
    program = build(SHARED / "busy.c")
    run(tmp_path, program, 0.2)
    program.unlink()
    assert "sink * 0.5 + 1" in jitline("report", cwd=tmp_path).stdout


def message(result):
    """The one error that was printed, which has a remedy under it."""
    problem, *remedy = result.stderr.splitlines()
    assert problem.startswith("jitline: ")
    assert 1 <= len(remedy) <= 3, result.stderr
    assert not any(line.startswith(("jitline: ", "libbpf")) for line in remedy), result.stderr
    assert result.stdout == ""
    return result.stderr


@pytest.mark.parametrize("command", [["record", "-p"], ["perf-map"]], ids=["record", "perf-map"])
def test_a_missing_process_gets_one_message(tmp_path, command):
    beyond_any_pid = 2**22 + 1
    assert str(beyond_any_pid) in message(jitline(*command, beyond_any_pid, cwd=tmp_path, status=1))
    assert os.listdir(tmp_path) == []


def test_a_missing_privilege_gets_one_message(busy_process, tmp_path):
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", JITLINE]
    result = execute(*powerless, "record", "-p", busy_process.pid, "-d", 1, cwd=tmp_path, status=1)
    assert "CAP_" in message(result)


def test_a_missing_kernel_feature_gets_one_message_and_loses_nothing(build, busy, tmp_path):
    earlier = run(tmp_path, busy, 0.05).path.read_bytes()
    result = execute(
        build(SHARED / "old_kernel.c"), JITLINE, "run", "--", busy, cwd=tmp_path, status=125
    )
    assert "kernel" in message(result).lower()
    assert (tmp_path / "profile.jitline").read_bytes() == earlier


def test_an_unwritable_output_is_found_before_sampling_starts(busy_process, tmp_path):
    output = tmp_path / "nowhere/out.jitline"
    assert str(output) in message(jitline("run", "-o", output, "--", "echo", "ran", status=125))
    assert str(output) in message(jitline("record", "-o", output, "-p", busy_process.pid, status=1))


@pytest.mark.parametrize("contents", [b"", b"hello\n" * 100], ids=["empty", "text"])
def test_a_file_that_is_not_a_recording_gets_one_message(tmp_path, contents):
    (tmp_path / "other").write_bytes(contents)
    assert "not a jitline recording" in message(jitline("report", tmp_path / "other", status=1))


@pytest.mark.parametrize(
    "arguments",
    ["frobnicate", "record", "record -p abc", "record -d soon", "report --view nonsense"],
)
def test_bad_usage_exits_with_2(tmp_path, arguments):
    assert message(jitline(*arguments.split(), cwd=tmp_path, status=2))
