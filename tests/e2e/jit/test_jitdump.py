"""A JIT that writes a jitdump has names, lines and whole stacks."""

from pathlib import Path

from support import cpu, record, run, started
from support.accuracy import about

WORKLOADS = Path(__file__).with_name("workloads")


def profile_of(directory, *command):
    with started(*command, cwd=directory) as process:
        return record(directory, process, 0.4)


def test_a_jitdump_gives_lines_and_unwind_rules_as_code_moves_and_is_replaced(build, tmp_path):
    source = tmp_path / "script.txt"
    source.write_text("".join(f"line {number}\n" for number in range(1, 7)))
    profile = run(tmp_path, build(WORKLOADS / "dumping_jit.c"), source)
    lines = (row for row in profile["lines"] if row["kind"] == "jit" and cpu(row) > 0.02)
    seconds = {(row["function"], row["line"], row["source"]): cpu(row) for row in lines}
    expected = {("first_script", 2, "line 2"): 0.6, ("second_script", 5, "line 5"): 0.3}
    assert seconds == about(expected)
    for name in "first_script", "second_script":
        assert profile.samples_with("main", "run_code", name) == profile.samples_with(name)
    assert profile["totals"]["walked_in_kernel"] > profile["totals"]["walked_from_copy"]


def test_nodes_jitdump_gives_javascript_lines(tmp_path):
    script = WORKLOADS / "dumped.js"
    flags = ["--perf-prof", "--no-concurrent-recompilation", "--no-turbo-inlining"]
    profile = profile_of(tmp_path, "node", *flags, script)
    rows = profile.lines_at(script, "mix")
    assert all("mixBits" in row["function"] and "imul" in row["source"] for row in rows)
    assert cpu(*rows) > 0.6 * cpu(profile["totals"])
    assert profile.samples_with("uv_run", "mixBits") > 0.6 * profile["totals"]["samples"]
