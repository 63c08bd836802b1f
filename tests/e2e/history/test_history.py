"""Finding a moment in an agent's directory, cutting it out, and what the recordings share."""

import re
import shutil
import signal

import pytest
from support import JITLINE, SHARED, Profile, cpu, execute, jitline, run, wait_until
from support.agents import running_agent
from support.namespaces import pid_namespace, wait_for_cpu
from support.recordings import query, stored_bytes

pytestmark = pytest.mark.concurrent

SPIKE = """
import time

def spike(password):
    unreached = password and "a line that takes no time"
    while time.process_time() < 1.5:
        sum(range(10_000))
    return unreached

spike(None)
"""
MULTIPLY = r"\b(mulsd|vfmadd\w+)\b"
VIEWS = ["summary", "lines", "functions", "top-down", "threads", "pids"]


@pytest.fixture(scope="module")
def history(busy, tmp_path_factory):
    """A native program works, and then a Python script. A second agent follows after a gap."""
    home = tmp_path_factory.mktemp("history")
    (home / "spike.py").write_text(SPIKE)
    flags = ["-F", 99, "--arguments", "all"]
    with pid_namespace() as host:
        with running_agent(host, home / "agent", *flags) as agent:
            with host.started(busy, 171) as early:
                for _ in range(3):
                    wait_for_cpu(early.outer_pid, 0.2)
                    agent.rotate()
                early.send_signal(signal.SIGKILL)
            agent.rotate()
            host.execute("/usr/bin/python3", home / "spike.py", "--token=sesame")
            agent.rotate(2)
            agent.stop()
        host.execute("sleep", 1)
        with running_agent(host, home / "agent", *flags) as agent:
            host.execute(busy, 0.2)
            wait_until(lambda: len(list(agent.directory.glob("shared/*.jitline"))) > 1, "it shares")
            return agent.stop()


def pid_of(profile, word):
    return max((row for row in profile["processes"] if word in row["command"]), key=cpu)["pid"]


def busiest_recording(history):
    parts = (Profile(path) for path in sorted(history.path.glob("*.jitline"))[:3])
    return max(parts, key=lambda part: part.seconds_in("keep_busy"))


def test_a_recording_that_is_copied_out_keeps_its_names_lines_and_their_text(history, tmp_path):
    inside = busiest_recording(history)
    alone = Profile(shutil.copy(inside.path, tmp_path))
    assert query(alone.path, "SELECT count(*) FROM code") == [(0,)]
    assert alone.lines_at(SHARED / "busy.c", "busy")[0]["source"].endswith("// @busy")
    assert (alone["lines"], alone["functions"]) == (inside["lines"], inside["functions"])
    assert alone.note_codes - inside.note_codes == {"shared_missing"}


def test_the_directory_keeps_machine_code_once_and_shows_it_after_pruning(history, tmp_path):
    copy = Profile(shutil.copytree(history.path, tmp_path / "copy"))
    recordings = sorted(copy.path.glob("*.jitline"))
    recordings[0].unlink()
    for profile in (copy, Profile(recordings[1])):
        flags = ["--function", "keep_busy"]
        assert re.search(MULTIPLY, profile.report("--view", "asm", *flags))
        assert "WHOLE static void keep_busy" in profile.report("--view", "lines", *flags)
        assert "shared_missing" not in profile.note_codes
    shared = min(copy.path.glob("shared/*.jitline"))
    codes = query(shared, "SELECT function, address FROM code")
    assert codes and len(set(codes)) == len(codes)


def test_more_shared_files_than_descriptors_are_no_obstacle(history, tmp_path):
    copy = shutil.copytree(history.path, tmp_path / "copy")
    for year in range(1970, 2020):
        (copy / f"shared/{year}0101T000000.000Z.jitline").touch()
    report = ["report", copy, "--view", "asm", "--function", "keep_busy", "-o", tmp_path / "out"]
    execute("prlimit", "--nofile=24", JITLINE, *report)
    assert re.search(MULTIPLY, (tmp_path / "out").read_text())


def timeline_rows(text):
    """Each row's time, and its figures by their headings."""
    lines = text.splitlines()
    headings = re.split(r"\s{2,}", next(line for line in lines if line.startswith("from ")))[1:]
    rows = [line for line in lines if re.match(r"\d\S*\s+[\d.]+ ", line)]
    figures = ([float(word) for word in re.findall(r"(?<= )[\d.]+", row)] for row in rows)
    return {
        row.split()[0]: dict(zip(headings, numbers, strict=True))
        for row, numbers in zip(rows, figures, strict=True)
    }


def test_a_row_of_the_timeline_is_what_since_and_until_select(history):
    pids = ["-p", f"{pid_of(history, 'spike.py')},{pid_of(history, 'busy 171')}"]
    text = history.report("--view", "timeline", "--limit", 200, *pids)
    assert "not recorded for" in text
    rows = timeline_rows(text)
    times = list(rows)
    (script,) = (name for name in rows[times[0]] if name.endswith("ike.py"))
    start = max(times[:-1], key=lambda time: rows[time][script])
    chosen = history.with_flags("--since", start, "--until", times[times.index(start) + 1], *pids)
    cpus = cpu(*chosen["processes"]) / chosen["totals"]["wall_s"]
    assert rows[start][script] == pytest.approx(cpus, abs=0.006)
    assert rows[start]["busy"] == 0 and chosen.seconds_in("__main__.spike") > 0


