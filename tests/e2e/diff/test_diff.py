"""jitline diff, on a program that paces itself by its CPU clock, so that the truth is known."""

import os
import shutil
from pathlib import Path

import pytest
from support import diff, jitline, marked_line, run

WORKLOADS = Path(__file__).with_name("workloads")
STAGES = WORKLOADS / "stages.c"
ADDED_LINES = 3


@pytest.fixture(scope="module")
def recordings(tmp_path_factory, build):
    """Two of one program, and one of an edited copy that is 10% slower.

    Samples count some of the time that a hypervisor steals, and the CPU clock counts none. So the
    three share one CPU, at the same time. They share one profiler too: several samplers on one
    CPU disturb one another, and then differ by up to a tenth on a busy machine.
    """
    directory = tmp_path_factory.mktemp("edited")
    copy = directory / STAGES.name
    copy.write_text("// A new comment.\n" * ADDED_LINES + STAGES.read_text(), newline="\r\n")
    script = '"$0" & echo $!; "$0" & echo $!; "$1" 0.15 & echo $!; wait'
    on_one_cpu = ["taskset", "-c", max(os.sched_getaffinity(0)), "sh", "-c", script]
    whole = run(directory, *on_one_cpu, build(STAGES), build(copy), flags=["-q", "-F", "3999"])
    parts = {pid: directory / f"{pid}.jitline" for pid in whole.result.stdout.split()}
    for pid, path in parts.items():
        jitline("trim", whole.path, "-p", pid, "-o", path)
    return list(parts.values())


def significant(rows):
    return [row for row in rows if row["significant"]]


def own_functions(result):
    """The program cannot pace interrupts, whose time truly moves with the machine's other work."""
    return [row for row in result["functions"] if row["name"] != "interrupts"]


def test_two_captures_of_one_program_show_no_significant_difference(recordings):
    first, second, _ = recordings
    result = diff(first, second)
    assert not significant([result["totals"], *own_functions(result), *result["lines"]])
    text = jitline("diff", first, second, "--fail-above", 0).stdout
    interrupts_moved = significant(result["functions"])
    assert ("1 function and 0 lines" if interrupts_moved else "No significant difference") in text


def test_a_slowdown_of_a_tenth_is_found_on_its_line_after_the_line_has_moved(recordings):
    before, _, after = recordings
    result = diff(before, after)
    line, *others = significant(result["lines"])
    assert not others, jitline("diff", before, after).stdout
    number = marked_line(STAGES, "second")
    assert (line["before_line"], line["after_line"]) == (number, number + ADDED_LINES)
    assert line["change_s"] == pytest.approx(0.15, abs=0.05)
    assert [row["name"] for row in significant(own_functions(result))] == ["stages"]
    totals = result["totals"]
    interrupts = totals["change_s"] - sum(row["change_s"] for row in own_functions(result))
    growth = totals["change_percent"] - 100 * interrupts / totals["before_s"]
    assert growth == pytest.approx(10, abs=3)
    assert sum(row["after_s"] for row in result["functions"]) == pytest.approx(
        result["totals"]["after_s"]
    )


def test_fail_above_exits_3_only_for_growth_beyond_the_limit(recordings):
    before, _, after = recordings
    result = jitline("diff", before, after, "--fail-above", "5%", status=3)
    assert "grew by more than 5%" in result.stderr and "slower" in result.stdout
    jitline("diff", before, after)
    jitline("diff", before, after, "--fail-above", 20)
    jitline("diff", after, before, "--fail-above", 0)
    jitline("diff", before, after, "--fail-above", 5, "--noise", 30)


def test_filters_apply_to_both_and_a_check_with_nothing_to_compare_fails(recordings):
    before, _, after = recordings
    totals = diff(before, after, "--function", "*tan*")["totals"]
    assert 0.2 < totals["before_s"] < 0.5 and 0.2 < totals["after_s"] < 0.5
    result = jitline("diff", before, after, "--function", "typo", "--fail-above", 5, status=1)
    assert "nothing to compare" in result.stderr


def test_the_extension_implies_the_format_and_no_recording_is_overwritten(recordings, tmp_path):
    before, after = recordings[0], shutil.copy(recordings[2], tmp_path / "after.jitline")
    jitline("diff", before, after, "-o", tmp_path / "diff.html")
    assert "<tr class=slower>" in (tmp_path / "diff.html").read_text()
    assert "it is a recording" in jitline("diff", before, after, "-o", after, status=1).stderr
    assert after.read_bytes() == recordings[2].read_bytes()


def test_bad_usage_and_bad_files_are_named(recordings, tmp_path):
    good, other = recordings[0], tmp_path / "notes.txt"
    other.write_text("not a recording")
    assert "two recordings" in jitline("diff", good, status=2).stderr
    assert "'svg'" in jitline("diff", good, good, "-o", tmp_path / "a.svg", status=2).stderr
    assert "'lots'" in jitline("diff", good, good, "--fail-above", "lots", status=2).stderr
    for bad in (other, tmp_path / "missing"):
        for pair in ((good, bad), (bad, good)):
            assert bad.name in jitline("diff", *pair, "-o", tmp_path / "out", status=1).stderr
    assert not (tmp_path / "out").exists()