def test_last_counts_back_from_the_end_or_from_until(history):
    intervals = history["intervals"]
    end = intervals[-1]["end_s"]

    def wall(*flags):
        return history.with_flags(*flags)["totals"]["wall_s"]

    assert 0 < wall("--last", "3s") == wall("--since", end - 3) < wall("--last", "7d") == wall()
    assert wall("--last", "2s", "--until", "4s") == wall("--since", "2s", "--until", "4s")


@pytest.mark.parametrize("flags", [["--last", "03:00"], ["--last", "1m", "--since", "1"]])
def test_a_bad_last_is_a_usage_error(history, flags):
    assert "--last" in jitline("report", history.path, *flags, status=2).stderr


def trim(source, output, *flags):
    jitline("trim", source.path, "-o", output, *flags)
    return Profile(output)


@pytest.mark.parametrize("kind", ["time", "pid", "thread"])
def test_a_trimmed_recording_reports_as_the_filters_do(history, tmp_path, kind):
    native = pid_of(history, "busy 171")
    flags = {
        "time": [
            "--since",
            "1s",
            "--until",
            "30s",
            "-p",
            f"{native},{pid_of(history, 'spike.py')}",
        ],
        "pid": ["-p", native],
        "thread": ["--thread", "python3"],
    }[kind]
    trimmed, filtered = trim(history, tmp_path / "out.jitline", *flags), history.with_flags(*flags)
    for key in filtered.json.keys() - {"notes"}:
        assert trimmed[key] == filtered[key], key
    for view in VIEWS:
        texts = (
            each.report("--view", view).partition("\nNote: ")[0] for each in (trimmed, filtered)
        )
        assert len({text.rstrip() for text in texts}) == 1, view
    assert [path.name for path in tmp_path.iterdir()] == ["out.jitline"]


def test_a_range_of_a_program_keeps_its_waits_usage_and_machine_code(busy, tmp_path):
    profile = run(tmp_path, "sh", "-c", f"{busy} 0.3; sleep 1; {busy} 0.3")
    trimmed = trim(profile, tmp_path / "out.jitline", "--until", "1s")
    filtered = profile.with_flags("--until", "1s")
    for key in ("totals", "intervals", "verdict", "lines", "threads"):
        assert trimmed[key] == filtered[key], key
    assert trimmed["totals"]["wall_s"] < profile["totals"]["wall_s"]
    assert re.search(MULTIPLY, trimmed.report("--view", "asm"))


def test_a_recording_trimmed_to_a_function_is_not_judged_as_a_whole_program(history, tmp_path):
    trimmed = trim(history, tmp_path / "out.jitline", "--function", "spike")
    filtered = history.with_flags("--function", "spike")
    for key in ("verdict", "findings", "lines", "functions"):
        assert trimmed[key] == filtered[key]


def test_nothing_is_left_of_other_processes(history, tmp_path):
    whole = stored_bytes(trim(history, tmp_path / "whole.jitline").path)
    for kept, words in [
        ("busy 171", [b"spike", b"sesame"]),
        ("spike.py", [b"keep_busy", b"busy.c"]),
    ]:
        part = stored_bytes(trim(history, tmp_path / "part", "-p", pid_of(history, kept)).path)
        assert all(word in whole and word not in part for word in words)


def test_no_source_leaves_out_text_machine_code_and_arguments(history, tmp_path):
    bare = trim(history, tmp_path / "bare.jitline", "--no-source")
    stored = stored_bytes(bare.path)
    assert not any(word in stored for word in [b"sesame", b"takes no time", b"sink * 0.5"])
    assert query(bare.path, "SELECT count(*) FROM code") == [(0,)]
    assert bare.seconds_at(SHARED / "busy.c", "busy") == history.seconds_at(
        SHARED / "busy.c", "busy"
    )
    assert "source_left_out" in bare.note_codes


def test_the_title_does_not_keep_the_command_of_a_parent_that_is_left_out(busy, tmp_path):
    profile = run(tmp_path, "sh", "-c", f"{busy} 0.2; : sesame", flags=["--arguments", "all"])
    trimmed = trim(profile, tmp_path / "out.jitline", "--function", "keep_busy")
    assert b"sesame" in stored_bytes(profile.path) and b"sesame" not in stored_bytes(trimmed.path)
    assert "0s" in timeline_rows(trimmed.report("--view", "timeline"))


def test_trim_replaces_neither_its_input_nor_another_kind_of_file(history, tmp_path):
    copy = shutil.copytree(history.path, tmp_path / "copy")
    (copy / "notes.txt").write_text("mine")
    first = min(copy.glob("*.jitline"))
    old = shutil.copy(first, f"{first}.old")
    before = {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}
    for source, output, *flags, cause in [
        (first, first, "being trimmed"),
        (copy, first, "being trimmed"),
        (old, first, "being trimmed"),
        (copy, min(copy.glob("shared/*.jitline")), "being trimmed"),
        (copy, copy / "notes.txt", "not a jitline recording"),
        (copy, copy / "new.jitline", "--function", "absent", "no samples"),
        (first, max(copy.glob("*.jitline")), "--function", "absent", "no samples"),
        (copy / "notes.txt", copy / "new.jitline", "not a jitline recording"),
    ]:
        assert cause in jitline("trim", source, "-o", output, *flags, status=1).stderr
        assert {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()} == before
